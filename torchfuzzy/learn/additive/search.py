"""The search for the set of rules of least cost: add a few, drop those that do not earn their keep, and repeat."""

import numpy as np

from torchfuzzy.learn.additive.candidates import Candidates, Offer
from torchfuzzy.learn.additive.columns import ChoiceColumn
from torchfuzzy.learn.additive.fitting import Fit
from torchfuzzy.learn.additive.rules import LEAST_ROWS, Choice, Draft, Run, ways_to_add, with_moved_knots
from torchfuzzy.learn.edit.annealing import Progress

TRIED_OFFERS = 3
_SCANNED_TARGETS = 4
_MANY_RULES = 30
"""Beyond this many, knots are tuned once a round and not after each new rule."""
PATIENCE = 3
EXTRA_ROUNDS = 12


def without(fit: Fit, rule: int) -> Fit:
    """The fit less one rule, with its effects refitted."""
    rules = fit.rules[:rule] + fit.rules[rule + 1 :]
    return fit.with_rules(rules, np.delete(fit.effects, rule)).tuned(3, with_knots=False)


def unsupported(fit: Fit) -> list[int]:
    """The learned rules that have no effect, or rest on too few rows."""
    is_idle = (fit.firing @ fit.problem.counts < LEAST_ROWS) | (fit.effects == 0)
    return [int(rule) for rule in np.flatnonzero(is_idle) if fit.rules[rule].given is None]


def _weakest(fit: Fit) -> list[tuple[float, int]]:
    """The learned rules, with what dropping each should cost: its Wald statistic, less the complexity that it frees."""
    hessian, _ = fit.system(with_knots=len(fit.rules) <= _MANY_RULES)
    variances = np.linalg.inv(hessian).diagonal()[len(fit.starts) :][: len(fit.rules)]
    losses = []
    for index, (rule, effect, variance) in enumerate(zip(fit.rules, fit.effects, variances, strict=True)):
        if rule.given is None:
            losses.append((effect**2 / variance - fit.problem.costs.condition * (len(rule.parts) - 1), index))
    freed = [fit.complexity - fit.problem.complexity(fit.rules[:i] + fit.rules[i + 1 :]) for _, i in sorted(losses)[:6]]
    conditions = fit.problem.costs.condition
    return sorted(
        (loss + conditions * (len(fit.rules[index].parts) - 1) - saving, index)
        for (loss, index), saving in zip(sorted(losses), freed, strict=False)
    )


def pruned(fit: Fit) -> Fit:
    """The fit less the rules that are too many, that rest on too few rows, or that cost more than they gain."""
    with_knots = len(fit.rules) <= _MANY_RULES
    while True:
        if idle := unsupported(fit):
            fit = without(fit, idle[0])
            continue
        is_oversized = fit.problem.is_oversized(fit.rules)
        weakest = [index for loss, index in _weakest(fit)[:2] if is_oversized or loss < 4]
        smaller = min((without(fit, i).tuned(2 * with_knots, with_knots=True) for i in weakest), key=_cost, default=fit)
        if smaller is fit or (smaller.cost > fit.cost and not is_oversized):
            return fit
        fit = smaller


def _cost(fit: Fit) -> float:
    return fit.cost


def _with_merged_knots(fit: Fit) -> Fit:
    """Tries to join two knots that are near each other and have no edge between them."""
    layout = fit.layout
    gaps = np.diff(fit.knots)
    for first in sorted(set(layout.gaps) - set(layout.starts), key=lambda index: gaps[index])[:2]:
        middle = float(fit.knots[first : first + 2].mean())
        moves = {(layout.knots[first][0], knot): middle for knot in fit.knots[first : first + 2].tolist()}
        other = fit.with_rules(with_moved_knots(fit.rules, moves), fit.effects).tuned(2, with_knots=True)
        if other.cost < fit.cost:
            return other
    return fit


