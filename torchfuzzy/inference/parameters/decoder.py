"""From a bank's trainable vector to the numbers of its terms."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.inference.constants import PreciseTables, RowIndex, floats

WIDTH_STEPS = 20.0
"""How far the logarithm of a width can move."""


class Knot(NamedTuple):
    """A point that keeps its rank among a variable's points.

    ``margin`` is the sum of the least gaps below it. Less that margin, it stays from ``low`` to ``high``.
    """

    place: int
    low: float
    high: float
    margin: float


class Decoder(PreciseTables):
    """From the trainable vector to one vector of all the terms' numbers.

    The trainable vector holds changes from the written numbers, so it starts at zero and weight decay pulls a term
    back to where it was written: ``point = written + change`` and ``width = written × exp(change)``.

    Args:
        pools: The written knots, free points, widths and fixed numbers.
        rows: Each variable's knots, in order.
        limits: The least and the largest change of each trainable number.
    """

    def __init__(self, pools: list[list[float]], rows: list[list[Knot]], limits: list[tuple[float, float]]) -> None:
        knots, free, widths, fixed = pools
        self.sizes = [len(knots), len(free), len(widths)]
        self.widths = floats(widths)
        self.fixed = floats(fixed)
        self.start = floats(knots + free + [0.0] * len(widths))
        self.least, self.most = floats(limits).reshape(-1, 2).T.contiguous()
        size = max(map(len, rows), default=0)
        padded = [row + [Knot(0, math.inf, math.inf, 0.0)] * (size - len(row)) for row in rows]
        self.rows = RowIndex([[knot.place for knot in row] for row in padded])
        self.lower = floats([[knot.low for knot in row] for row in padded])
        self.upper = floats([[knot.high for knot in row] for row in padded])
        self.unpadded = RowIndex([i * size + j for i, row in enumerate(rows) for j in range(len(row))])
        margins = [knot.margin for row in rows for knot in row]
        self.margins = floats(margins) if any(margins) else None

    def __call__(self, changes: Tensor | None, *, is_in_bounds: bool = False) -> Tensor:
        """The numbers. If the changes are known to be :meth:`in_bounds`, it skips the steps that would do nothing."""
        if changes is None:
            return self.fixed.to(self.dtype)
        if not is_in_bounds:
            changes = changes.to(self.start.dtype).clamp(self.least, self.most)
        numbers = self.start + changes
        knots, free, widths = numbers.split(self.sizes) if self.sizes[0] < len(changes) else (numbers,) * 3
        if self.sizes[0] and not is_in_bounds:
            knots = self._ordered(knots)
        if self.sizes[2]:
            widths = widths.exp() * self.widths
        parts = [part for part, size in zip((knots, free, widths), self.sizes, strict=True) if size]
        return torch.cat([*parts, self.fixed]).to(self.dtype)

    def in_bounds(self, changes: Tensor | None) -> bool:
        """Whether no change passes its limit and no knot its neighbour or fence. All tensors are on the CPU."""
        if changes is None:
            return True
        steps = changes.detach().double().numpy()
        if not ((self.least.numpy() <= steps) & (steps <= self.most.numpy())).all():
            return False
        packed = (self.start.numpy() + steps)[: self.sizes[0]] - (0 if self.margins is None else self.margins.numpy())
        rows = packed[self.rows.index.numpy()].reshape(self.lower.shape).clip(self.lower.numpy(), self.upper.numpy())
        return not self.sizes[0] or bool((np.sort(rows).ravel()[self.unpadded.index.numpy()] == packed).all())

    def _ordered(self, knots: Tensor) -> Tensor:
        """The knots, sorted between their fences and at least their least gaps apart."""
        packed = knots if self.margins is None else knots - self.margins
        rows = self.rows(packed).clamp(self.lower, self.upper)
        ordered = self.unpadded(rows.sort(1).values.flatten())
        if self.margins is None:
            return ordered
        return torch.where(ordered == packed, knots, ordered + self.margins)
