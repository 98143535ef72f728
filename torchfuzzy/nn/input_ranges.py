"""Where each input of a layer lies, learned from the batches that it trains on."""

import math

import torch
from torch import Tensor, nn

from torchfuzzy.inference.tracing import can_read_values

REACH = 2.5
"""A range ends this many standard deviations from the mean, or where the values do if that is nearer."""

_FIRST_BATCHES = 32
_STRIDE = 13
"""Each of the first batches is measured, and from then on one in so many."""


class InputRanges(nn.Module):
    """Takes ``(batch, inputs)`` in their own units to ``(inputs, batch)`` on an axis where each range is 0 to 1.

    The mean and the variance are averages in which the n-th measured batch has weight n. So they follow a network
    that is still learning, and they settle. Values that are not finite are left out.

    A measurement waits in ``next_ends`` until the next batch, unless it is an input's first. By then DDP has sent the
    first rank's buffers to the others, so all ranks use the same ``ends`` with no exchange of their own.
    """

    batches: Tensor
    moments: Tensor
    ends: Tensor
    next_ends: Tensor

    def __init__(self, inputs: int, device: torch.device | str | None, dtype: torch.dtype | None) -> None:
        super().__init__()
        dtype = torch.promote_types(dtype or torch.get_default_dtype(), torch.float32)
        self.register_buffer("batches", torch.empty((), device=device, dtype=torch.int64))
        self.register_buffer("moments", torch.empty(5, inputs, device=device, dtype=dtype))
        self.register_buffer("ends", torch.empty(2, inputs, device=device, dtype=dtype))
        self.register_buffer("next_ends", torch.empty_like(self.ends))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Forget every batch. Until the first one, the inputs are taken to be standardised."""
        self.batches.zero_()
        self.moments.zero_()
        self.ends[0] = -REACH
        self.ends[1] = REACH
        self.next_ends.copy_(self.ends)

    @torch.no_grad()
    def start_from(self, rows: Tensor) -> None:
        """Forget every batch, and measure ``rows``."""
        self.reset_parameters()
        self.observe(rows.to(self.ends))

    @torch.no_grad()
    def observe(self, rows: Tensor) -> None:
        """Count a training batch, and measure it if that is due."""
        self.ends.copy_(self.next_ends)
        batches = int(self.batches) if self.batches.is_cpu and can_read_values([rows]) else self.batches
        is_due = (batches < _FIRST_BATCHES) | (batches % _STRIDE == 0)
        if isinstance(is_due, Tensor) or is_due:
            self._measure(rows, rows.isfinite() & is_due)
        self.batches.add_(1)

    def _measure(self, rows: Tensor, counts: Tensor) -> None:
        seen, mean, deviation, least, most = self.moments.to(rows.dtype)
        number = counts.sum(0)
        shift = (rows - mean).where(counts, 0.0).sum(0) / number.clamp_min(1)
        variance = (rows - mean - shift).where(counts, 0.0).square().sum(0) / number.clamp_min(1)
        weight = 2 / (seen + 2)
        variance = torch.lerp(deviation.square(), variance, weight) + weight * (1 - weight) * shift * shift
        mean = mean + weight * shift
        deviation = variance.sqrt()
        least = rows.where(counts, math.inf).amin(0).minimum(least.where(seen > 0, math.inf))
        most = rows.where(counts, -math.inf).amax(0).maximum(most.where(seen > 0, -math.inf))
        low = (mean - REACH * deviation).maximum(least).to(self.ends)
        high = (mean + REACH * deviation).minimum(most).to(self.ends)
        spare = (low.abs() + (low == 0)) * (high <= low)  # A constant input still needs a range.
        is_measured = (number > 0) & variance.isfinite()
        moments = torch.stack([seen + 1, mean, deviation, least, most]).where(is_measured, self.moments)
        ends = torch.stack([low - spare, high + spare]).where(is_measured, self.next_ends)
        self.ends.copy_(ends.where(seen == 0, self.ends))
        self.next_ends.copy_(ends)
        self.moments.copy_(moments)

    def forward(self, rows: Tensor) -> Tensor:
        low, high = self.ends.to(rows.dtype).unbind()
        # No term changes that far out, and an infinite input would make the terms' gradients NaN.
        return ((rows - low) / (high - low)).clamp(-1.0, 2.0).T.contiguous()
