"""The gradient that moves each slot's choice, and the pull that silences spare effects.

The forward pass is always the hard choice, so training and evaluation give the same numbers. With ``g`` the gradient
of the loss by the outputs, ``e`` a rule's effects and ``o`` the product of its other slots, an option of truth ``μ``
costs, to first order and summed over the rows::

    Σ (g · e / |e|) o μ

Only its difference from the present choice counts. Two prices are added, each in units of the root mean square of
``g``, so that they suit any loss at any scale. One is for each word of a condition. The other stands for the second
order, which a gradient cannot see: the more a rule does, the better a change must be. Without it, rules never settle.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchfuzzy.inference.short.form import ShortRules

WORD_PRICE = 0.02
CHANGE_PRICE = 0.12
SAME_INPUT = 0.25
"""The share of the price of a change that another condition on the same input pays."""

EFFECT_PRICE = 0.02
"""The pull of an effect towards 0, as in the square-root lasso. It is weaker for large ones, so twins become one."""

LEAD = 0.2
"""How far a logit may fall behind the leader. From there it needs some steps of steady evidence to take over."""

MAX_ROWS = 256
"""The choices learn from this many rows of a batch."""


class Evidence(NamedTuple):
    """What a forward pass leaves for the search."""

    truths: Tensor
    """``(options, rows)``"""
    options: Tensor
    """``(slots, rules)``"""
    is_unmasked: Tensor
    """``(rules,)``"""
    is_pulled: Tensor
    """``(outputs, rules)``"""


def search_rows(batch: int) -> slice:
    """Evenly spaced rows of a batch, at most :data:`MAX_ROWS`."""
    return slice(None, None, max(1, -(-batch // MAX_ROWS)))


def _choice_gradient(
    form: ShortRules, logits: Tensor, effects: Tensor, sizes: Tensor, evidence: Evidence, upstream: Tensor
) -> Tensor:
    """``(slots, rules, options)``: what each option would add to the loss, for ``upstream`` ``(rows, outputs)``."""
    truths, options, is_unmasked, _ = evidence
    unit = upstream.square().mean().sqrt() * len(upstream)
    others = truths[options[form.other_slots]].prod(1)
    direction = effects / effects.norm(dim=0).clamp_min(1e-30)
    centred = upstream - upstream.mean(0)  # The start takes care of the mean.
    costs = (others * (direction.T @ centred.T)) @ truths[: form.any + 1].T
    reach = others.square().mean(2, keepdim=True)
    costs.addcmul_(reach.sqrt() * unit, form.words, value=WORD_PRICE)

    chosen = options.unsqueeze(2)
    change_price = reach * (sizes.amax(0) * (CHANGE_PRICE * unit)).unsqueeze(1)
    costs += change_price - costs.gather(2, chosen)
    inputs = form.input_of[chosen]
    conditions = costs[..., :-1].unflatten(2, (-1, form.inputs))
    is_named = inputs == form.input_of[: form.inputs]
    is_taken = is_named.any(0) & ~is_named
    conditions += (is_named * change_price * (SAME_INPUT - 1) + is_taken * unit).unsqueeze(2)
    costs.scatter_(2, chosen, 0.0)

    has_fallen = logits < logits.amax(2, keepdim=True) - LEAD
    return torch.where(has_fallen, costs.clamp_max(0.0), costs) * is_unmasked.unsqueeze(1)


class Search(torch.autograd.Function):
    """Passes the outputs ``(batch, outputs)`` on. Their gradient gives one to the ``logits`` and the ``effects``."""

    @staticmethod
    def forward(ctx: Any, form: ShortRules, outputs: Tensor, logits: Tensor, effects: Tensor, *evidence: Any) -> Tensor:
        ctx.form = form
        ctx.save_for_backward(logits, effects, *evidence)
        return outputs.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        logits, effects, *saved = ctx.saved_tensors
        evidence = Evidence(*saved)
        with torch.no_grad(), torch.autocast(upstream.device.type, enabled=False):
            sizes = effects.abs()
            sizes = sizes / sizes.amax(1, keepdim=True).clamp_min(1e-30)
            price = upstream.norm(dim=0).unsqueeze(1) * (EFFECT_PRICE * len(upstream) ** 0.5)
            pull = effects.sign() * evidence.is_pulled * price / (1 + 2.5 * sizes)
            rows = upstream[search_rows(len(upstream))]
            choices = _choice_gradient(ctx.form, logits, effects, sizes, evidence, rows)
        return None, upstream, choices, pull, *[None] * len(saved)
