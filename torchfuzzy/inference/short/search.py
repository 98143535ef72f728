"""The gradient that moves each slot's choice, and the pull that silences spare effects.

The forward pass is always the hard choice, so training and evaluation give the same numbers. With ``g`` the gradient
of the loss by the outputs, ``e`` a rule's effects and ``o`` the product of its other slots, an option of truth ``μ``
costs, to first order and summed over the rows::

    Σ (g · e / |e|) o μ

Only its difference from the present choice counts. Prices are added to that, each in units of the root mean square of
``g``, so that they suit any loss at any scale. They were tuned on planted rules, with other seeds than the benchmark's.

The search runs on every step. On every third or fifth it saves a quarter of the time, and training turns unsteady.
"""

import torch
from torch import Tensor

from torchfuzzy.inference.short.form import NEGLIGIBLE, Effects, ShortRules, Steps

WORD_PRICE = 0.015
"""For a condition of one term. A run costs twice as much."""

CHANGE_PRICE = 0.25
"""Stands for the second order, which no gradient sees: the more a rule does, the better a change must be."""

REPEAT_PRICE = 0.05
"""For an input that another slot of the rule names."""

EFFECT_PRICE = 0.02
"""The pull of an effect towards 0, as in the square-root lasso."""

LEAD = 0.05
"""How far a logit may fall behind the leader. From there it needs some steps of steady evidence to take over."""

MAX_ROWS = 256
"""The choices learn from this many rows of a batch."""

_TINY = 1e-30


def _search_rows(batch: int) -> slice:
    """Evenly spaced rows of a batch, at most :data:`MAX_ROWS`."""
    return slice(None, None, max(1, -(-batch // MAX_ROWS)))


def _other_slots(chosen: Tensor) -> Tensor:
    """For truths ``(slots, rules, rows)``: the product of the other slots, for each."""
    others = chosen.roll(1, 0) if len(chosen) > 1 else torch.ones_like(chosen)
    for shift in range(2, len(chosen)):
        others = others * chosen.roll(shift, 0)
    return others


def _costs(
    form: ShortRules, truths: Tensor, options: Tensor, others: Tensor, firing: Tensor, push: Tensor, sizes: Tensor
) -> Tensor:
    """What each option costs beyond the chosen one, ``(slots, rules, options)``, prices included.

    ``push`` ``(rules, rows)`` is ``g · e / |e|``, and ``sizes`` ``(rules, 1)`` say how much each rule does, up to 1.
    """
    rows = others.shape[2]
    costs = (others * push) @ truths.T
    reach = torch.linalg.vector_norm(others, dim=2, keepdim=True)
    costs.addcmul_(reach, form.words, value=WORD_PRICE / rows**0.5)
    chosen = options.unsqueeze(2)
    costs -= costs.gather(2, chosen)

    stakes = sizes * (CHANGE_PRICE / rows)
    is_named = form.input_of[chosen] == form.input_of[: form.inputs]
    is_free = is_named | ~is_named.any(0)
    prices = (reach.square() * stakes).where(is_free, REPEAT_PRICE)
    of_conditions = costs[..., :-1].unflatten(2, (-1, form.inputs))
    of_conditions.add_(prices.unsqueeze(2))
    # How much the firing changes is known for "any", so a condition that is nearly always true goes cheaply.
    costs[..., -1].addcmul_(torch.linalg.vector_norm(others - firing, dim=2).square(), stakes.T, value=2)
    # A rule names an input once. So a slot that takes another slot's input drops a condition, and must pay for that.
    of_conditions.clamp_min_(costs[..., -1:].masked_fill(is_free, -torch.inf).unsqueeze(2))
    return costs.scatter_(2, chosen, 0.0)


def _pull_factors(firing: Tensor, sizes: Tensor, rule_sizes: Tensor) -> Tensor:
    """``(outputs, rules)``: less for a large effect, and more where a larger rule fires alike, so twins become one."""
    centred = firing - firing.mean(1, keepdim=True)
    centred = centred / torch.linalg.vector_norm(centred, dim=1, keepdim=True).clamp_min(1e-6)
    correlation = ((centred @ centred.T) * (rule_sizes > rule_sizes.T)).abs().amax(0)
    return torch.add((1 + 2.5 * sizes).reciprocal(), correlation**4, alpha=2)


def search(
    form: ShortRules, logits: Tensor, options: Tensor, effects: Effects, steps: Steps, upstream: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradient of the ``logits`` and the pull on the effects, for the outputs' gradient ``(batch, outputs)``."""
    sample = _search_rows(len(upstream))
    truths = steps.truths[: form.any + 1, sample].contiguous()
    others = _other_slots(steps.chosen[..., sample].contiguous())
    firing = steps.firing[:, sample]
    sizes = effects.written.abs()
    sizes = sizes / sizes.amax(1, keepdim=True).clamp_min(_TINY)
    rule_sizes = sizes.amax(0).unsqueeze(1)

    # A silent rule is not pulled. It keeps its sign, and so its aim.
    is_pulled = effects.is_used | (effects.is_unmasked & (sizes > NEGLIGIBLE))
    price = torch.linalg.vector_norm(upstream, dim=0).unsqueeze(1) * (EFFECT_PRICE * len(upstream) ** 0.5)
    pull = effects.written.sign() * is_pulled * price * _pull_factors(firing, sizes, rule_sizes)

    rows = upstream[sample]
    unit = torch.linalg.vector_norm(rows).clamp_min(_TINY) * (len(rows) / rows.shape[1]) ** 0.5
    aims = effects.written / torch.linalg.vector_norm(effects.written, dim=0).clamp_min(_TINY)
    push = aims.T @ ((rows - rows.mean(0)) / unit).T  # The start takes care of the mean.
    costs = _costs(form, truths, options, others, firing, push, rule_sizes)
    # A logit that has fallen by the lead can only rise.
    ceilings = (logits - (logits.amax(2, keepdim=True) - LEAD)).sign_().clamp_min_(0.0)
    return costs.clamp_max_(ceilings).mul_(effects.is_unmasked.unsqueeze(1) * unit), pull
