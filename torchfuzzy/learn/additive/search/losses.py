"""Losses of the scores ``η = start + Σ effect × firing``, ``(targets, rows)``, as -2 × a log-likelihood."""

import copy
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, xlogy

NEGLIGIBLE = 3e-4
"""This share of the deviance counts as left in any case, so that a nearly exact fit gains no more rules."""

_SHRINKAGE = 0.005
"""The prior on effects tightens by this for each row, so that large effects which cancel never pay."""


class Newton(NamedTuple):
    """``loss(η + δ) ≈ loss - 2 Σ residual δ + Σ curvature δ² - Σ_rows (Σ_targets coupling δ)²``."""

    residual: np.ndarray
    curvature: np.ndarray
    coupling: np.ndarray | None = None


class Loss:
    """Base of the losses of numbers: ``rows × ln(deviance)`` for each target, which leaves the noise's size open.

    Attributes:
        effect_scale: The standard deviation of the prior on an effect.
        is_log: Whether the prediction is the exponential of the score.
        trust: How much of a row's evidence counts.
        longest_step: The most that a start or an effect may move at once.
    """

    effect_scale = 1.0
    is_log = False
    trust = 1.0
    longest_step = np.inf

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self.y = y
        self.weights = weights
        self.count = float(weights.sum())
        self.effect_scale = (1 + _SHRINKAGE * self.count) ** -0.5
        self.least = NEGLIGIBLE * (self._deviances(self.start()[:, None]) @ weights + 1e-6 * self.count)

    def relaxed(self) -> Loss:
        """The same with a weak prior. The strong one chooses rules, and would bias a large effect."""
        other = copy.copy(self)
        other.effect_scale = 30.0 if self.is_log else 3.0
        return other

    def start(self) -> np.ndarray:
        """The best scores without any rule, ``(targets,)``."""
        mean = self.y @ self.weights / self.count
        return np.log(mean) if self.is_log else mean

    def _deviances(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _noise(self, scores: np.ndarray) -> np.ndarray:
        return (self._deviances(scores) @ self.weights + self.least) / self.count

    def __call__(self, scores: np.ndarray) -> float:
        return self.trust * self.count * float(np.log(self._noise(scores)).sum())

    def newton(self, scores: np.ndarray) -> Newton:
        """The loss about ``scores``."""
        residual, curvature = self._derivatives(scores)
        weights = self.trust * self.weights / self._noise(scores)[:, None]
        return Newton(residual * weights, curvature * weights)


class SquaredError(Loss):
    """``(y - η)²``, for standardised targets."""

    def _deviances(self, scores: np.ndarray) -> np.ndarray:
        return (self.y - scores) ** 2

    def _derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.y - scores, np.ones(1)


class Poisson(Loss):
    """``2 (y ln(y / μ) - y + μ)`` with ``μ = exp η``."""

    is_log = True
    longest_step = 4.0

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self.constant = xlogy(y, y) - y
        super().__init__(y, weights)
        # Errors with a long tail vary more than their deviance says, and so are weaker evidence.
        mean = np.exp(self.start())[:, None]
        pearson = ((y - mean) ** 2 / mean @ weights).sum()
        self.trust = min(1.0, self._noise(np.log(mean)).sum() * self.count / (pearson + 1e-12))

    def _deviances(self, scores: np.ndarray) -> np.ndarray:
        return 2 * np.abs(self.constant - self.y * scores + np.exp(np.minimum(scores, 100)))

    def _derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(scores)
        return self.y - mean, mean


class Gamma(Loss):
    """``2 (y / μ - ln(y / μ) - 1)`` with ``μ = exp η``."""

    is_log = True
    longest_step = 4.0

    def _deviances(self, scores: np.ndarray) -> np.ndarray:
        log_ratio = np.minimum(np.log(self.y) - scores, 100)
        return 2 * (np.expm1(log_ratio) - log_ratio)

    def _derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ratio = self.y * np.exp(-scores)
        return ratio - 1, (ratio + 1) / 2


class Quantile(Loss):
    """The pinball loss of ``r = y - η``, rounded near 0: ``√(r² + h²) / 2 + (q - ½) r``."""

    _ROUNDING = 0.02

    def __init__(self, y: np.ndarray, weights: np.ndarray, quantile: float) -> None:
        self.quantile = quantile
        super().__init__(y, weights)

    def start(self) -> np.ndarray:
        return np.array([self.best_step(own, np.ones(len(own))) for own in self.y])

    def best_step(self, errors: np.ndarray, firing: np.ndarray) -> float:
        """The change of one effect with the least exact loss: a quantile of ``error / firing``, weighted by firing."""
        rows = firing > 0
        weights = (self.weights * firing)[rows]
        return float(np.quantile(errors[rows] / firing[rows], self.quantile, weights=weights, method="inverted_cdf"))

    def _deviances(self, scores: np.ndarray) -> np.ndarray:
        error = self.y - scores
        return np.hypot(error, self._ROUNDING) / 2 + (self.quantile - 0.5) * error

    def _derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The curvature is the errors' density at 0, which is what the loss has over a step of any size.
        error = self.y - scores
        bandwidth = np.quantile(np.abs(error), 0.2, axis=1, keepdims=True) + self._ROUNDING
        density = (np.abs(error) < bandwidth) @ self.weights / self.count / (2 * bandwidth[:, 0])
        return error / np.hypot(error, self._ROUNDING) / 2 + self.quantile - 0.5, density[:, None]

    def __call__(self, scores: np.ndarray) -> float:
        return 2 * super().__call__(scores)


class LogLoss(Loss):
    """``-2 ln p`` of each row's class. ``y`` is 1 for it; two classes have one row of ``y``, and one score."""

    effect_scale = 3.0
    longest_step = 8.0

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self.y = y
        self.weights = weights
        self.count = float(weights.sum())

    def start(self) -> np.ndarray:
        shares = (self.y @ self.weights + 1e-3) / (self.count + 2e-3)
        return np.log(shares / (1 - shares) if len(shares) == 1 else shares)

    def __call__(self, scores: np.ndarray) -> float:
        if len(self.y) == 1:
            return 2 * float((np.logaddexp(0, scores[0]) - self.y[0] * scores[0]) @ self.weights)
        return -2 * float((log_softmax(scores, 0) * self.y).sum(0) @ self.weights)

    def newton(self, scores: np.ndarray) -> Newton:
        if len(self.y) == 1:
            p = expit(scores)
            return Newton((self.y - p) * self.weights, p * (1 - p) * self.weights)
        p = np.exp(log_softmax(scores, 0))
        return Newton((self.y - p) * self.weights, p * self.weights, p * np.sqrt(self.weights))
