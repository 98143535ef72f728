"""The effects and the knots of a fixed set of rules, by Levenberg-Marquardt steps."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from torchfuzzy.learn.additive.search.layout import ONE, ZERO, Layout
from torchfuzzy.learn.additive.search.losses import Newton
from torchfuzzy.learn.additive.search.problem import Problem
from torchfuzzy.learn.additive.search.rules import LEAST_ROWS, Draft, with_moved_knots

_START_PRECISION = 1e-6
_SAFE_ROWS = 1.15 * LEAST_ROWS
"""Knots stop before a rule has fewer, which leaves room for rounding them."""


class Fit:
    """Some rules with their numbers: a start for each target, an effect for each rule, and the knots.

    Attributes:
        firing: The rules' strengths, ``(rules, rows)``.
        are_reversed: Which rules' effects go against how their rows differ from all rows.
        cost: The loss, the priors on effects and knots, and the rules' complexity. The search lowers it.
    """

    def __init__(self, problem: Problem, rules: Sequence[Draft], starts: np.ndarray, effects: np.ndarray) -> None:
        self.problem = problem
        self._rules = list(rules)
        self.layout = Layout(problem, rules)
        self.complexity = problem.complexity(rules)
        self._set_knots(np.array([knot for _, knot in self.layout.knots]))
        self._set_effects(starts, effects)

    def _set_knots(self, knots: np.ndarray) -> None:
        layout = self.layout
        self.knots = knots
        self.widths = (knots[layout.starts + 1] - knots[layout.starts])[:, None]
        table = np.empty((2 + len(layout.x) + len(layout.choices), len(self.problem.counts)))
        table[ONE] = 1.0
        table[ZERO] = 0.0
        table[2 + len(layout.x) :] = layout.choices
        self.ramps = np.subtract(layout.x, knots[layout.starts, None], out=table[2 : 2 + len(layout.x)])
        self.ramps /= self.widths
        self.ramps.clip(0, 1, out=self.ramps)
        self.degrees = table[layout.slots[..., 0]]
        self.degrees -= table[layout.slots[..., 1]]
        self.firing = self.degrees.prod(0)
        self.leanings = np.einsum("rn,rn->r", self.firing, self.problem.deviations[layout.targets])
        vars(self).pop("rules", None)

    def _set_effects(self, starts: np.ndarray, effects: np.ndarray) -> None:
        problem = self.problem
        self.starts = starts
        self.effects = effects
        by_target = (self.layout.targets == np.arange(len(starts))[:, None]) * effects
        self.scores = by_target @ self.firing + starts[:, None] + problem.offsets
        gaps = np.diff(self.knots)[self.layout.gaps]
        prior = effects @ effects / problem.loss.effect_scale**2 + problem.costs.steepness * np.log1p(1 / gaps).sum()
        self.are_reversed = effects * self.leanings < 0
        prior += problem.costs.reversal * (self.are_reversed.sum() + 4 * self._start_oddness())
        self.cost = problem.loss(self.scores) + float(prior) + self.complexity
        vars(self).pop("newton", None)

    def _start_oddness(self) -> float:
        """``max(0, z - 1)²`` for a start z standard deviations from the mean score, with lone conditions turned."""
        if len(self.starts) > 1:
            return 0.0
        shares = self.problem.counts / self.problem.counts.sum()
        firing = self.firing @ shares
        distance = self.effects @ (firing - (self.layout.can_turn & (firing > 0.5)))
        spread = np.sqrt((self.scores[0] - self.scores[0] @ shares) ** 2 @ shares) + 1e-9
        return float(max(0.0, abs(distance) / spread - 1)) ** 2

    def support(self) -> np.ndarray:
        """For each rule, the fewer of the rows that it covers and of those that it does not."""
        rows = self.firing @ self.problem.counts
        return np.minimum(rows, self.problem.counts.sum() - rows)

    @cached_property
    def rules(self) -> list[Draft]:
        """The rules, at the present knots."""
        return with_moved_knots(self._rules, dict(zip(self.layout.knots, self.knots.tolist(), strict=True)))

    @cached_property
    def newton(self) -> Newton:
        """The loss about the present scores."""
        return self.problem.loss.newton(self.scores)

    def with_rules(self, rules: Sequence[Draft], effects: np.ndarray) -> Fit:
        """Other rules, with starts that keep each target's mean score."""
        other = Fit(self.problem, rules, self.starts, effects)
        curvature = np.broadcast_to(self.newton.curvature, self.scores.shape) + 1e-12
        shift = ((self.scores - other.scores) * curvature).sum(1) / curvature.sum(1)
        other._set_effects(self.starts + shift, effects)
        return other

    def knot_derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``∂ score / ∂ knot`` ``(pairs, rows)`` for each pair of a target and a knot; and those targets and knots."""
        layout = self.layout
        slot, rule, side = np.nonzero((layout.slots >= 2) & (layout.slots < 2 + len(layout.x)))
        edge = layout.slots[slot, rule, side] - 2
        # ∂ score / ∂ ramp is the effect times the rule's other conditions.
        gains = (self.effects[rule] * (1 - 2 * side))[:, None] / self.widths[edge]
        by_ramp = ((self.ramps > 0) & (self.ramps < 1))[edge] * gains
        for shift in range(1, len(self.degrees)):
            by_ramp *= self.degrees[(slot + shift) % len(self.degrees), rule]
        by_end = by_ramp * self.ramps[edge]
        keys = layout.targets[rule] * len(self.knots) + layout.starts[edge]
        pairs = np.unique(np.r_[keys, keys + 1])[:, None]
        derivatives = ((pairs == keys) * 1.0 - (pairs == keys + 1)) @ by_end - (pairs == keys) @ by_ramp
        return derivatives, *np.divmod(pairs[:, 0], max(1, len(self.knots)))

    def system(self, *, with_knots: bool) -> tuple[np.ndarray, np.ndarray]:
        """Half the cost's Hessian, and minus half its gradient, by starts, effects and perhaps knots."""
        layout = self.layout
        count = len(self.starts)
        features = [np.ones((count, self.firing.shape[1])), self.firing]
        targets = np.r_[np.arange(count), layout.targets]
        places = np.arange(len(targets))
        size = len(targets)
        if with_knots and len(self.knots):
            derivatives, knot_targets, knots = self.knot_derivatives()
            features.append(derivatives)
            targets = np.r_[targets, knot_targets]
            places = np.r_[places, size + knots]
            size += len(self.knots)
        hessian, gradient = _normal_equations(np.concatenate(features), targets, places, size, self.newton)
        precisions = np.r_[[_START_PRECISION] * count, [self.problem.loss.effect_scale**-2] * len(self.effects)]
        linear = np.arange(len(precisions))
        hessian[linear, linear] += precisions
        gradient[count : len(linear)] -= precisions[count:] * self.effects
        if size > len(linear):
            gaps = np.diff(self.knots)[layout.gaps]
            differences = np.diff(np.eye(size)[len(linear) :], axis=0)[layout.gaps]
            half = self.problem.costs.steepness / 2
            gradient += half / (gaps * (gaps + 1)) @ differences
            hessian += differences.T * (half * (1 / gaps**2 - 1 / (gaps + 1) ** 2)) @ differences
            hessian[len(linear) :, len(linear) :] += 0.1 * np.eye(len(self.knots))
        return hessian, gradient

    def _held(self, gradient: np.ndarray) -> np.ndarray:
        """Which numbers press against a limit: an effect on its sign, or a knot on the end of the data."""
        layout = self.layout
        count = len(self.starts)
        pushes = gradient[count + len(self.effects) :]
        knots = self.knots[: len(pushes)]
        at_ends = np.where(pushes < 0, knots <= layout.low[: len(pushes)], knots >= layout.high[: len(pushes)])
        at_zero = (self.effects == 0) & (layout.signs * gradient[count : count + len(self.effects)] < 0)
        return np.r_[np.zeros(count, bool), at_zero, at_ends]

    def _stepped(self, step: np.ndarray) -> Fit:
        layout = self.layout
        starts, effects, moves = np.split(step, np.cumsum([len(self.starts), len(self.effects)]))
        other = copy.copy(self)
        if len(moves):
            # Two knots may each take half of the room between them.
            room = (np.diff(self.knots)[layout.gaps] - layout.least_gap[layout.gaps]).clip(0) / 2
            low = layout.low.copy()
            high = layout.high.copy()
            low[layout.gaps + 1] = self.knots[layout.gaps + 1] - room
            high[layout.gaps] = self.knots[layout.gaps] + room
            other._set_knots((self.knots + moves).clip(low, high))
            is_thinning = other.support() < np.minimum(self.support(), _SAFE_ROWS)
            if is_thinning.any():
                other._set_knots(np.where(layout.knots_in(is_thinning), self.knots, other.knots))
        effects = self.effects + effects
        other._set_effects(self.starts + starts, np.where(layout.signs * effects < 0, 0.0, effects))
        return other

    def tuned(self, steps: int, *, with_knots: bool, enough: float = 0.3) -> Fit:
        """The fit after some steps, or once a step gains less than ``enough``."""
        fit = self
        damping = 1e-3 if with_knots else 0.0
        for _ in range(steps):
            hessian, gradient = fit.system(with_knots=with_knots)
            free = ~fit._held(gradient)
            hessian = hessian[np.ix_(free, free)]
            step = np.zeros(len(free))
            for _ in range(4):
                step[free] = np.linalg.solve(hessian + np.diag((damping + 1e-12) * hessian.diagonal()), gradient[free])
                if step @ gradient < enough / 4:
                    return fit
                # Where a class or a count is rare, the curvature is tiny and Newton's step is far too long.
                longest = np.abs(step[: len(fit.starts) + len(fit.effects)]).max()
                step /= max(1.0, longest / fit.problem.loss.longest_step)
                if (other := fit._stepped(step)).cost < fit.cost:
                    break
                damping = max(0.01, 10 * damping)
            else:
                return fit
            gain = fit.cost - other.cost
            fit = other
            damping /= 5
            if gain < enough:
                break
        return fit


def _normal_equations(
    features: np.ndarray, targets: np.ndarray, places: np.ndarray, size: int, newton: Newton
) -> tuple[np.ndarray, np.ndarray]:
    """``Jᵀ W J`` and ``Jᵀ r``. Each of the ``features`` is one target's derivative by the number at one place."""
    if len(newton.residual) == 1:
        weighted = features * np.sqrt(newton.curvature)
        return weighted @ weighted.T, features @ newton.residual[0]
    hessian = np.zeros((size, size))
    gradient = np.zeros(size)
    coupled = np.zeros((size, features.shape[1]))
    for target, (residual, curvature) in enumerate(zip(newton.residual, newton.curvature, strict=True)):
        own = features[targets == target]
        at = places[targets == target]
        hessian[np.ix_(at, at)] += (own * curvature) @ own.T
        gradient[at] += own @ residual
        if newton.coupling is not None:
            coupled[at] += own * newton.coupling[target]
    return hessian - coupled @ coupled.T, gradient
