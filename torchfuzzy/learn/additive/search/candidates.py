"""The rules that would lower the cost most if they were added.

A candidate is a *parent*, which is some of a rule's conditions, and one more condition. With its firing f, the
residual r and the curvature W, it gains ``(f·r)² / (fᵀWf - what the present rules explain of it + the prior)``.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from torchfuzzy.learn.additive.search.columns import ChoiceColumn
from torchfuzzy.learn.additive.search.fitting import Fit
from torchfuzzy.learn.additive.search.problem import Problem
from torchfuzzy.learn.additive.search.rules import LEAST_NOVELTY, LEAST_ROWS, Choice, Draft, Part, Run, knots_of

_NEW_INPUTS = 10
"""How many unused inputs are tried in rules with several conditions: those that gain most alone."""
_LONE_PARENTS = 6
_OVERLAP_ROWS = 600
_SHORTLIST = 30


class Offer(NamedTuple):
    """A rule to add, and what it should gain."""

    gain: float
    rule: Draft


def _orthonormal(features: np.ndarray, curvature: np.ndarray, precision: float) -> np.ndarray:
    """Rows U such that ``|U f|²`` is what ``features`` explain of ``fᵀWf``."""
    weighted = features * curvature
    gram = weighted @ features.T
    factor = np.linalg.cholesky(gram + np.diag(1e-9 * gram.diagonal() + precision))
    return solve_triangular(factor, weighted, lower=True, check_finite=False)


class Candidates:
    """Finds the offers for one problem. It keeps the degrees of the conditions that unused inputs start with."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.first_parts = [column.offers([]) for column in problem.columns[: problem.input_count]]
        self.first_degrees = [self._degrees(parts) for parts in self.first_parts]
        self.some_rows = slice(None, None, max(1, len(problem.counts) // _OVERLAP_ROWS))

    def _degrees(self, parts: list) -> np.ndarray:
        degrees = np.empty((len(parts), len(self.problem.counts)), np.float32)
        for row, part in zip(degrees, parts, strict=True):
            row[:] = self.problem.degrees(part)
        return degrees

    def _promising_inputs(self, unused: list[int], residual: np.ndarray, curvature: np.ndarray) -> list[int]:
        """The unused inputs, best first, by the most that one of their conditions gains alone."""
        gains = []
        both = np.stack([residual, curvature], 1)
        for index in unused:
            degrees = self.first_degrees[index]
            pulls, masses = (degrees @ both).T
            spreads = np.square(degrees) @ curvature - masses**2 / curvature.sum()
            gains.append((pulls**2 / (spreads.clip(0) + self.problem.loss.effect_scale**-2)).max(initial=0.0))
        return [unused[rank] for rank in np.argsort(gains)[::-1]]

    def _parents(self, fit: Fit, target: int, lone: list[int]) -> list[tuple[Part, ...]]:
        """No condition; each smaller set of the target's rules' conditions; and either side of the ``lone`` inputs."""
        most = self.problem.max_conditions - 1
        parents: dict[tuple[Part, ...], None] = {(): None}
        for rule in fit.rules:
            if rule.given is None and rule.target == target:
                parents |= {some: None for size in range(1, most + 1) for some in combinations(rule.parts, size)}
                if len(rule.parts) == 1 <= most and self.problem.has_complement(rule.parts[0]):
                    parents[(rule.parts[0].complement(),)] = None
        for index in lone if most else ():
            parents |= {(part,): None for first in self.first_parts[index][1:2] for part in (first, first.complement())}
        return [parent for parent in parents if self.problem.sign(Draft(target, parent)) is not None]

    def _rough_gains(
        self, parents: np.ndarray, degrees: np.ndarray, own: np.ndarray, residual: np.ndarray, curvature: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gains and their signs ``(2, parents, conditions)``, for each condition and then for its complement.

        The share of a candidate that the ``own`` rules explain is measured on a few hundred rows.
        """
        precision = self.problem.loss.effect_scale**-2
        degrees = np.concatenate([degrees, np.ones_like(degrees[:1])])
        pulls = _with_complements((parents * residual) @ degrees.T)
        masses = _with_complements((parents * self.problem.counts.astype(np.float32)) @ degrees.T)
        norms = _norms(parents, degrees, curvature)
        rows = self.some_rows
        few = np.ascontiguousarray(degrees[:, rows])
        basis = _orthonormal(own[:, rows], curvature[rows], precision / (rows.step or 1)).astype(np.float32)
        along = (parents[:, None, rows] * basis).reshape(-1, few.shape[1]) @ few.T
        explained = np.square(_with_complements(along.reshape(len(parents), len(basis), -1))).sum(2)
        shares = explained / ((norms if rows.step == 1 else _norms(parents[:, rows], few, curvature[rows])) + 1e-20)
        gains = pulls**2 / (norms * (1 - shares).clip(0.002) + precision)
        return np.where(
            (masses >= LEAST_ROWS) & (masses[::-1] >= self.problem.least_left_out), gains, -np.inf
        ), np.sign(pulls)

    def _sets(self, column: ChoiceColumn, parents: np.ndarray, residual: np.ndarray, curvature: np.ndarray) -> list:
        """For each parent, the gain and the best set of categories: some of those whose residuals are most extreme."""
        codes = column.values % (column.count + 1) + (column.count + 1) * np.arange(len(parents))[:, None]
        size = len(parents) * (column.count + 1)
        pulls, norms = (
            np.bincount(codes.ravel(), weights.ravel(), size).reshape(len(parents), -1)[:, :-1]
            for weights in (parents * residual, parents**2 * curvature)
        )
        total = norms.sum(1, keepdims=True) + 1e-20
        prior = 5 * total / len(residual)  # Five average rows pull each category's mean to 0.
        order = (pulls / (norms + prior)).argsort(1)
        orders = np.stack([order, order[:, ::-1]], 1)[..., :-1]
        rows = np.arange(len(parents))[:, None, None]
        pull = pulls[rows, orders].cumsum(2)
        norm = norms[rows, orders].cumsum(2)
        costs = [self.problem.costs.choice * math.log(math.comb(column.count, n)) for n in range(1, column.count)]
        gains = pull**2 / (norm * (1 - norm / total[..., None]) + self.problem.loss.effect_scale**-2) - costs
        found = []
        for own, ranked in zip(gains, orders, strict=True):
            side, last = np.unravel_index(own.argmax(), own.shape)
            found.append((own.max(), Choice(column.index, tuple(sorted(ranked[side, : last + 1].tolist())))))
        return found

    def _shortlist(self, fit: Fit, target: int, own: np.ndarray, residual: np.ndarray, curvature: np.ndarray) -> list:
        problem = self.problem
        costs = problem.costs
        knots = knots_of(fit.rules)
        used = {part.input for rule in fit.rules for part in rule.parts if rule.given is None}
        unused = self._promising_inputs([i for i in range(problem.input_count) if i not in used], residual, curvature)
        inputs = sorted(used) + unused[:_NEW_INPUTS]
        offered = [problem.columns[i].offers(knots[i]) if i in knots else self.first_parts[i] for i in inputs]
        degrees = [
            self._degrees(o) if i in knots else self.first_degrees[i] for i, o in zip(inputs, offered, strict=True)
        ]
        parts = [part for own_parts in offered for part in own_parts]
        parents = self._parents(fit, target, unused[:_LONE_PARENTS] if len(used) < _LONE_PARENTS else [])
        firing = np.array([_firing(problem, parent) for parent in parents], np.float32)
        gains, signs = self._rough_gains(firing, np.concatenate(degrees), own, residual, curvature)

        parent_costs = np.array(
            [costs.condition * len(parent) + self._novelty(parent, used, knots) for parent in parents]
        )
        gains -= parent_costs[:, None] + [self._novelty((part,), used, knots) for part in parts]
        columns = np.array([part.input for part in parts])
        slopes = np.array([problem.slope(part) for part in parts]) * np.array([1, -1])[:, None, None]
        parent_signs = np.array([[problem.sign(Draft(target, parent))] for parent in parents])
        gains[(signs * slopes < 0) | (signs * parent_signs < 0)] = -np.inf
        gains[1][:, [not problem.has_complement(part) for part in parts]] = -np.inf
        found = []
        for index in inputs:
            column = problem.columns[index]
            is_open = [all(part.input != index for part in parent) for parent in parents]
            places = np.flatnonzero(columns == index)
            if len(places):
                own_gains = gains[:, :, places].transpose(1, 0, 2).reshape(len(parents), -1)
                sides, best = np.divmod(own_gains.argmax(1), len(places))
                found += [
                    (gain, parent, parts[place].complement() if side else parts[place])
                    for gain, parent, side, place, ok in zip(
                        own_gains.max(1), parents, sides, places[best], is_open, strict=True
                    )
                    if ok and gain > -np.inf
                ]
            if isinstance(column, ChoiceColumn) and column.has_sets:
                sets = self._sets(column, firing, residual, curvature)
                found += [
                    (gain - cost - problem.input_cost(len(used)) * (index not in used), parent, choice)
                    for (gain, choice), cost, parent, ok in zip(sets, parent_costs, parents, is_open, strict=True)
                    if ok
                ]
        found.sort(key=lambda entry: -entry[0])
        return [Draft(target, ()).with_parts([*parent, part]) for _, parent, part in found[: 2 * _SHORTLIST]]

    def _novelty(self, parts: tuple[Part, ...], used: set[int], knots: dict[int, list[float]]) -> float:
        """What the inputs, knots and sets in some conditions add to the complexity."""
        problem = self.problem
        total = 0.0
        for part in parts:
            total += problem.choice_cost(part) + problem.input_cost(len(used)) * (part.input not in used)
            if isinstance(part, Run):
                known = knots.get(part.input, [])
                if new := [edge for edge in part.edges if edge[0] not in known or edge[1] not in known]:
                    steepness = problem.costs.steepness * np.log1p(1 / (new[0][1] - new[0][0]))
                    total += steepness + (problem.costs.knot if known else -problem.costs.steepness * np.log(2))
        return total

    def offers(self, fit: Fit, target: int) -> list[Offer]:
        """The best rules to add for one target, best first. Their gains are measured on all rows."""
        problem = self.problem
        newton = fit.newton
        residual = newton.residual[target]
        curvature = newton.curvature[target] - (0 if newton.coupling is None else newton.coupling[target] ** 2)
        curvature = np.broadcast_to(curvature, residual.shape) + 1e-12
        own = np.concatenate([np.ones((1, len(residual))), fit.firing[fit.layout.targets == target]])
        drafts = self._shortlist(fit, target, own, residual.astype(np.float32), curvature.astype(np.float32))
        drafts = [draft for draft in dict.fromkeys(drafts) if draft not in fit.rules][:_SHORTLIST]
        if not drafts:
            return []
        firing = np.array([_firing(problem, draft.parts) for draft in drafts])
        precision = problem.loss.effect_scale**-2
        explained = np.square(firing @ _orthonormal(own, curvature, precision).T).sum(1)
        pulls = firing @ residual
        gains = pulls**2 / ((firing**2 @ curvature - explained).clip(0) + precision)
        knots = knots_of(fit.rules)
        used = {part.input for rule in fit.rules for part in rule.parts}
        offers = []
        masses = firing @ problem.counts
        squares = firing**2 @ problem.counts
        present = np.array([*own, *(fixed for its_target, fixed in problem.fixed_rules if its_target == target)])
        unexplained = squares - np.square(firing @ _orthonormal(present, problem.counts, 1e-9).T).sum(1)
        gains[unexplained < LEAST_NOVELTY * (squares - masses**2 / problem.counts.sum())] = -np.inf
        leanings = firing @ problem.deviations[target]
        for draft, gain, pull, mass, leaning in zip(drafts, gains, pulls, masses, leanings, strict=True):
            sign = problem.sign(draft)
            is_supported = LEAST_ROWS <= mass <= problem.counts.sum() - LEAST_ROWS
            if is_supported and sign is not None and sign * pull >= 0 and gain > -np.inf:
                cost = problem.costs.rule + problem.costs.condition * (len(draft.parts) - 1)
                cost += problem.costs.reversal * (pull * leaning < 0)
                offers.append(Offer(gain - cost - self._novelty(draft.parts, used, knots), draft))
        return sorted(offers, key=lambda offer: -offer.gain)


def _firing(problem: Problem, parts: tuple[Part, ...]) -> np.ndarray:
    firing = np.ones(len(problem.counts))
    for part in parts:
        firing = firing * problem.degrees(part)
    return firing


def _with_complements(sums: np.ndarray) -> np.ndarray:
    """From sums that are linear in a condition, with the condition 1 last, to those of it and of its complement."""
    return np.stack([sums[..., :-1], sums[..., -1:] - sums[..., :-1]])


def _norms(parents: np.ndarray, degrees: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """``Σ W (parent × condition)²`` ``(2, parents, conditions)``, also of complements. The last condition is 1."""
    weights = parents**2 * curvature
    squares = weights @ np.square(degrees).T
    complements = squares[:, -1:] - 2 * (weights @ degrees.T) + squares
    return np.stack([squares, complements.clip(0)])[..., :-1]
