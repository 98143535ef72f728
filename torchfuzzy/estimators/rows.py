"""Weighted rows of numbers."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from torchfuzzy.errors import FuzzyError

_SMALL_TABLE = 2000


class Rows(NamedTuple):
    """Inputs ``(rows, inputs)``, targets ``(rows, outputs)`` or class numbers ``(rows,)``, and weights."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, which: np.ndarray) -> Rows:
        """A copy of some rows."""
        return Rows(self.x[which], self.y[which], self.weights[which])

    def sample(self, size: int, columns: list[int]) -> Rows:
        """A copy of some ``columns`` of at most ``size`` rows, in random order."""
        count = len(self.x)
        which = np.random.default_rng(0).choice(count, min(size, count), replace=False)
        return Rows(self.x[np.ix_(which, columns)], self.y[which], self.weights[which])

    def sorted(self) -> Rows:
        """A small table's rows in a fixed order, so that the order they came in does not matter."""
        if len(self.x) > _SMALL_TABLE:
            return self
        return self.take(np.lexsort(np.column_stack([self.x, self.y, self.weights]).T[::-1]))


def checked_weights(sample_weight: Any, count: int) -> np.ndarray:
    """One weight for each of ``count`` rows."""
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(count, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight")
    if weights.shape != (count,):
        raise FuzzyError(f"sample_weight has shape {weights.shape}, but the table has {count} rows.")
    if weights.min() < 0 or weights.max() == 0:
        raise FuzzyError("sample_weight must have no negative weight, and at least one weight above zero.")
    return weights
