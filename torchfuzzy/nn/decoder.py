"""From a bank's trainable vector to the numbers of its terms."""

import math

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.nn.static import Pick, Static, floats, ints

WIDTH_STEPS = 20.0
"""How far the logarithm of a width can move."""


class Decoder(Static):
    """From the trainable vector to one vector of all the terms' numbers."""

    def __init__(self, pools: list[list[float]], scales: list[list[tuple[int, float, float]]]) -> None:
        knots, free, widths, fixed = pools
        self.sizes = [len(knots), len(free), len(widths)]
        self.widths, self.fixed = floats(widths), floats(fixed)
        size = max(map(len, scales), default=0)
        padded = [row + [(0, math.inf, math.inf)] * (size - len(row)) for row in scales]
        self.rows = ints([[entry[0] for entry in row] for row in padded])
        self.lower, self.upper = (floats([[entry[k] for entry in row] for row in padded]) for k in (1, 2))
        self.real = Pick([i * size + j for i, row in enumerate(scales) for j in range(len(row))])
        self.start = floats(knots + free + [0.0] * len(widths))
        self.rounded = self.start.float().double()
        self.is_rounded = not torch.equal(self.start, self.rounded)

    def __call__(self, raw: Tensor | None, *, eager: bool = False) -> Tensor:
        if raw is None:
            return self.fixed
        raw = raw.to(self.start.dtype)
        if self.is_rounded and raw.dtype == torch.float64:
            # A number that has not moved keeps the digits that a float32 parameter cannot hold.
            raw = raw + (self.start - self.rounded) * (raw == self.rounded)
        knots, free, widths = raw.split(self.sizes) if self.sizes[0] < len(raw) else (raw,) * 3
        # Knots are nearly always in order already, and then the backward pass can do without the sort.
        if self.sizes[0] and not (eager and torch.equal(self._ordered(knots.detach()), knots)):
            knots = self._ordered(knots)
        if self.sizes[2]:
            widths = hardtanh(widths, -WIDTH_STEPS, WIDTH_STEPS).exp() * self.widths
        return torch.cat(
            [part for part, size in zip((knots, free, widths), self.sizes, strict=True) if size] + [self.fixed]
        )

    def _ordered(self, knots: Tensor) -> Tensor:
        return self.real(knots[self.rows].clamp(self.lower, self.upper).sort(1).values.flatten())
