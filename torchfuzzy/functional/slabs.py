"""Exact area and moment of straight-edged terms, as polynomials in the firing strengths.

A *slab* lies between two edges and grows upward from a floor. Filled to a depth t, its area is quadratic
in t and its moment cubic. Every function here returns ``(2, batch)``: area, then moment.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.functional.memberships import NARROWEST, Curve, edges
from torchfuzzy.functional.norms import as_divisor, as_rows


def slab_integrals(feet: Tensor, slopes: Tensor) -> Curve:
    """From depths ``(slabs, batch)`` to total area and moment.

    ``feet`` and ``slopes`` are ``(2, slabs)``: where the left and right edges start, and how far they move
    for each unit of depth. A slab whose edges are swapped is taken away.
    """
    # Widths and middles, and not each edge's own integral, so that a narrow slab does not cancel to nothing.
    width, widening = feet[1] - feet[0], slopes[1] - slopes[0]
    middle, drift = feet.mean(0), slopes.mean(0)
    linear = torch.stack([width, width * middle])
    square = torch.stack([widening, torch.addcmul(width * drift, widening, middle)]) / 2
    cube = torch.stack([torch.zeros_like(width), widening * drift / 3])

    def integrals(depth: Tensor) -> Tensor:
        squared = depth * depth
        return torch.addmm(torch.addmm(linear @ depth, square, squared), cube, squared * depth)

    return integrals


def chain_slabs(corners: Tensor) -> Tensor:
    """The corners of a chain's terms, and then of its overlaps with their edges swapped."""
    overlaps = torch.stack([corners[1, :-1], corners[0, 1:], corners[3, :-1], corners[2, 1:]])
    return torch.cat([corners, overlaps], 1)


