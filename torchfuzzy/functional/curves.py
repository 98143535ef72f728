"""The further membership functions, their landmarks and their inverses. Parameters are as in ``spec.shapes``."""

import math

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, logsigmoid

from torchfuzzy.functional.memberships import (
    Curve,
    Family,
    category,
    exp,
    gaussian,
    gaussian_landmarks,
    log_gaussian,
    polygon,
)
from torchfuzzy.functional.memberships import polygon_landmarks as _edges
from torchfuzzy.functional.norms import safe_log


def root(value: Tensor) -> Tensor:
    """The square root, with a gradient of 0 at 0."""
    return value.clamp_min(1e-30).sqrt() * value.detach().sign().relu()


def _progress(start: Tensor, end: Tensor) -> Curve:
    """From 0 at ``start`` to 1 at ``end``. Equal ends make a step up."""
    width = (end - start).where(end != start, 1e-12)
    return lambda x: hardtanh((x - start) / width, 0.0, 1.0)


def intensified(degree: Tensor) -> Tensor:
    """``2 d²`` up to ½, and ``1 - 2 (1 - d)²`` from there."""
    return 2 * degree.square() - 4 * (degree - 0.5).relu().square()


def softened(degree: Tensor) -> Tensor:
    """The inverse of :func:`intensified`."""
    past_half = (degree - 0.5).relu() / 2
    return root(degree / 2 - past_half) + (0.5 - root(0.25 - past_half))


def _s_shape(p: Tensor) -> Curve:
    rise = _progress(p[0], torch.maximum(p[0], p[1]))
    return lambda x: intensified(rise(x))


def _z_shape(p: Tensor) -> Curve:
    mirrored = _s_shape(-p.flip(0))
    return lambda x: mirrored(-x)


def _times(first: Curve, second: Curve) -> Curve:
    return lambda x: first(x) * second(x)


def _sigmoid(center: Tensor, slope: Tensor) -> Curve:
    return lambda x: ((x - center) * slope).sigmoid()


def _bell_log_odds(p: Tensor) -> Curve:
    center, width, slope = p.unbind()
    return lambda x: ((x - center) / width).abs().clamp_min(1e-30).log() * (-2 * slope)


def _log_halves(p: Tensor) -> Curve:
    left, left_sigma, right, right_sigma = p.unbind()
    return lambda x: (((left - x).relu() / left_sigma).square() + ((x - right).relu() / right_sigma).square()) / -2


def _log_sigmoid_difference(p: Tensor) -> Curve:
    """``|σ(a) - σ(b)| = σ(high) σ(-low) (1 - exp(low - high))``, which does not cancel."""

    def curve(x: Tensor) -> Tensor:
        first, second = (x - p[0]) * p[1], (x - p[3]) * p[2]
        low, high = torch.minimum(first, second), torch.maximum(first, second)
        return logsigmoid(high) + logsigmoid(-low) + safe_log(1 - (low - high).exp())

    return curve


def _concave(p: Tensor) -> Curve:
    width = (p[1] - p[0]).where(p[1] != p[0], 1e-12)
    return lambda x: (1 + ((p[1] - x) / width).relu()).reciprocal()


def _discrete(p: Tensor) -> Curve:
    xs, ys = p[::2], p[1::2]
    steps, rises = _progress(xs[:-1], xs[1:]), ys[1:] - ys[:-1]
    return lambda x: (ys[0] + (steps(x) * rises).sum(0)).clamp(0, 1)


def _arc(degree: Tensor) -> Tensor:
    return root(degree * (2 - degree))


def _then(first: Curve, second: Curve) -> Curve:
    return lambda x: second(first(x))


def _steps(origin: Tensor, unit: Tensor, steps: list[float]) -> Tensor:
    return origin + origin.new_tensor(steps).unsqueeze(1) * unit


_ALONG = [(1 - math.cos(math.pi * step / 12)) / 2 for step in range(13)]
_TAILS = [sign * step for step in (0.3, 0.6, 1, 1.5, 2.2, 3, 4.5, 6.5, 9, 13, 20) for sign in (-1, 1)] + [0]


def _along(p: Tensor) -> Tensor:
    return _steps(p[0], p[1] - p[0], _ALONG)


def _logistic(center: Tensor, slope: Tensor) -> Tensor:
    return _steps(center, 1 / slope.abs().clamp_min(1e-6), _TAILS)


def _two_logistic(p: Tensor) -> Tensor:
    return torch.cat([_logistic(p[0], p[1]), _logistic(p[3], p[2])])


