"""The held-out score that ``fit`` prints, for a learned model and for a tuned one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from torchfuzzy.estimators.holdout import HELD_OUT, MIN_ROWS_TO_SCORE
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.report.figures import r2_and_rmse

NO_SCORE = f"No held-out score: that needs {MIN_ROWS_TO_SCORE} rows."
_FIRST_FIT = 1 / (2 - HELD_OUT)  # the share of the work that the fit on all rows takes


def two_fits(report: Progress) -> tuple[Progress, Progress]:
    """Share one bar between the fit on all rows and the fit for the score."""
    return lambda done: report(done * _FIRST_FIT), lambda done: report(_FIRST_FIT + done * (1 - _FIRST_FIT))


def class_score(actual: pd.Series, predicted: np.ndarray) -> dict[str, Any]:
    """The accuracy, and that of always guessing the commonest class."""
    return {
        "accuracy": float(np.mean(actual.to_numpy() == predicted)),
        "commonest_share": float(actual.value_counts(normalize=True).max()),
    }


def number_score(actual: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """R² and RMSE, each ``None`` where it is undefined."""
    r2, rmse = r2_and_rmse(actual, predicted)
    return {"r2": r2 if np.isfinite(r2) else None, "rmse": rmse if np.isfinite(rmse) else None}


def score_text(score: Mapping[str, Any]) -> str:
    """Either kind of score in words."""
    if "accuracy" in score:
        return f"accuracy {score['accuracy']:.1%}, against {score['commonest_share']:.1%} for the commonest class"
    r2 = "undefined" if score["r2"] is None else f"{score['r2']:.3f}"
    rmse = "undefined" if score["rmse"] is None else f"{score['rmse']:.4g}"
    return f"R² {r2}, RMSE {rmse}"
