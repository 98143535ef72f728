"""The exact bisector of straight-edged terms under min implication and max aggregation."""

from typing import Any

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import NARROWEST, as_divisor
from torchfuzzy.inference.defuzzifiers.adaptive import Adaptive
from torchfuzzy.inference.defuzzifiers.base import Prepared
from torchfuzzy.inference.defuzzifiers.straight.slabs import Arrangement
from torchfuzzy.inference.firing.dense import Firing

_HALVINGS = 13
_NEWTON_STEPS = 2


def _left_of(place: Tensor, starts: Tensor, lengths: Tensor, depths: Tensor) -> tuple[Tensor, Tensor]:
    """The set's area left of ``place``, ``(batch,)``, and each edge's part of its height there.

    Each edge ``(edges, batch)`` adds a ramp from its start, of its length and depth. Right edges have negative depths.
    """
    past_start = place - starts
    covered = (past_start / lengths).clamp(0, 1)
    heights = covered * depths
    area = torch.addcmul(past_start, covered, lengths, value=-0.5) * heights
    return area.sum(0), heights


class SlabBisector(Adaptive):
    """Solves ``area left of y = half the area`` over the slabs, by halving and then by Newton's method."""

    name = "slab bisector"

    def prepare_on_host(self, values: Tensor) -> Prepared:
        slabs = Arrangement(self.concluded[0](values), self.ends)
        return Prepared(slabs, max(4 * slabs.feet.numel(), slabs.strongest.members.count))

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        if not isinstance(tables, Arrangement):
            return super().__call__(tables, firing, x)
        depths = tables.depths(self.levels(firing))
        feet = tables.feet.unsqueeze(2)
        tops = torch.addcmul(feet, tables.leans.unsqueeze(2), depths)
        half = ((feet[1] - feet[0] + tops[1] - tops[0]) * depths).sum(0) / 4
        lengths = (tables.leans.abs().unsqueeze(2) * depths).clamp_min(NARROWEST)
        starts = torch.addcmul(feet, tables.leans.clamp(max=0).unsqueeze(2), depths)
        edges = starts.flatten(0, 1), lengths.flatten(0, 1), torch.cat([depths, -depths])
        with torch.no_grad():
            step = (self.high - self.low) / 2
            place = torch.full_like(half, self.low + step)
            for _ in range(_HALVINGS):
                step /= 2
                place = place + (half - _left_of(place, *edges)[0]).sign() * step
            for _ in range(_NEWTON_STEPS):
                area, heights = _left_of(place, *edges)
                place = place + ((half - area) / as_divisor(heights.sum(0))).clamp(-step, step)
            # Between two equal halves, the bisector is the middle of the gap.
            is_empty = depths == 0
            slack = 32 * torch.finfo(half.dtype).eps
            end = feet[0].expand_as(depths).masked_fill(is_empty | (feet[0] < place - 1e-3), self.high).amin(0)
            start = feet[1].expand_as(depths).masked_fill(is_empty | (feet[1] > end), self.low).amax(0)
            misses = [(_left_of(side, *edges)[0] - half).abs() for side in (start, end)]
            place = torch.where(torch.maximum(*misses) <= slack * half, (start + end) / 2, place)
        if torch.is_grad_enabled():  # d place = d (half - area) / height
            area, heights = _left_of(place, *edges)
            height = heights.detach().sum(0)
            lacking = half - area
            place = place + (lacking - lacking.detach()) / height.where(height > 1e-6 * half, torch.inf)
        return self.scaler(place.unsqueeze(0), half.detach().sign())
