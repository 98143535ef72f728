"""From the best fit to one that reads well: round knots, and each lone condition on its rarer side."""

import math
from dataclasses import replace

import numpy as np

from torchfuzzy.learn.additive.search.columns import ChoiceColumn, NumericColumn
from torchfuzzy.learn.additive.search.fitting import Fit
from torchfuzzy.learn.additive.search.losses import Quantile
from torchfuzzy.learn.additive.search.rounds import unsupported, without
from torchfuzzy.learn.additive.search.rules import LEAST_ROWS, Choice, knots_of, with_moved_knots
from torchfuzzy.learn.additive.search.sets import with_separate_sets

_FEW_VALUES = 12
_QUANTILE_SWEEPS = 4


def round_to(value: float, tolerance: float) -> float:
    """``value`` as a multiple of the largest of 1, 5, 10, 50, ... (or a tenth, and so on) within ``tolerance``."""
    digits = -math.floor(math.log10(tolerance))
    step = 5 if tolerance * 10.0**digits >= 5 else 1
    return round(round(value / step, digits) * step, digits) + 0.0


def _rounded_knot(column: NumericColumn, knot: float, room: float, error: float) -> float:
    """A plain number near a knot, in the user's units. It moves less than half of the ``room`` to its neighbours."""
    nearest = float(column.distinct[np.abs(column.distinct - knot).argmin()])
    tolerance = max(min(error, room / 6, 0.1), min(room, 1.0) / 40) * column.unit
    if len(column.distinct) <= _FEW_VALUES and abs(nearest - knot) < min(error, 0.4 * room):
        knot = nearest
        tolerance = min(tolerance, 0.01 * column.least_gap * column.unit)
    if knot in (column.low, column.high):  # Beyond the data, the same line would only get a larger effect.
        tolerance = min(room / 20, 0.1) * column.unit
    if column.is_whole and room * column.unit > 0.998:
        tolerance = max(tolerance, 1.0)
    return round_to(knot * column.unit + column.origin, float(tolerance))


def _with_outer_knots_among_rows(fit: Fit) -> Fit:
    """Draws in each outer knot that few rows reach, unless the line out to them matters."""
    counts = fit.problem.counts
    share = min(max((LEAST_ROWS + 0.5) / counts.sum(), 0.005), 0.251)
    for index, knots in knots_of(fit.rules).items():
        column = fit.problem.columns[index]
        assert isinstance(column, NumericColumn)
        low, high = np.quantile(column.values, [share, 1 - share], weights=counts, method="inverted_cdf").tolist()
        for outer, inner, end in ((knots[0], knots[1], low), (knots[-1], knots[-2], high)):
            now = knots_of(fit.rules)[index]
            moved = sorted(end if knot == outer else knot for knot in now)
            if (
                0.1 < (end - outer) / (inner - outer) < 0.9
                and end not in now
                and min(np.diff(moved)) >= column.least_gap
            ):
                rules = with_moved_knots(fit.rules, {(index, outer): end})
                other = fit.with_rules(rules, fit.effects).tuned(2, with_knots=False)
                is_in_order = moved.index(end) == now.index(outer)
                fit = other if is_in_order and other.cost < fit.cost + fit.problem.costs.condition else fit
    return fit


def with_round_knots(fit: Fit, fineness: np.ndarray) -> tuple[Fit, dict[tuple[int, float], float]]:
    """The fit with each knot rounded by its standard error over ``fineness``; and the knots in the user's units."""
    hessian, _ = fit.system(with_knots=True)
    errors = np.sqrt(np.linalg.inv(hessian).diagonal()[len(hessian) - len(fit.knots) :].clip(0))
    gaps = np.full(len(fit.knots) + 1, np.inf)
    gaps[fit.layout.gaps + 1] = np.diff(fit.knots)[fit.layout.gaps]
    moves = {}
    in_units: dict[tuple[int, float], float] = {}
    for place, ((index, _), knot) in enumerate(zip(fit.layout.knots, fit.knots.tolist(), strict=True)):
        column = fit.problem.columns[index]
        assert isinstance(column, NumericColumn)
        room = float(gaps[place : place + 2].min())
        value = _rounded_knot(column, knot, room / fineness[place], errors[place] / fineness[place])
        below = max((other for (own, _), other in in_units.items() if own == index), default=-np.inf)
        value = value if value > below else round_to(below + room * column.unit / 2, room * column.unit / 10)
        moves[index, knot] = (value - column.origin) / column.unit
        in_units[index, moves[index, knot]] = value
    return fit.with_rules(with_moved_knots(fit.rules, moves), fit.effects), in_units


