"""Integrals of two fuzzy sets A and B: the area under both, and the transform φ(z) = ∫ Aᶻ B¹⁻ᶻ."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.functional.quadrature import gauss_legendre, gauss_nodes

ROOT_TWO_PI = math.sqrt(2 * math.pi)


def gaussian_intersection(distance: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """The area under both of two Gaussians with sigmas ``first`` and ``second``, which cross at most twice.

    >>> gaussian_intersection(*torch.tensor([0.0, 1.0, 3.0])) / ROOT_TWO_PI
    tensor(1.)
    """
    reach, total, gap = distance.abs() * math.sqrt(0.5), first + second, (first - second).abs()
    outer = torch.erfc(reach / gap.clamp_min(1e-12))
    return (total * torch.erfc(reach / total) - gap * outer) * (ROOT_TWO_PI / 2)


def gaussian_transform(
    distance: Tensor, first: Tensor, second: Tensor, s: Tensor, t: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Real and imaginary part of log ∏ φ(s + it) / φ(s) over Gaussians on the first axis; log ∏ φ(s) without ``t``.

    With precisions p = z/σ₁² + (1 − z)/σ₂², log φ = ½ log(2π/p) − ½ z(1 − z) distance² / (σ₁² σ₂² p).
    """
    p_first, p_second = first.pow(-2), second.pow(-2)
    p = torch.lerp(p_second, p_first, s)
    pull, inner = distance.square() * p_first * p_second / p, s * (1 - s)
    if t is None:
        real = ((2 * math.pi / p).log() - inner * pull).sum(0) / 2
        return real, torch.zeros_like(real)
    turn = t * ((p_first - p_second) / p).to(t.dtype)
    pull, inner, s = pull.to(t.dtype), inner.to(t.dtype), s.to(t.dtype)
    stretch = torch.addcmul(t.new_ones(()), turn, turn)
    damped = pull / stretch
    even, odd = damped.sum(0), (damped * turn).sum(0)
    across, along = inner + t * t, t * (1 - 2 * s)
    real = stretch.log().sum(0) / 2 + across * even + along * odd - inner * pull.sum(0)
    return -real / 2, (turn.atan().sum(0) + along * even - across * odd) / -2


def crossing_nodes(cuts: Tensor, difference: Callable[[Tensor], Tensor], steps: int) -> tuple[Tensor, Tensor]:
    """Gauss-Legendre nodes and weights between sorted ``cuts``, with each cell cut again where two sets cross.

    The crossing is found by ``steps`` of false position; one step is exact for straight lines. A cell with no
    crossing is halved.
    """
    margin = cuts.diff(dim=0) * 1e-6
    left, right = cuts[:-1] + margin, cuts[1:] - margin
    before, after = difference(left), difference(right)
    for step in range(steps):
        crosses = (before * after < 0) & ((before - after).abs() > 1e-12)
        middle = torch.lerp(left, right, (before / (before - after).where(crosses, 1.0)).where(crosses, 0.5))
        if step + 1 < steps:
            value = difference(middle)
            is_before, is_after = crosses & (value * before > 1e-24), crosses & (value * after > 1e-24)
            left, before = middle.where(is_before, left), value.where(is_before, before)
            right, after = middle.where(is_after, right), value.where(is_after, after)
    halves = torch.stack([cuts[:-1], middle], 1).flatten(0, 1)
    return gauss_nodes(torch.cat([halves, cuts[-1:]]), cuts.new_tensor(gauss_legendre(8).tolist()))


SHIFTS = (1 / (1 + np.exp(-0.6 * np.arange(-7, 8)))).tolist()
"""The real parts that a contour may take. Near the saddle point, the integrand hardly oscillates."""


@cache
def contours(nodes: int) -> tuple[list[list[float]], ...]:
    """For each of :data:`SHIFTS`: heights t, and the real and imaginary weights c of a sum that stands for

    min(a, b) = (1/π) Re ∫₀^∞ aᶻ b¹⁻ᶻ / (z(1 − z)) dt,  z = s + it,  with t = √(s(1 − s)) tan θ.
    """
    places, weights = np.polynomial.legendre.leggauss(nodes)
    angle, s = (places + 1) * np.pi / 4, np.array(SHIFTS)[:, None]
    scale = np.sqrt(s * (1 - s))
    z = s + 1j * scale * np.tan(angle)
    factors = weights / 4 * scale / np.cos(angle) ** 2 / (z * (1 - z))
    return z.imag.tolist(), factors.real.tolist(), factors.imag.tolist()
