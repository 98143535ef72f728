"""Tuning the knots, weights and values of a set of rules together, by Levenberg-Marquardt steps."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from torchfuzzy.learn.growing.heads import Head
from torchfuzzy.learn.growing.styles import Style
from torchfuzzy.learn.growing.vocabulary import Premise, Vocabulary, Wiring


@dataclass(frozen=True)
class Problem:
    """The rows, and the entries ``(rules, numbers)`` of the first rules' table that must stay as they are."""

    vocabulary: Vocabulary
    head: Head
    frozen: np.ndarray
    style: Style


class Layout(Wiring):
    """What stays the same while some rules are tuned. Their parameters are the tuned columns, and then the knots."""

    def __init__(self, problem: Problem, premises: list[Premise]) -> None:
        super().__init__(premises)
        vocabulary, head = problem.vocabulary, problem.head
        self.moving, self.tuned = self.terms[self.terms < vocabulary.ramps], head.precision > 0
        self.start = vocabulary.start[self.moving]
        widths = self.start[:, 1] - self.start[:, 0]
        self.narrowest, spreads = np.maximum(1e-3, 0.05 * widths), problem.style.knot_spread * widths
        self.precision = np.concatenate([*[head.precision[self.tuned]] * len(premises), *[spreads**-2.0] * 2])
        self.frozen = np.zeros((len(premises), len(self.tuned)), dtype=bool)
        self.frozen[: len(problem.frozen)] = problem.frozen


class Fit:
    """Rules on a problem's rows. The first is ``otherwise``. ``knots`` has a row for each term of the vocabulary."""

    def __init__(
        self,
        problem: Problem,
        premises: list[Premise],
        table: np.ndarray,
        knots: np.ndarray,
        layout: Layout | None = None,
    ) -> None:
        self.problem, self.premises, self.table = problem, premises, table
        self.layout = layout = layout or Layout(problem, premises)
        self.knots, self.ramps = problem.vocabulary.start.copy(), knots[layout.moving]
        self.knots[layout.moving] = self.ramps
        self.degrees = problem.vocabulary.degrees(layout.terms, self.knots[layout.terms])
        self.truths = layout.truths(self.degrees)
        self.firing = reduce(np.multiply, self.truths)
        self.predicted = problem.head.predict(self.firing, table)
        self.offsets = np.concatenate([table[:, layout.tuned].ravel(), (self.ramps - layout.start).T.ravel()])
        self.cost = problem.head.loss(self.predicted) + layout.precision @ self.offsets**2 / 2

    @cached_property
    def jacobian(self) -> np.ndarray:
        """The whitened slopes of the predictions by the table and the knots, ``(parameters, outputs × rows)``."""
        head, count = self.problem.head, len(self.ramps)
        slopes = np.empty((len(self.offsets), *self.predicted.shape), np.float32)
        by_table, by_start, by_end = slopes[: len(slopes) - 2 * count], *np.split(slopes[len(slopes) - 2 * count :], 2)
        by_firing = head.slopes(self.firing, self.table, self.predicted, by_table)
        by_truths = np.empty((len(self.truths), *by_firing.shape), np.float32)
        for slot, by_truth in enumerate(by_truths):
            others = [truth for place, truth in enumerate(self.truths) if place != slot]
            np.multiply(by_firing, reduce(np.multiply, others)[:, None] if others else 1, out=by_truth)
        by_degree = (self.layout.signs[:count] @ by_truths.reshape(-1, self.predicted.size)).reshape(by_end.shape)
        degree, width = self.degrees[:count], np.diff(self.ramps).astype(np.float32)
        by_degree *= (((degree > 0) & (degree < 1)) * (-1 / width))[:, None]
        np.multiply(by_degree, degree[:, None], out=by_end)
        np.subtract(by_degree, by_end, out=by_start)
        return slopes.reshape(len(slopes), -1)

    @cached_property
    def residual(self) -> np.ndarray:
        return self.problem.head.residual(self.predicted).ravel()

    @cached_property
    def hessian(self) -> np.ndarray:
        """Of the cost, in the Gauss-Newton approximation."""
        product = (self.jacobian @ self.jacobian.T).astype(float)
        product.flat[:: len(product) + 1] += self.layout.precision + 1e-5 * product.diagonal()
        return product

    @cached_property
    def log_determinant(self) -> float:
        """Of the Hessian."""
        return np.linalg.slogdet(self.hessian)[1]

    @cached_property
    def descent(self) -> np.ndarray:
        return self.jacobian @ self.residual - self.layout.precision * self.offsets

    @cached_property
    def free(self) -> np.ndarray:
        """The parameters that are neither frozen nor pressed against a bound."""
        (low, high), frozen, tuned = self.problem.head.bounds, self.layout.frozen, self.layout.tuned
        at_low = np.concatenate([((self.table <= low) | frozen)[:, tuned].ravel(), self.ramps.T.ravel() <= 0])
        at_high = np.concatenate([((self.table >= high) | frozen)[:, tuned].ravel(), self.ramps.T.ravel() >= 1])
        return ~np.where(self.descent < 0, at_low, at_high)

    def moved(self, step: np.ndarray) -> Fit:
        """The same rules, a step away and within bounds."""
        table, knots, split = self.table.copy(), self.knots.copy(), len(step) - self.ramps.size
        change, tuned, least = step[:split].reshape(len(table), -1), self.layout.tuned, self.layout.narrowest
        stepped = (table[:, tuned] + change).clip(*self.problem.head.bounds[:, tuned])
        table[:, tuned] = np.where(change != 0, stepped, table[:, tuned])
        a, b = self.ramps.T + step[split:].reshape(2, -1)
        a = np.minimum(a, (a + b - least) / 2).clip(0, 1 - least)
        knots[self.layout.moving] = np.array([a, b.clip(a + least, 1)]).T
        return Fit(self.problem, self.premises, table, knots, self.layout)

    def tune(self, steps: int, enough: float = 0.3) -> Fit:
        """At most ``steps`` steps, ending once one gains less than ``enough`` nats."""
        fit, damping = self, 1e-3
        for _ in range(steps):
            hessian, step = fit.hessian[fit.free][:, fit.free], np.zeros(len(fit.free))
            for _ in range(6):
                damped = hessian + np.diag(damping * hessian.diagonal())
                step[fit.free] = np.linalg.solve(damped, fit.descent[fit.free])
                trial = fit.moved(step)
                if trial.cost < fit.cost:
                    break
                damping *= 6
            else:
                break
            fit, gain, damping = trial, fit.cost - trial.cost, damping / 5
            if gain < enough:
                break
        return fit

    def unexplained(self, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slope and curvature of the cost along each change in the predictions, if all else is tuned to suit it."""
        changes = self.problem.head.whiten(self.predicted, changes).reshape(len(changes), -1)
        shared = (self.jacobian @ changes.T)[self.free].astype(float)
        answer = np.linalg.solve(self.hessian[np.ix_(self.free, self.free)], shared)
        size = np.einsum("cn,cn->c", changes, changes)
        curvature = np.maximum(size - (shared * answer).sum(0), 1e-4 * size)
        return changes @ self.residual - self.descent[self.free] @ answer, curvature