def on_rarer_sides(fit: Fit) -> Fit:
    """The same scores, with each rule of one condition about the fewer rows. The start is then the usual case."""
    counts = fit.problem.counts
    rules = list(fit.rules)
    effects = fit.effects.copy()
    for index, (rule, mass) in enumerate(zip(fit.rules, fit.firing @ counts, strict=True)):
        if fit.layout.can_turn[index] and LEAST_ROWS <= counts.sum() - mass < 0.95 * mass:
            rules[index] = rule.with_parts([rule.parts[0].complement()])
            effects[index] *= -1
    return fit.with_rules(rules, effects)


def _with_plain_sets(fit: Fit) -> Fit:
    """Lists the categories that a condition holds for, unless they are many more or the unlisted rare ones matter."""
    for index in range(len(fit.rules)):
        for slot, part in enumerate(fit.rules[index].parts):
            column = fit.problem.columns[part.input]
            if not (isinstance(part, Choice) and isinstance(column, ChoiceColumn) and column.values.ndim == 1):
                continue
            others = tuple(code for code in range(column.count) if code not in part.members)
            is_shorter = (
                len(others) <= 2 * len(part.members) if part.negated else len(part.members) > 2 * len(others) + 1
            )
            if others and is_shorter and not column.is_ordered:
                rules = list(fit.rules)
                parts = list(rules[index].parts)
                parts[slot] = Choice(part.input, others, not part.negated)
                rules[index] = rules[index].with_parts(parts)
                other = fit.with_rules(rules, fit.effects).tuned(2, with_knots=False)
                is_as_good = other.cost < fit.cost + fit.problem.costs.condition
                fit = other if is_as_good and not unsupported(other) else fit
    return fit


def _at_exact_quantile(fit: Fit) -> Fit:
    """Under the quantile loss, moves each start and effect in turn to its best place without the loss's rounding."""
    loss = fit.problem.loss
    if not isinstance(loss, Quantile):
        return fit
    errors = loss.y - fit.scores
    numbers = np.r_[fit.starts, fit.effects]
    features = [*np.ones_like(errors), *fit.firing]
    targets = [*range(len(errors)), *fit.layout.targets]
    signs = np.r_[np.zeros(len(errors)), fit.layout.signs]
    for place in [*range(len(numbers))] * _QUANTILE_SWEEPS:
        step = loss.best_step(errors[targets[place]], features[place])
        if signs[place] * (numbers[place] + step) >= 0 and numbers[place] + step:
            numbers[place] += step
            errors[targets[place]] -= step * features[place]
    return Fit(fit.problem, fit.rules, numbers[: len(errors)], numbers[len(errors) :])


def finished(fit: Fit) -> tuple[Fit, dict[tuple[int, float], float]]:
    """The fit to print, and its knots in the user's units."""
    fit = _with_outer_knots_among_rows(fit)
    fineness = np.ones(len(fit.knots))
    for _ in range(3):  # Where rounding leaves a rule too few rows, its knots keep more digits.
        rounded, knots = with_round_knots(fit, fineness)
        fineness[fit.layout.knots_in(np.isin(np.arange(len(fit.rules)), unsupported(rounded)))] *= 5
    fit = rounded
    fit = with_separate_sets(on_rarer_sides(fit).tuned(3, with_knots=False))
    fit = _with_plain_sets(fit)
    relaxed = replace(fit.problem, loss=fit.problem.loss.relaxed(), costs=replace(fit.problem.costs, reversal=0.0))
    fit = Fit(relaxed, fit.rules, fit.starts, fit.effects).tuned(20, with_knots=False, enough=1e-4)
    while idle := unsupported(fit):
        fit = without(fit, idle[0])
    return _at_exact_quantile(fit), knots
