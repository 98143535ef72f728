"""Membership functions. Parameters come stacked on the first axis, and broadcast against ``x``."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

type Curve = Callable[[Tensor], Tensor]

LOG2_E = 1 / math.log(2)
"""On the CPU ``exp2`` is several times as fast as ``exp``, above all where the result underflows."""

NARROWEST = 1e-12
"""The width given to a vertical edge, on an axis where the variable's range is about 1 long."""


def exp(value: Tensor) -> Tensor:
    """The exponential, by way of ``exp2``."""
    return (value * LOG2_E).exp2()


def edges(corners: Tensor) -> tuple[Tensor, Tensor]:
    """Feet and signed widths ``(2, ...)`` of the rising and the falling edge: ``y = foot + width * level``.

    ``corners`` holds a trapezoid's two feet and then the two ends of its top: a, d, b, c.
    """
    feet, tops = corners.chunk(2)
    return feet, tops - feet


def polygon(corners: Tensor) -> Curve:
    """Trapezoids and triangles from ``(4, ...)`` corners. A vertical edge belongs to its term.

    >>> polygon(torch.tensor([0.0, 4.0, 0.0, 0.0])[:, None])(torch.tensor([-1.0, 0.0, 1.0]))
    tensor([0.0000, 1.0000, 0.7500])
    """
    feet, widths = edges(corners)
    with torch.no_grad():
        gap = (feet.abs() * torch.finfo(feet.dtype).eps).clamp_min(NARROWEST) * (widths.abs() < NARROWEST)
        gap = torch.stack([gap[0], -gap[1]])
    feet, widths = feet - gap, widths.add(gap, alpha=0.5)
    is_sloped = gap == 0

    def curve(x: Tensor) -> Tensor:
        along = (x - feet) / widths
        if not along.requires_grad:
            rising, falling = hardtanh(along, 0.0, 1.0).unbind()
            return rising * falling
        # At a bound, hardtanh passes no gradient and clamp does. So a corner gets the slope to its right.
        rising, falling = torch.where(is_sloped, along, along.detach()).unbind()
        return hardtanh(rising.clamp_min(0), -1.0, 1.0) * hardtanh(falling, 0.0, 2.0).clamp_max(1)

    return curve


def gaussian(parameters: Tensor) -> Curve:
    """Gaussians from ``(2, ...)`` centres and sigmas."""
    center, sigma = parameters.unbind()
    factor = -LOG2_E / 2 / sigma.square().clamp_min(torch.finfo(sigma.dtype).tiny)
    return lambda x: ((x - center).square() * factor).exp2()


def log_gaussian(parameters: Tensor) -> Curve:
    """The logarithm of :func:`gaussian`."""
    center, sigma = parameters.unbind()
    factor = -0.5 / sigma.square().clamp_min(torch.finfo(sigma.dtype).tiny)
    return lambda x: (x - center).square() * factor


_SIGMAS = [0] + [
    sign * step for step in (0.25, 0.75, 1.25, 1.75, 2.25, 2.8, 3.4, 4, 4.7, 5.5, 6.5, 8, 10) for sign in (-1, 1)
]


def gaussian_landmarks(parameters: Tensor) -> Tensor:
    center, sigma = parameters.unbind()
    return center + parameters.new_tensor(_SIGMAS).unsqueeze(1) * sigma


def polygon_landmarks(corners: Tensor) -> Tensor:
    feet, widths = edges(corners)
    return feet + corners.new_tensor([(step / 6) ** 2 for step in range(7)]).view(-1, 1, 1) * widths


def category(code: Tensor) -> Curve:
    """1 where ``x`` is the category's number, from ``(1, ...)`` numbers."""
    return lambda x: 1 - (x - code[0]).abs().sign()


@dataclass(frozen=True)
class Family:
    """Shapes that one formula evaluates.

    ``landmarks`` gives the places where a term has a corner or changes fast, for quadrature to cut at.
    ``inverse`` gives the place where a term that only rises or only falls has a membership. ``log_curve`` is the
    logarithm of a membership whose tail never ends, and would underflow.
    """

    curve: Callable[[Tensor], Curve]
    landmarks: Callable[[Tensor], Tensor]
    inverse: Callable[[Tensor, Tensor], Tensor] | None = None
    log_curve: Callable[[Tensor], Curve] | None = None
