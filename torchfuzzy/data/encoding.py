"""A table as the numbers that a model takes."""

import warnings
from collections.abc import Collection, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from torchfuzzy.data.cells import notation
from torchfuzzy.data.cells.dates import local_moments, need_order, order_shown
from torchfuzzy.data.cells.spelling import TRUTHS, category_key
from torchfuzzy.data.frames import as_frame, is_unnamed, select
from torchfuzzy.data.wording import TableWarning
from torchfuzzy.errors import FuzzyError, shown
from torchfuzzy.spec import Linear, System, Variable
from torchfuzzy.spec.additive_printing import EPOCH
from torchfuzzy.spec.names import number_text

DATE_CATEGORIES = {
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": (
        *("January", "February", "March", "April", "May", "June"),
        *("July", "August", "September", "October", "November", "December"),
    ),
}
_PACKAGE = str(Path(__file__).parents[1])


def as_text(cells: Any) -> pa.ChunkedArray:
    """Any cells as trimmed text."""
    return pa.chunked_array([[str(cell).strip() for cell in cells]], pa.string())


def _refuse(column: pd.Series, unread: np.ndarray, fault: str) -> None:
    """Raise an error for the first ``unread`` cell that is no gap, if there is one."""
    for row in np.flatnonzero(unread & column.notna().to_numpy())[:1].tolist():
        cell = column.iloc[row : row + 1].tolist()[0]
        raise FuzzyError(f"Column {column.name!r} has {cell!r} in row {column.index[row]}, which {fault}.")


def parsed_numbers(cells: pd.Series) -> np.ndarray:
    """Each cell's number, or NaN. Text may have a currency and commas between thousands.

    >>> parsed_numbers(pd.Series([7, "$12,345.5", "1,5"])).tolist()
    [7.0, 12345.5, nan]
    """
    values = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(np.float64, na_value=np.nan, copy=True)
    unread = np.flatnonzero(np.isnan(values) & cells.notna().to_numpy())
    if len(unread):
        text = notation.bare(as_text(cells.iloc[unread]))
        is_number = notation.matches(text, notation.NUMBER["point"])
        values[unread[is_number]] = notation.convert(text.filter(is_number), "point")
    return values


def numbers(column: pd.Series) -> np.ndarray:
    """A column as float64, with NaN for gaps and 1 for true. Any other cell that is no number is refused."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind in "mMc":
        raise FuzzyError(f"Column {column.name!r} holds {column.dtype} values. Convert it to real numbers.")
    values = parsed_numbers(column)
    unread = np.isnan(values)
    values[unread] = [TRUTHS.get(str(cell).strip().lower(), np.nan) for cell in column[unread]]
    _refuse(column, np.isnan(values), "is not a number with a decimal point. Correct it, or leave the column out")
    return values


def dates(column: pd.Series) -> pd.Series:
    """A column as datetime64, in the time that its cells show. Any other cell that is no gap is refused."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return pd.Series(pd.DatetimeIndex(column).tz_localize(None), column.index, name=column.name)
    places, cells = pd.factorize(column)
    text = as_text(cells)
    order = order_shown(text)
    if order is None:
        doubtful = np.append(need_order(text), False)[places]
        _refuse(column, doubtful, "could have the day or the month first. Convert it with pandas.to_datetime")
    moments = np.append(local_moments(text, order or "dmy"), np.datetime64("NaT", "us"))[places]
    _refuse(column, np.isnat(moments), "is not a date. Write it as 2011-01-07, or leave the cell empty")
    return pd.Series(moments, column.index, name=column.name)


def date_part(moments: pd.Series, part: str) -> pd.Series:
    """The ``"weekday"`` or ``"month"`` of :func:`dates` by name, or their ``"trend"`` in days since 1970.

    >>> moments = dates(pd.Series(["1970-02-01 12:00"]))
    >>> [date_part(moments, part).tolist() for part in ("weekday", "month", "trend")]
    [['Sunday'], ['February'], [31.5]]
    """
    if part == "trend":
        return (moments - EPOCH) / pd.Timedelta(days=1)
    places = moments.dt.day_of_week if part == "weekday" else moments.dt.month - 1
    names = pd.Categorical.from_codes(places.fillna(-1).to_numpy(int), pd.Index(DATE_CATEGORIES[part]))
    return pd.Series(names, moments.index)


def value_text(variable: Variable, value: float) -> str:
    """An input's number as a table would hold it: a category's name, a date or the number."""
    if variable.is_categorical:
        return next((name for name, term in variable.terms.items() if term.middle == value), "no category")
    if variable.date_part == "trend":
        return str(np.datetime64(EPOCH) + np.timedelta64(round(value * 86400), "s"))[:19].removesuffix("T00:00:00")
    return number_text(value)


