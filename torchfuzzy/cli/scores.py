"""The held-out score that ``fit`` prints, for a learned model and for a tuned one."""

from collections.abc import Mapping
from typing import Any

from torchfuzzy.analysis.holdout import HELD_OUT, MIN_ROWS_TO_SCORE
from torchfuzzy.analysis.scores import SCORE_NAMES, figure_text
from torchfuzzy.learn.edit.annealing import Progress

NO_SCORE = f"No held-out score: that needs {MIN_ROWS_TO_SCORE} rows."
_FIRST_FIT = 1 / (2 - HELD_OUT)  # the share of the work that the fit on all rows takes


def two_fits(report: Progress) -> tuple[Progress, Progress]:
    """Share one bar between the fit on all rows and the fit for the score."""
    return lambda done: report(done * _FIRST_FIT), lambda done: report(_FIRST_FIT + done * (1 - _FIRST_FIT))


def score_text(score: Mapping[str, Any]) -> str:
    """Either kind of score in words."""
    text = {key: figure_text(key, score[key]) for key in SCORE_NAMES if key in score}
    if "accuracy" in score:
        return f"AUC {text['auc']}, log loss {text['log_loss']}, accuracy {text['accuracy']}"
    return f"R² {text['r2']}, RMSE {text['rmse']}"
