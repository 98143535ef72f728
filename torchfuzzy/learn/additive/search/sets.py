"""Improving the sets of categories in a fit's rules."""

from itertools import combinations

import numpy as np

from torchfuzzy.learn.additive.search.columns import ChoiceColumn
from torchfuzzy.learn.additive.search.fitting import Fit
from torchfuzzy.learn.additive.search.rules import Choice, Draft


def _set_column(fit: Fit, rule: Draft, slot: int) -> ChoiceColumn | None:
    column = fit.problem.columns[rule.parts[slot].input]
    return column if isinstance(column, ChoiceColumn) and column.has_sets else None


def _by_category(fit: Fit, column: ChoiceColumn, target: int, feature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``Σ feature × residual`` and ``Σ feature² × curvature`` over each category's rows."""
    codes = column.values % (column.count + 1)
    pulls = np.bincount(codes, feature * fit.newton.residual[target], column.count + 1)
    norms = np.bincount(codes, feature**2 * fit.newton.curvature[target], column.count + 1)
    return pulls[:-1], norms[:-1]


def with_better_sets(fit: Fit) -> Fit:
    """Moves each category into or out of a rule's set, where that alone would lower the loss clearly."""
    for index in range(len(fit.rules)):
        for slot, part in enumerate(fit.rules[index].parts):
            rule = fit.rules[index]
            if not isinstance(part, Choice) or (column := _set_column(fit, rule, slot)) is None:
                continue
            change = fit.effects[index] * np.delete(fit.degrees[:, index], slot, 0).prod(0) * (1 - 2 * part.negated)
            pulls, norms = _by_category(fit, column, rule.target, change)
            is_member = np.isin(np.arange(column.count), part.members)
            gains = 2 * np.where(is_member, -pulls, pulls) - norms
            members = tuple(np.flatnonzero(is_member ^ (gains > np.where(is_member, -2.0, 3.0))).tolist())
            if 0 < len(members) < column.count and members != part.members:
                parts = [*rule.parts[:slot], part._replace(members=members), *rule.parts[slot + 1 :]]
                rules = [*fit.rules[:index], rule.with_parts(parts), *fit.rules[index + 1 :]]
                other = fit.with_rules(rules, fit.effects).tuned(2, with_knots=False)
                fit = other if other.cost < fit.cost else fit
    return fit


def _groups(levels: np.ndarray, weights: np.ndarray, count: int) -> list[np.ndarray]:
    """The categories in ``count`` groups of like ``levels``, with the least weighted variance within them."""
    order = levels.argsort()
    weight = np.r_[0, weights[order].cumsum()]
    moment = np.r_[0, (weights * levels)[order].cumsum()]
    spans = np.triu(np.ones((len(weight), len(weight)), bool), 1)  # From one cut up to another.
    gains = np.where(spans, (moment - moment[:, None]) ** 2 / (np.abs(weight - weight[:, None]) + 1e-12), -np.inf)
    best = gains[0]
    earlier_cuts = []
    for _ in range(count - 1):
        totals = best[:, None] + gains
        earlier_cuts.append(totals.argmax(0))
        best = totals.max(0)
    cuts = [len(levels)]
    for earlier in reversed(earlier_cuts):
        cuts.append(int(earlier[cuts[-1]]))
    return np.split(order, sorted(cuts)[:-1])


def with_separate_sets(fit: Fit) -> Fit:
    """Where rules on one input alone have sets that cross, they become groups of like categories that do not overlap.

    The group with the most rows has no rule.
    """
    lone: dict[tuple[int, int], list[Choice]] = {}
    for rule in fit.rules:
        if len(rule.parts) == 1 and isinstance(part := rule.parts[0], Choice) and _set_column(fit, rule, 0):
            lone.setdefault((rule.target, part.input), []).append(part)
    for (target, index), parts in lone.items():
        column = fit.problem.columns[index]
        assert isinstance(column, ChoiceColumn)
        places = [fit.rules.index(Draft(target, (part,))) for part in parts]
        holds = np.array([np.isin(np.arange(column.count), part.members) != part.negated for part in parts])
        pairs = combinations(zip(holds, fit.effects[places], strict=True), 2)
        if not any((a & b).any() and (e * f < 0 or ((a & ~b).any() and (b & ~a).any())) for (a, e), (b, f) in pairs):
            continue
        pulls, norms = _by_category(fit, column, target, np.ones(len(column.values)))
        levels = fit.effects[places] @ holds + pulls / (norms + 5 * norms.sum() / len(column.values))
        groups = _groups(levels, norms + 1e-9, min(column.count, len(parts) + 1))
        usual, *groups = sorted(groups, key=lambda group: -norms[group].sum())
        rules = [rule for place, rule in enumerate(fit.rules) if place not in places]
        rules += [Draft(target, (Choice(index, tuple(sorted(group.tolist()))),)) for group in groups]
        effects = np.r_[np.delete(fit.effects, places), [levels[g].mean() - levels[usual].mean() for g in groups]]
        fit = fit.with_rules(rules, effects).tuned(3, with_knots=False)
    return fit
