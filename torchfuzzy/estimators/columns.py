"""A table as the numbers that the learners take, with a variable for each column of categories."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from torchfuzzy.data import encoding
from torchfuzzy.data.column_types import MAX_CATEGORIES, ColumnType, column_type
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import Variable
from torchfuzzy.spec.terms import Category

MISSING = "missing"


def numeric_inputs(frame: pd.DataFrame) -> torch.Tensor:
    """A table of numbers as ``(rows, inputs)``."""
    return torch.from_numpy(np.stack([encoding.numbers(column) for _, column in frame.items()])).T


def _categories(column: pd.Series, weights: np.ndarray) -> list[str]:
    """The commonest categories, in sorted order."""
    places, values = pd.factorize(column)
    known = places >= 0
    totals = pd.Series(np.bincount(places[known], weights[known], len(values)), [*map(encoding.label, values)])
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
    columns = np.zeros((frame.shape[1], len(frame)))
    settled = dict(given)
    identifiers = []
    for row, name, (_, column) in zip(columns, map(str, frame.columns), frame.items(), strict=True):
        if name in given:
            row[:] = encoding.codes(column, given[name]) if given[name].is_categorical else encoding.numbers(column)
            continue
        match column_type(column):
            case ColumnType.NUMBER | ColumnType.NUMBER_AS_TEXT:
                row[:] = encoding.numbers(column)
            case ColumnType.IDENTIFIER:
                identifiers.append(name)
            case ColumnType.DATE:
                raise FuzzyError(
                    f"Column {name!r} holds dates or times. Convert it to numbers, such as the year or the days "
                    "since a start, or leave it out."
                )
            case ColumnType.CATEGORY:
                labels = _categories(column, weights)
                if len(labels) + column.hasnans > 1:
                    settled[name] = Variable.categorical(name, labels)
                    row[:] = encoding.codes(column, settled[name])
    if np.isnan(columns).any():
        settled = {name: _with_missing(v) if v.is_categorical else v for name, v in settled.items()}
    return columns.T, settled, identifiers
