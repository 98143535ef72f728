"""Conformal intervals from residuals that are computed when first needed."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
import torch

from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators.rows import Rows
from torchfuzzy.nn import Mamdani

KEPT_ROWS = 4000
_FOLDS = 5
_MANY_ROWS = 20_000


class Calibration:
    """A sample of the training rows, and the way to fit a model on some of them.

    A model of very many rows has next to no advantage on them, while one refitted on the sample would be clearly
    worse. Its own residuals are used then.
    """

    def __init__(self, rows: Rows, learn: Callable[[Rows], Mamdani], seed: int) -> None:
        self.rows = rows.sample(KEPT_ROWS, seed)
        self.learn = learn
        self.refits = len(rows.x) < _MANY_ROWS
        self.residuals: np.ndarray | None = None

    def _measure(self, model: Mamdani) -> np.ndarray:
        count = len(self.rows.x)
        folds = np.arange(count) % _FOLDS
        residuals = np.empty_like(self.rows.y)
        for fold in range(min(count, _FOLDS)):
            held = self.rows.take(folds == fold)
            fitted = self.learn(self.rows.take(folds != fold).canonical()) if self.refits else model
            with torch.no_grad():
                predictions = fitted(torch.from_numpy(held.x).to(fitted.device)).cpu().numpy()
            residuals[folds == fold] = np.abs(held.y - predictions)
        return residuals

    def half_widths(self, model: Mamdani, coverage: float) -> np.ndarray:
        """For each target, the residual of rank ``coverage * (rows + 1)``. Too few rows give infinity."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise FuzzyError(f"coverage must be a share between 0 and 1, such as 0.9, not {coverage!r}.")
        count, targets = self.rows.y.shape
        rank = coverage * (count + 1) - 1e-9
        if count < 2 or rank > count:
            return np.full(targets, math.inf)
        if self.residuals is None:
            # Threads that race here store equal values.
            self.residuals = self._measure(model)
        order = self.residuals.argsort(0)
        ranks = (self.rows.weights / self.rows.weights.mean())[order].cumsum(0)
        places = np.minimum((ranks < rank).sum(0), count - 1)
        return np.take_along_axis(self.residuals, order, 0)[places, np.arange(targets)]
