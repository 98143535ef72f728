"""How close predictions are to the true values."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchfuzzy.analysis.model import Model, declared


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


def accuracies(actual: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """The accuracy, and the balanced accuracy: its mean over the classes in ``actual``.

    >>> accuracies(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0]))
    (0.75, 0.5)
    """
    right = pd.Series(actual == predicted)
    return float(right.mean()), float(right.groupby(actual).mean().mean())


def class_score(actual: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """The accuracy, and that of always guessing the commonest class."""
    accuracy, _ = accuracies(actual, predicted)
    shares = pd.Series(actual).value_counts(normalize=True)
    return {"accuracy": accuracy, "commonest_share": float(shares.max())}


def number_score(actual: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    """R² and RMSE, each ``None`` where it is undefined."""
    r2, rmse = r2_and_rmse(actual, predicted)
    return {"r2": r2 if math.isfinite(r2) else None, "rmse": rmse if math.isfinite(rmse) else None}


@torch.no_grad()
def output_scores(model: Model, x: Tensor, y: Tensor) -> dict[str, dict[str, float | None]]:
    """For each numeric output, :func:`number_score` on the rows that it answers, and a count of the others."""
    scores = {}
    for output, predicted, actual in zip(declared(model).outputs, model(x).numpy().T, y.numpy().T, strict=True):
        answered = np.isfinite(predicted)
        score = number_score(actual[answered], predicted[answered])
        scores[output.name] = score | {"unanswered": int((~answered).sum())}
    return scores
