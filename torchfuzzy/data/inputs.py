"""A saved model's inputs, as a table holds them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from torchfuzzy.data.cells.labels import LabelReader
from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.encoding import column_name, needed_columns, out_of_range, read, used_inputs, value_text
from torchfuzzy.data.files.names import find_column
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.wording import counted
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import System, Variable


def _match(inputs: Sequence[str], table: Table) -> dict[str, int]:
    columns: dict[int, str] = {}
    for name in inputs:
        at = find_column(name, table.names)
        if columns.setdefault(at, name) != name:
            raise FuzzyError(f"The model needs both {columns[at]!r} and {name!r}, but the table has only one.")
    return {name: at for at, name in columns.items()}


class InputReader:
    """Reads a model's inputs from a table, and counts the cells that the model does not cover.

    An additive model's ranges end at its outer terms, so a number beyond them is ordinary, and is not counted.
    """

    def __init__(self, system: System, table: Table) -> None:
        self._system = system
        self._is_additive = system.is_additive
        self.columns = _match(needed_columns(system), table)
        self._used = used_inputs(system)
        used = {variable.name for variable in self._used}
        self.unused = [variable.name for variable in system.inputs if variable.name not in used]
        numeric = [column_name(v) for v in self._used if v.date_part or not v.is_categorical]
        calendar = {self.columns[column_name(v)] for v in self._used if v.date_part}
        self.numbers = NumberReader(table, {name: self.columns[name] for name in numeric}, calendar=calendar)
        self.labels = LabelReader(table)
        self.clamped = Counter[str]()
        self.unknown = Counter[str]()
        self.filled = Counter[str]()
        self._first_unknown: dict[str, str] = {}

    def read(self, rows: Rows) -> pd.DataFrame:
        """A column for each input. One that is not used is all NaN."""
        columns = dict(self.numbers.read(rows).items())
        for variable in self._used:
            if variable.date_part:
                continue
            at = self.columns[variable.name]
            takes_years = variable.range[1] > 1000 and variable.range[0] < 3000
            if variable.is_categorical:
                columns[variable.name] = self.labels.match(rows, at, variable.terms)
            elif at in self.numbers.dates and not takes_years:
                reason = "is a date, but the model takes a number there that is not a year."
                self.numbers.refuse(rows, at, columns[variable.name].notna().to_numpy(), reason)
        frame = read(self._system, pd.DataFrame(columns, rows.numbers, pd.Index(list(columns), dtype=object)))
        for variable in self._used:
            self._count(variable, frame[variable.name])
        return frame

    def _count(self, variable: Variable, column: pd.Series) -> None:
        name = variable.name
        outside = column[out_of_range(column, variable)]
        if len(outside) and variable.is_categorical:
            self.unknown[name] += len(outside)
            self._first_unknown.setdefault(name, outside.iloc[0])
        elif len(outside) and variable.clamp and not self._is_additive:
            self.clamped[name] += len(outside)
        if variable.warn_if_missing and column.hasnans:
            self.filled[name] += int(column.isna().sum())

    def notes(self, count: int) -> Iterator[str]:
        """What to tell the user after ``count`` rows."""
        rows = counted(count, "row")
        for variable in self._used:
            name = variable.name
            if not variable.date_part and self.columns[name] in self.numbers.dates:
                yield f"{name!r} holds dates, which are read as decimal years."
            if name in self.clamped:
                low, high = variable.range
                yield (
                    f"{name!r} is outside the model's range, {low:g} to {high:g}, in "
                    f"{self.clamped[name]:,} of {rows}. The nearest end stands in."
                )
            if name in self.filled and variable.default is not None:
                yield (
                    f"{name!r} is missing in {self.filled[name]:,} of {rows}, and never was in training. "
                    f"It is taken to be {value_text(variable, variable.default)}."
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
