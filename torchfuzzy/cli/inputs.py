"""A saved model's inputs, as a table holds them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

import torchfuzzy as fz
from torchfuzzy.cli.tables import LabelReader, NumberReader, Rows, Table, find_column
from torchfuzzy.cli.terminal import counted
from torchfuzzy.errors import FuzzyError


def _match(inputs: Sequence[str], table: Table) -> dict[str, int]:
    columns: dict[int, str] = {}
    for name in inputs:
        at = find_column(name, table.names)
        if columns.setdefault(at, name) != name:
            raise FuzzyError(f"The model needs both {columns[at]!r} and {name!r}, but the table has only one.")
    return {name: at for at, name in columns.items()}


class InputReader:
    """Reads a model's inputs from a table, and counts the cells that the model does not cover."""

    def __init__(self, variables: Sequence[fz.Variable], table: Table) -> None:
        self.variables = variables
        self.columns = _match([variable.name for variable in variables], table)
        numeric = {v.name: self.columns[v.name] for v in variables if v.terms and not v.is_categorical}
        self.numbers, self.labels = NumberReader(table, numeric), LabelReader(table)
        self.clamped, self.unknown = Counter[str](), Counter[str]()
        self._first_unknown: dict[str, str] = {}

    def read(self, rows: Rows) -> pd.DataFrame:
        """A column for each input. One with no terms is not read, and is all NaN."""
        numbers, frame = self.numbers.read(rows), {}
        for variable in self.variables:
            name = variable.name
            if variable.is_categorical:
                frame[name] = self.labels.match(rows, self.columns[name], variable.terms)
                unknown = frame[name][~frame[name].isin(list(variable.terms))].dropna()
                if len(unknown):
                    self.unknown[name] += len(unknown)
                    self._first_unknown.setdefault(name, unknown.iloc[0])
            elif variable.terms:
                frame[name] = numbers[name]
                takes_years = variable.range[1] > 1000 and variable.range[0] < 3000
                if self.columns[name] in self.numbers.dates and not takes_years:
                    reason = "is a date, but the model takes a number there that is not a year."
                    self.numbers.refuse(rows, self.columns[name], frame[name].notna().to_numpy(), reason)
                # A learned range is rounded, so a value just past its end is not worth a note.
                low, high = np.add(variable.range, (-variable.span / 1000, variable.span / 1000))
                if variable.clamp and (outside := int(((frame[name] < low) | (frame[name] > high)).sum())):
                    self.clamped[name] += outside
        return pd.DataFrame(frame, index=rows.numbers).reindex(columns=list(self.columns))

    def notes(self, count: int) -> Iterator[str]:
        """What to tell the user after ``count`` rows."""
        rows = counted(count, "row")
        for variable in self.variables:
            name = variable.name
            if self.columns[name] in self.numbers.dates:
                yield f"{name!r} holds dates, which are read as decimal years."
            if name in self.clamped:
                low, high = variable.range
                yield (
                    f"{name!r} is outside the model's range, {low:g} to {high:g}, in "
                    f"{self.clamped[name]:,} of {rows}. The nearest end stands in."
                )
            if name in self.unknown:
                yield (
                    f"{name!r} has a category that the model does not know, such as "
                    f"{self._first_unknown[name][:40]!r}, in {self.unknown[name]:,} of {rows}."
                )