def _between(p: Tensor, share: Tensor) -> Tensor:
    return p[0] + (p[1] - p[0]) * share


FAMILIES = {
    "Polygon": Family(polygon, _edges),
    "Gaussian": Family(gaussian, gaussian_landmarks, log_curve=log_gaussian),
    "Category": Family(category, torch.clone),
    "Constant": Family(category, torch.clone, lambda p, w: p[0].expand_as(w)),
    "Bell": Family(
        lambda p: _then(_bell_log_odds(p), torch.sigmoid),
        lambda p: _steps(p[0], p[1], [*(step / 3 for step in _TAILS), -1.2, -0.85, 0.85, 1.2]),
        log_curve=lambda p: _then(_bell_log_odds(p), logsigmoid),
    ),
    "Sigmoid": Family(
        lambda p: _sigmoid(p[0], p[1]),
        lambda p: _logistic(p[0], p[1]),
        lambda p, w: p[0] + (w / (1 - w)).log() / p[1],
        lambda p: lambda x: logsigmoid((x - p[0]) * p[1]),
    ),
    "SigmoidProduct": Family(
        lambda p: _times(_sigmoid(p[0], p[1]), _sigmoid(p[3], p[2])),
        _two_logistic,
        log_curve=lambda p: lambda x: logsigmoid((x - p[0]) * p[1]) + logsigmoid((x - p[3]) * p[2]),
    ),
    "SigmoidDifference": Family(
        lambda p: lambda x: (_sigmoid(p[0], p[1])(x) - _sigmoid(p[3], p[2])(x)).abs(),
        _two_logistic,
        log_curve=_log_sigmoid_difference,
    ),
    "GaussianProduct": Family(
        lambda p: _then(_log_halves(p), exp),
        lambda p: torch.cat([gaussian_landmarks(p[:2]), gaussian_landmarks(p[2:])]),
        log_curve=_log_halves,
    ),
    "SShape": Family(_s_shape, _along, lambda p, w: _between(p, softened(w))),
    "ZShape": Family(_z_shape, _along, lambda p, w: _between(p, 1 - softened(w))),
    "PiShape": Family(
        lambda p: _times(_s_shape(p[:2]), _z_shape(p[2:])), lambda p: torch.cat([_along(p[:2]), _along(p[2:])])
    ),
    "Ramp": Family(lambda p: _then(_progress(p[0], p[1]), lambda d: d * (p[0] != p[1])), _along, _between),
    "Arc": Family(lambda p: _then(_progress(p[0], p[1]), _arc), _along, lambda p, w: _between(p, 1 - root(1 - w * w))),
    "Rectangle": Family(lambda p: polygon(p.sort(0).values.repeat(2, *[1] * (p.dim() - 1))), torch.clone),
    "SemiEllipse": Family(lambda p: _then(_progress(p[0], p[1]), lambda d: _arc(2 * d)), _along),
    "Concave": Family(
        _concave, lambda p: _steps(p[1], p[1] - p[0], _TAILS), lambda p, w: _between(p, 2 - w.reciprocal())
    ),
    "Cosine": Family(
        lambda p: lambda x: (1 + (hardtanh((x - p[0]) / p[1], -0.5, 0.5) * (2 * math.pi)).cos()) / 2,
        lambda p: _steps(p[0] - p[1] / 2, p[1], _ALONG),
    ),
    "Spike": Family(
        lambda p: lambda x: exp((x - p[0]).abs() * (-10 / p[1])),
        lambda p: _steps(p[0], p[1] / 10, _TAILS),
        log_curve=lambda p: lambda x: (x - p[0]).abs() * (-10 / p[1]),
    ),
    "Binary": Family(lambda p: lambda x: 1 - ((p[0] - x) * p[1].sign()).sign().relu(), lambda p: p[:1]),
    "Discrete": Family(_discrete, lambda p: p[::2]),
}

HEDGES: dict[str, Curve] = {
    "very": torch.square,
    "somewhat": root,
    "extremely": intensified,
    "seldom": softened,
    "cubed": lambda degree: degree**3,
    "not": lambda degree: 1 - degree,
    "complement": lambda degree: (1 - degree).where(degree > 0, 0.0),
}


POWERS = {"very": 2.0, "somewhat": 0.5, "cubed": 3.0}
"""The hedges that raise a degree to a power."""


def family_named(name: str) -> Family:
    """The formulas of a family. A name may end in the number of parameters, where that varies."""
    return FAMILIES[name.rstrip("0123456789")]
