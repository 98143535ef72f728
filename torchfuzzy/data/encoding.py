"""A table as the numbers that a model takes."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch

from torchfuzzy.data.frames import as_frame, is_unnamed, select
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import Variable


def numbers(column: pd.Series) -> np.ndarray:
    """A column as float64, with NaN for gaps. Any other cell that is no number is refused."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind in "mMc":
        raise FuzzyError(f"Column {column.name!r} holds {column.dtype} values. Convert it to real numbers.")
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    for row in np.flatnonzero(np.isnan(values) & column.notna().to_numpy())[:1].tolist():
        raise FuzzyError(
            f"Column {column.name!r} has {column.iloc[row]!r} in row {column.index[row]}, which is not a number. "
            "Correct it, or leave the column out."
        )
    return values


def label(value: Any) -> str:
    """The name of the category that a cell holds. The number 1 has one name, as an integer and as a float."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value) or "(blank)"


def codes(column: pd.Series, variable: Variable) -> np.ndarray:
    """A column as the numbers of a variable's categories: NaN for a gap, and -1 for an unknown category."""
    places, values = pd.factorize(column)
    known = [variable.terms[name].middle if (name := label(value)) in variable.terms else -1 for value in values]
    return np.array([*known, np.nan], dtype=np.float64)[places]


def _has_numerals(variable: Variable) -> bool:
    """Whether some category is named by a number."""
    return bool(pd.to_numeric(pd.Series(list(variable.terms)), errors="coerce").notna().any())


def _category_names(column: pd.Series, variable: Variable) -> pd.Series:
    """A column in which each category's number is replaced by its name. Other cells stay."""
    names = {term.middle: name for name, term in variable.terms.items()}
    is_ambiguous = any(label(code) in variable.terms and label(code) != name for code, name in names.items())
    places, cells = pd.factorize(column)
    named = np.full(len(cells) + 1, None, dtype=object)  # the last is for gaps
    for place, cell in enumerate(cells):
        is_number = isinstance(cell, Real) and not isinstance(cell, bool)
        if is_number and is_ambiguous and cell not in names and label(cell) in variable.terms:
            raise FuzzyError(
                f"An array holds a category's number, but {label(cell)} is the name of a category of "
                f"{variable.name!r}. To give categories by name, pass a DataFrame or a dict."
            )
        named[place] = names.get(float(cell), cell) if is_number else cell
    return pd.Series(named[places], column.index, dtype=object)


def with_category_names(inputs: Sequence[Variable], frame: pd.DataFrame, *, numerals: bool) -> pd.DataFrame:
    """A frame of ``inputs`` in which categories that were given by number are given by name.

    An input whose categories are named by numbers is left as it is, unless ``numerals`` is true.
    """
    frame = frame.copy(deep=False)
    for place, variable in enumerate(inputs):
        if variable.is_categorical and (numerals or not _has_numerals(variable)):
            frame.isetitem(place, _category_names(frame.iloc[:, place], variable).array)
    return frame


def read(inputs: Sequence[Variable], table: Any) -> pd.DataFrame:
    """A column for each of ``inputs``, with categories by name. An array may give them by number, as a tensor does."""
    names = [variable.name for variable in inputs]
    frame = as_frame(table, names)
    if not is_unnamed(frame, names):
        return select(frame, names)
    is_numeric = all(dtype.kind in "fiu" for dtype in frame.dtypes)
    return with_category_names(inputs, select(frame, names), numerals=is_numeric)


def encode(inputs: Sequence[Variable], table: Any) -> torch.Tensor:
    """A table as a model's input, ``(rows, inputs)`` in float64. A variable with no terms is not read."""
    frame = read(inputs, table)
    result = np.zeros((len(inputs), len(frame)))
    for row, variable, (_, column) in zip(result, inputs, frame.items(), strict=True):
        if variable.terms:
            row[:] = codes(column, variable) if variable.is_categorical else numbers(column)
    return torch.from_numpy(result).T


def out_of_range(column: pd.Series, variable: Variable) -> np.ndarray:
    """Which cells are an unknown category, or a number outside the variable's range."""
    if variable.is_categorical:
        return codes(column, variable) == -1
    values = numbers(column)
    low, high = variable.range
    slack = variable.span / 1000  # a learned range is rounded
    return (values < low - slack) | (values > high + slack)
