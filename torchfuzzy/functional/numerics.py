"""Elementwise functions that stay finite, with their gradients, where degrees of truth reach 0."""

import math

import torch
from torch import Tensor
from torch.nn.functional import threshold

LOG2_E = 1 / math.log(2)

NARROWEST = 1e-12
"""The width given to a vertical edge, on an axis where the variable's range is about 1 long."""


def is_untracked() -> bool:
    """Whether no gradient or tracer can be watching, so that a step may overwrite its own operand.

    >>> with torch.inference_mode():
    ...     is_untracked()
    True
    """
    return not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()


def least_firing(dtype: torch.dtype) -> float:
    """``1000 × the least normal number``. Less counts as no firing, since dividing by it could overflow a gradient.

    >>> f"{least_firing(torch.float32):.0e}"
    '1e-35'
    """
    return torch.finfo(dtype).tiny * 1e3


def as_divisor(value: Tensor) -> Tensor:
    """``max(value, ε)`` for any shape, with ε just large enough to divide by.

    >>> 0 / as_divisor(torch.tensor(0.0))
    tensor(0.)
    """
    return value.clamp_min(torch.finfo(value.dtype).tiny ** 0.9)


def safe_log(value: Tensor) -> Tensor:
    """``ln(value)`` for any shape, with a gradient of 0 at 0.

    >>> safe_log(torch.tensor([0.0, 1.0]))
    tensor([-inf, 0.])
    """
    tiny = torch.finfo(value.dtype).tiny
    return threshold(value.clamp_min(tiny).log(), math.log(tiny) + 0.01, -math.inf)


def safe_sqrt(value: Tensor) -> Tensor:
    """``√max(value, 0)`` for any shape, with a gradient of 0 at 0.

    >>> safe_sqrt(torch.tensor([0.0, 4.0]))
    tensor([0., 2.])
    """
    return value.clamp_min(1e-30).sqrt() * value.detach().sign().relu()


def exp(value: Tensor) -> Tensor:
    """``2 ** (value × log₂ e)`` for any shape. On the CPU it beats ``torch.exp``, above all where that underflows.

    >>> exp(torch.tensor(1.0))
    tensor(2.7183)
    """
    return (value * LOG2_E).exp2_()
