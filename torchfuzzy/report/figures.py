"""How close predicted numbers are to the true ones."""

import math

import numpy as np


def _root_mean_square(values: np.ndarray) -> float:
    """Never squares a value, which would overflow from 1e155 and vanish below 1e-162."""
    return float(np.hypot.reduce(np.abs(values) / math.sqrt(len(values))))


def r2_and_rmse(actual: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """Both figures, at any scale. With no rows both are NaN, and so is R² if ``actual`` is constant.

    >>> np.round(r2_and_rmse(np.array([0.0, 4.0]), np.array([1.0, 3.0])), 9).tolist()
    [0.75, 1.0]
    """
    if not len(actual):
        return math.nan, math.nan
    rmse = _root_mean_square(actual - predicted)
    if actual.min() == actual.max():
        return math.nan, rmse
    ratio = rmse / _root_mean_square(actual - (actual / len(actual)).sum())
    return 1 - ratio * ratio, rmse
