"""Support, and pruning by it, for any model. Pruning masks rules, and keeps the parameters in place."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from torchfuzzy.analysis.support import support as measured_support
from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.empty_terms import empty_terms
from torchfuzzy.inference.parameters.vectors import is_active
from torchfuzzy.learn.edit.editing import Loss, all_or_nothing, row_chunks, within
from torchfuzzy.learn.ranks import total
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Condition, Rule, System


def check_limits(threshold: float | None, max_rules: int | None) -> None:
    """Refuse a least support or a number of rules that makes no sense."""
    if (max_rules is not None and max_rules < 1) or not 0 <= (threshold or 0) <= 1:
        raise FuzzyError("max_rules must be at least 1, and threshold between 0 and 1.")


def support(model: Mamdani, x: Tensor, measure: str = "share", *, distributed: bool = False) -> Tensor:
    """How much of ``x`` each active rule serves, ``(rules,)``.

    Args:
        model: Any model.
        x: Its inputs, ``(*, inputs)``.
        measure: ``"share"`` is the rule's mean share of the normalised firing, which also suits Gaussian
            rules; ``"mass"`` its mean firing strength; ``"rows"`` the share of rows for which it fires;
            ``"truth"`` the mean truth of its conditions, in which its weight does not count.
        distributed: Whether each rank of ``torch.distributed`` holds some of the rows.
    """
    return measured_support(model, x, measure, sum_over_ranks=partial(total, distributed=distributed))


def _favoured_classes(model: Mamdani, rules: Sequence[Rule]) -> Tensor:
    """``(classes, rules)``: the class that each rule speaks for, where unbounded outputs may be logits.

    That is its largest conclusion, or the sign of its only one. Other models give no classes.
    """
    outputs = model.runtime.system.outputs
    bank = model.runtime.outputs
    if any(output.clamp for output in outputs):
        return torch.zeros(0, len(rules), dtype=torch.bool)
    rows = {output.name: row for row, output in enumerate(outputs)}
    entries = [(rows[c.variable], index, c) for index, rule in enumerate(rules) for c in rule.conclusions]
    middles = bank.values(model.vectors.outputs)[bank.middles([(c.variable, c.term) for *_, c in entries])].mean(0)
    logits = torch.full((len(outputs), len(rules)), -math.inf, dtype=torch.float64)
    logits[[entry[0] for entry in entries], [entry[1] for entry in entries]] = middles.to(logits)
    if len(outputs) == 1:
        return torch.cat([logits <= 0, logits > 0])
    return logits.argmax(0) == torch.arange(len(outputs))[:, None]


def _best_of_each_class(model: Mamdani, rules: Sequence[Rule], x: Tensor, shares: Tensor, distributed: bool) -> Tensor:
    """Which of the active ``rules`` does most for each class, where the outputs are the classes' scores."""
    needed = torch.zeros(len(rules), dtype=torch.bool)
    served = torch.zeros(model.out_features, len(rules), dtype=torch.float64)
    for rows in row_chunks(model, x) if len(served) > 1 else ():
        winners = model(rows).nan_to_num(-math.inf).argmax(1).cpu()
        served.index_add_(0, winners, model.firing(rows, normalize=True).cpu().double())
    served = total(served, distributed)
    # The rule that fires most on a rare class's rows may speak for a common one, and the class may win no row yet.
    favoured = _favoured_classes(model, rules)
    for index, own in enumerate(favoured):
        if own.any():
            merit = served[index] if len(served) > 1 and served[index, own].any() else shares
            needed[merit.where(own, -1.0).argmax()] = True
    wanting = (served.sum(1) > 0) & (~favoured.any(1) if len(favoured) == len(served) else True)
    needed[served[wanting].argmax(1)] = True
    return needed


def _parts(system: System, shares: Tensor, measure: str) -> Tensor:
    """``(outputs, rules)``: support × effect in an additive system, scaled so that each output's sizes sum to 1.

    A factor counts by its logarithm, and a start as 0.
    """
    outputs = {output.name: (row, output.terms) for row, output in enumerate(system.outputs)}
    effects = torch.zeros(len(outputs), len(system.rules), dtype=torch.float64)
    for index, rule in enumerate(system.rules):
        weight = 1.0 if measure in ("share", "mass") else rule.weight  # These two measures hold the weight already.
        for c in () if rule.is_start else rule.conclusions:
            row, terms = outputs[c.variable]
            value = 1.0 if c.relation == "odds" else terms[c.term].middle
            effects[row, index] += weight * (math.log(value) if c.relation == "multiply" else value)
    parts = effects * shares
    return parts / parts.abs().sum(1, keepdim=True).clamp_min(1e-300)


def _best_of_each_output(parts: Tensor, logits: bool) -> Tensor:
    """Which rules have the largest of some output's ``parts``.

    A class's logit keeps the one that raises it most. One that lowers it by over twice as much stays too, since the
    outputs may be those of a regression.
    """
    is_raised = (parts > 0).any(1, keepdim=True) & (logits and len(parts) > 1)
    sizes, best = parts.where(is_raised, parts.abs()).max(1)
    largest_sizes, largest = parts.abs().max(1)
    kept = torch.cat([best[sizes > 0], largest[largest_sizes > 2 * sizes]])
    return torch.zeros(parts.shape[1], dtype=torch.bool).index_fill(0, kept, True)


def _speaks_for(rule: Rule, output: str, label: str) -> bool:
    """Whether a rule other than a start votes for a class, or raises its odds."""
    wanted = Condition(output, label), Condition(output, label, relation="odds")
    return not rule.is_start and any(conclusion in wanted for conclusion in rule.conclusions)


