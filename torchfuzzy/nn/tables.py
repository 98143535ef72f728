"""From tables to a model's inputs, and from its outputs to tables."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from pandas.api.types import is_list_like

from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.spec import Variable

if TYPE_CHECKING:
    from torchfuzzy.nn.mamdani import Mamdani

CHUNK_NUMBERS = 2**22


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


def native(data: Any) -> Any:
    """A tensor as an array, a named tuple as a dict, and a table such as Arrow's or Polars' as a pandas one."""
    if isinstance(data, tuple) and hasattr(data, "_asdict"):
        return data._asdict()
    if isinstance(data, torch.Tensor):
        data = data.detach().cpu()
        data = (data.double() if data.is_floating_point() else data).numpy()
    if isinstance(data, np.ndarray) and data.ndim == 0:
        return data.item()
    return data.to_pandas() if hasattr(data, "columns") and hasattr(data, "to_pandas") else data


def _from_mapping(table: Mapping[Any, Any]) -> pd.DataFrame:
    """Columns by name, or one row by name. A lone value beside columns stands in each row."""
    columns = {name: native(column) for name, column in table.items()}
    if not any(map(is_list_like, columns.values())):
        return pd.DataFrame([columns])
    try:
        return pd.DataFrame(columns, copy=False)
    except ValueError as error:
        raise FuzzyError(f"The columns do not make a table: {error}. Give each one value for each row.") from None


def _from_series(series: pd.Series, names: Sequence[str]) -> pd.DataFrame:
    """One row, or the column of a model's only input."""
    if len(names) == 1 and names[0] not in series.index:
        return series.to_frame()
    return series.to_frame().T.infer_objects()


def as_frame(table: Any, names: Sequence[str]) -> pd.DataFrame:
    """Any table or row for the inputs ``names``. A flat sequence is one row, or the column of a lone input."""
    table = native(table)
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, Mapping):
        return _from_mapping(table)
    if isinstance(table, pd.Series):
        return _from_series(table, names)
    if isinstance(table, np.ndarray):
        if table.ndim > 2:
            raise FuzzyError(f"The array has shape {table.shape}. Reshape it to (rows, {len(names)}).")
        is_flat = table.ndim == 1 and table.dtype.names is None
    else:
        table = [native(item) for item in table] if is_list_like(table) else [table]
        is_flat = not any(map(is_list_like, table))
    if is_flat and len(names) > 1:
        return pd.DataFrame([list(table)])
    return pd.DataFrame(table, copy=False)


def _is_unnamed(frame: pd.DataFrame, names: Sequence[str]) -> bool:
    return isinstance(frame.columns, pd.RangeIndex) and not set(names) <= set(map(str, frame.columns))


def select(table: Any, names: Sequence[str]) -> pd.DataFrame:
    """The columns called ``names``. A table with no column names is taken to be in that order."""
    frame = as_frame(table, names)
    present = [str(column) for column in frame.columns]
    if present == list(names):
        return frame
    if _is_unnamed(frame, names):
        if frame.shape[1] != len(names):
            raise FuzzyError(f"The table has {frame.shape[1]} columns, but the model has {len(names)} inputs.")
        return frame.set_axis(list(names), axis=1)
    places: dict[str, list[int]] = {}
    for place, name in enumerate(present):
        places.setdefault(name, []).append(place)
    for name in names:
        if name not in places:
            raise FuzzyError(f"The table has no column {name!r}.{suggest(name, set(present) - set(names))}")
        if len(places[name]) > 1:
            raise FuzzyError(f"The table has {len(places[name])} columns called {name!r}. Keep one.")
    return frame.iloc[:, [places[name][0] for name in names]]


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
    if not _is_unnamed(frame, names):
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


def evaluate(model: Mamdani, table: Any) -> np.ndarray:
    """The model's output for a table, a chunk at a time."""
    frame = read(model.runtime.system.inputs, table)
    size = max(1, CHUNK_NUMBERS // frame.shape[1])
    result = None
    with torch.no_grad():
        for start in range(0, max(1, len(frame)), size):
            part = (
                model(encode(model.runtime.system.inputs, frame.iloc[start : start + size]).to(model.device))
                .cpu()
                .numpy()
            )
            result = np.empty((len(frame), part.shape[1])) if result is None else result
            result[start : start + size] = part
    assert result is not None
    return result


def as_table(outputs: Sequence[Variable], values: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """One column for each output, from :func:`evaluate`. A categorical output gives its likeliest class."""
    columns, start = dict[str, Any](), 0
    for output in outputs:
        own, start = values[:, start : start + output.columns], start + output.columns
        columns[output.name] = own[:, 0]
        if output.is_categorical:
            best = np.where(np.isnan(own[:, 0]), -1, own.argmax(1))
            columns[output.name] = pd.Categorical.from_codes(best, pd.Index(list(output.terms)))
    return pd.DataFrame(columns, index=index, copy=False)


def predict(model: Mamdani, table: Any) -> pd.DataFrame:
    """The model's outputs, with the table's index."""
    frame = read(model.runtime.system.inputs, table)
    return as_table(model.runtime.system.outputs, evaluate(model, frame), frame.index)
