"""An input's straight-edged terms as intervals between knots. In each, a few neighbouring terms are one line each."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import NARROWEST
from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats, ints
from torchfuzzy.inference.parameters.bank import Key, TermBank, numbers_and_roles, shoulders

_ENDS = [-(2.0**100), 0.0, math.inf]
"""Appended to the decoded vector, they make the level lines."""
_ONE = (-3, -2)
_ZERO = (-2, -1)


class Partition(NamedTuple):
    """An input's terms in order, and its intervals.

    Attributes:
        keys: The terms.
        knots: The place of each knot that starts an interval, and whether the interval starts just after it.
        lines: For each interval, the places of the foot and the top of each term that holds there, by its rank.
        window: The most neighbouring terms that hold in one interval.
    """

    keys: list[Key]
    knots: list[tuple[int, bool]]
    lines: list[dict[int, tuple[int, int]]]
    window: int


def partition(bank: TermBank, keys: Sequence[Key]) -> Partition:
    """The intervals of some terms of one input. Training keeps the knots' order, so it keeps these too."""
    variable = bank.variables[keys[0][0]]
    keys = sorted(keys, key=lambda key: numbers_and_roles(bank.term(key))[0])
    corners = []
    knots: dict[float, tuple[int, bool]] = {}
    for key in keys:
        is_open = [variable.clamp and is_shoulder for is_shoulder in shoulders(bank.term(key), variable)]
        ends = (-math.inf, -math.inf, math.inf, math.inf)
        written, _ = numbers_and_roles(bank.term(key))
        points = [ends[corner] if is_open[corner] else written[corner] for corner in range(4)]
        corners.append(points)
        knots |= {x: (place, False) for x, place in zip(points, bank.places(key), strict=True) if math.isfinite(x)}
    for key, (_, _, c, d) in zip(keys, corners, strict=True):
        if c == d < math.inf:  # A vertical edge belongs to its term.
            knots[math.nextafter(d, math.inf)] = bank.places(key)[3], True
    starts = sorted(knots)
    lines = []
    for start, end in pairwise([-math.inf, *starts, math.inf]):
        holding = {}
        for rank, (a, b, c, d) in enumerate(corners):
            if a <= start and (start < d or start == c):
                places = bank.places(keys[rank])
                is_falling = c < d and c <= start
                holding[rank] = (places[0], places[1]) if end <= b else (places[3], places[2]) if is_falling else _ONE
        lines.append(holding)
    window = max(max(holding) - min(holding) + 1 for holding in lines if holding)
    return Partition(keys, [knots[start] for start in starts], lines, window)


class WindowDegrees(ConstantTables):
    """``(x - foot) / (top - foot)`` for each term in the window of each input's interval: ``(inputs, window, batch)``.

    A call also gives ``Σ stride × rank`` of the windows' first terms, ``(batch,)``. On a knot, the interval to the
    right counts, and so the gradient is the slope to the right.
    """

    def __init__(self, bank: TermBank, partitions: Sequence[Partition], strides: Sequence[int]) -> None:
        size = len(bank.decoder.start) + len(bank.decoder.fixed) + len(_ENDS)
        count = max(len(each.knots) for each in partitions)
        window = max(each.window for each in partitions)
        knots = []
        lines = []
        firsts = []
        for each, stride in zip(partitions, strides, strict=True):
            spare = count - len(each.knots)
            knots.append(each.knots + [(size - 1, False)] * spare)
            intervals = each.lines + [{}] * spare
            ranks = [min([*holding, len(each.keys) - each.window]) for holding in intervals]
            firsts += [stride * rank for rank in ranks]
            for slot in range(window):
                lines += [holding.get(rank + slot, _ZERO) for holding, rank in zip(intervals, ranks, strict=True)]
        places, are_after = ints(knots).reshape(len(partitions), count, 2, 1).unbind(2)
        self.knots = RowIndex(places)
        self.are_after = are_after.bool() if are_after.any() else None
        self.lines = RowIndex(ints(lines).T % size)
        self.firsts = ints(firsts).int()
        self.ends = floats(_ENDS)
        self.last_interval = (torch.arange(len(partitions)) * (count + 1) + count).int().unsqueeze(1)
        self.last_line = (torch.arange(len(partitions) * window) * (count + 1) + count).int().view(-1, window, 1)
        self.width = len(partitions) * max(count, window)

    def prepare(self, values: Tensor) -> Any:
        diverged = values.detach().sum() * 0.0  # NaN must reach the level lines too.
        values = torch.cat([values, self.ends + diverged])
        knots = self.knots(values.detach())
        if self.are_after is not None:
            step = (knots.abs() * torch.finfo(knots.dtype).eps).clamp_min(NARROWEST)
            knots = torch.where(self.are_after, knots + step, knots)
        feet, tops = self.lines(values).unbind()
        return knots, feet, tops - feet

    def __call__(self, tables: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        knots, feet, widths = tables
        x = x.unsqueeze(1)
        ahead = (knots - x.detach()).sign_().relu_().sum(1).int()
        lines = self.last_line - ahead.unsqueeze(1)
        foot = feet.index_select(0, lines.flatten()).view_as(lines)
        width = widths.index_select(0, lines.flatten()).view_as(lines)
        first = self.firsts.index_select(0, (self.last_interval - ahead).flatten()).view_as(ahead)
        return (x - foot) / width, first.sum(0, dtype=torch.int32)
