"""Every shape's formulas, in one table. Parameters ``p`` are stacked on the first axis, as in ``spec.shapes``."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, logsigmoid

from torchfuzzy.functional.hedges import soften
from torchfuzzy.functional.memberships import (
    bell_log_odds,
    between_edges,
    edges,
    log_gaussian,
    ramp,
    s_shape,
    sloped_edges,
    trapezoid,
)
from torchfuzzy.functional.numerics import NARROWEST, exp, safe_log, safe_sqrt


@dataclass(frozen=True)
class Family:
    """Shapes that one formula evaluates.

    Attributes:
        formula: From ``x`` and the prepared parameters to the membership.
        landmarks: The places where a term has a corner or changes fast, for quadrature to cut at.
        inverse: From parameters and a level to its place, for a term that only rises or only falls.
        log_formula: The logarithm of a membership whose tail never ends, and would underflow.
        prepare: The work on the parameters that no row changes.
    """

    formula: Callable[[Tensor, Any], Tensor]
    landmarks: Callable[[Tensor], Tensor]
    inverse: Callable[[Tensor, Tensor], Tensor] | None = None
    log_formula: Callable[[Tensor, Tensor], Tensor] | None = None
    prepare: Callable[[Tensor], Any] = lambda p: p

    def membership(self, x: Tensor, parameters: Tensor) -> Tensor:
        """The degree of ``x``, in the broadcast shape."""
        return self.formula(x, self.prepare(parameters))


def _category(x: Tensor, p: Tensor) -> Tensor:
    return 1 - (x - p[0]).abs().sign()


def _z_shape(x: Tensor, p: Tensor) -> Tensor:
    return s_shape(-x, -p.flip(0))


def _two_log_odds(x: Tensor, p: Tensor) -> Tensor:
    return torch.stack([(x - p[0]) * p[1], (x - p[3]) * p[2]])


def _log_sigmoid_difference(x: Tensor, p: Tensor) -> Tensor:
    """``|σ(a) - σ(b)| = σ(high) σ(-low) (1 - exp(low - high))``, which does not cancel."""
    log_odds = _two_log_odds(x, p)
    low = log_odds.amin(0)
    high = log_odds.amax(0)
    return logsigmoid(high) + logsigmoid(-low) + safe_log(1 - (low - high).exp())


def _log_halves(x: Tensor, p: Tensor) -> Tensor:
    left = (p[0] - x).relu() / p[1]
    right = (x - p[2]).relu() / p[3]
    return (left.square() + right.square()) / -2


def _log_spike(x: Tensor, p: Tensor) -> Tensor:
    return (x - p[0]).abs() * (-10 / p[1])


def _concave(x: Tensor, p: Tensor) -> Tensor:
    width = (p[1] - p[0]).where(p[1] != p[0], NARROWEST)
    return (1 + ((p[1] - x) / width).relu()).reciprocal()


def _discrete(x: Tensor, p: Tensor) -> Tensor:
    places, degrees = p[::2], p[1::2]
    steps = ramp(x, torch.stack([places[:-1], places[1:]]))
    return (degrees[0] + (steps * degrees.diff(dim=0)).sum(0)).clamp(0, 1)


def _arc(share: Tensor) -> Tensor:
    return safe_sqrt(share * (2 - share))


def _between(p: Tensor, share: Tensor) -> Tensor:
    return p[0] + (p[1] - p[0]) * share


_ALONG = [(1 - math.cos(math.pi * step / 12)) / 2 for step in range(13)]
_TAILS = [sign * step for step in (0.3, 0.6, 1, 1.5, 2.2, 3, 4.5, 6.5, 9, 13, 20) for sign in (-1, 1)] + [0]
_SIGMAS = [0] + [
    s * step for step in (0.25, 0.75, 1.25, 1.75, 2.25, 2.8, 3.4, 4, 4.7, 5.5, 6.5, 8, 10, 13, 18, 26) for s in (-1, 1)
]


def _marks(origin: Tensor, unit: Tensor, steps: list[float]) -> Tensor:
    return origin + origin.new_tensor(steps).view(-1, *[1] * origin.dim()) * unit


def _marks_between(p: Tensor) -> Tensor:
    return _marks(p[0], p[1] - p[0], _ALONG)


def _gaussian_marks(p: Tensor) -> Tensor:
    return _marks(p[0], p[1], _SIGMAS)


def _sigmoid_marks(p: Tensor) -> Tensor:
    return _marks(p[0], 1 / p[1].abs().clamp_min(1e-6), _TAILS)


def _two_sigmoids_marks(p: Tensor) -> Tensor:
    return torch.cat([_sigmoid_marks(p), _sigmoid_marks(p.flip(0))])


FAMILIES = {
    "Polygon": Family(
        between_edges, lambda p: _marks(*edges(p), [(step / 6) ** 2 for step in range(7)]), prepare=sloped_edges
    ),
    "Gaussian": Family(lambda x, p: exp(log_gaussian(x, p)), _gaussian_marks, log_formula=log_gaussian),
    "Category": Family(_category, torch.clone),
    "Degree": Family(lambda x, p: x, torch.clone),
    "Constant": Family(_category, torch.clone, lambda p, w: p[0].expand_as(w)),
    "Bell": Family(
        lambda x, p: bell_log_odds(x, p).sigmoid(),
        lambda p: _marks(p[0], p[1], [*(step / 3 for step in _TAILS), -1.2, -0.85, 0.85, 1.2]),
        log_formula=lambda x, p: logsigmoid(bell_log_odds(x, p)),
    ),
    "Sigmoid": Family(
        lambda x, p: ((x - p[0]) * p[1]).sigmoid(),
        _sigmoid_marks,
        inverse=lambda p, w: p[0] + (w / (1 - w)).log() / p[1],
        log_formula=lambda x, p: logsigmoid((x - p[0]) * p[1]),
    ),
    "SigmoidProduct": Family(
        lambda x, p: torch.mul(*_two_log_odds(x, p).sigmoid()),
        _two_sigmoids_marks,
        log_formula=lambda x, p: logsigmoid(_two_log_odds(x, p)).sum(0),
    ),
    "SigmoidDifference": Family(
        lambda x, p: torch.sub(*_two_log_odds(x, p).sigmoid()).abs(),
        _two_sigmoids_marks,
        log_formula=_log_sigmoid_difference,
    ),
    "GaussianProduct": Family(
        lambda x, p: exp(_log_halves(x, p)),
        lambda p: torch.cat([_gaussian_marks(p[:2]), _gaussian_marks(p[2:])]),
        log_formula=_log_halves,
    ),
    "SShape": Family(s_shape, _marks_between, lambda p, w: _between(p, soften(w))),
    "ZShape": Family(_z_shape, _marks_between, lambda p, w: _between(p, 1 - soften(w))),
    "PiShape": Family(
        lambda x, p: s_shape(x, p[:2]) * _z_shape(x, p[2:]),
        lambda p: torch.cat([_marks_between(p[:2]), _marks_between(p[2:])]),
    ),
    "Ramp": Family(lambda x, p: ramp(x, p) * (p[0] != p[1]), _marks_between, _between),
    "Arc": Family(lambda x, p: _arc(ramp(x, p)), _marks_between, lambda p, w: _between(p, 1 - safe_sqrt(1 - w * w))),
    "Rectangle": Family(lambda x, p: trapezoid(x, torch.stack([p.amin(0), p.amax(0)] * 2)), torch.clone),
    "SemiEllipse": Family(lambda x, p: _arc(2 * ramp(x, p)), _marks_between),
    "Concave": Family(_concave, lambda p: _marks(p[1], p[1] - p[0], _TAILS), lambda p, w: _between(p, 2 - 1 / w)),
    "Cosine": Family(
        lambda x, p: (1 + (hardtanh((x - p[0]) / p[1], -0.5, 0.5) * (2 * math.pi)).cos()) / 2,
        lambda p: _marks(p[0] - p[1] / 2, p[1], _ALONG),
    ),
    "Spike": Family(
        lambda x, p: exp(_log_spike(x, p)), lambda p: _marks(p[0], p[1] / 10, _TAILS), log_formula=_log_spike
    ),
    "Binary": Family(lambda x, p: 1 - ((p[0] - x) * p[1].sign()).sign().relu(), lambda p: p[:1]),
    "Discrete": Family(_discrete, lambda p: p[::2]),
}


def family_named(name: str) -> Family:
    """A family's formulas ``μ(x; p)``, for ``p`` ``(numbers, ...)``. A name may end in its count of numbers.

    >>> family_named("Gaussian").membership(torch.tensor(2.0), torch.tensor([0.0, 2.0]))
    tensor(0.6065)
    """
    return FAMILIES[name.rstrip("0123456789")]
