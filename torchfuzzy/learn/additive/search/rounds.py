"""The search for the set of rules of least cost: add a few, drop those that do not earn their keep, and repeat."""

import numpy as np

from torchfuzzy.learn.additive.search.candidates import Candidates, Offer
from torchfuzzy.learn.additive.search.fitting import Fit
from torchfuzzy.learn.additive.search.rules import LEAST_NOVELTY, LEAST_ROWS, Draft, Run, ways_to_add, with_moved_knots
from torchfuzzy.learn.additive.search.sets import with_better_sets, with_separate_sets
from torchfuzzy.learn.edit.annealing import Progress

_TRIED_OFFERS = 3
_SCANNED_TARGETS = 4
_MANY_RULES = 30
"""Beyond this many, knots are tuned once a round and not after each new rule."""
_PATIENCE = 3
_EXTRA_ROUNDS = 12


def without(fit: Fit, rule: int) -> Fit:
    """The fit less one rule, with its effects refitted."""
    rules = fit.rules[:rule] + fit.rules[rule + 1 :]
    return fit.with_rules(rules, np.delete(fit.effects, rule)).tuned(3, with_knots=False)


def _repeated(fit: Fit) -> np.ndarray:
    """Which rules' firing is all but a sum of the others' and a constant, so that their effects could cancel."""
    counts = fit.problem.counts
    centred = (fit.firing - (fit.firing @ counts / counts.sum())[:, None]) * np.sqrt(counts)
    covariance = centred @ centred.T * (fit.layout.targets == fit.layout.targets[:, None])
    spread = np.sqrt(covariance.diagonal()) + 1e-12
    correlation = covariance / spread / spread[:, None] + 1e-8 * np.eye(len(spread))
    return np.linalg.inv(correlation).diagonal() > 1 / LEAST_NOVELTY


def unsupported(fit: Fit) -> list[int]:
    """The learned rules to drop, widest first: they do nothing, repeat others, or rest on or leave out too few rows."""
    counts = fit.problem.counts
    masses = fit.firing @ counts
    is_idle = (masses < LEAST_ROWS) | (fit.effects == 0)
    for slot in range(len(fit.degrees)):
        left_out = np.delete(fit.degrees, slot, 0).prod(0) @ counts - masses
        is_idle |= (left_out < LEAST_ROWS) & np.array([slot < len(rule.parts) for rule in fit.rules], dtype=bool)
    is_learned = np.array([rule.given is None for rule in fit.rules], dtype=bool)
    found = np.flatnonzero(is_idle & is_learned)
    found = found if len(found) else np.flatnonzero(_repeated(fit) & is_learned)
    return sorted(found.tolist(), key=lambda rule: -masses[rule])


def _weakest(fit: Fit) -> list[tuple[float, int]]:
    """The learned rules, with what dropping each should cost: its Wald statistic, less the complexity that it frees."""
    costs = fit.problem.costs
    hessian, _ = fit.system(with_knots=len(fit.rules) <= _MANY_RULES)
    variances = np.linalg.inv(hessian).diagonal()[len(fit.starts) :][: len(fit.rules)]
    losses = fit.effects**2 / variances - costs.reversal * fit.are_reversed
    learned = [index for index, rule in enumerate(fit.rules) if rule.given is None]
    likeliest = sorted(learned, key=lambda index: losses[index] - costs.condition * len(fit.rules[index].parts))[:6]
    others = [fit.problem.complexity(fit.rules[:index] + fit.rules[index + 1 :]) for index in likeliest]
    return sorted((losses[index] - fit.complexity + rest, index) for index, rest in zip(likeliest, others, strict=True))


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
        offers = self._offers(fit)[: _TRIED_OFFERS if is_small else 1]
        ways = [way for offer in offers for way in ways_to_add(fit.rules, offer.rule)]
        fits = sorted(
            (fit.with_rules(way, np.r_[fit.effects, 0.0]).tuned(3, with_knots=False) for way in ways), key=_cost
        )
        if not fits:
            return None
        return min((each.tuned(2 * is_small, with_knots=True) for each in fits[:2]), key=_cost)

    def run(self, progress: Progress | None = None, most_rounds: int | None = None) -> Fit:
        """The best fit so far. A round that fails bars its first new rules, and the next reaches further."""
        problem = self.start.problem
        best = self.start.tuned(20, with_knots=False)
        step = max(1, problem.max_rules // 8)
        rounds = most_rounds or problem.max_rules // step + _EXTRA_ROUNDS
        failures = 0
        for done in range(rounds):
            fit = best
            added = []
            for _ in range(step * (1 + failures)):
                if (larger := self._extended(fit)) is None:
                    break
                fit = larger
                added.append(_outline(fit.rules[-1]))
            fit = pruned(with_separate_sets(with_better_sets(fit.tuned(3, with_knots=True))))
            fit = pruned(_with_merged_knots(fit))
            if fit.cost < best.cost - 1:
                failures = 0
                self.barred.clear()
            else:
                failures += 1
                self.barred.update(added[:2])
            best = min(best, fit, key=_cost)
            if progress:
                progress(0.95 * (done + 1) / rounds)
            if failures >= _PATIENCE or not added:
                break
        self.start = best
        return best
