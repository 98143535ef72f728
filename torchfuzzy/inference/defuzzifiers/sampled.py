"""The general form of defuzzification: the output set at fixed nodes, under any operators and any defuzzifier."""

from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from torchfuzzy.functional.defuzzifiers import DEFUZZIFIERS, nearest_bisector
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.functional.numerics import as_divisor, is_untracked
from torchfuzzy.inference import chunks
from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats
from torchfuzzy.inference.defuzzifiers.base import GroupDefuzzifier, Output, Prepared, State
from torchfuzzy.inference.defuzzifiers.quadrature import Quadrature, Samples
from torchfuzzy.inference.firing.dense import Firing
from torchfuzzy.spec.operators import Method

NEAR_SUMS = ("probor", "einstein_sum", "hamacher_sum", "bounded_sum")
"""The s-norms that are continuous, and as good as the sum where degrees are small."""

_ORDER = 20
_SMOOTH_ORDER = 5
"""Nodes in each cell: where rows have corners of their own, and under product implication."""

_MAX_IN_TURN = 12
"""Up to this many sets are joined one at a time, which keeps two in the cache and not all."""

_BLOCKED_WIDTH = 512
"""The most that an output set in blocks counts for in sizing chunks, so that the steps around it keep long rows."""


class OutputSet(ConstantTables):
    """``heights = ⊕ (curve ⊗ level)`` ``(nodes, batch)`` over the groups, and what the defuzzifier makes of them.

    A call gives ``(2, batch)``: area and moment for the centroid, or else 1 and the result, both 0 for an empty set.
    With ``can_read_values`` it skips the terms that are 0 at a node, and without gradients it takes rows in blocks.
    """

    def __init__(self, method: Method, samples: Samples, *, can_read_values: bool, is_midpoints: bool = False) -> None:
        self.method = method
        self.samples = samples
        self.is_midpoints = is_midpoints
        curves = samples.curves
        count, nodes = curves.shape
        depth = max(1, int(curves.detach().sign().sum(0).max())) if can_read_values else count
        self.owners = []
        self.is_in_turn = can_read_values and (depth if 2 * depth <= count else count) <= _MAX_IN_TURN
        if 2 * depth <= count:
            curves, owners = curves.topk(depth, 0, sorted=False)
            self.owners = [RowIndex(own) for own in (owners if self.is_in_turn else [owners])]
        self.layers = curves.contiguous().unsqueeze(2)
        self.width = self.layers.numel()
        self.block = 0
        if can_read_values and not torch.is_grad_enabled():
            held = 2 * nodes if self.is_in_turn else self.width
            self.block = max(1, chunks.CHUNK_BYTES // (held * curves.element_size()))
            self.width = max(count, min(held, _BLOCKED_WIDTH))

    def _heights(self, w: Tensor) -> Tensor:
        imply = NORMS[self.method.implication].pair
        aggregation = NORMS[self.method.aggregation]
        if not self.is_in_turn:
            return aggregation.reduce(imply(self.layers, self.owners[0](w) if self.owners else w.unsqueeze(1)))
        first, *layers = self.layers.unbind()
        levels = (own(w) for own in self.owners) if self.owners else iter(w.unbind())
        heights = imply(first, next(levels))
        join = aggregation.pair
        if aggregation.in_place and self.method.implication in ("min", "product") and is_untracked():
            imply = partial(imply, out=torch.empty_like(heights))  # type: ignore[call-arg]
            join = aggregation.in_place
        return reduce(join, map(imply, layers, levels, strict=False), heights)

    def _defuzzified(self, w: Tensor) -> Tensor:
        heights = self._heights(w)
        name = self.method.defuzzifier
        if name == "centroid":
            return self.samples.measure @ heights
        defuzzifier = nearest_bisector if name == "bisector" and self.is_midpoints else DEFUZZIFIERS[name]
        top = heights.amax(0, True)
        is_filled = top.detach().sign()
        heights = heights / as_divisor(top)
        place = defuzzifier(self.samples.nodes.unsqueeze(1), self.samples.measure[:1].T, heights)
        return torch.cat([is_filled, place * is_filled])

    def __call__(self, w: Tensor) -> Tensor:
        if not self.block or torch.compiler.is_compiling():
            return self._defuzzified(w)
        blocks = w.split(self.block * chunks.chunk_scale(w.device), 1)
        return self._defuzzified(w) if len(blocks) == 1 else torch.cat([self._defuzzified(b) for b in blocks], 1)


class Sampled(GroupDefuzzifier):
    """Samples the concluded sets once, and builds each row's :class:`OutputSet` from them."""

    name = "samples"
    reads_values = True

    def __init__(self, output: Output) -> None:
        super().__init__(output, list(output.rules_of))
        implication, aggregation, defuzzifier = self.method
        is_smooth = (implication, defuzzifier) == ("product", "centroid") and aggregation in ("max", "sum", *NEAR_SUMS)
        self.quadrature = Quadrature(output, _SMOOTH_ORDER if is_smooth else _ORDER)
        row = {key[1]: place for place, key in enumerate(output.rules_of)}
        concluded = [(row[c.term], c.negated) for c in self.conclusions]
        distinct = {entry: place for place, entry in enumerate(dict.fromkeys(concluded))}
        self.distinct_terms = RowIndex([term for term, _ in distinct])
        self.sets = RowIndex([distinct[entry] for entry in concluded])
        negated = [[is_negated] for _, is_negated in distinct]
        self.negated = floats(negated) if any(map(any, negated)) else None

    def distinct_sets(self, samples: Samples) -> Samples:
        """The samples of each concluded term or complement. :attr:`sets` picks each group's."""
        curves = self.distinct_terms(samples.curves)
        return samples._replace(curves=curves if self.negated is None else (self.negated - curves).abs())

    def _output_set(self, values: Tensor, *, can_read_values: bool) -> Prepared:
        samples = self.distinct_sets(self.quadrature(values, skip_empty=can_read_values))
        samples = samples._replace(curves=self.sets(samples.curves))
        is_midpoints = self.variables[0].sampling == "midpoints"
        output_set = OutputSet(self.method, samples, can_read_values=can_read_values, is_midpoints=is_midpoints)
        return Prepared(output_set, output_set.width)

    def prepare(self, state: State) -> Prepared:
        return self._output_set(state.outputs, can_read_values=False)

    def prepare_on_host(self, values: Tensor) -> Prepared:
        return self._output_set(values, can_read_values=True)

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        return self.centroid(tables(self.levels(firing)))
