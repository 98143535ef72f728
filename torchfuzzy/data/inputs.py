"""A saved model's inputs, as a table holds them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from torchfuzzy.data.cells.labels import LabelReader
from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.encoding import out_of_range
from torchfuzzy.data.files.names import find_column
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.wording import counted
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import Variable


def _match(inputs: Sequence[str], table: Table) -> dict[str, int]:
    columns: dict[int, str] = {}
    for name in inputs:
        at = find_column(name, table.names)
        if columns.setdefault(at, name) != name:
            raise FuzzyError(f"The model needs both {columns[at]!r} and {name!r}, but the table has only one.")
    return {name: at for at, name in columns.items()}


class InputReader:
    """Reads a model's inputs from a table, and counts the cells that the model does not cover."""

    def __init__(self, variables: Sequence[Variable], table: Table) -> None:
        self.variables = variables
        self.columns = _match([variable.name for variable in variables], table)
        numeric = {v.name: self.columns[v.name] for v in variables if v.terms and not v.is_categorical}
        self.numbers = NumberReader(table, numeric)
        self.labels = LabelReader(table)
        self.clamped = Counter[str]()
        self.unknown = Counter[str]()
        self._first_unknown: dict[str, str] = {}

    def read(self, rows: Rows) -> pd.DataFrame:
        """A column for each input. One with no terms is not read, and is all NaN."""
        numbers = self.numbers.read(rows)
        frame = {}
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
                if variable.clamp and (outside := int(out_of_range(frame[name], variable).sum())):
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


def chosen_rows(reader: NumberReader, wanted: Collection[int], most: int | None, size: int) -> Iterator[Rows]:
    """The ``wanted`` rows, or else the first ``most`` or all, in blocks of up to ``size``."""
    table = reader.table
    left = set(wanted)
    for rows in table.blocks():
        reader.survey(rows)  # a row is read as `predict` reads it: in the light of the rows around it
        places = np.flatnonzero(np.isin(rows.numbers, list(left))) if wanted else np.arange(len(rows))[:most]
        for start in range(0, len(places), size):
            yield rows[places[start : start + size]]
        if wanted:
            left -= set(rows.numbers[places].tolist())
        elif most is not None:
            most -= len(places)
        if (wanted and not left) or most == 0:
            return
    if left:
        raise FuzzyError(
            f"--row {min(left)}: that row of {table.path} has no data. Rows count as in a spreadsheet: "
            f"the header is row {table.layout.header_row}, and the last is row {rows.numbers[-1]}."
        )
