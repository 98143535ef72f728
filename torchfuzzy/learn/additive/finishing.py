"""From the best fit to one that reads well: round knots, and each lone condition on its rarer side."""

import math

import numpy as np

from torchfuzzy.learn.additive.candidates import has_complement
from torchfuzzy.learn.additive.columns import NumericColumn
from torchfuzzy.learn.additive.fitting import Fit
from torchfuzzy.learn.additive.rules import LEAST_ROWS, with_moved_knots
from torchfuzzy.learn.additive.search import unsupported, without

_FEW_VALUES = 12


def round_to(value: float, tolerance: float) -> float:
    """``value`` as a multiple of the largest of 1, 5, 10, 50, ... (or a tenth, and so on) within ``tolerance``."""
    digits = -math.floor(math.log10(tolerance))
    step = 5 if tolerance * 10.0**digits >= 5 else 1
    return round(round(value / step, digits) * step, digits) + 0.0


def _rounded_knot(column: NumericColumn, knot: float, room: float, error: float) -> float:
    """A plain number near a knot, in the user's units. It moves less than half of the ``room`` to its neighbours."""
    nearest = float(column.distinct[np.abs(column.distinct - knot).argmin()])
    tolerance = max(min(error, room / 6, 0.1), room / 500) * column.unit
    if len(column.distinct) <= _FEW_VALUES and abs(nearest - knot) < min(error, 0.4 * room):
        knot = nearest
        tolerance = min(tolerance, 0.01 * column.least_gap * column.unit)
    if knot in (column.low, column.high):  # Beyond the data, the same line would only get a larger effect.
        tolerance = min(room / 20, 0.1) * column.unit
    if column.is_whole and room * column.unit > 0.998:
        tolerance = max(tolerance, 1.0)
    return round_to(knot * column.unit + column.origin, tolerance)


def with_round_knots(fit: Fit) -> tuple[Fit, dict[tuple[int, float], float]]:
    """The fit with each knot rounded by about its standard error; and each knot in the user's units."""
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
        value = _rounded_knot(column, knot, room, float(errors[place]))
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
        is_lone = rule.given is None and len(rule.parts) == 1 and has_complement(fit.problem, rule.parts[0])
        if is_lone and LEAST_ROWS <= counts.sum() - mass < 0.95 * mass:
            rules[index] = rule.with_parts([rule.parts[0].complement()])
            effects[index] *= -1
    return fit.with_rules(rules, effects)


def finished(fit: Fit) -> tuple[Fit, dict[tuple[int, float], float]]:
    """The fit to print, and its knots in the user's units."""
    fit, knots = with_round_knots(fit)
    fit = on_rarer_sides(fit).tuned(20, with_knots=False, enough=1e-4)
    while idle := unsupported(fit):
        fit = without(fit, idle[0])
    return fit, knots
