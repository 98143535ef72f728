"""Max aggregation of a *chain*: straight-edged terms that overlap only their neighbours, as a partition's do.

The output set is then the implied terms, less the overlap of each two.
"""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from torchfuzzy.functional.memberships import edges
from torchfuzzy.functional.norms import minimum
from torchfuzzy.functional.numerics import NARROWEST, as_divisor
from torchfuzzy.inference.constants import RowIndex
from torchfuzzy.inference.defuzzifiers.base import Output, Prepared, State
from torchfuzzy.inference.defuzzifiers.straight.breakpoints import StraightCentroid, corners_of, overhangs
from torchfuzzy.inference.defuzzifiers.straight.slabs import SlabIntegrals, slab_formula


def is_chain(output: Output) -> bool:
    """Whether each term meets only its neighbours, where its falling edge crosses their rising one."""
    corners = list(corners_of(output).values())
    if overhangs(output) or any(left[3] > right[0] for left, right in zip(corners, corners[2:], strict=False)):
        return False
    if output.method.implication == "min":
        return all(a[2] <= b[1] and all(map(float.__le__, a, b, strict=True)) for a, b in pairwise(corners))
    return all(a[2] <= b[0] and a[3] <= b[1] for a, b in pairwise(corners))


class ClippedChain(StraightCentroid):
    """Min implication. An overlap is a triangle, clipped at the weaker strength: a slab with its edges swapped."""

    name = "chain"

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        terms = output.bank.table(self.keys)
        overlaps = torch.stack([terms[1, :-1], terms[0, 1:], terms[3, :-1], terms[2, 1:]])
        self.corners.numbers = RowIndex(torch.cat([terms, overlaps], 1))
        self.formula = slab_formula()
        low, high = output.variable.range
        self.is_inside = all(low <= a and d <= high for a, _, _, d in corners_of(output).values())

    def prepare(self, state: State) -> Prepared:
        corners = self.corners(state.outputs)
        corners = corners if self.is_inside else corners.clamp(self.low, self.high)
        # An overlap has no width at its apex, so moving the apex changes no area.
        end, start, before_end, after_start = corners.detach()[:, len(self.groups) :, None].unbind()
        base = end - start
        apex = base.relu() / (base - before_end + after_start).clamp_min(NARROWEST)
        return Prepared(partial(self._integrals, SlabIntegrals(corners, self.formula), apex), 3 * len(self.groups))

    @staticmethod
    def _integrals(slabs: SlabIntegrals, apex: Tensor, w: Tensor) -> Tensor:
        return slabs(torch.cat([w, minimum(minimum(w[:-1], w[1:]), apex)]))


class ScaledChain(StraightCentroid):
    """Product implication. An overlap is a triangle on a fixed base, whose apex is where the scaled edges cross."""

    name = "chain"

    def prepare(self, state: State) -> Prepared:
        feet, leans = edges(self.corners(state.outputs).clamp(self.low, self.high))
        halfway = feet + leans / 2
        area = halfway[1] - halfway[0]
        terms = torch.stack([area, area * halfway.mean(0) + (leans[1].square() - leans[0].square()) / 24])
        start = feet[0, 1:]
        end = feet[1, :-1]
        rise = leans[0, 1:]
        fall = -leans[1, :-1]
        base = (end - start).relu()
        size = base * base / 2
        overlaps = torch.stack([size, size * (2 * start + end) / 3])
        shifts = torch.stack([size * 0, size * base * rise / 3])
        columns = torch.stack([rise, fall, base]).unsqueeze(2)
        return Prepared(partial(self._integrals, terms, overlaps, shifts, columns), 2 * len(self.groups))

    @staticmethod
    def _integrals(terms: Tensor, overlaps: Tensor, shifts: Tensor, columns: Tensor, w: Tensor) -> Tensor:
        rise, fall, base = columns.unbind()
        share = w[:-1] / as_divisor(torch.addcmul(rise * w[:-1], fall, w[1:]))
        height = (share * w[1:]).where(base > 0, 0.0)
        return terms @ w - torch.addmm(overlaps @ height, shifts, height * share)
