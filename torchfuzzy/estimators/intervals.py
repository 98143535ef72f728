"""Prediction intervals that widen where the errors do, from a few rounded numbers and no training rows.

    bound = prediction + unit * scale(prediction, inputs) * quantile(level, prediction)

``unit`` is the mean absolute residual, and ``scale`` a small additive model of each residual's size in that unit.
``quantile`` is of the signed residuals divided by both, so it holds their skew. It is measured in up to five ranges
of the prediction, and interpolated between their middles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist

import numpy as np
import torch

from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators.rows import Rows
from torchfuzzy.learn import grow
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Variable
from torchfuzzy.spec.names import unused_name

_DEGREES_PER_RULE = 3
_SCALE_RULES = 3
_SCALE_ROWS = 4000
_FEWEST_SCALE_ROWS = 50
_LEAST_SIZE = 0.05  # added to each residual's size, since the gamma loss takes no zero
_MOST_RANGES = 5
_ROWS_PER_RANGE = 100
_LEVELS = np.array([NormalDist().cdf(score) for score in np.linspace(-4, 4, 49)])


def _rounded(values: np.ndarray, spread: float) -> np.ndarray:
    """``values`` with three digits of ``spread``."""
    digits = 2 - math.floor(math.log10(spread or 1.0))
    return np.array([round(value, digits) for value in values.tolist()])


@dataclass(frozen=True)
class _Scale:
    """The size of the errors, from the ``columns`` of the main model's inputs. The last stands for its prediction."""

    model: Mamdani | None = None
    columns: tuple[int, ...] = ()

    @torch.no_grad()
    def __call__(self, x: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        if self.model is None:
            return np.ones(len(x))
        return self.model(torch.from_numpy(np.column_stack([x, predicted])[:, self.columns])).numpy()[:, 0]


def _fit_scale(inputs: Sequence[Variable], rows: Rows, predicted: np.ndarray, sizes: np.ndarray, seed: int) -> _Scale:
    """Learn ``sizes`` on the first of the ``rows``, which are in random order."""
    if len(sizes) < _FEWEST_SCALE_ROWS:
        return _Scale()
    names = [variable.name for variable in inputs]
    names.append(unused_name("prediction", names))
    some = slice(_SCALE_ROWS)
    model = grow(
        [*inputs, Variable(names[-1], (0, 1))],
        [Variable(unused_name("error", names), (0, 1))],
        torch.from_numpy(np.column_stack([rows.x[some], predicted[some]])),
        torch.from_numpy(sizes[some, None] + _LEAST_SIZE),
        sample_weight=torch.from_numpy(rows.weights[some]),
        loss="gamma",
        max_rules=_SCALE_RULES,
        max_conditions=1,
        seed=seed,
    )
    return _Scale(model, tuple(map(names.index, model.input_names)))


def _quantiles(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The scores at each level. Of n, the k-th has level k / (n + 1), the chance that a new one is below it."""
    order = scores.argsort()
    counts = weights[order] / weights.mean()
    ranks = counts.cumsum() - (counts - 1) / 2
    return np.interp(_LEVELS, ranks / (len(scores) + 1), scores[order])


def _quantiles_by_range(
    scores: np.ndarray, weights: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The middle prediction of each range, ``(ranges,)``, and the scores' quantiles there, ``(ranges, levels)``."""
    count = int(np.clip(len(scores) // _ROWS_PER_RANGE, 1, _MOST_RANGES))
    edges = np.quantile(predicted, np.arange(1, count) / count, method="nearest")
    places = np.searchsorted(edges, predicted)
    groups = [places == place for place in range(count)]
    groups = [group for group in groups if 2 * group.sum() >= _ROWS_PER_RANGE] or [places >= 0]
    pooled = _quantiles(scores, weights)
    table = []
    for group in groups:
        own = _quantiles(scores[group], weights[group])
        resolved = 1 / (group.sum() + 1)  # rarer levels than this need the rows of all ranges
        own = np.where(resolved > _LEVELS, np.minimum(own, pooled), own)
        own = np.where(1 - resolved < _LEVELS, np.maximum(own, pooled), own)
        table.append(own)
    middles = np.array([np.median(predicted[group]) for group in groups])
    return _rounded(middles, np.ptp(predicted)), np.round(table, 2)


@dataclass(frozen=True)
class Errors:
    """One target's errors. ``rows`` is the number that they were measured on."""

    unit: float
    scale: _Scale
    middles: np.ndarray
    quantiles: np.ndarray
    floor: float
    rows: int

    def bounds(self, x: np.ndarray, predicted: np.ndarray, coverage: float) -> np.ndarray:
        """``(rows, 2)`` around the predictions for ``x``. A coverage that the rows cannot show gives infinity."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise FuzzyError(f"coverage must be a share between 0 and 1, such as 0.9, not {coverage!r}.")
        if self.rows < 2 or coverage * (self.rows + 1) - 1e-9 > self.rows:
            return np.tile([self.floor, math.inf], (len(x), 1))
        size = self.unit * self.scale(x, predicted)
        sides = []
        for level in ((1 - coverage) / 2, (1 + coverage) / 2):
            by_range = [np.interp(level, _LEVELS, own) for own in self.quantiles]
            sides.append(predicted + size * np.interp(predicted, self.middles, by_range))
        return np.maximum(np.stack(sides, axis=1), self.floor)


@torch.no_grad()
def measure_errors(model: Mamdani, rows: Rows, total: int, floors: Sequence[float], seed: int) -> list[Errors]:
    """Each target's errors, from a shuffled sample of the ``total`` training rows of the model's inputs.

    With ``p`` fitted numbers on ``n`` rows, the variance of new errors is about ``(n + p) / (n - p)`` times that of
    the training residuals, so the residuals are inflated by its root.
    """
    predictions = model(torch.from_numpy(rows.x)).numpy()
    found = []
    for output, actual, predicted, floor in zip(model.outputs, rows.y.T, predictions.T, floors, strict=True):
        rules = sum(rule.conclusions[0].variable == output.name for rule in model.rules)
        fitted = min(1 + _DEGREES_PER_RULE * (rules - 1), total / 2)
        residuals = (actual - predicted) * math.sqrt((total + fitted) / (total - fitted))
        unit = float(f"{np.average(np.abs(residuals), weights=rows.weights):.3g}")
        residuals /= unit or 1.0
        scale = _fit_scale(model.inputs, rows, predicted, np.abs(residuals), seed) if rules > 1 else _Scale()
        middles, quantiles = _quantiles_by_range(residuals / scale(rows.x, predicted), rows.weights, predicted)
        found.append(Errors(unit, scale, middles, quantiles, floor, len(actual)))
    return found
