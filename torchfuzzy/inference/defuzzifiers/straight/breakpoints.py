"""The exact centroid of straight-edged terms: what its forms share, and the general one."""

from functools import partial
from itertools import combinations
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.functional.memberships import edges, trapezoid
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.functional.numerics import NARROWEST, as_divisor
from torchfuzzy.functional.quadrature import gauss_legendre, gauss_nodes
from torchfuzzy.inference.constants import floats, ints
from torchfuzzy.inference.defuzzifiers.base import GroupDefuzzifier, Output, Prepared, State
from torchfuzzy.inference.firing.dense import Firing
from torchfuzzy.inference.parameters.bank import Key
from torchfuzzy.inference.parameters.groups import TermGroup
from torchfuzzy.spec import Polygon

type Corners = tuple[float, float, float, float]

MAX_PAIRS = 400
"""Overlapping pairs of straight-edged terms, past which quadrature replaces exact integration."""


def corners_of(output: Output) -> dict[Key, Corners]:
    """The corners of the concluded terms that have straight edges, from left to right."""
    found = {key: term.corners for key in output.rules_of if isinstance(term := output.bank.term(key), Polygon)}
    return dict(sorted(found.items(), key=lambda entry: entry[1]))


def overhangs(output: Output) -> bool:
    """Whether an edge crosses an end of the range, or training could make one."""
    ends = output.variable.range
    crosses = any(a < end < b or c < end < d for a, b, c, d in corners_of(output).values() for end in ends)
    return crosses or any(map(output.bank.is_free, output.rules_of))


def overlapping_pairs(output: Output) -> list[tuple[int, int]] | None:
    """The pairs of terms that overlap, or could come to; ``None`` if there are too many."""
    corners = list(corners_of(output).values())
    if len(corners) > MAX_PAIRS:
        return None
    can_pass = any(map(output.bank.is_free, output.rules_of))
    pairs = [(i, j) for i, j in combinations(range(len(corners)), 2) if can_pass or corners[i][3] > corners[j][0]]
    return pairs if len(pairs) <= MAX_PAIRS else None


class StraightCentroid(GroupDefuzzifier):
    """Base of the exact centroids. Their tables are a function from levels ``(groups, batch)`` to area and moment."""

    def __init__(self, output: Output) -> None:
        super().__init__(output, list(corners_of(output)))
        self.corners = TermGroup(output.bank, self.keys)

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        return self.centroid(tables(self.levels(firing)))


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / denominator.where(denominator.abs() > NARROWEST, 1.0)


class Breakpoints(StraightCentroid):
    """Max aggregation: finds each row's corners, between which the output set is a line, and integrates there."""

    name = "breakpoints"

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.pairs = ints(overlapping_pairs(output)).reshape(-1, 2).T
        self.ends = floats([self.low, self.high])
        self.rule = gauss_legendre(2)

    def prepare(self, state: State) -> Prepared:
        count = len(self.groups)
        width = 4 * count * (6 * count + 8 * self.pairs.shape[1])
        return Prepared(partial(self._integrals, self.corners(state.outputs)), width)

    def _integrals(self, corners: Tensor, w: Tensor) -> Tensor:
        feet, widths = edges(corners.unsqueeze(2))
        i, j = self.pairs.unbind()
        crossed = torch.cat([i, j])
        crossing = torch.cat([j, i])
        # Where an edge meets a top: its own or another term's.
        if self.method.implication == "min":
            heights = torch.ones_like(w)
            tops = torch.cat([feet + widths * w, feet[:, crossed] + widths[:, crossed] * w[crossing]], 1)
        else:
            heights = w / as_divisor(w.detach().amax(0))
            tops = feet[:, crossed] + widths[:, crossed] * _ratio(heights[crossing], heights[crossed])
        # Where two edges meet: hᵢ (y - footᵢ) / widthᵢ = hⱼ (y - footⱼ) / widthⱼ.
        first = heights[i] * widths[None, :, j]
        second = heights[j] * widths[:, None, i]
        meetings = _ratio(first * feet[:, None, i] - second * feet[None, :, j], first - second)
        fixed = torch.cat([corners.flatten(), self.ends]).unsqueeze(1).expand(-1, w.shape[1])
        cuts = torch.cat([fixed, tops.flatten(0, 1), meetings.flatten(0, 2)])
        nodes, weights = gauss_nodes(hardtanh(cuts, self.low, self.high).sort(0).values, self.rule)
        implied = NORMS[self.method.implication].pair(trapezoid(nodes, corners[..., None, None]), w.unsqueeze(1))
        mass = implied.amax(0) * weights
        return torch.stack([mass.sum(0), (mass * nodes).sum(0)])
