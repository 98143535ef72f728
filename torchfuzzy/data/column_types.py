"""What a column holds: numbers, numbers as text, categories, dates, or an identifier.

A file has only text, so :func:`file_column_type` says how its cells are read. They become floats or pandas
categories, which :func:`column_type` then takes as it takes any DataFrame's.
"""

import re
from enum import Enum, auto

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from torchfuzzy.data.cells.dates import are_dates
from torchfuzzy.data.cells.notation import EITHER, bare, matches, plain
from torchfuzzy.data.encoding import numbers

MAX_CATEGORIES = 30
_MIN_ROWS_FOR_IDENTIFIER = 10
_TIME_DTYPES = frozenset({"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"})
_IDENTIFIER_WORDS = frozenset({"id", "idx", "index", "key", "rowid", "unnamed"})


class ColumnType(Enum):
    """``MOSTLY_WORDS`` is a file's column of categories, some of which look like numbers."""

    EMPTY = auto()
    NUMBER = auto()
    NUMBER_AS_TEXT = auto()
    DATE = auto()
    CATEGORY = auto()
    MOSTLY_WORDS = auto()
    IDENTIFIER = auto()


def file_column_type(text: pa.ChunkedArray) -> ColumnType:
    """The type of a file's cells, which are null where missing. A few words among numbers are refused later."""
    text = text.drop_null()
    if not len(text):
        return ColumnType.EMPTY
    if plain(text) is not None:
        return ColumnType.NUMBER
    if are_dates(text):
        return ColumnType.DATE
    distinct = pc.value_counts(text)
    counts = distinct.field("counts").to_numpy()
    is_number = matches(bare(pa.chunked_array([distinct.field("values")])), EITHER)
    if not is_number.any():
        return ColumnType.CATEGORY
    more_cells_of_words = counts[~is_number].sum() > counts[is_number].sum()
    as_many_different_words = (~is_number).sum() >= is_number.sum()
    return ColumnType.MOSTLY_WORDS if more_cells_of_words and as_many_different_words else ColumnType.NUMBER_AS_TEXT


def column_type(column: pd.Series) -> ColumnType:
    """The type of a DataFrame's column. A few words among many different numbers are refused with their row.

    >>> [column_type(pd.Series(cells)).name for cells in ([1, 2], ["1", "2"], ["a", "b"], list("abcdefghij"))]
    ['NUMBER', 'NUMBER_AS_TEXT', 'CATEGORY', 'IDENTIFIER']
    """
    inferred = infer_dtype(column, skipna=True)
    if inferred in _TIME_DTYPES:
        return ColumnType.DATE
    if inferred in ("boolean", "categorical"):
        return _label_type(column)
    is_text = column.dtype.kind not in "fiuc"
    if is_text and not _holds_numbers(column):
        return _label_type(column)
    if _is_row_counter(column):
        return ColumnType.IDENTIFIER
    return ColumnType.NUMBER_AS_TEXT if is_text else ColumnType.NUMBER


def _holds_numbers(column: pd.Series) -> bool:
    try:
        distinct = pd.Series(column.dropna().unique(), dtype=object)
    except TypeError:
        raise TypeError(
            f"Column {column.name!r} holds a container, but each cell of the argument must be a string or a number."
        ) from None
    parsed = pd.to_numeric(distinct.iloc[:1000], errors="coerce").notna()
    return bool(parsed.all() or (len(distinct) > MAX_CATEGORIES and parsed.mean() > 0.9))


def _label_type(column: pd.Series) -> ColumnType:
    """Labels are an identifier if nearly every row has its own."""
    is_identifier = column.nunique() >= max(_MIN_ROWS_FOR_IDENTIFIER, 0.95 * column.count())
    return ColumnType.IDENTIFIER if is_identifier else ColumnType.CATEGORY


def _is_row_counter(column: pd.Series) -> bool:
    """Whether the numbers are whole and all different, under a name such as ``customerID``."""
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(column.name))}
    if words.isdisjoint(_IDENTIFIER_WORDS) or len(column) < _MIN_ROWS_FOR_IDENTIFIER:
        return False
    values = numbers(column)
    return bool(np.all(values == values.round())) and len(pd.unique(values)) == len(values)
