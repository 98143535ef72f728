"""How close predictions are to the true values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchfuzzy.analysis.model import Model, declared

type Score = dict[str, float | None]

SCORE_NAMES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "log_loss": "Log loss",
}


def figure_text(key: str, value: float | None) -> str:
    """One of a score's figures, as every command prints it.

    >>> figure_text("accuracy", 0.5), figure_text("r2", -1e-17), figure_text("rmse", 25_000.4)
    ('50.0%', '0.000', '25,000')
    """
    if value is None:
        return "undefined"
    if key.endswith("accuracy"):
        return f"{value:.1%}"
    if key in ("rmse", "mae") or abs(value) >= 1000:
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{value:z.3f}"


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


def _class_auc(is_class: np.ndarray, probability: np.ndarray) -> float:
    """The chance that a row of the class outranks one of another, ties counting half: Mann and Whitney's U / (m n)."""
    inside = int(is_class.sum())
    outside = len(is_class) - inside
    rank_sum = pd.Series(probability).rank().to_numpy()[is_class].sum()
    return float((rank_sum - inside * (inside + 1) / 2) / (inside * outside))


def auc(actual: np.ndarray, probabilities: np.ndarray) -> float | None:
    """The area under the ROC curve: for several classes, the mean of each against the rest. ``None`` for one class.

    >>> auc(np.array([0, 0, 1, 1]), np.array([[0.9, 0.1], [0.6, 0.4], [0.7, 0.3], [0.2, 0.8]]))
    0.75
    """
    present = np.unique(actual)
    if len(present) < 2:
        return None
    if probabilities.shape[1] == 2:
        return _class_auc(actual == 1, probabilities[:, 1])
    return float(np.mean([_class_auc(actual == code, probabilities[:, code]) for code in present]))


def log_loss(actual: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean of ``-ln p`` for the true class. As in scikit-learn, ``p`` is at least 2.2e-16."""
    given = probabilities[np.arange(len(actual)), actual]
    return float(np.mean(-np.log(given.clip(np.finfo(float).eps, 1))))


def class_score(actual: np.ndarray, probabilities: np.ndarray) -> Score:
    """The scores of ``probabilities``, ``(rows, classes)``. ``actual`` has each row's true column, ``(rows,)``."""
    accuracy, balanced = accuracies(actual, probabilities.argmax(1))
    return {
        "accuracy": accuracy,
        "balanced_accuracy": balanced,
        "auc": auc(actual, probabilities),
        "log_loss": log_loss(actual, probabilities),
    }


def number_score(actual: np.ndarray, predicted: np.ndarray) -> Score:
    """R², RMSE and the mean absolute error, each ``None`` where it is undefined."""
    r2, rmse = r2_and_rmse(actual, predicted)
    mae = float((np.abs(actual - predicted) / len(actual)).sum()) if len(actual) else math.nan
    figures = {"r2": r2, "rmse": rmse, "mae": mae}
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}


@dataclass(frozen=True)
class Answers:
    """A model's answers beside the truth. A row of NaN in ``predicted`` has no answer.

    For numbers, both are ``(rows,)``. For classes, they are as :func:`class_score` takes them.
    """

    actual: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of_classes(cls, labels: pd.Series, classes: Sequence[Any], probabilities: np.ndarray) -> Answers:
        """Labels that are not among ``classes`` share one more column, of probability 0."""
        codes = pd.Index(classes).get_indexer(pd.Index(labels))
        if (codes < 0).any():
            return cls(np.where(codes < 0, len(classes), codes), np.pad(probabilities, ((0, 0), (0, 1))))
        return cls(codes, probabilities)

    @property
    def has_classes(self) -> bool:
        return self.predicted.ndim == 2

    @property
    def unanswered(self) -> np.ndarray:
        """Which rows have no answer, ``(rows,)``."""
        return ~np.isfinite(self.predicted).reshape(len(self.actual), -1).all(1)

    def constant(self) -> np.ndarray:
        """The best single guess for these rows, in the shape of ``predicted``: their mean, or their classes' shares."""
        if self.has_classes:
            guess = np.bincount(self.actual, minlength=self.predicted.shape[1]) / len(self.actual)
        else:
            guess = (self.actual / len(self.actual)).sum()
        return np.broadcast_to(guess, self.predicted.shape)

    def filled(self) -> np.ndarray:
        """``predicted``, with the constant guess where there is no answer, so that no row escapes the score."""
        unanswered = self.unanswered[:, None] if self.has_classes else self.unanswered
        return np.where(unanswered, self.constant(), self.predicted)

    def score(self) -> Score:
        """The model's scores."""
        return (class_score if self.has_classes else number_score)(self.actual, self.filled())

    def constant_score(self) -> Score:
        """The scores of :meth:`constant`."""
        return Answers(self.actual, self.constant()).score()

    def confusion(self) -> np.ndarray:
        """The rows of each actual class and each likeliest class, ``(classes, classes)``."""
        classes = self.predicted.shape[1]
        cells = self.actual * classes + self.filled().argmax(1)
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    def summary(self) -> dict[str, Any]:
        """The number of rows, the model's scores, and the constant guess's under ``constant``."""
        return {"rows": len(self.actual), **self.score(), "constant": self.constant_score()}


@torch.no_grad()
def output_scores(model: Model, x: Tensor, y: Tensor) -> dict[str, Score]:
    """For each numeric output, :func:`number_score` on the rows that it answers, and a count of the others."""
    scores = {}
    for output, predicted, actual in zip(declared(model).outputs, model(x).numpy().T, y.numpy().T, strict=True):
        answered = np.isfinite(predicted)
        score = number_score(actual[answered], predicted[answered])
        scores[output.name] = score | {"unanswered": int((~answered).sum())}
    return scores
