"""Outputs whose set is sampled: any terms, under any operators and any defuzzifier of the set."""

from functools import partial

from torch import Tensor

from torchfuzzy.functional.defuzzifiers import BLOCK, Located, defuzzified, searched_maximum
from torchfuzzy.nn.bank import TermBank
from torchfuzzy.nn.heads import BoundHead, Conclusions, Head, Quotient, State, above
from torchfuzzy.nn.hedging import Hedging
from torchfuzzy.nn.quadrature import Quadrature, Samples
from torchfuzzy.nn.sampled_centroid import Sized, integrals, of_output_set
from torchfuzzy.nn.static import Pick, floats
from torchfuzzy.spec import Condition, Variable
from torchfuzzy.spec.operators import Method

_FINE = {"centroid": None, "bisector": 32 * BLOCK}
"""The samples of an output with no resolution. The maxima, which cannot interpolate between them, take 8,192."""


class Sampled(Head):
    """From the strengths of ``groups`` of rules to the output.

    Under max aggregation a group is all the rules of one term. Otherwise each conclusion is a group of its own.
    """

    reads_values = True

    def __init__(
        self, method: Method, bank: TermBank, variable: Variable, found: Conclusions, *, is_plain: bool, fast: bool
    ) -> None:
        self.variables, self.quotient, self.method, self.fast = (variable,), Quotient([variable]), method, fast
        self.scaling = "matters" if not is_plain else "fades" if method.implication == "min" else "none"
        resolution = variable.resolution or _FINE.get(method.defuzzifier, 8192)
        self.sampling = variable.sampling if variable.resolution else None
        keys = list(dict.fromkeys((c.variable, c.term) for _, c in found))
        self.quadrature = Quadrature(bank, keys, resolution, self.sampling == "ends")
        by_term = method.aggregation == "max" and not any(c.hedges for _, c in found)
        merged: dict[object, tuple[Condition, list[int]]] = {}
        for place, (rule, conclusion) in enumerate(found):
            merged.setdefault(conclusion if by_term else place, (conclusion, []))[1].append(rule)
        entries, self.groups = [entry for entry, _ in merged.values()], [rules for _, rules in merged.values()]
        shapes = [(self.quadrature.row[c.variable, c.term], c.negated) for c in entries]
        distinct = {shape: place for place, shape in enumerate(dict.fromkeys(shapes))}
        self.rows, self.terms = Pick([row for row, _ in distinct]), Pick([distinct[shape] for shape in shapes])
        self.negated = floats([[negated] for _, negated in distinct]) if any(c.negated for c in entries) else None
        self.hedging = Hedging([c.hedges for c in entries])

    def _samples(self, state: State, order: int = 1) -> Samples:
        """The distinct sets that are concluded. ``terms`` gives each group's."""
        samples = self.quadrature(state.outputs, order, eager=state.eager)
        curves = self.rows(samples.curves)
        return samples._replace(curves=curves if self.negated is None else (self.negated - curves).abs())

    def bind(self, state: State) -> BoundHead:
        state = state._replace(eager=state.eager and self.fast)
        defuzzify, width = self._centroid(state) if self.method.defuzzifier == "centroid" else self._located(state)
        cutoff = self.variables[0].cutoff
        return BoundHead(lambda levels, _, __: defuzzify(self.hedging(above(cutoff, levels))), None, width)

    def _centroid(self, state: State) -> Sized:
        sample, is_even = partial(self._samples, state), self.sampling is not None
        integrate, width = integrals(self.method, sample, self.terms, is_even=is_even, eager=state.eager)

        def centroid(levels: Tensor) -> Tensor:
            area, moment = integrate(state.clipping(levels) if self.method.implication == "min" else levels).chunk(2)
            return self.quotient(moment, area)

        return centroid, width

    def _located(self, state: State) -> Sized:
        """The bisector, or a maximum. Where it can be, a maximum is searched for, and needs no output set."""
        (curves, _, nodes), (implication, aggregation, defuzzifier) = self._samples(state), self.method
        curves = self.terms(curves)

        def or_default(found: Located) -> Tensor:
            return self.quotient(found[0], found[1].detach().sign())

        def locate(heights: Tensor) -> Tensor:
            return or_default(defuzzified(heights, nodes.unsqueeze(1), defuzzifier, self.sampling))

        search = None
        if state.eager and defuzzifier != "bisector" and aggregation == "max" and implication in ("min", "product"):
            search = searched_maximum(curves.detach(), nodes, defuzzifier, clipped=implication == "min")
        if search is None:
            return of_output_set(self.method, curves, locate, eager=state.eager)
        flat = curves[:1, :1] * 0  # A maximum only jumps between nodes, so its gradient is 0.
        return lambda w: or_default(search(w.detach())) + w[:1] * flat, 4 * len(self.groups)
