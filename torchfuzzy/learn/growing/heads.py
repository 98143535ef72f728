"""How rules become predictions, for numbers and for classes, with the derivatives that the search needs.

A head's parameters are a table ``(rules, numbers)``. Losses are in nats, so that one prior suits every table.
"""

from typing import NamedTuple

import numpy as np

from torchfuzzy.learn.growing.styles import Style

F32 = np.float32


class Offer(NamedTuple):
    """Ways for new rules to conclude: which candidate, its table row, and the change in predictions for each unit."""

    candidate: np.ndarray
    rows: np.ndarray
    effect: np.ndarray


class Average:
    """The weighted centre average of standardised targets. A rule's numbers are its log weight and its values."""

    OVERSHOOT = 0.25
    """How far past the targets' range a value may lie. A rule seldom fires alone, so it must pull hard."""

    amount_precision = 0.1

    def __init__(self, y: np.ndarray, weights: np.ndarray, ends: np.ndarray, style: Style) -> None:
        self.condition_cost = style.condition_costs[0]
        self.y, self.weights, self.total = y.astype(F32), weights.astype(F32), float(weights.sum())
        self.low, self.high = ends.T + self.OVERSHOOT * np.outer([-1, 1], np.ptp(ends, axis=1))
        self.bounds = np.array([[-9, *self.low], [9, *self.high]])
        self.precision = np.array([style.weight_spread, *[style.value_spread] * len(y)]) ** -2.0
        self.first = np.zeros(1 + len(y))

    def predict(self, firing: np.ndarray, table: np.ndarray) -> np.ndarray:
        weight = np.exp(table[:, 0])
        sums = np.vstack([weight, weight * table[:, 1:].T]).astype(F32) @ firing
        return sums[1:] / sums[0]

    def _variance(self, predicted: np.ndarray) -> np.ndarray:
        return (np.square(self.y - predicted) @ self.weights).astype(float) / self.total + 1e-6

    def loss(self, predicted: np.ndarray) -> float:
        return self.total / 2 * float(np.log(self._variance(predicted)).sum())

    def whiten(self, predicted: np.ndarray, change: np.ndarray) -> np.ndarray:
        """``change`` ``(*, outputs, rows)`` in units where the loss is half a sum of squares."""
        return change * np.sqrt(self.weights / self._variance(predicted)[:, None]).astype(F32)

    def residual(self, predicted: np.ndarray) -> np.ndarray:
        return self.whiten(predicted, self.y - predicted)

    def slopes(self, firing: np.ndarray, table: np.ndarray, predicted: np.ndarray, by_table: np.ndarray) -> np.ndarray:
        """Whitened slopes of the predictions by each rule's firing. Those by the tuned entries go into ``by_table``."""
        weight, by_table = np.exp(table[:, :1, None]).astype(F32), by_table.reshape(*table.shape, *predicted.shape)
        pull = weight * self.whiten(predicted, 1 / (weight[..., 0].T @ firing))
        by_firing = table[:, 1:, None].astype(F32) - predicted
        by_firing *= pull
        np.multiply(by_firing, firing[:, None], out=by_table[:, 0])
        if len(predicted) > 1:
            by_table[:, 1:] = 0
        for output in range(len(predicted)):
            np.multiply(pull[:, output], firing, out=by_table[:, 1 + output, output])
        return by_firing

    def _room(self, firing: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, float]:
        """The share of each row that a new rule would take for each unit of weight, and a usual weight."""
        total = np.exp(table[:, 0]).astype(F32) @ firing
        usual = float(np.median(total))
        return 1 / (total + F32(0.2 * usual)), usual

    def pulls(self, firing: np.ndarray, table: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slope and curvature ``(directions, rows)`` of the loss in a new rule's firing, up to a factor."""
        scale = self.whiten(predicted, self._room(firing, table)[0][None])
        return scale * self.residual(predicted), scale * scale

    def offers(
        self, new: np.ndarray, _: np.ndarray, firing: np.ndarray, table: np.ndarray, predicted: np.ndarray
    ) -> Offer:
        room, usual = self._room(firing, table)
        mass = new * self.weights
        mass /= mass.sum(1, keepdims=True) + F32(1e-9)
        local, error = mass @ self.y.T, mass @ (self.y - predicted).T
        away = error / (abs(error).max(1, keepdims=True) + 1e-12)
        values = np.concatenate([local + 0.3 * away, local + 4 * away, local - 4 * away]).clip(self.low, self.high)
        candidate = np.tile(np.arange(len(new)), 3)
        effect = (values[..., None].astype(F32) - predicted) * (new * (room * F32(usual)))[candidate, None]
        return Offer(candidate, np.column_stack([np.full(len(values), np.log(usual)), values]), effect)

    def sized(self, row: np.ndarray, amount: float) -> np.ndarray:
        """The table row of a new rule at ``amount`` units."""
        return np.array([row[0] + np.log(min(0.5, max(0.01, amount / 2))), *row[1:]]).clip(*self.bounds)

    def removals(self, table: np.ndarray, firing: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The change in the predictions if each rule went, ``(rules, outputs, rows)``."""
        share = np.exp(table[:, :1]).astype(F32) * firing
        share /= share.sum(0)
        return (predicted - table[:, 1:, None].astype(F32)) * (share / (1 - share).clip(1e-3))[:, None]


class Softmax:
    """The softmax of summed votes. A rule's numbers are its weight and then its vote for each class, which is fixed.

    Two classes need one score only: that of the second.
    """

    def __init__(self, y: np.ndarray, weights: np.ndarray, style: Style) -> None:
        self.condition_cost = style.condition_costs[1]
        self.weights, self.total = weights.astype(F32), float(weights.sum())
        self.y = y.astype(F32)[len(y) == 2 :]
        self.bounds = np.array([[-60] + [-1] * len(self.y), [60] + [1] * len(self.y)], dtype=float)
        self.precision = np.array([style.vote_spread**-2] + [0] * len(self.y))
        self.amount_precision = style.vote_spread**-2
        self.first = np.array([0, *np.eye(len(self.y))[(self.y @ self.weights).argmax()]])

    def predict(self, firing: np.ndarray, table: np.ndarray) -> np.ndarray:
        scores = (table[:, :1] * table[:, 1:]).T.astype(F32) @ firing
        if len(scores) == 1:
            return 1 / (1 + np.exp(-scores.clip(-15, 15)))
        odds = np.exp((scores - scores.max(0)).clip(-25))
        return odds / odds.sum(0)

    def loss(self, predicted: np.ndarray) -> float:
        logs = (self.y * np.log(predicted)).sum(0)
        if len(predicted) == 1:
            logs += ((1 - self.y) * np.log(1 - predicted))[0]
        return -float(logs.astype(float) @ self.weights)

    def whiten(self, predicted: np.ndarray, change: np.ndarray) -> np.ndarray:
        """A ``change`` in the scores, in units where the loss is half a sum of squares."""
        if len(predicted) == 1:
            return change * np.sqrt(self.weights * predicted * (1 - predicted))
        return (change - np.einsum("pkn,kn->pn", change, predicted)[:, None]) * np.sqrt(self.weights * predicted)

    def residual(self, predicted: np.ndarray) -> np.ndarray:
        variance = predicted * (1 - predicted) if len(predicted) == 1 else predicted
        return (self.y - predicted) * np.sqrt(self.weights / variance)

    def slopes(self, firing: np.ndarray, table: np.ndarray, predicted: np.ndarray, by_table: np.ndarray) -> np.ndarray:
        votes = table[:, 1:].astype(F32)
        if len(predicted) == 1:
            by_weight = self.whiten(predicted, votes[..., None])
        else:
            by_weight = votes[..., None] - (votes @ predicted)[:, None]
            by_weight *= np.sqrt(self.weights * predicted)
        np.multiply(by_weight, firing[:, None], out=by_table)
        by_weight *= table[:, :1, None].astype(F32)
        return by_weight

    def pulls(self, firing: np.ndarray, table: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.weights * (self.y - predicted), self.weights * predicted * (1 - predicted)

    def offers(self, new: np.ndarray, classes: np.ndarray, *_: np.ndarray) -> Offer:
        """A vote for each candidate's class, or against it."""
        votes = np.eye(len(self.y), dtype=F32)[classes]
        votes, candidate = np.concatenate([votes, -votes]), np.tile(np.arange(len(new)), 2)
        return Offer(candidate, np.column_stack([np.ones(len(votes)), votes]), votes[..., None] * new[candidate, None])

    def sized(self, row: np.ndarray, amount: float) -> np.ndarray:
        return np.array([min(3.0, amount / 2), *row[1:]])

    def removals(self, table: np.ndarray, firing: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return -(table[:, :1] * table[:, 1:])[..., None].astype(F32) * firing[:, None]


type Head = Average | Softmax
