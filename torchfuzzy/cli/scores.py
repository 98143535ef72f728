"""The held-out score that ``fit`` prints, for a learned model and for a tuned one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from torchfuzzy.analysis.holdout import HELD_OUT, MIN_ROWS_TO_SCORE, table_dates
from torchfuzzy.analysis.scores import SCORE_NAMES, figure_text
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import counted
from torchfuzzy.learn.edit.annealing import Progress

NO_SCORE = f"No held-out score: that needs {MIN_ROWS_TO_SCORE} rows."
_FIRST_FIT = 1 / (2 - HELD_OUT)  # the share of the work that the fit on all rows takes


def two_fits(report: Progress) -> tuple[Progress, Progress]:
    """Share one bar between the fit on all rows and the fit for the score."""
    return lambda done: report(done * _FIRST_FIT), lambda done: report(_FIRST_FIT + done * (1 - _FIRST_FIT))


def file_dates(path: Path, needed: Sequence[str], settings: ReadSettings, left_out: Sequence[int]) -> pd.DataFrame:
    """A file's columns of dates, without the rows that are numbered in ``left_out``."""
    table = Table(path, needed, settings)
    return table_dates(table, table.read()).drop(index=list(left_out)).reset_index(drop=True)


def scope_text(score: Mapping[str, Any], work: str) -> str:
    """Which rows were scored, and which ones the ``work`` was done on."""
    rows = counted(score["rows"], "row")
    if score["latest_by"] is None:
        return f"on {rows}, from {work} on the other 80%"
    return f"on the latest {rows} by {score['latest_by']}, from {work} on the earlier ones"


def score_text(score: Mapping[str, Any]) -> str:
    """Either kind of score in words."""
    text = {key: figure_text(key, score[key]) for key in SCORE_NAMES if key in score}
    if "accuracy" in score:
        return f"AUC {text['auc']}, log loss {text['log_loss']}, accuracy {text['accuracy']}"
    return f"R² {text['r2']}, RMSE {text['rmse']}"
