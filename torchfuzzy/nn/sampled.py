"""Outputs whose set is sampled: any terms, under any operators and any defuzzifier of the set."""

from functools import partial

from torch import Tensor

from torchfuzzy.functional.defuzzifiers import defuzzified
from torchfuzzy.nn.bank import TermBank
from torchfuzzy.nn.concluded import ConcludedSets
from torchfuzzy.nn.heads import BoundHead, Conclusions, Head, Quotient, State
from torchfuzzy.nn.quadrature import Quadrature, Samples
from torchfuzzy.nn.sampled_centroid import Sized, integrals, of_output_set
from torchfuzzy.nn.static import Pick, floats
from torchfuzzy.spec import Variable
from torchfuzzy.spec.operators import Method


class Sampled(Head):
    """From the strengths of ``groups`` of rules to the output.

    Under max aggregation a group is all the rules of one term. Otherwise each conclusion is a group of its own.
    """

    reads_values = True

    def __init__(
        self, method: Method, bank: TermBank, variable: Variable, found: Conclusions, *, is_plain: bool, fast: bool
    ) -> None:
        self.variables, self.quotient, self.method, self.fast = (variable,), Quotient([variable]), method, fast
        self.sampling = variable.sampling if variable.resolution else None
        keys = list(dict.fromkeys((c.variable, c.term) for _, c in found))
        self.quadrature = Quadrature(bank, keys, variable.resolution, self.sampling == "ends")
        self.sets = ConcludedSets(method, variable, found, keys)
        self.scaling = "none" if is_plain and method.implication != "min" else self.sets.scaling
        entries, self.groups = self.sets.conclusions, self.sets.groups
        shapes = [(self.quadrature.row[c.variable, c.term], c.negated) for c in entries]
        distinct = {shape: place for place, shape in enumerate(dict.fromkeys(shapes))}
        self.rows, self.terms = Pick([row for row, _ in distinct]), Pick([distinct[shape] for shape in shapes])
        self.negated = floats([[negated] for _, negated in distinct]) if any(c.negated for c in entries) else None

    def _samples(self, state: State, order: int = 1) -> Samples:
        """The distinct sets that are concluded. ``terms`` gives each group's."""
        samples = self.quadrature(state.outputs, order, eager=state.eager)
        curves = self.rows(samples.curves)
        return samples._replace(curves=curves if self.negated is None else (self.negated - curves).abs())

    def bind(self, state: State) -> BoundHead:
        state = state._replace(eager=state.eager and self.fast)
        defuzzify, width = self._centroid(state) if self.method.defuzzifier == "centroid" else self._located(state)
        return BoundHead(lambda levels, _, __: defuzzify(self.sets.levels(levels)), None, width)

    def _centroid(self, state: State) -> Sized:
        sample, is_even = partial(self._samples, state), self.sampling is not None
        integrate, width = integrals(self.method, sample, self.terms, is_even=is_even, eager=state.eager)

        def centroid(levels: Tensor) -> Tensor:
            area, moment = integrate(state.clipping(levels) if self.method.implication == "min" else levels).chunk(2)
            return self.quotient(moment, area)

        return centroid, width

    def _located(self, state: State) -> Sized:
        """The bisector, or a maximum, among the samples."""
        curves, _, nodes = self._samples(state)

        def locate(heights: Tensor) -> Tensor:
            place, size = defuzzified(heights, nodes.unsqueeze(1), self.method.defuzzifier, self.variables[0].sampling)
            return self.quotient(place, size.detach().sign())

        return of_output_set(self.method, self.terms(curves), locate, eager=state.eager)
