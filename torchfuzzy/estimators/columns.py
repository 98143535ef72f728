"""A table as the numbers that the learners take, with a variable for each input."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from torchfuzzy.data import encoding
from torchfuzzy.data.column_types import MIN_SHARED_ROWS, ColumnType, column_type
from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.spec import Variable
from torchfuzzy.spec.names import unused_name

MISSING = "missing"
_YEAR = pd.Timedelta(days=366)


class Inputs(NamedTuple):
    """The variables and their numbers ``(rows, inputs)``, the categories that have an order, and the identifiers."""

    variables: list[Variable]
    x: np.ndarray
    ordered: list[str]
    identifiers: list[str]


def numeric_inputs(frame: pd.DataFrame) -> torch.Tensor:
    """A table of numbers as ``(rows, inputs)``."""
    return torch.from_numpy(np.stack([encoding.numbers(column) for _, column in frame.items()])).T


def _is_ordered(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def _categorical(name: str, column: pd.Series, counts: np.ndarray) -> Variable | None:
    """All the levels of an ordered column. Of any other, the categories that enough rows share, gaps included."""
    if _is_ordered(column):
        levels = list(map(encoding.label, column.cat.categories))
        return Variable.categorical(name, levels) if levels else None
    places, cells = pd.factorize(column)
    totals = np.bincount(places + 1, counts, len(cells) + 1)  # the first is of the gaps
    by_label = pd.Series(totals[1:], list(map(encoding.label, cells))).groupby(level=0).sum()
    labels = sorted(by_label.index[by_label >= MIN_SHARED_ROWS])
    if totals[0] >= MIN_SHARED_ROWS:
        return Variable.categorical(name, dict.fromkeys([*labels, MISSING]), MISSING)
    return Variable.categorical(name, labels) if labels else None


def _date_inputs(
    name: str, moments: pd.Series, taken: set[str], *, is_only_date: bool
) -> Iterator[tuple[Variable, pd.Series]]:
    """A date's weekday, month and trend. Within one year the months would only repeat the trend."""
    for part, labels in encoding.DATE_CATEGORIES.items():
        own_name = part if is_only_date and part not in taken else unused_name(f"{part} of {name}", taken)
        variable = replace(Variable.categorical(own_name, labels), date_part=part, column=name)
        if part != "month" or moments.max() - moments.min() > _YEAR:
            yield variable, encoding.date_part(moments, part)
    yield Variable(name, (0, 1), date_part="trend", column=name), encoding.date_part(moments, "trend")


def _given_type(variable: Variable, column: pd.Series) -> ColumnType:
    """The type of a column whose variable the user gave."""
    if variable.date_part == "trend" or (column.dtype.kind == "M" and not variable.is_categorical):
        return ColumnType.DATE
    return ColumnType.CATEGORY if variable.is_categorical else ColumnType.NUMBER


def _candidates(
    frame: pd.DataFrame,
    types: Mapping[str, ColumnType],
    counts: np.ndarray,
    given: Mapping[str, Variable],
    taken: set[str],
) -> Iterator[tuple[Variable, pd.Series]]:
    """Each input, with the column of its values. A number's variable has no terms yet, and its range means nothing."""
    is_only_date = list(types.values()).count(ColumnType.DATE) == 1
    for name, kind in types.items():
        column = frame[name]
        if kind is ColumnType.DATE:
            yield from _date_inputs(name, encoding.dates(column), taken, is_only_date=is_only_date)
        elif kind is ColumnType.CATEGORY:
            if variable := given.get(name) or _categorical(name, column, counts):
                yield variable, column
        elif kind is not ColumnType.IDENTIFIER:
            yield Variable(name, (0, 1)), column


def read_inputs(
    frame: pd.DataFrame, counts: np.ndarray, given: Mapping[str, Variable], targets: Sequence[str]
) -> Inputs:
    """The inputs of a table whose rows count ``counts`` times each. The ``given`` variables keep their terms."""
    names = list(frame.columns)
    types = {
        name: _given_type(given[name], frame[name]) if name in given else column_type(frame[name]) for name in names
    }
    repeats = np.ones(len(frame)) if (counts % 1).any() else counts  # a heavy row does not make its value common
    candidates = list(_candidates(frame, types, repeats, given, {*names, *targets}))
    if not candidates:  # a model has at least one input
        candidates = [(Variable(names[0], (0, 1)), pd.Series(0.0, frame.index))]
    known = [variable.name for variable, _ in candidates]
    for name in given:
        if name not in known:
            raise FuzzyError(f"variables has {name!r}, which is no input column.{suggest(name, known)}")
    variables = []
    x = np.empty((len(candidates), len(frame)))
    for row, (found, column) in zip(x, candidates, strict=True):
        variable = replace(given.get(found.name, found), date_part=found.date_part, column=found.column)
        row[:] = encoding.input_values(column, variable)
        variables.append(variable)
    ordered = [
        v.name for v, (_, column) in zip(variables, candidates, strict=True) if v.is_categorical and _is_ordered(column)
    ]
    return Inputs(variables, x.T, ordered, [name for name in names if types[name] is ColumnType.IDENTIFIER])
