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
from torch.nn.functional import pad

from torchfuzzy.functional.memberships import edges
from torchfuzzy.functional.numerics import NARROWEST, is_untracked
from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats, ints
from torchfuzzy.inference.defuzzifiers.base import Output, Prepared, State
from torchfuzzy.inference.defuzzifiers.straight.breakpoints import Breakpoints, StraightCentroid, overhangs

_FEW_ROWS = 1024
"""Up to this many, one product of joined powers is quicker than three."""


def slab_formula() -> Tensor:
    """The coefficients of t, t² and t³ in a slab's area and in its moment, from products of widths and sums.

    With widths ``w = right - left`` and sums ``s = right + left`` at depths 0 and 1, both linear in the depth h, the
    area is ``∫₀ᵗ w dh`` and the moment ``∫₀ᵗ w s / 2 dh``. Taking widths first keeps a narrow slab from cancelling.
    """
    #        w₀s₀ w₀s₁  w₀  w₁s₀ w₁s₁  w₁
    area = [[0, 0, 12, 0, 0, 0], [0, 0, -6, 0, 0, 6], [0, 0, 0, 0, 0, 0]]
    moment = [[6, 0, 0, 0, 0, 0], [-6, 3, 0, 3, 0, 0], [2, -2, 0, -2, 2, 0]]
    return floats(area + moment) / 12


class SlabIntegrals(ConstantTables):
    """From depths ``(slabs, batch)`` to total area and moment ``(2, batch)``, by :func:`slab_formula`.

    ``corners`` ``(4, slabs)`` are the left and right edge at depth 0, and then at depth 1. A slab whose edges are
    swapped is taken away.
    """

    def __init__(self, corners: Tensor, formula: Tensor) -> None:
        left, right = corners.view(2, 2, -1).unbind(1)
        products = (right - left).unsqueeze(1) * pad(right + left, (0, 0, 0, 1), value=1.0)
        self.coefficients = (formula @ products.view(6, -1)).view(2, -1)

    def __call__(self, depths: Tensor) -> Tensor:
        squares = depths * depths
        if not is_untracked() or depths.shape[1] <= _FEW_ROWS:
            return self.coefficients @ torch.cat([depths, squares, squares * depths])
        linear, square, cube = self.coefficients.chunk(3, 1)
        return (linear @ depths).addmm_(square, squares).addmm_(cube, squares.mul_(depths))


class SummedSlabs(StraightCentroid):
    """Sum aggregation: each conclusion is a slab. One that overhangs the range is cut where an edge leaves it."""

    name = "summed slabs"

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.overhangs = overhangs(output)
        self.formula = slab_formula()

    def prepare(self, state: State) -> Prepared:
        corners = self.corners(state.outputs)
        if not self.overhangs:
            return Prepared(SlabIntegrals(corners.clamp(self.low, self.high), self.formula), 3 * len(self.groups))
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
        slabs = SlabIntegrals(torch.cat([starts, starts + leans * is_inside]).flatten(1), self.formula)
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
        self.integrals = SlabIntegrals(torch.cat([self.feet, self.feet + self.leans]), slab_formula().to(feet))
        self.members = [slab.terms for slab in slabs]
        self.strongest = Strongest(self.members)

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
