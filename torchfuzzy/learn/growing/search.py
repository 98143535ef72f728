"""The search for rules: add the most promising one, tune, drop the least useful one, and keep the best set seen."""

from collections import Counter
from itertools import combinations

import numpy as np

from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.growing.fitting import Fit
from torchfuzzy.learn.growing.heads import Offer
from torchfuzzy.learn.growing.vocabulary import Premise, Wiring

MAX_RAMPS = 4
"""For one input."""

SHORTLIST, BEAM = 24, 4
"""Candidates that get the second, careful estimate; and new rules that are extended again before any is added."""

ROUNDS, PATIENCE, STEPS = 2.5, 8, 5
"""Additions for each rule allowed; additions without a gain that end the search; tuning steps after each change."""


def description_length(fit: Fit) -> float:
    """The cost, plus what it takes to state the parameters to the precision that matters, and the conditions."""
    parameters = fit.log_determinant - np.log(fit.layout.precision).sum()
    return (
        fit.cost
        + fit.problem.style.occam * parameters / 2
        + fit.problem.head.condition_cost * sum(map(len, fit.premises))
    )


class Search:
    """Grows ``fit``, whose present rules all stay."""

    def __init__(self, fit: Fit, max_rules: int, max_conditions: int) -> None:
        self.vocabulary, self.head = fit.problem.vocabulary, fit.problem.head
        self.kept, self.max_rules = len(fit.premises), max_rules
        self.max_conditions = min(max_conditions, fit.problem.style.longest)
        self.fit, self.tried = fit.tune(20), set[tuple[Premise, int]]()
        self.terms = np.flatnonzero(self.vocabulary.input >= 0)
        self.degrees = self.vocabulary.degrees(self.terms, self.vocabulary.start[self.terms])
        self.squares, self.stale = self.degrees**2, np.empty(0, dtype=int)

    def _firing(self, premises: list[Premise]) -> np.ndarray:
        wiring = Wiring(premises)
        return wiring.truths(self.degrees[wiring.terms]).prod(0)

    def _extensions(self, parents: list[Premise], count: int) -> list[tuple[float, Premise, int]]:
        """The best ``count`` ways to add a condition to a parent, by a first estimate, with the output to serve."""
        fit, inputs, firing = self.fit, self.vocabulary.input, self._firing(parents)
        slope, curvature = (part[:, None] for part in self.head.pulls(fit.firing, fit.table, fit.predicted))
        slope, curvature = (part.reshape(-1, firing.shape[1]) for part in (slope * firing, curvature * firing**2))
        total, both = curvature.sum(1, keepdims=True) + np.float32(1e-9), curvature @ self.degrees.T
        spread = (curvature @ self.squares.T - both**2 / total).clip(0) + 1e-4 * total + self.head.amount_precision
        gain = (slope @ self.degrees.T - slope.sum(1, keepdims=True) * both / total) ** 2 / spread
        gain = gain.reshape(-1, len(parents), len(self.terms))
        gain, direction = gain.max(0), gain.argmax(0)
        about, moving = inputs[self.terms], set(fit.layout.moving.tolist())
        is_full = np.bincount(inputs[fit.layout.moving], minlength=about.max() + 1)[about] >= MAX_RAMPS
        is_full[fit.layout.moving] = False
        gain[:, is_full] = 0
        named = [(row, term) for row, parent in enumerate(parents) for term, _ in parent]
        taken = np.zeros((len(parents), about.max() + 1), dtype=bool)
        taken[[row for row, _ in named], inputs[[term for _, term in named]]] = True
        gain[taken[:, about]] = 0
        best = np.unravel_index(np.argsort(-gain, None)[: 12 * count], gain.shape)
        found: list[tuple[float, Premise, int]] = []
        seen = Counter[tuple[int, int]]()
        entries = (*best, about[best[1]], gain[best], direction[best])
        for parent, term, place, size, output in zip(*(part.tolist() for part in entries), strict=True):
            if size <= 0 or len(found) == 2 * count:
                break
            seen[parent, place] += 1
            if seen[parent, place] <= 1 + (term in moving):
                found += [(size, tuple(sorted((*parents[parent], (term, no)))), output) for no in (False, True)]
        return found

    def _shortlist(self) -> list[tuple[Premise, int]]:
        fit = self.fit
        self.stale, changed = fit.layout.moving, np.union1d(self.stale, fit.layout.moving)
        self.degrees[changed] = self.vocabulary.degrees(changed, fit.knots[changed])
        self.squares[changed] = self.degrees[changed] ** 2
        own = fit.premises[self.kept :]
        sizes = range(self.max_conditions)
        parents = {part for premise in [(), *own] for size in sizes for part in combinations(premise, size)}
        if self.max_conditions > 1:
            parents |= {((term, not negated),) for premise in own for term, negated in premise}
        found = self._extensions(sorted(parents), SHORTLIST) + self._extensions([()], SHORTLIST // 3)
        shorter = [premise for _, premise, _ in found if len(premise) < self.max_conditions and premise not in parents]
        if shorter:
            found += self._extensions(list(dict.fromkeys(shorter))[: 2 * BEAM], SHORTLIST // 3)
        listed = [(premise, direction) for _, premise, direction in found]
        return [entry for entry in dict.fromkeys(listed) if entry not in self.tried]

    def _repeats(self, new: np.ndarray, offer: Offer) -> np.ndarray:
        """Which offers say what a rule says already. The priors would reward that, and a reader would not."""
        old, votes = self.fit.firing, ~self.fit.layout.tuned
        sizes = np.square(new).sum(1, keepdims=True) + np.square(old).sum(1)
        alike = sizes - 2 * new @ old.T <= 0.005 * sizes
        same_class = (abs(offer.rows[:, None, votes]) == abs(self.fit.table[:, votes])).all(2)
        return (alike[offer.candidate] & same_class).any(1)

    def add(self) -> bool:
        """Add the rule that promises most once all else is tuned to suit it."""
        fit, shortlist = self.fit, self._shortlist() if len(self.terms) else []
        if not shortlist:
            return False
        premises, directions = [premise for premise, _ in shortlist], np.array([entry[1] for entry in shortlist])
        new = self._firing(premises)
        offer = self.head.offers(new, directions, fit.firing, fit.table, fit.predicted)
        slope, curvature = fit.unexplained(offer.effect)
        amount = slope.clip(0) / (curvature + self.head.amount_precision)
        known = set(fit.layout.terms.tolist())
        costs = np.array(
            [sum(self.head.condition_cost + (term not in known) for term, _ in premise) for premise in premises]
        )
        gains = np.where(self._repeats(new, offer), -np.inf, slope * amount / 2 - costs[offer.candidate])
        best = int(gains.argmax())
        if gains[best] == -np.inf:
            return False
        self.tried.add(shortlist[offer.candidate[best]])
        table = np.vstack([fit.table, self.head.sized(offer.rows[best], amount[best])])
        self.fit = Fit(fit.problem, [*fit.premises, premises[offer.candidate[best]]], table, fit.knots).tune(STEPS)
        return True

    def _without(self, rule: int) -> Fit:
        fit = self.fit
        premises = fit.premises[:rule] + fit.premises[rule + 1 :]
        return Fit(fit.problem, premises, np.delete(fit.table, rule, 0), fit.knots)

    def drop(self) -> None:
        """Drop the least useful rule if there are too many, or if it does not earn its keep."""
        fit, own = self.fit, np.arange(self.kept, len(self.fit.premises))
        changes = self.head.whiten(fit.predicted, self.head.removals(fit.table, fit.firing, fit.predicted)[own])
        changes = changes.reshape(len(own), -1)
        shared, width = (fit.jacobian @ changes.T).astype(float), int(fit.layout.tuned.sum())
        inverse, harms = np.linalg.inv(fit.hessian), []
        for rule, change, column in zip(own, changes, shared.T, strict=True):
            # The other parameters make up for what they can, and the rule's own cannot help.
            gone, answer = slice(rule * width, (rule + 1) * width), inverse @ column
            repaired = column @ answer - answer[gone] @ np.linalg.solve(inverse[gone, gone], answer[gone])
            harms.append((change @ change - repaired) / 2 - self.head.condition_cost * len(fit.premises[rule]))
        order, too_many = np.argsort(harms), len(fit.premises) - 1 > self.max_rules
        if too_many or harms[order[0]] < 1:
            trials = [self._without(own[place]).tune(STEPS) for place in order[: 1 + too_many]]
            trial = min(trials, key=description_length)
            if too_many or description_length(trial) < description_length(fit):
                self.fit = trial

    def run(self, progress: Progress | None) -> Fit:
        """The rules of least description length."""
        best, rounds, waited = self.fit, int(ROUNDS * self.max_rules), 0
        for done in range(rounds if self.kept <= self.max_rules else 0):
            if waited >= PATIENCE or not self.add():
                break
            self.drop()
            waited += 1
            if description_length(self.fit) < description_length(best):
                best, waited = self.fit, 0
            if progress:
                progress((done + 1) / (rounds + 1))
        return best