def label(value: Any) -> str:
    """The name of the category that a cell holds. The number 1 has one name, as an integer and as a float."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value) or "(blank)"


def codes(column: pd.Series, variable: Variable) -> np.ndarray:
    """A column as the numbers of a variable's categories: NaN for a gap, and -1 for an unknown category.

    An exact match wins. Otherwise type, letter case and spaces do not count, so ``1`` and ``"TRUE"`` are ``True``.
    """
    places, cells = pd.factorize(column)
    names = list(map(label, cells))
    known = {name: term.middle for name, term in variable.terms.items()}
    if others := set(names) - set(known):
        by_key = {category_key(name): code for name, code in reversed(known.items())}
        known |= {name: by_key.get(category_key(name), -1) for name in others}
    return np.array([*(known[name] for name in names), np.nan], dtype=np.float64)[places]


def input_values(column: pd.Series, variable: Variable) -> np.ndarray:
    """One of :func:`read`'s columns as the numbers that the model takes."""
    return codes(column, variable) if variable.is_categorical else numbers(column)


def _has_numerals(variable: Variable) -> bool:
    """Whether some category is named by a number, or by true or false."""
    return not all(isinstance(category_key(name), str) for name in variable.terms)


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


def column_name(variable: Variable) -> str:
    """The table's column that an input is read from."""
    return variable.column or variable.name


def used_inputs(system: System) -> list[Variable]:
    """The inputs that are read from a table: those with terms, or all if a linear term has a gain for each."""
    has_lines = any(isinstance(term, Linear) for output in system.outputs for term in output.terms.values())
    return [variable for variable in system.inputs if variable.terms or has_lines]


def needed_columns(system: System) -> list[str]:
    """The columns that a table must have."""
    return list(dict.fromkeys(map(column_name, used_inputs(system))))


def _is_date_part(column: pd.Series) -> bool:
    """Whether a column is one that :func:`date_part` gives."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(column.cat.categories) in DATE_CATEGORIES.values()
    return column.infer_objects().dtype.kind in "fiu"


def _derived_columns(inputs: Sequence[Variable], used: Collection[str], frame: pd.DataFrame) -> dict[str, Any]:
    """The inputs that are no column of ``frame`` yet: the parts of its dates, and gaps for those not ``used``."""
    present = set(map(str, frame.columns))
    moments: dict[str, pd.Series] = {}
    derived: dict[str, Any] = {}
    for variable in inputs:
        source = column_name(variable)
        if variable.name not in used and variable.name not in present:
            derived[variable.name] = np.nan
        if variable.name not in used or variable.date_part is None:
            continue
        if variable.name in present and source not in present:
            continue
        column = select(frame, [source]).iloc[:, 0]
        if variable.name in present and _is_date_part(column):
            continue
        if source not in moments:
            moments[source] = dates(column)
        derived[variable.name] = date_part(moments[source], variable.date_part).array
    return derived


def read(system: System, table: Any) -> pd.DataFrame:
    """A column for each input, with categories by name and dates as their parts. It reads its own result.

    An array has a column for each input, and may give categories by number, as a tensor does.
    """
    return read_variables(system.inputs, {variable.name for variable in used_inputs(system)}, table)


def read_variables(inputs: Sequence[Variable], used: Collection[str], table: Any) -> pd.DataFrame:
    """:func:`read` for any variables, of which only those named in ``used`` need a column."""
    names = [variable.name for variable in inputs]
    frame = as_frame(table, list(map(column_name, inputs)))
    if is_unnamed(frame, names):
        is_numeric = all(dtype.kind in "fiu" for dtype in frame.dtypes)
        frame = with_category_names(inputs, select(frame, names), numerals=is_numeric)
    if derived := _derived_columns(inputs, used, frame):
        frame = frame.rename(columns=str)
        for name, column in derived.items():
            frame[name] = column
    return select(frame, names)


def _warn_of_surprises(variable: Variable, column: pd.Series, encoded: np.ndarray) -> None:
    """Warn of a category that the model does not know, and of a gap where training saw none."""
    messages = []
    if variable.is_categorical and (unknown := encoded == -1).any():
        messages.append(
            f"{variable.name!r} has a category that the model does not know, such as "
            f"{shown(label(column.iloc[unknown.argmax()]))}. It matches none of the model's categories."
        )
    if variable.warn_if_missing and variable.default is not None and np.isnan(encoded).any():
        fill = value_text(variable, variable.default)
        messages.append(f"{variable.name!r} has a gap, and the training table had none. It is taken to be {fill}.")
    for message in messages:
        warnings.warn(message, TableWarning, skip_file_prefixes=(_PACKAGE,))


def encode(system: System, table: Any) -> torch.Tensor:
    """A table as a model's input, ``(rows, inputs)`` in float64. An input that is not used is 0."""
    used = {variable.name for variable in used_inputs(system)}
    frame = read_variables(system.inputs, used, table)
    result = np.zeros((len(system.inputs), len(frame)))
    for row, variable, (_, column) in zip(result, system.inputs, frame.items(), strict=True):
        if variable.name in used:
            row[:] = input_values(column, variable)
            _warn_of_surprises(variable, column, row)
    return torch.from_numpy(result).T


def out_of_range(column: pd.Series, variable: Variable) -> np.ndarray:
    """Which cells are an unknown category, or a number outside the variable's range."""
    if variable.is_categorical:
        return codes(column, variable) == -1
    values = numbers(column)
    low, high = variable.range
    slack = variable.span / 1000  # a learned range is rounded
    return (values < low - slack) | (values > high + slack)
