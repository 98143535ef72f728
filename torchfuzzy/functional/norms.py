"""T-norms (``and``, implication) and s-norms (``or``, aggregation). A line in a table here makes one available.

>>> NORMS["einstein"].pair(torch.tensor(0.5), torch.tensor(0.5))
tensor(0.2000)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import safe_log
from torchfuzzy.spec.operators import dual_name

type Binary = Callable[[Tensor, Tensor], Tensor]


def fold(pair: Binary, values: Tensor) -> Tensor:
    """``v₁ ∘ v₂ ∘ … ∘ vₙ`` for an associative ``pair``, from ``(n, ...)`` to ``(...)``, halving n at each step.

    >>> fold(torch.mul, torch.tensor([0.5, 0.5, 0.8]))
    tensor(0.2000)
    """
    while (count := values.shape[0]) > 4:
        left, right, odd = values.split([count // 2, count // 2, count % 2])
        values = torch.cat([pair(left, right), odd]) if count % 2 else pair(left, right)
    result, *rest = values.unbind()
    for value in rest:
        result = pair(result, value)
    return result


def outer(pair: Binary, factors: list[Tensor]) -> Tensor:
    """``aᵢ ∘ bⱼ ∘ …`` for all i, j, …: from factors ``(nₖ, batch)`` to ``(n₁·n₂·…, batch)``. The last varies fastest.

    >>> outer(torch.mul, [torch.tensor([[1.0], [2.0]]), torch.tensor([[3.0], [4.0]])]).T
    tensor([[3., 4., 6., 8.]])
    """
    if len(factors) == 1:
        return factors[0]
    half = len(factors) // 2
    left = outer(pair, factors[:half])
    right = outer(pair, factors[half:])
    return pair(left.unsqueeze(1), right).flatten(0, 1)


@dataclass(frozen=True)
class Norm:
    """An associative operator on degrees of truth. Only the first two fields are needed.

    Attributes:
        pair: The operator on two tensors that broadcast.
        identity: The value that changes nothing: 1 for a t-norm and 0 for an s-norm.
        along: The operator along an axis, where torch has one with a cheap gradient.
        logs: The operator on logarithms.
        in_place: The operator, written over its first operand.
        breaks: As an implication at a strength, the memberships at which it has a corner or a jump.
        plateau: As an implication at a strength, the membership from which it rises no further.
        is_abrupt: Whether, as an implication, it keeps nothing but the tip of a faintly fired term.
    """

    pair: Binary
    identity: float
    along: Callable[[Tensor, int], Tensor] | None = None
    logs: Binary | None = None
    in_place: Binary | None = None
    breaks: Callable[[Tensor], list[Tensor]] = lambda w: [w]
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


def minimum(a: Tensor, b: Tensor) -> Tensor:
    """``min(a, b)`` of finite tensors that broadcast. Its backward pass needs no boolean mask, which is slow.

    >>> minimum(torch.tensor(0.25), torch.tensor([0.0, 1.0]))
    tensor([0.0000, 0.2500])
    """
    if not a.requires_grad:
        return a.clamp_max(b)
    return torch.lerp(a, b, (a.detach() - b.detach()).sign_().relu_())


def _einstein(a: Tensor, b: Tensor) -> Tensor:
    return a * b / torch.addcmul(a.new_ones(()), 1 - a, 1 - b)


def _einstein_logs(a: Tensor, b: Tensor) -> Tensor:
    return a + b - torch.log1p((1 - a.exp()) * (1 - b.exp()))


def _hamacher(a: Tensor, b: Tensor) -> Tensor:
    return a * (b / (a + b - a * b).clamp_min(1e-30))


def _hamacher_logs(a: Tensor, b: Tensor) -> Tensor:
    low = torch.minimum(a, b)
    high = torch.maximum(a, b).clamp_min(torch.finfo(a.dtype).min)
    return low - torch.log1p((low - high).exp() - low.exp())


def _hamacher_sum(a: Tensor, b: Tensor) -> Tensor:
    """``(a + b - 2ab) / (1 - ab)``, written so that nothing cancels near 1."""
    rest = (1 - a) + a * (1 - b)
    is_below_one = rest > 0
    return (a * (1 - b) + b * (1 - a)).where(is_below_one, 1.0) / rest.where(is_below_one, 1.0)


def _de_morgan(t_norm: Binary, a: Tensor, b: Tensor) -> Tensor:
    return 1 - t_norm(1 - a, 1 - b)


# Clamping by a tensor is torch.minimum or torch.maximum with a cheaper backward pass.
T_NORMS = {
    "min": Norm(torch.clamp_max, 1.0, torch.amin, torch.clamp_max, plateau=lambda w: w),
    "product": Norm(torch.mul, 1.0, logs=torch.add, breaks=lambda w: []),
    "einstein": Norm(_einstein, 1.0, logs=_einstein_logs, breaks=lambda w: []),
    "bounded_difference": Norm(lambda a, b: (a - 1 + b).relu(), 1.0, breaks=lambda w: [1 - w], is_abrupt=True),
    "drastic_product": Norm(lambda a, b: a.clamp_max(b) * (a.clamp_min(b) >= 1), 1.0, is_abrupt=True),
    "hamacher_product": Norm(_hamacher, 1.0, logs=_hamacher_logs),
    "nilpotent_min": Norm(
        lambda a, b: a.clamp_max(b) * (a - 1 + b > 0),
        1.0,
        breaks=lambda w: [w, 1 - w],
        plateau=lambda w: torch.maximum(w, 1 - w),
        is_abrupt=True,
    ),
}

# Each t-norm has its dual by De Morgan's law. Those written out are quicker, or more exact near 0.
S_NORMS = {dual_name(name): Norm(partial(_de_morgan, norm.pair), 0.0) for name, norm in T_NORMS.items()} | {
    "max": Norm(torch.clamp_min, 0.0, torch.amax, torch.clamp_min, torch.clamp_min_),
    "probor": Norm(
        lambda a, b: torch.lerp(a, a.new_ones(()), b), 0.0, in_place=lambda a, b: a.lerp_(a.new_ones(()), b)
    ),
    "einstein_sum": Norm(lambda a, b: (a + b) / (1 + a * b), 0.0),
    "bounded_sum": Norm(lambda a, b: (a + b).clamp(max=1), 0.0),
    "drastic_sum": Norm(lambda a, b: a.clamp_min(b).where(a.clamp_max(b) <= 0, 1.0), 0.0),
    "hamacher_sum": Norm(_hamacher_sum, 0.0),
    "nilpotent_max": Norm(lambda a, b: a.clamp_min(b).where(a + b < 1, 1.0), 0.0),
    "sum": Norm(torch.add, 0.0, along=torch.sum, in_place=Tensor.add_),
}

NORMS = T_NORMS | S_NORMS
