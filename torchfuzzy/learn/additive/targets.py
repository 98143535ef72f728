"""A table's targets as the scores that the search fits, and its effects in the targets' own units."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.additive.search import losses
from torchfuzzy.spec import Variable

LOSSES = ("auto", "squared_error", "poisson", "gamma", "quantile")
_LEAST_SKEW = 0.5


def mean_and_spread(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each of ``values`` ``(targets, rows)``, without overflow. Neither is 0/0."""
    size = np.abs(values).max(1, keepdims=True)
    unit = values / np.where(size > 0, size, 1.0)
    shares = weights / weights.sum()
    mean = unit[:, :1] + (unit - unit[:, :1]) @ shares[:, None]
    spread = np.sqrt((unit - mean) ** 2 @ shares[:, None]) * size
    return (mean * size)[:, 0], np.where(spread > 0, spread, np.where(size > 0, size, 1.0))[:, 0]


def losses_to_try(
    loss: str, quantile: float, outputs: Sequence[Variable], y: np.ndarray, weights: np.ndarray
) -> list[str]:
    """The loss asked for. For ``"auto"``, a skewed target that is never negative also tries factors."""
    check_choice("loss", loss, LOSSES)
    if outputs[0].is_categorical:
        if loss != "auto":
            raise FuzzyError(f"Classes are fitted by log loss, so loss={loss!r} does not apply. Leave it out.")
        return ["log_loss"]
    if loss == "quantile" and not (isinstance(quantile, Real) and 0 < quantile < 1):
        raise FuzzyError(f"quantile must be a share between 0 and 1, such as 0.9, not {quantile!r}.")
    for output, own in zip(outputs, y, strict=True):
        if (loss == "poisson" and (own.min() < 0 or own.max() == 0)) or (loss == "gamma" and own.min() <= 0):
            needed = "at least 0, and not all 0" if loss == "poisson" else "above 0"
            raise FuzzyError(
                f"loss={loss!r} needs values {needed}, but the least {output.name!r} is {own.min():g}. "
                "Use loss='squared_error'."
            )
    if loss != "auto":
        return [loss]
    mean, spread = mean_and_spread(y, weights)
    skew = ((y - mean[:, None]) / spread[:, None]) ** 3 @ weights / weights.sum()
    return ["squared_error", "poisson"] if y.min() >= 0 and skew.min() > _LEAST_SKEW else ["squared_error"]


class Targets:
    """``score = (y - origin) / unit``, or its logarithm, or the log odds of each scored class.

    Of two classes only the rarer has a score. ``y`` is ``(targets, rows)``, or the classes' codes ``(1, rows)``.
    """

    def __init__(
        self, outputs: Sequence[Variable], y: np.ndarray, weights: np.ndarray, loss: str, quantile: float
    ) -> None:
        self.outputs = outputs
        self.loss_name = loss
        self.quantile = quantile
        self.y = y
        self.classes: list[int] = []
        if outputs[0].is_categorical:
            count = len(outputs[0].terms)
            totals = np.bincount(y[0].astype(int), weights, count)
            self.classes = [int(totals[1] <= totals[0])] if count == 2 else list(range(count))
            self.origin = np.zeros(len(self.classes))
            self.unit = np.ones(len(self.classes))
            return
        self.origin, self.unit = mean_and_spread(y, weights)
        self.spread = self.unit
        if self.is_log:
            self.origin, self.unit = np.zeros(len(y)), self.origin

    @property
    def is_log(self) -> bool:
        """Whether a rule multiplies a number."""
        return self.loss_name in ("poisson", "gamma")

    def observed(self, rows: np.ndarray | slice) -> np.ndarray:
        """Each target's value, or 1 for its class, ``(targets, rows)``."""
        return 1.0 * (self.y[:, rows] == np.array(self.classes)[:, None]) if self.classes else self.y[:, rows]

    def loss(self, rows: np.ndarray, weights: np.ndarray) -> losses.Loss:
        """The loss on some rows."""
        y = (self.observed(rows) - self.origin[:, None]) / self.unit[:, None]
        if self.loss_name == "quantile":
            return losses.Quantile(y, weights, self.quantile)
        kinds = {"squared_error": losses.SquaredError, "poisson": losses.Poisson, "gamma": losses.Gamma}
        return kinds.get(self.loss_name, losses.LogLoss)(y, weights)

    def in_units(self, target: int, score: float, *, is_start: bool = False) -> float:
        """A start or an effect as it is printed: an amount, or a factor."""
        if self.classes or self.is_log:
            return math.exp(min(score, 600)) * (float(self.unit[target]) if is_start else 1.0)
        return score * float(self.unit[target]) + float(self.origin[target]) * is_start

    def as_score(self, target: int, effect: float) -> float:
        """The inverse of :meth:`in_units`, for an effect."""
        return math.log(effect) if self.classes or self.is_log else effect / float(self.unit[target])
