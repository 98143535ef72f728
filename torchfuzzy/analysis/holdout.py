"""Held-out scores, and the rows that they are taken on."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from torchfuzzy.analysis.scores import Answers
from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.column_types import ColumnType, file_column_type
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.files.table import Table
from torchfuzzy.errors import FuzzyError

HELD_OUT = 0.2
MIN_ROWS_TO_SCORE = 10
_MONTH = r"\d{4}[-/](?:0[1-9]|1[0-2])"


class Split(NamedTuple):
    """The rows to fit on and to score on. ``latest_by`` names the column of dates, if the latest are held out."""

    train: np.ndarray
    test: np.ndarray
    latest_by: str | None = None


def split(target: pd.Series, classes: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Random rows to fit on and to score on. Classes keep their shares where they have the rows for it."""
    rows = np.arange(len(target))
    size = math.ceil(HELD_OUT * len(rows))
    if classes:
        repeated = target.duplicated(keep=False).to_numpy()
        labels = target[repeated]
        if labels.nunique() <= size <= len(labels) - labels.nunique():
            train, test = train_test_split(rows[repeated], test_size=size, random_state=seed, stratify=labels)
            return np.concatenate([train, rows[~repeated]]), test
    train, test = train_test_split(rows, test_size=size, random_state=seed)
    return train, test


def table_dates(table: Table, rows: Rows) -> pd.DataFrame:
    """The table's columns of dates that can be read, whether a model uses them or not."""
    survey = NumberReader(table, {})
    columns = pd.DataFrame(index=rows.numbers)
    for at, name in enumerate(table.names):
        with suppress(FuzzyError):
            if file_column_type(survey.text(rows, at)) is ColumnType.DATE:
                columns[name] = NumberReader(table, {name: at}, calendar=[at]).read(rows)[name]
    return columns


def _date_columns(table: pd.DataFrame, years: Collection[str]) -> Iterator[tuple[str, pd.Series]]:
    """The columns of dates, of decimal ``years``, and of months written as ``2011-01``, which are read as text."""
    for name, column in table.items():
        if column.dtype.kind == "M" or name in years:
            yield str(name), column
        elif column.dtype.kind == "O" and pd.Series(column.dropna().unique()).astype(str).str.fullmatch(_MONTH).all():
            yield str(name), column.astype("string")


def _latest(dates: pd.Series) -> np.ndarray | None:
    """Which rows are the latest fifth, or ``None`` unless the dates run one way. No date lies on both sides."""
    known = dates.dropna()
    if len(known) < len(dates) / 2 or not (known.is_monotonic_increasing or known.is_monotonic_decreasing):
        return None
    order, distinct = pd.factorize(dates, sort=True)  # a gap is -1, and so is never held out
    if len(distinct) < 1 / HELD_OUT:
        return None
    rows_from = np.bincount(order[order >= 0])[::-1].cumsum()[::-1]
    first = 1 + np.abs(rows_from[1:] - math.ceil(HELD_OUT * len(dates))).argmin()
    return np.asarray(order >= first)


def split_table(table: pd.DataFrame, target: pd.Series, classes: bool, seed: int, years: Collection[str] = ()) -> Split:
    """Hold out the latest rows if ``table`` is ordered by a date, and else random ones.

    A random row of a time series lies between rows that the model has seen, which makes any forecast look good.
    ``years`` names the columns that hold dates as decimal years.
    """
    for name, dates in _date_columns(table, years):
        latest = _latest(dates)
        if latest is not None and (not classes or target[~latest].nunique() > 1):
            return Split(np.flatnonzero(~latest), np.flatnonzero(latest), name)
    return Split(*split(target, classes, seed))


def held_out_score(
    estimator: Any, inputs: pd.DataFrame, target: pd.Series, classes: bool, rows: Split, **fit_options: Any
) -> dict[str, Any]:
    """Fit ``estimator`` on one side of ``rows``, and score it on the other."""
    train, test, latest_by = rows
    estimator.fit(inputs.iloc[train], target.iloc[train], **fit_options)
    if not classes:
        answers = Answers(target.iloc[test].to_numpy(float), estimator.predict(inputs.iloc[test]))
        return answers.summary() | {"latest_by": latest_by}
    answers = Answers.of_classes(target.iloc[test], estimator.classes_, estimator.predict_proba(inputs.iloc[test]))
    summary = answers.summary()
    return summary | {"commonest_share": summary["constant"]["accuracy"], "latest_by": latest_by}
