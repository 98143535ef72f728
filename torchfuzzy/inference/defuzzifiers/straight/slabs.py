"""Min implication of straight-edged terms, as polynomials in the firing strengths.

A *slab* lies between two edges and grows upward from a floor. Filled to a depth t, its area is quadratic in t and its
moment cubic.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.functional.memberships import edges
from torchfuzzy.functional.numerics import NARROWEST
from torchfuzzy.inference.constants import ConstantTables, RowIndex, ints
from torchfuzzy.inference.defuzzifiers.base import Output, Prepared, State
from torchfuzzy.inference.defuzzifiers.straight.breakpoints import Breakpoints, StraightCentroid, overhangs


class SlabIntegrals(ConstantTables):
    """``∫₀ᵗ width(h) dh`` and ``∫₀ᵗ width(h) middle(h) dh`` of all slabs: from ``(slabs, batch)`` to ``(2, batch)``.

    ``feet`` and ``leans`` are ``(2, slabs)``: where the left and right edges start, and how far they move for each
    unit of depth. A slab whose edges are swapped is taken away.
    """

    def __init__(self, feet: Tensor, leans: Tensor) -> None:
        # Widths and middles, and not each edge's own integral, so that a narrow slab does not cancel to nothing.
        lines = torch.stack([feet, leans])
        width, widening = lines.diff(dim=1).squeeze(1).unbind()
        middle, drift = lines.mean(1).unbind()
        self.linear = torch.stack([width, width * middle])
        self.square = torch.stack([widening, torch.addcmul(width * drift, widening, middle)]) / 2
        self.cube = torch.stack([torch.zeros_like(width), widening * drift / 3])

    def __call__(self, depths: Tensor) -> Tensor:
        squared = depths * depths
        return torch.addmm(torch.addmm(self.linear @ depths, self.square, squared), self.cube, squared * depths)


class SummedSlabs(StraightCentroid):
    """Sum aggregation: each conclusion is a slab. One that overhangs the range is cut where an edge leaves it."""

    name = "summed slabs"

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.overhangs = overhangs(output)

    def prepare(self, state: State) -> Prepared:
        corners = self.corners(state.outputs)
        if not self.overhangs:
            return Prepared(SlabIntegrals(*edges(corners.clamp(self.low, self.high))), len(self.groups))
        feet, leans = edges(corners)
        steps = leans.where(leans.abs() > NARROWEST, NARROWEST)
        exits = torch.cat([(self.low - feet) / steps, (self.high - feet) / steps]).clamp(0, 1).sort(0).values
        floors = torch.cat([torch.zeros_like(exits[:1]), exits])
        ceilings = torch.cat([exits, torch.ones_like(exits[:1])])
        feet = feet.unsqueeze(1)
        leans = leans.unsqueeze(1)
        middles = feet + leans * (floors + ceilings) / 2
        is_inside = (self.low < middles) & (middles < self.high)
        starts = torch.where(is_inside, feet + leans * floors, middles.detach().clamp(self.low, self.high))
        slabs = SlabIntegrals(starts.flatten(1), (leans * is_inside).flatten(1))
        return Prepared(partial(self._stacked, slabs, floors.unsqueeze(2), ceilings.unsqueeze(2)), 5 * len(self.groups))

    @staticmethod
    def _stacked(slabs: SlabIntegrals, floors: Tensor, ceilings: Tensor, w: Tensor) -> Tensor:
        return slabs((w.clamp(max=ceilings) - w.clamp(max=floors)).flatten(0, 1))


class Strongest(ConstantTables):
    """From ``(terms, batch)`` strengths to the strongest of each set of terms, ``(sets, batch)``."""

    def __init__(self, sets: list[list[int]]) -> None:
        self.size = max(map(len, sets))
        self.members = RowIndex(ints([terms + terms[:1] * (self.size - len(terms)) for terms in sets]).T)

    def __call__(self, w: Tensor) -> Tensor:
        return self.members(w).amax(0) if self.size > 1 else self.members(w)[0]


class _Slab(NamedTuple):
    left: int
    right: int
    floor: float
    ceiling: float
    terms: list[int]


def _sweep(feet: np.ndarray, leans: np.ndarray) -> list[_Slab]:
    """Cut the plane along the lines (rising edges, falling edges, the range's two ends), level by level."""
    count = len(feet) // 2 - 1
    with np.errstate(all="ignore"):
        crossings = (feet[:, None] - feet) / (leans - leans[:, None])
    levels = np.unique(np.append(crossings[(crossings > 0) & (crossings < 1)], [0.0, 1.0])).tolist()
    slabs: list[_Slab] = []
    below: dict[tuple[int, ...], int] = {}
    for floor, ceiling in pairwise(levels):
        order = np.argsort(feet + leans * (floor + ceiling) / 2, kind="stable").tolist()
        covering = set[int]()
        is_in_range = False
        here = {}
        for left, right in pairwise(order):
            if left >= 2 * count:
                is_in_range = not is_in_range
            else:
                covering ^= {left % count}
            if is_in_range and covering:
                key = (left, right, *sorted(covering))
                place = here[key] = below.get(key, len(slabs))
                if place == len(slabs):
                    slabs.append(_Slab(left, right, floor, ceiling, list(key[2:])))
                slabs[place] = slabs[place]._replace(ceiling=ceiling)
        below = here
    return slabs


class Arrangement(ConstantTables):
    """The slabs of some terms within a range's ``ends``. A call gives area and moment ``(2, batch)``."""

    def __init__(self, corners: Tensor, ends: Tensor) -> None:
        feet, leans = edges(corners)
        feet = torch.cat([feet.flatten(), ends])
        leans = torch.cat([leans.flatten(), torch.zeros_like(ends)])
        slabs = _sweep(feet.detach().double().numpy(), leans.detach().double().numpy()) or [_Slab(0, 0, 0, 0, [0])]
        sides = ints([[slab.left, slab.right] for slab in slabs]).T
        self.floors = feet.new_tensor([[slab.floor] for slab in slabs])
        self.ceilings = feet.new_tensor([[slab.ceiling] for slab in slabs])
        self.leans = leans[sides]
        self.feet = feet[sides] + self.leans * self.floors.T
        self.integrals = SlabIntegrals(self.feet, self.leans)
        self.strongest = Strongest([slab.terms for slab in slabs])

    def depths(self, w: Tensor) -> Tensor:
        """How deep each slab is filled, ``(slabs, batch)``."""
        return (torch.minimum(self.strongest(w), self.ceilings) - self.floors).relu_()

    def __call__(self, w: Tensor) -> Tensor:
        return self.integrals(self.depths(w))


class Slabs(Breakpoints):
    """Max aggregation: the edges cut the plane into slabs, and each fills up to the strongest term above it."""

    name = "slabs"
    reads_values = True

    def prepare_on_host(self, values: Tensor) -> Prepared:
        arrangement = Arrangement(self.corners(values), self.ends)
        width = 4 * (len(self.groups) + self.pairs.shape[1])
        return Prepared(arrangement, max(width, arrangement.strongest.members.count // 4))