def clipped_chain(corners: Tensor) -> Curve:
    """Min implication and max aggregation of terms that only overlap their neighbours; see :func:`chain_slabs`.

    The result is the clipped terms less each overlap, a triangle clipped at the weaker strength.
    """
    feet, slopes = edges(corners)
    integrals = slab_integrals(feet, slopes)
    with torch.no_grad():  # An overlap has no width at its apex, so moving the apex changes no area.
        overlaps = slice(corners.shape[1] // 2 + 1, None)
        apex = ((feet[0] - feet[1]).relu() / (slopes[1] - slopes[0]).clamp_min(NARROWEST))[overlaps, None]
    return lambda w: integrals(torch.cat([w, w[:-1].clamp_max(w[1:]).clamp_max(apex)]))


def scaled_chain(corners: Tensor) -> Curve:
    """Product implication and max aggregation of terms that overlap their neighbours along edges alone."""
    feet, slopes = edges(corners)
    halfway = feet + slopes / 2
    area = halfway[1] - halfway[0]
    whole = torch.stack([area, area * halfway.mean(0) + (slopes[1].square() - slopes[0].square()) / 24])
    start, end = feet[0, 1:, None], feet[1, :-1, None]
    rise, fall = slopes[0, 1:, None], -slopes[1, :-1, None]
    base = (end - start).relu()
    size = base * base / 2
    ends = torch.stack([size, size * (2 * start + end) / 3])[..., 0]
    shift = torch.stack([size * 0, size * base * rise / 3])[..., 0]

    def integrals(w: Tensor) -> Tensor:
        share = w[:-1] / as_divisor(torch.addcmul(rise * w[:-1], fall, w[1:]))
        height = (share * w[1:]).where(base > 0, 0.0)
        return whole @ w - torch.addmm(ends @ height, shift, height * share)

    return integrals


def clipped_sum(corners: Tensor, low: float, high: float, *, overhangs: bool) -> Curve:
    """Min implication and sum aggregation. Terms that overhang the range are cut where an edge leaves it."""
    if not overhangs:
        return slab_integrals(*edges(corners.clamp(low, high)))
    feet, slopes = edges(corners)
    steps = slopes.where(slopes.abs() > NARROWEST, NARROWEST)
    exits = torch.cat([(low - feet) / steps, (high - feet) / steps]).clamp(0, 1).sort(0).values
    floors = torch.cat([torch.zeros_like(exits[:1]), exits])
    ceilings = torch.cat([exits, torch.ones_like(exits[:1])])
    feet, slopes = feet.unsqueeze(1), slopes.unsqueeze(1)
    middles = feet + slopes * (floors + ceilings) / 2
    inside = (low < middles) & (middles < high)
    starts = torch.where(inside, feet + slopes * floors, middles.detach().clamp(low, high))
    integrals = slab_integrals(starts.flatten(1), (slopes * inside).flatten(1))
    floors, ceilings = floors.unsqueeze(2), ceilings.unsqueeze(2)
    return lambda w: integrals(as_rows(w.clamp(max=ceilings) - w.clamp(max=floors)))


class Slab(NamedTuple):
    """A piece of the plane under exactly ``terms``, between two lines and two levels."""

    left: int
    right: int
    floor: float
    ceiling: float
    terms: list[int]


def _sweep(feet: np.ndarray, slopes: np.ndarray) -> list[Slab]:
    """Cut the plane along the lines (rising edges, falling edges, the range's two ends), level by level."""
    count = len(feet) // 2 - 1
    with np.errstate(all="ignore"):
        crossings = (feet[:, None] - feet) / (slopes - slopes[:, None])
    levels = np.unique(np.append(crossings[(crossings > 0) & (crossings < 1)], [0.0, 1.0])).tolist()
    slabs: list[Slab] = []
    growing: dict[tuple[int, ...], int] = {}
    for floor, ceiling in pairwise(levels):
        order = np.argsort(feet + slopes * (floor + ceiling) / 2, kind="stable").tolist()
        under, within, grown = set[int](), False, {}
        for left, right in pairwise(order):
            if left >= 2 * count:
                within = not within
            else:
                under ^= {left % count}
            if within and under:
                key = (left, right, *sorted(under))
                place = grown[key] = growing.get(key, len(slabs))
                if place == len(slabs):
                    slabs.append(Slab(left, right, floor, ceiling, list(key[2:])))
                slabs[place] = slabs[place]._replace(ceiling=ceiling)
        growing = grown
    return slabs


def clipped_arrangement(corners: Tensor, low: float, high: float) -> Curve:
    """Min implication and max aggregation of any straight-edged terms.

    The edges cut the plane into slabs, and each fills up to the strongest of the terms above it. Finding
    the slabs reads the corners' values, so this form cannot be traced.
    """
    feet, slopes = edges(corners)
    feet = torch.cat([feet.flatten(), feet.new_tensor([low, high])])
    slopes = torch.cat([slopes.flatten(), slopes.new_zeros(2)])
    slabs = _sweep(feet.detach().double().numpy(), slopes.detach().double().numpy()) or [Slab(0, 0, 0, 0, [0])]
    sides = torch.tensor([[slab.left for slab in slabs], [slab.right for slab in slabs]])
    floors, ceilings = feet.new_tensor([[slab.floor, slab.ceiling] for slab in slabs]).T.contiguous()
    integrals = slab_integrals(feet[sides] + slopes[sides] * floors, slopes[sides])
    strongest = strongest_of([slab.terms for slab in slabs])
    floors, ceilings = floors.unsqueeze(1), ceilings.unsqueeze(1)
    return lambda w: integrals((torch.minimum(strongest(w), ceilings) - floors).relu())


def strongest_of(groups: list[list[int]]) -> Curve:
    """From ``(terms, batch)`` strengths to the strongest of each group, ``(groups, batch)``."""
    size = max(map(len, groups))
    if size == 1 and groups == [[term] for term in range(len(groups))]:
        return lambda w: w[: len(groups)]
    members = torch.tensor([group + group[:1] * (size - len(group)) for group in groups]).T.flatten()
    return lambda w: torch.unflatten(w.index_select(0, members), 0, (size, len(groups))).amax(0)
