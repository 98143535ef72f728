"""Alpha-cuts: where a term with one hump is at least a level, ``{y: μ(y) ≥ level} = [left, right]``.

Each function takes parameters ``(numbers, terms, 1)`` and levels ``(terms, batch)``. A side that never ends is at
``OPEN``.
"""

import math

import torch
from torch import Tensor

from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.hedges import soften
from torchfuzzy.functional.memberships import edges
from torchfuzzy.functional.numerics import safe_sqrt

type Interval = tuple[Tensor, Tensor]

OPEN = 1e6


def _around(center: Tensor, reach: Tensor) -> Interval:
    return center - reach, center + reach


def _half_line(edge: Tensor, direction: Tensor) -> Interval:
    return edge.where(direction > 0, -OPEN), edge.where(direction <= 0, OPEN)


def _log(level: Tensor) -> Tensor:
    return level.clamp_min(1e-30).log()


def _polygon(corners: Tensor, level: Tensor) -> Interval:
    feet, widths = edges(corners)
    return feet[0] + widths[0] * level, feet[1] + widths[1] * level


def _gaussian_product(p: Tensor, level: Tensor) -> Interval:
    sigmas = safe_sqrt(-2 * _log(level))
    return p[0] - p[1] * sigmas, p[2] + p[3] * sigmas


def _bell(p: Tensor, level: Tensor) -> Interval:
    log_odds = _log(1 - level) - _log(level)
    return _around(p[0], p[1] * (log_odds / (2 * p[2])).clamp(max=20).exp() * (level < 1))


def _sigmoid(p: Tensor, level: Tensor) -> Interval:
    log_odds = (_log(level) - _log(1 - level)).where(level < 1, OPEN)
    return _half_line(p[0] + log_odds / p[1], p[1])


def _pi_shape(p: Tensor, level: Tensor) -> Interval:
    share = soften(level)
    return torch.lerp(p[0], p[1], share), torch.lerp(p[3], p[2], share)


def _cosine(p: Tensor, level: Tensor) -> Interval:
    angle = (2 * level - 1).clamp(-1 + 1e-7, 1 - 1e-7).acos() * (level < 1)
    return _around(p[0], p[1] * angle / (2 * math.pi))


_FORMULAS = {
    "Polygon": _polygon,
    "Gaussian": lambda p, level: _around(p[0], p[1] * safe_sqrt(-2 * _log(level))),
    "GaussianProduct": _gaussian_product,
    "Bell": _bell,
    "Sigmoid": _sigmoid,
    "PiShape": _pi_shape,
    "Cosine": _cosine,
    "Rectangle": lambda p, level: (p.amin(0).expand_as(level), p.amax(0).expand_as(level)),
    "SemiEllipse": lambda p, level: _around(p.mean(0), (p[1] - p[0]).abs() / 2 * safe_sqrt(1 - level * level)),
    "Spike": lambda p, level: _around(p[0], p[1] * _log(level) / -10),
    "Binary": lambda p, level: _half_line(p[0].expand_as(level), p[1]),
}
_ONE_SIDED = {"SShape": 1, "ZShape": -1, "Ramp": 1, "Arc": 1, "Concave": 1}
"""The shapes with an inverse, and whether they rise or fall from their first point to their second."""

FAMILIES_WITH_CUTS = frozenset([*_FORMULAS, *_ONE_SIDED])


def alpha_cut(family: str, parameters: Tensor, level: Tensor) -> Interval:
    """The ends of ``{y: μ(y) ≥ level}``, for parameters ``(numbers, ...)`` of one ``family`` and levels ``(...)``.

    >>> alpha_cut("Polygon", torch.tensor([0.0, 4.0, 2.0, 2.0]), torch.tensor(0.5))
    (tensor(1.), tensor(3.))
    """
    if family in _FORMULAS:
        return _FORMULAS[family](parameters, level)
    inverse = family_named(family).inverse
    assert inverse is not None
    return _half_line(inverse(parameters, level.clamp_min(1e-15)), (parameters[1] - parameters[0]) * _ONE_SIDED[family])