def _essential_rules(
    model: Mamdani, rules: Sequence[Rule], x: Tensor, kept: Tensor, shares: Tensor, distributed: bool
) -> Tensor:
    """Which of the active ``rules`` must stay beside ``kept``, so that no output, category or row loses its last."""
    system = model.runtime.system
    needed = torch.tensor([not rule.premise.parts for rule in rules], dtype=torch.float64)
    # Each group is the rules that conclude one output or category, with whether a row that fires none gives NaN.
    groups: dict[tuple[bool, ...], bool] = {}
    empty = set(empty_terms(system))
    answered = [{c.variable for c in rule.conclusions if (c.variable, c.term) not in empty} for rule in rules]
    for output in system.outputs:
        members = tuple(output.name in names for names in answered)
        has_answer = output.default is not None or system.fallback or system.is_additive
        groups[members] = groups.get(members, False) or not has_answer
        for name in output.terms if output.is_categorical else ():
            groups.setdefault(tuple(_speaks_for(rule, output.name, name) for rule in rules), False)
    for members in filter(any, groups):
        needed[shares.where(torch.tensor(members), -1.0).argmax()] = 1.0
    without_default = [torch.tensor(members) for members, gives_nan in groups.items() if gives_nan]
    for rows in row_chunks(model, x) if without_default else ():
        firing = model.firing(rows, normalize=True).cpu().double()
        for own in (firing * group for group in without_default):
            uncovered = own[(own[:, kept].sum(1) == 0) & (own.sum(1) > 0)]
            needed[uncovered.argmax(1)] = 1.0
    return total(needed, distributed) > 0


def _count_nan(model: Mamdani, x: Tensor, distributed: bool) -> int:
    """How many of the predictions for ``x`` are NaN."""
    count = sum(int(model(rows).isnan().sum()) for rows in row_chunks(model, x))
    return int(total(torch.tensor(count), distributed))


@torch.no_grad()
def prune(
    model: Mamdani,
    x: Tensor,
    threshold: float | None = None,
    *,
    max_rules: int | None = None,
    measure: str = "share",
    loss: Loss | None = None,
    tolerance: float = 0.05,
    logits: bool = True,
    distributed: bool = False,
) -> list[int]:
    """Mask the rules of low :func:`support`, and return their places in ``model.all_rules``.

    Some rules always stay: starts and ``otherwise``; the best supported rule of each output; the rule that does most
    for each class, however rare; and any without which a row of ``x`` would become NaN.

    In an additive model, rules rank by their support times the size of their effects, and each output keeps the rule
    that does most for it. A given ``threshold`` is still one of support. Idle rules are masked along with the others.

    Args:
        model: Any model.
        x: Its inputs.
        threshold: The least support that a rule needs. By default half the mean support, or 0 with ``max_rules``.
        max_rules: The most rules to keep, besides the starts of an additive model.
        measure: The measure of support.
        loss: If given, fewer rules go until it has risen by at most a share ``tolerance``.
        tolerance: See ``loss``.
        logits: Whether numeric outputs may be the scores of classes. Give ``False`` for a hidden layer or a
            regression, where a rule for each "class" would stay for no reason.
        distributed: Whether each rank of ``torch.distributed`` holds some of the rows.
    """
    check_limits(threshold, max_rules)
    active = model.active
    if not active.any():
        return []
    shares = support(model, x, measure, distributed=distributed)
    system = model.runtime.system
    rules = [rule for rule, is_active in zip(system.rules, active.tolist(), strict=True) if is_active]
    is_start = torch.tensor([rule.is_start for rule in rules])
    parts = _parts(model.system, shares, measure) if system.is_additive else shares.unsqueeze(0)
    merits = parts.abs().mean(0)
    is_weak = shares < (threshold or 0.0)
    if threshold is None and max_rules is None:
        is_weak = merits < merits[~is_start].mean() / 2
    weakest = merits.argsort(stable=True)
    weakest = torch.cat([weakest[is_weak[weakest]], weakest[~is_weak[weakest]]])
    weakest = weakest[~is_start[weakest]]
    surplus = len(weakest) - (max_rules or len(weakest))
    count = max(int(is_weak[weakest].sum()), surplus)
    kept = torch.ones_like(shares, dtype=torch.bool).index_fill(0, weakest[:count], False)
    if not count:
        return []
    essential = _essential_rules(model, rules, x, kept, merits, distributed)
    if system.is_additive:
        best = _best_of_each_output(parts, logits)
        # A hidden layer may have more outputs than it may keep rules.
        essential |= best & (logits or int(best.sum()) <= (max_rules or len(best)))
    elif logits and not any(output.is_categorical for output in system.outputs):
        essential |= _best_of_each_class(model, rules, x, shares, distributed)
    candidates = weakest[~essential[weakest]]
    count = max(int(is_weak[candidates].sum()), surplus)
    dropped = active.nonzero()[:, 0][candidates[:count]]
    before = loss() if loss and len(dropped) else 0.0
    unmasked = is_active(model.mask).cpu()
    nan_before = _count_nan(model, x, distributed)
    with all_or_nothing(model):
        while True:
            model.active = active.index_fill(0, dropped, False) if len(dropped) else unmasked
            # A far tail can answer a row with a share of the firing that rounds to 0.
            answers = _count_nan(model, x, distributed) <= nan_before
            if not len(dropped) or (answers and (loss is None or within(loss(), before, tolerance))):
                return sorted(dropped.tolist())
            dropped = dropped[: len(dropped) // 2]
