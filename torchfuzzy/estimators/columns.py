"""Decides what each column of a real table is: numbers, categories, or nothing to learn from."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from pandas.api.types import infer_dtype

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import tables
from torchfuzzy.spec import Variable
from torchfuzzy.spec.terms import Category

MAX_CATEGORIES = 30
MISSING = "missing"
_LEAST_IDENTIFIED = 10
_TIMES = frozenset({"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"})
_KEY_WORDS = frozenset({"id", "idx", "index", "key", "rowid", "unnamed"})


def numeric_inputs(frame: pd.DataFrame) -> torch.Tensor:
    """A table of numbers as ``(rows, inputs)``."""
    return torch.from_numpy(np.stack([tables.numbers(column) for _, column in frame.items()])).T


def _is_counter(name: str, values: np.ndarray) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    if words.isdisjoint(_KEY_WORDS) or len(values) < _LEAST_IDENTIFIED:
        return False
    return bool((values == values.round()).all()) and len(pd.unique(values)) == len(values)


def _is_numeric(column: pd.Series) -> bool:
    """Whether the column holds numbers, even as text and with a few stray cells, which are then refused."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    kind = infer_dtype(column, skipna=True)
    if kind in _TIMES:
        raise FuzzyError(
            f"Column {column.name!r} holds dates or times. Convert it to numbers, such as the year or the days "
            "since a start, or leave it out."
        )
    if kind == "boolean" or column.dtype.kind in "fiuc":
        return kind != "boolean"
    try:
        distinct = pd.Series(column.dropna().unique(), dtype=object)
    except TypeError:
        raise TypeError(
            f"Column {column.name!r} holds a container, but each cell of the argument must be a string or a number."
        ) from None
    parsed = pd.to_numeric(distinct.iloc[:1000], errors="coerce").notna()
    return bool(parsed.all() or (len(distinct) > MAX_CATEGORIES and parsed.mean() > 0.9))


def _categories(column: pd.Series, weights: np.ndarray) -> list[str] | None:
    """The commonest categories in sorted order, or ``None`` if nearly every row has its own."""
    places, values = pd.factorize(column)
    known = places >= 0
    if len(values) >= max(_LEAST_IDENTIFIED, 0.95 * known.sum()):
        return None
    totals = pd.Series(np.bincount(places[known], weights[known], len(values)), [*map(tables.label, values)])
    commonest = totals.groupby(level=0).sum().sort_values(ascending=False, kind="stable")
    return sorted(commonest.index[:MAX_CATEGORIES])


def _with_missing(variable: Variable) -> Variable:
    """A categorical variable whose gaps count as a category."""
    if variable.default is not None:
        return variable
    terms = dict(variable.terms)
    code = terms.setdefault(MISSING, Category(max(term.middle for term in terms.values()) + 1)).middle
    return replace(variable, range=(variable.range[0], max(variable.range[1], code + 1)), terms=terms, default=code)


def read_columns(
    frame: pd.DataFrame, weights: np.ndarray, given: Mapping[str, Variable]
) -> tuple[np.ndarray, dict[str, Variable], list[str]]:
    """The table as numbers ``(rows, inputs)``, the variables that are settled by now, and the identifiers.

    A column that is not to be used is all zeros. The ``given`` variables say how their columns are read.
    """
    columns, settled, identifiers = np.zeros((frame.shape[1], len(frame))), dict(given), []
    for row, name, (_, column) in zip(columns, map(str, frame.columns), frame.items(), strict=True):
        if name in given:
            row[:] = tables.codes(column, given[name]) if given[name].is_categorical else tables.numbers(column)
        elif _is_numeric(column):
            row[:] = tables.numbers(column)
            if _is_counter(name, row):
                row[:] = 0
                identifiers.append(name)
        elif (labels := _categories(column, weights)) is None:
            identifiers.append(name)
        elif len(labels) + column.hasnans > 1:
            settled[name] = Variable.categorical(name, labels)
            row[:] = tables.codes(column, settled[name])
    if np.isnan(columns).any():
        settled = {name: _with_missing(v) if v.is_categorical else v for name, v in settled.items()}
    return columns.T, settled, identifiers
