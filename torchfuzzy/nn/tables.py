"""From tables to a model's inputs, and from its outputs to tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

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


def select(table: Any, names: Sequence[str]) -> pd.DataFrame:
    """The columns called ``names``. A table with no column names is taken to be in that order."""
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, copy=False)
    present = [str(column) for column in frame.columns]
    if present == list(names):
        return frame
    if isinstance(frame.columns, pd.RangeIndex) and not set(names) <= set(present):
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


def encode(inputs: Sequence[Variable], table: Any) -> torch.Tensor:
    """A table as a model's input, ``(rows, inputs)`` in float64. A variable with no terms is not read."""
    frame = select(table, [variable.name for variable in inputs])
    result = np.zeros((len(inputs), len(frame)))
    for row, variable, (_, column) in zip(result, inputs, frame.items(), strict=True):
        if variable.terms:
            row[:] = codes(column, variable) if variable.is_categorical else numbers(column)
    return torch.from_numpy(result).T


def evaluate(model: Mamdani, table: Any) -> np.ndarray:
    """The model's output for a table, a chunk at a time."""
    frame = select(table, model.input_names)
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
    frame = select(table, model.input_names)
    return as_table(model.runtime.system.outputs, evaluate(model, frame), frame.index)
