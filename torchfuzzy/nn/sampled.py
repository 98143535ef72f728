"""Outputs whose set is sampled: any terms, under any operators and any defuzzifier of the set."""

import torch
from torch import Tensor

from torchfuzzy.functional.aggregation import NEAR_SUMS, corrected, output_set
from torchfuzzy.functional.defuzzifiers import BLOCK, Located, defuzzified, searched_maximum
from torchfuzzy.functional.faces import Faces
from torchfuzzy.functional.memberships import Curve
from torchfuzzy.nn.bank import TermBank
from torchfuzzy.nn.batches import in_blocks
from torchfuzzy.nn.heads import BoundHead, Conclusions, Head, Quotient, State, above
from torchfuzzy.nn.hedging import Hedging
from torchfuzzy.nn.quadrature import Quadrature, Samples
from torchfuzzy.nn.static import Pick, floats
from torchfuzzy.spec import Condition, Variable
from torchfuzzy.spec.operators import Method

_FINE = {"centroid": None, "bisector": 32 * BLOCK}
"""The samples of an output with no resolution. The maxima, which cannot interpolate between them, take 8,192."""

_ORDER, _SMOOTH_ORDER, _CORRECTED_ORDER = 20, 5, 6
"""Nodes in each cell: where rows have kinks of their own, under product implication, and beside a correction."""

_LOOKUP_COST, _SEARCH_COST = 30, 300
"""What a face costs by its table and by binary search, in operations on one sample."""

_MAX_FACE_TERMS = 24
_BLOCKED_WIDTH = 2048
"""The most that an output set in blocks counts for in sizing chunks, so that the steps around it keep long rows."""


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

    def _samples(self, state: State, order: int) -> Samples:
        """The distinct sets that are concluded. ``terms`` gives each group's."""
        samples = self.quadrature(state.outputs, order, eager=state.eager)
        curves = self.rows(samples.curves)
        return samples._replace(curves=curves if self.negated is None else (self.negated - curves).abs())

    def bind(self, state: State) -> BoundHead:
        state = state._replace(eager=state.eager and self.fast)
        defuzzify, width = self._centroid(state) if self.method.defuzzifier == "centroid" else self._located(state)
        cutoff = self.variables[0].cutoff
        return BoundHead(lambda levels, _, __: defuzzify(self.hedging(above(cutoff, levels))), None, width)

    def _of_set(self, samples: Samples, reduce: Curve, *, eager: bool) -> tuple[Curve, int]:
        """``reduce`` of the output set. Without gradients, only a block of rows has its set at a time."""
        aggregate, width = output_set(self.terms(samples.curves), *self.method[:2], eager=eager)
        if not eager or torch.is_grad_enabled():
            return lambda levels: reduce(aggregate(levels)), width
        blocked = in_blocks(lambda levels: reduce(aggregate(levels)), width)
        return blocked, max(len(self.groups), min(width, _BLOCKED_WIDTH))

    def _lookup(self, samples: Samples, *, of_sum: bool) -> tuple[Curve, int]:
        """Area and moment under min implication, by faces; or by the output set, where that has few nodes."""
        curves = samples.curves if of_sum else self.terms(samples.curves)
        faces = Faces(curves, samples.measure, self.terms.index if of_sum else None)
        is_exact = torch.is_grad_enabled() or (self.sampling is not None and curves.dtype == torch.float64)
        cost = faces.width + len(faces.faces) * (_SEARCH_COST if is_exact else _LOOKUP_COST)
        if self.sampling is not None and cost > 2 * len(self.groups) * len(samples.nodes):
            return self._of_set(samples, samples.measure.matmul, eager=True)
        return faces.exact if is_exact else faces.tabulated(), faces.width

    def _integrals(self, state: State) -> tuple[Curve, int]:
        implication, aggregation, _ = self.method
        samples = self._samples(state, _SMOOTH_ORDER if self._is_smooth else _ORDER)
        if state.eager and implication == "min":
            if aggregation == "sum" or (aggregation == "max" and len(self.groups) <= _MAX_FACE_TERMS):
                return self._lookup(samples, of_sum=aggregation == "sum")
            if aggregation in NEAR_SUMS and self.sampling is None:
                few = self._samples(state, _CORRECTED_ORDER)
                coarse, width = self._of_set(few, few.measure.matmul, eager=True)
                (coarse_sum, _), (fine_sum, least) = (self._lookup(each, of_sum=True) for each in (few, samples))
                return lambda w: corrected(coarse(w), coarse_sum(w), fine_sum(w)), max(width, least)
        return self._of_set(samples, lambda heights: samples.measure @ heights, eager=state.eager)

    @property
    def _is_smooth(self) -> bool:
        return self.method.implication == "product" and self.method.aggregation in ("max", "sum", *NEAR_SUMS)

    def _centroid(self, state: State) -> tuple[Curve, int]:
        integrate, width = self._integrals(state)

        def centroid(levels: Tensor) -> Tensor:
            area, moment = integrate(levels).chunk(2)
            return self.quotient(moment, area)

        return centroid, width

    def _located(self, state: State) -> tuple[Curve, int]:
        """The bisector, or a maximum. Where it can be, a maximum is searched for, and needs no output set."""
        samples, (implication, aggregation, defuzzifier) = self._samples(state, _ORDER), self.method

        def or_default(found: Located) -> Tensor:
            return self.quotient(found[0], found[1].detach().sign())

        by_maximum = defuzzifier != "bisector" and aggregation == "max" and implication in ("min", "product")
        if by_maximum and state.eager:
            curves, clipped = self.terms(samples.curves).detach(), implication == "min"
            if search := searched_maximum(curves, samples.nodes, defuzzifier, clipped=clipped):
                # A maximum only jumps between nodes, so its gradient is 0.
                flat = samples.curves[:1, :1] * 0
                return lambda w: or_default(search(w.detach())) + w[:1] * flat, 4 * len(self.groups)
        nodes = samples.nodes.unsqueeze(1)
        return self._of_set(
            samples,
            lambda heights: or_default(defuzzified(heights, nodes, defuzzifier, self.sampling)),
            eager=state.eager,
        )
