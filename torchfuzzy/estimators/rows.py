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

    def sample(self, size: int, seed: int) -> Rows:
        """A copy of at most ``size`` rows, in random order."""
        count = len(self.x)
        return self.take(np.random.default_rng(seed).choice(count, min(size, count), replace=False))

    def canonical(self) -> Rows:
        """A small table's distinct rows, sorted, with summed weights: neither order nor repetition then matters."""
        if len(self.x) > _SMALL_TABLE:
            return self
        keys = np.nan_to_num(np.column_stack([self.x, self.y]), nan=np.inf, posinf=np.finfo(float).max)
        order = np.lexsort(keys.T[::-1])
        starts = np.flatnonzero(np.r_[True, (keys[order[1:]] != keys[order[:-1]]).any(1)])
        return self.take(order[starts])._replace(weights=np.add.reduceat(self.weights[order], starts))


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
