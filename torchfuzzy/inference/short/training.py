"""A training step of short rules as one node of the graph. In a small layer, autograd costs more than the maths.

For the outputs' gradient ``g`` ``(batch, outputs)``, effects ``e`` and a feature's distance ``z`` in widths ``w``::

    ∂start = Σ_batch g,   ∂e = gᵀ @ firingᵀ
    ∂truth of a slot = (eᵀ @ gᵀ) × the rule's other slots
    ∂features = mixᵀ @ (those, summed for each option)
    d = ∂x = ∂features × feature′(z) / w
    a ramp:      ∂foot = -Σ_batch d (1 - z),   ∂top = -Σ_batch d z
    a Gaussian:  ∂peak = -Σ_batch d,           ∂growth = -w Σ_batch d z

An effect that counts as 0 keeps its gradient, and so may grow until it counts.
"""

from contextlib import nullcontext
from functools import reduce
from operator import mul
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchfuzzy.inference.short.form import GROWTH_BOUNDS, KNOT_STEP, Effects, ShortRules, Steps, Terms
from torchfuzzy.inference.short.search import search


def _of_features(form: ShortRules, options: Tensor, effects: Effects, steps: Steps, g: Tensor) -> Tensor:
    """``(features, inputs, batch)``."""
    chosen = steps.chosen.unbind()
    of_firing = effects.counted.T.mm(g.T.contiguous())
    of_truths = torch.zeros_like(steps.truths)
    for slot, option in enumerate(options.unbind()):
        if slot:
            of_firing = of_firing * chosen[slot - 1]
        of_truths.index_add_(0, option, reduce(mul, chosen[slot + 1 :], of_firing))
    if form.sigma is not None:
        of_truths = of_truths * steps.truths.detach().clone().lt_(1.0)
    return form.mix.T.mm(of_truths.view(len(form.mix), -1)).view_as(steps.features)


def _is_same(a: Tensor, b: Tensor) -> Tensor:
    """1.0 where they are equal. On the CPU, a product with a mask of booleans takes several times as long."""
    return a.detach().clone().eq_(b.detach())


def _of_ramps(steps: Steps, of_features: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of the inputs ``(inputs, batch)`` and the knots ``(terms, inputs)``."""
    d = _is_same(steps.features, steps.distances).mul_(of_features).div_(steps.widths)
    of_tops = (d * steps.features).sum(2)
    of_feet = d.sum(2) - of_tops
    return d.sum(0), -(pad(of_feet, (0, 0, 0, 1)) + pad(of_tops, (0, 0, 1, 0)))


def _of_gaussians(x: Tensor, terms: Terms, steps: Steps, of_features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The same, and that of the growth. An input beyond an outer peak counts as that peak, and moves with it."""
    d = (of_features * steps.features).mul_(steps.distances).div_(-steps.widths)
    of_bounded = d.sum(0)
    below = x.detach().clone().lt_(terms.knots[0].unsqueeze(1)).mul_(of_bounded)
    above = x.detach().clone().gt_(terms.knots[-1].unsqueeze(1)).mul_(of_bounded)
    of_knots = d.sum(2).neg_()
    of_knots[0] += below.sum(1)
    of_knots[-1] += above.sum(1)
    of_growth = (d * steps.distances).sum(2) * -steps.widths.squeeze(2)
    return of_bounded - below - above, of_knots, of_growth


def _forward(
    form: ShortRules, options: Tensor, mask: Tensor, x: Tensor, changes: Tensor, table: Tensor
) -> tuple[Terms, Effects, Steps]:
    terms = form.terms(changes)
    effects = form.effects(table, mask, options)
    return terms, effects, form.steps(terms, options, effects, x)


def _gradients(
    form: ShortRules, options: Tensor, x: Tensor, terms: Terms, effects: Effects, steps: Steps, g: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Those of ``x``, the terms' parameters, and the table of starts and effects."""
    of_features = _of_features(form, options, effects, steps, g)
    if terms.growth is None:
        of_x, of_knots = _of_ramps(steps, of_features)
    else:
        of_x, of_knots, of_growth = _of_gaussians(x, terms, steps, of_features)
    of_changes = of_knots.scatter(0, terms.order, of_knots * KNOT_STEP).T.flatten()
    if terms.growth is not None:
        is_free = (terms.growth > GROWTH_BOUNDS[0]) & (terms.growth < GROWTH_BOUNDS[1])
        of_changes = torch.cat([of_changes, (of_growth * is_free).T.flatten()])
    of_starts = (g.sum(0) * effects.has_start).unsqueeze(1)
    return of_x, of_changes, torch.cat([of_starts, g.T.mm(steps.firing.T) * effects.is_used], 1)


class TrainingStep(torch.autograd.Function):
    """The outputs ``(batch, outputs)`` for standard inputs ``x``."""

    @staticmethod
    def forward(ctx: Any, form: ShortRules, logits: Tensor, *sources: Any) -> Tensor:
        options = form.chosen(logits)
        terms, effects, steps = _forward(form, options, *sources)
        ctx.form = form
        ctx.save_for_backward(logits, options, *sources, *terms, *effects, *steps[:-1], None)
        return steps.outputs

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        logits, options, mask, x, changes, table, *saved = ctx.saved_tensors
        device = "cpu" if g.is_meta else g.device.type
        with torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext():
            if torch.is_grad_enabled():  # This pass may be differentiated in its turn, and what was saved has no graph.
                terms, effects, steps = _forward(ctx.form, options, mask, x, changes, table)
            else:
                terms, effects, steps = Terms(*saved[:3]), Effects(*saved[3:9]), Steps(*saved[9:])
            of_x, of_changes, of_table = _gradients(ctx.form, options, x, terms, effects, steps, g)
            with torch.no_grad():
                of_logits, pull = search(ctx.form, logits, options, effects, steps, g)
        return None, of_logits, None, of_x, of_changes, of_table + pad(pull, (1, 0))
