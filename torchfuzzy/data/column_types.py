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
from torchfuzzy.data.encoding import as_text, numbers, parsed_numbers
from torchfuzzy.errors import FuzzyError

MAX_CATEGORIES = 30
"""A column of text with more different values than this holds numbers if nearly all are numbers."""
MIN_SHARED_ROWS = 10
"""A model holds no value that fewer rows share."""

_MIN_ROWS_FOR_IDENTIFIER = 10
_CELLS_TO_JUDGE = 1000
_DATE_DTYPES = frozenset({"date", "datetime", "datetime64", "period"})
_IDENTIFIER_WORDS = frozenset({"id", "rowid", "unnamed"})
_COUNTER_WORDS = frozenset({"idx", "index", "key"})  # these also end the names of quantities
_ROW_WORDS = frozenset({"row", "record", "primary"})
_WITH_UNIT = r"^[-+]?\d[\d.,]*\s*([^\d\s@.,][^\d@]{0,9})$"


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
    if inferred in _DATE_DTYPES:
        return ColumnType.DATE
    if inferred in ("time", "timedelta", "timedelta64"):
        raise FuzzyError(
            f"Column {column.name!r} holds times with no date. Convert it to numbers, such as hours, or leave it out."
        )
    if inferred in ("boolean", "categorical"):
        return _label_type(column)
    is_text = column.dtype.kind not in "fiuc"
    if is_text:
        distinct = _distinct(column)
        if not _are_numbers(distinct):
            return ColumnType.DATE if are_dates(as_text(distinct)) else _label_type(column)
    if _is_row_counter(column):
        return ColumnType.IDENTIFIER
    return ColumnType.NUMBER_AS_TEXT if is_text else ColumnType.NUMBER


def _distinct(column: pd.Series) -> pd.Series:
    """The first of a column's different values."""
    try:
        return pd.Series(column.dropna().unique()[:_CELLS_TO_JUDGE], dtype=object)
    except TypeError:
        raise TypeError(
            f"Column {column.name!r} holds a container, but each cell of the argument must be a string or a number."
        ) from None


def _are_numbers(distinct: pd.Series) -> bool:
    parsed = ~np.isnan(parsed_numbers(distinct))
    if parsed.all():
        return True
    return len(distinct) > MAX_CATEGORIES and (parsed | matches(bare(as_text(distinct)), EITHER)).mean() > 0.9


def _label_type(column: pd.Series) -> ColumnType:
    """Labels are an identifier if they are many and all rare. Quantities with one unit, such as 12 kg, are refused."""
    counts = column.value_counts()
    is_ordered = getattr(column.dtype, "ordered", False)
    if is_ordered or (counts > 0).sum() < _MIN_ROWS_FOR_IDENTIFIER or counts.max() >= MIN_SHARED_ROWS:
        return ColumnType.CATEGORY
    cells = _distinct(column).astype(str)
    units = cells.str.extract(_WITH_UNIT, expand=False)
    if (units == units.iloc[0]).all():
        raise FuzzyError(
            f"Column {column.name!r} holds numbers with a unit, such as {cells.iloc[0]!r}. "
            "Convert it to numbers, or leave it out."
        )
    return ColumnType.IDENTIFIER


def _is_row_counter(column: pd.Series) -> bool:
    """Whether the numbers are whole and all different, under a name such as ``customerID`` or ``row index``."""
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(column.name))}
    names_counter = bool(words & _COUNTER_WORDS) and words <= _COUNTER_WORDS | _ROW_WORDS
    if not (names_counter or words & _IDENTIFIER_WORDS) or len(column) < _MIN_ROWS_FOR_IDENTIFIER:
        return False
    values = numbers(column)
    return bool(np.all(values == values.round())) and len(pd.unique(values)) == len(values)
