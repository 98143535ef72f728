"""Any table or row in memory as a DataFrame, and its columns by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from pandas.api.types import is_list_like

from torchfuzzy.errors import FuzzyError, suggest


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


def is_unnamed(frame: pd.DataFrame, names: Sequence[str]) -> bool:
    """Whether the columns are known only by position."""
    return isinstance(frame.columns, pd.RangeIndex) and not set(names) <= set(map(str, frame.columns))


def select(table: Any, names: Sequence[str]) -> pd.DataFrame:
    """The columns called ``names``. A table with no column names is taken to be in that order."""
    frame = as_frame(table, names)
    present = [str(column) for column in frame.columns]
    if present == list(names):
        return frame
    if is_unnamed(frame, names):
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
