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

    def curve(x: Tensor) -> Tensor:
        # hardtanh has no gradient at 0 or 1, so the huge slope of a vertical edge never reaches a parameter.
        rising, falling = hardtanh((x - feet) / widths, 0.0, 1.0).unbind()
        return rising * falling

    return curve


def gaussian(parameters: Tensor) -> Curve:
    """Gaussians from ``(2, ...)`` centres and sigmas."""
    center, sigma = parameters.unbind()
    factor = -LOG2_E / 2 / sigma.square().clamp_min(torch.finfo(sigma.dtype).tiny)
    return lambda x: ((x - center).square() * factor).exp2()


_SIGMAS = [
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
    ``inverse`` gives the place where a term that only rises or only falls has a membership.
    """

    curve: Callable[[Tensor], Curve]
    landmarks: Callable[[Tensor], Tensor]
    inverse: Callable[[Tensor, Tensor], Tensor] | None = None
