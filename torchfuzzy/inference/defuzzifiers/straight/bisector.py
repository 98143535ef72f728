"""The exact bisector of straight-edged terms under min implication and max aggregation."""

from typing import Any

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import as_divisor
from torchfuzzy.inference.defuzzifiers.adaptive import Adaptive
from torchfuzzy.inference.defuzzifiers.base import Prepared
from torchfuzzy.inference.defuzzifiers.straight.slabs import Arrangement
from torchfuzzy.inference.firing.dense import Firing

_HALVINGS = 13
_NEWTON_STEPS = 2


def _left_of(place: Tensor, feet: Tensor, tops: Tensor, depths: Tensor) -> tuple[Tensor, Tensor]:
    """The set's area left of ``place``, and its height there, each ``(batch,)``.

    An edge runs from its foot to its top. The share of it left of the place is ``(f₊ + t₊) / (|f| + |t|)``, where f
    and t are the place less each end. ``depths`` ``(edges, batch)`` are negative for right edges.
    """
    past_foot = place - feet
    past_top = place - tops
    reach = past_foot.relu() + past_top.relu()
    heights = reach / as_divisor(past_foot.abs() + past_top.abs()) * depths
    return (heights * reach).sum(0) / 2, heights.sum(0)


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
        edges = feet.flatten(0, 1), tops.flatten(0, 1), torch.cat([depths, -depths])
        with torch.no_grad():
            step = (self.high - self.low) / 2
            place = torch.full_like(half, self.low + step)
            for _ in range(_HALVINGS):
                step /= 2
                place = place + (half - _left_of(place, *edges)[0]).sign() * step
            for _ in range(_NEWTON_STEPS):
                area, height = _left_of(place, *edges)
                place = place + ((half - area) / as_divisor(height)).clamp(-step, step)
            # Between two equal halves, the bisector is the middle of the gap.
            is_empty = depths == 0
            slack = 32 * torch.finfo(half.dtype).eps
            end = feet[0].expand_as(depths).masked_fill(is_empty | (feet[0] < place - 1e-3), self.high).amin(0)
            start = feet[1].expand_as(depths).masked_fill(is_empty | (feet[1] > end), self.low).amax(0)
            misses = [(_left_of(side, *edges)[0] - half).abs() for side in (start, end)]
            place = torch.where(torch.maximum(*misses) <= slack * half, (start + end) / 2, place)
        if torch.is_grad_enabled():  # d place = d (half - area) / height
            area, height = _left_of(place, *edges)
            lacking = half - area
            place = place + (lacking - lacking.detach()) / height.detach().where(height > 1e-6 * half, torch.inf)
        return self.scaler(place.unsqueeze(0), half.detach().sign())
