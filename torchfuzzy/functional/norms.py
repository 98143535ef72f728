"""T-norms and s-norms, as one table."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

type Binary = Callable[[Tensor, Tensor], Tensor]


def fold(pair: Binary, values: Tensor) -> Tensor:
    """Combine ``values`` along the first axis by an associative function, halving it at each step."""
    while (count := values.shape[0]) > 4:
        left, right, odd = values.split([count // 2, count // 2, count % 2])
        values = torch.cat([pair(left, right), odd]) if count % 2 else pair(left, right)
    result, *rest = values.unbind()
    for value in rest:
        result = pair(result, value)
    return result


def least_firing(dtype: torch.dtype) -> float:
    """Less than this counts as no firing: dividing by it could overflow a gradient."""
    return torch.finfo(dtype).tiny * 1e3


def as_divisor(value: Tensor) -> Tensor:
    """``value``, raised from 0 just far enough to divide by."""
    return value.clamp_min(torch.finfo(value.dtype).tiny ** 0.9)


def safe_log(value: Tensor) -> Tensor:
    """The logarithm, which is minus infinity at 0 but has a gradient of 0 there."""
    tiny = torch.finfo(value.dtype).tiny
    return value.clamp_min(tiny).log().masked_fill(value < tiny, -torch.inf)


@dataclass(frozen=True)
class Norm:
    """An associative operator on degrees of truth.

    Attributes:
        pair: The operator on two tensors.
        identity: The value that changes nothing: 1 for a t-norm and 0 for an s-norm.
        along: The operator along an axis, where torch has one with a cheap gradient.
        logs: The operator on logarithms.
        breaks: As an implication at a strength, the memberships at which it has a corner or a jump.
        plateau: As an implication at a strength, the membership from which it rises no further.
        is_abrupt: Whether, as an implication, it keeps nothing but the tip of a faintly fired term.
    """

    pair: Binary
    identity: float
    along: Callable[[Tensor, int], Tensor] | None = None
    logs: Binary | None = None
    breaks: Callable[[Tensor], list[Tensor]] = lambda _: []
    plateau: Callable[[Tensor], Tensor] = torch.ones_like
    is_abrupt: bool = False

    def reduce(self, values: Tensor) -> Tensor:
        """Combine along the first axis."""
        return self.along(values, 0) if self.along and values.shape[0] > 2 else fold(self.pair, values)

    def reduce_logs(self, logs: Tensor) -> Tensor:
        """:meth:`reduce`, from logarithms to a logarithm."""
        if self.logs or logs.shape[0] == 1:
            return fold(self.logs or self.pair, logs)
        if self.identity:
            return safe_log(self.reduce(logs.exp()))
        # An s-norm of tiny degrees is their sum, so they can be scaled up and back.
        shift = (logs.detach().amax(0) + 40).clamp(torch.finfo(logs.dtype).min, 0.0)
        return safe_log(self.reduce((logs - shift).exp())) + shift


def _einstein(a: Tensor, b: Tensor) -> Tensor:
    return a * b / torch.addcmul(a.new_ones(()), 1 - a, 1 - b)


def _hamacher(a: Tensor, b: Tensor) -> Tensor:
    return a * (b / (a + b - a * b).clamp_min(1e-30))


def _einstein_logs(a: Tensor, b: Tensor) -> Tensor:
    return a + b - torch.log1p((1 - a.exp()) * (1 - b.exp()))


def _hamacher_logs(a: Tensor, b: Tensor) -> Tensor:
    low, high = torch.minimum(a, b), torch.maximum(a, b).clamp_min(torch.finfo(a.dtype).min)
    return low - torch.log1p((low - high).exp() - low.exp())


# Clamping by a tensor is torch.minimum or torch.maximum with a cheaper backward pass.
NORMS = {
    "min": Norm(torch.clamp_max, 1.0, torch.amin, torch.clamp_max, breaks=lambda w: [w], plateau=lambda w: w),
    "product": Norm(torch.mul, 1.0, logs=torch.add),
    "einstein": Norm(_einstein, 1.0, logs=_einstein_logs),
    "max": Norm(torch.clamp_min, 0.0, torch.amax, torch.clamp_min),
    "probor": Norm(lambda a, b: torch.lerp(a, a.new_ones(()), b), 0.0),
    "einstein_sum": Norm(lambda a, b: (a + b) / (1 + a * b), 0.0),
    "bounded_difference": Norm(lambda a, b: (a - 1 + b).relu(), 1.0, breaks=lambda w: [1 - w], is_abrupt=True),
    "bounded_sum": Norm(lambda a, b: (a + b).clamp(max=1), 0.0),
    "drastic_product": Norm(lambda a, b: a.clamp_max(b) * (a.clamp_min(b) >= 1), 1.0, is_abrupt=True),
    "drastic_sum": Norm(lambda a, b: a.clamp_min(b).where(a.clamp_max(b) <= 0, 1.0), 0.0),
    "hamacher_product": Norm(_hamacher, 1.0, logs=_hamacher_logs),
    "hamacher_sum": Norm(
        lambda a, b: (a + b - 2 * a * b).where(a * b < 1, 1.0) / (1 - a * b).where(a * b < 1, 1.0), 0.0
    ),
    "nilpotent_min": Norm(
        lambda a, b: a.clamp_max(b) * (a - 1 + b > 0),
        1.0,
        breaks=lambda w: [w, 1 - w],
        plateau=lambda w: torch.maximum(w, 1 - w),
        is_abrupt=True,
    ),
    "nilpotent_max": Norm(lambda a, b: a.clamp_min(b).where(a + b < 1, 1.0), 0.0),
    "sum": Norm(torch.add, 0.0, along=torch.sum),
}


def as_rows(values: Tensor) -> Tensor:
    """All axes but the last as one."""
    return values.flatten(0, -2)


def outer(pair: Binary, factors: list[Tensor]) -> Tensor:
    """Combine one row of each ``(n, batch)`` factor in every way, into ``(n₁·n₂·…, batch)``.

    The last factor varies fastest.
    """
    if len(factors) == 1:
        return factors[0]
    half = len(factors) // 2
    return as_rows(pair(outer(pair, factors[:half]).unsqueeze(1), outer(pair, factors[half:])))