def _with_better_sets(fit: Fit) -> Fit:
    """Moves each category into or out of a rule's set, where that alone would lower the loss clearly."""
    for index in range(len(fit.rules)):
        for slot, part in enumerate(fit.rules[index].parts):
            column = fit.problem.columns[part.input]
            if not (isinstance(part, Choice) and isinstance(column, ChoiceColumn) and column.has_sets):
                continue
            rule = fit.rules[index]
            change = fit.effects[index] * np.delete(fit.degrees[:, index], slot, 0).prod(0) * (1 - 2 * part.negated)
            codes = column.values % (column.count + 1)
            pulls = np.bincount(codes, change * fit.newton.residual[rule.target], column.count + 1)[:-1]
            norms = np.bincount(codes, change**2 * fit.newton.curvature[rule.target], column.count + 1)[:-1]
            is_member = np.isin(np.arange(column.count), part.members)
            gains = 2 * np.where(is_member, -pulls, pulls) - norms
            members = np.flatnonzero(is_member ^ (gains > np.where(is_member, -0.5, 1.5))).tolist()
            if 0 < len(members) < column.count and tuple(members) != part.members:
                parts = [*rule.parts[:slot], part._replace(members=tuple(members)), *rule.parts[slot + 1 :]]
                rules = [*fit.rules[:index], rule.with_parts(parts), *fit.rules[index + 1 :]]
                fit = min(fit, fit.with_rules(rules, fit.effects).tuned(2, with_knots=False), key=_cost)
    return fit


def _outline(rule: Draft) -> tuple[object, ...]:
    """What stays of a rule when its knots move."""
    return rule.target, *((p.input, bool(p.rise), bool(p.fall)) if isinstance(p, Run) else p for p in rule.parts)


class Search:
    """Lowers the cost of a fit."""

    def __init__(self, start: Fit) -> None:
        self.start = start
        self.candidates = Candidates(start.problem)
        self.last_gains = np.full(len(start.starts), np.inf)
        self.barred: set[tuple[object, ...]] = set()

    def _offers(self, fit: Fit) -> list[Offer]:
        """The best offers of the targets that had the best when they were last looked at."""
        offers: list[Offer] = []
        count = max(_SCANNED_TARGETS, int(np.isposinf(self.last_gains).sum()))
        for target in np.argsort(-self.last_gains, kind="stable")[:count].tolist():
            own = [offer for offer in self.candidates.offers(fit, target) if _outline(offer.rule) not in self.barred]
            self.last_gains[target] = own[0].gain if own else -np.inf
            offers += own
        return sorted(offers, key=lambda offer: -offer.gain)

    def _extended(self, fit: Fit) -> Fit | None:
        """The fit with the best of a few offers added, whether or not that lowers the cost."""
        is_small = len(fit.rules) <= _MANY_RULES
        offers = self._offers(fit)[: TRIED_OFFERS if is_small else 1]
        ways = [way for offer in offers for way in ways_to_add(fit.rules, offer.rule)]
        fits = sorted(
            (fit.with_rules(way, np.r_[fit.effects, 0.0]).tuned(3, with_knots=False) for way in ways), key=_cost
        )
        if not fits:
            return None
        best = min((each.tuned(2 * is_small, with_knots=True) for each in fits[:2]), key=_cost)
        return best

    def run(self, progress: Progress) -> Fit:
        """The best fit found. A round that fails bars its first new rule for a while, and the next reaches further."""
        problem = self.start.problem
        best = self.start.tuned(20, with_knots=False)
        step = max(1, problem.max_rules // 8)
        rounds = problem.max_rules // step + EXTRA_ROUNDS
        failures = 0
        for done in range(rounds):
            fit = best
            added = []
            for _ in range(step * (1 + failures)):
                if (larger := self._extended(fit)) is None:
                    break
                fit = larger
                added.append(_outline(fit.rules[-1]))
            fit = pruned(_with_better_sets(fit.tuned(3, with_knots=True)))
            fit = pruned(_with_merged_knots(fit))
            if fit.cost < best.cost - 1:
                failures = 0
                self.barred.clear()
            else:
                failures += 1
                self.barred.update(added[:2])
            best = min(best, fit, key=_cost)
            progress((done + 1) / rounds)
            if failures >= PATIENCE or not added:
                break
        return best
