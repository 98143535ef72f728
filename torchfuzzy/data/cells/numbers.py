"""Text cells as numbers, or an error that names the cell in doubt."""

from collections.abc import Collection, Mapping
from copy import copy

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torchfuzzy.data.cells.dates import are_dates, decimal_years, local_moments, need_order, order_shown
from torchfuzzy.data.cells.notation import EITHER, NUMBER, UNIT, bare, convert, matches, plain
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.files.table import Table
from torchfuzzy.errors import FuzzyError

MISSING = ("", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "none")


class NumberReader:
    """Reads some of a table's columns as float64, block after block, with NaN for missing cells.

    A column's decimal mark is the one that its cells call for, or else the one that the other columns share.
    Dates are read as decimal years, and ``dates`` has their columns, each with its order of day and month if known.
    The columns at the ``calendar`` positions must hold dates, and are read as datetime64.
    ``advice`` has, by position, a sentence to add where a word is refused.
    """

    def __init__(
        self,
        table: Table,
        columns: Mapping[str, int],
        advice: Mapping[int, str] | None = None,
        calendar: Collection[int] = (),
    ) -> None:
        self._calendar = calendar
        self.table = table
        self._advice = advice or {}
        self.columns = dict(columns)
        settings = table.settings
        self._missing = pa.array([*MISSING, *(mark.strip().lower() for mark in settings.missing)])
        self.marks: dict[int, str] = dict.fromkeys(columns.values(), settings.decimal) if settings.decimal else {}
        self.units: dict[int, str] = {}
        self.dates: dict[int, str | None] = dict.fromkeys(calendar, settings.dates)
        self._begun: set[int] = set()

    def text(self, rows: Rows, at: int) -> pa.ChunkedArray:
        """The trimmed cells of a column, with nulls for the missing ones."""
        text = pc.utf8_trim_whitespace(rows.cells.column(at))
        return pc.if_else(pc.is_in(pc.utf8_lower(text), self._missing), None, text)

    def survey(self, rows: Rows) -> dict[int, tuple[pa.ChunkedArray, np.ndarray | None]]:
        """Learn the decimal marks, and which columns hold dates. No cell is refused.

        Gives each column's text without its units, and its values where they are written as programs write them.
        """
        columns = {}
        for at in self.columns.values():
            text = self.text(rows, at)
            values = plain(text)
            if at not in self._begun and text.null_count < len(rows):
                self._begun.add(at)
                if at not in self.dates and values is None and are_dates(text):
                    self.dates[at] = self.table.settings.dates
            if at not in self.dates:
                text = bare(text) if values is None else text
                if at not in self.marks:
                    self._learn_mark(at, text)
            columns[at] = text, values
        return columns

    def read(self, rows: Rows) -> pd.DataFrame:
        """The columns under their given names, indexed by row number. A doubtful cell is refused."""
        surveyed = self.survey(rows)
        frame = {}
        for name, at in self.columns.items():
            text, column = surveyed[at]
            if at in self.dates:
                frame[name] = self._read_dates(rows, at, text)
                continue
            if column is None:
                self._check_units(rows, at, text)
            mark = self.marks.get(at) or self._borrow_mark(rows, at, text)
            if column is None or mark == "comma":
                column = self._convert(rows, at, text, mark)
            unread = ~np.isfinite(column) & text.is_valid().to_numpy()
            self.refuse(rows, at, unread, "is not a finite number. Correct or empty the cell.")
            frame[name] = column
        return pd.DataFrame(frame, index=rows.numbers)

    def refuse(self, rows: Rows, at: int, faulty: np.ndarray, reason: str) -> None:
        """Raise an error for the first ``faulty`` cell of a column, if there is one."""
        if faulty.any():
            first = int(faulty.argmax())
            cell = rows.cells.column(at)[first].as_py().strip()
            raise FuzzyError(f"Row {rows.numbers[first]}, column {self.table.names[at]!r}: {cell[:40]!r} {reason}")

    def _read_dates(self, rows: Rows, at: int, text: pa.ChunkedArray) -> np.ndarray:
        if self.dates[at] is None and (doubtful := need_order(text)).any():
            # The cell that settles it may be in any block. The copy keeps its own count of empty rows.
            shown = (order_shown(self.text(block, at)) for block in copy(self.table).blocks())
            self.dates[at] = order_shown(text) or next(filter(None, shown), None)
            if self.dates[at] is None:
                self.refuse(
                    rows, at, doubtful, "could have the day or the month first. Give --dates dmy or --dates mdy."
                )
        order = self.dates[at] or "dmy"
        years = decimal_years(text, order)
        if (faulty := np.isnan(years) & text.is_valid().to_numpy()).any():
            first, other = ("day", "mdy") if order == "dmy" else ("month", "dmy")
            if not np.isnan(decimal_years(text, other)[faulty.argmax()]):
                self.refuse(
                    rows, at, faulty, f"is not a date with the {first} first. Use one order, as --dates names it."
                )
            fix = f"Correct or empty the cell, or declare it a gap with --missing.{self._advice.get(at, '')}"
            self.refuse(rows, at, faulty, f"is not a date, but the column holds dates.\n{fix}")
        return local_moments(text, order) if at in self._calendar else years

    def _learn_mark(self, at: int, text: pa.ChunkedArray) -> None:
        point, comma = (int(matches(text, NUMBER[mark]).sum()) for mark in ("point", "comma"))
        # Cells that fit both marks cancel out. Where each mark has its own, `_convert` refuses the fewer.
        if point != comma:
            self.marks[at] = "point" if point > comma else "comma"

    def _borrow_mark(self, rows: Rows, at: int, text: pa.ChunkedArray) -> str:
        if self.table.stores_numbers(at) and plain(text) is not None:
            return "point"
        shared = set(self.marks.values())
        if len(shared) == 1:
            return shared.pop()
        points_are_usual = not shared and self.table.layout.separator != ";"
        doubtful = matches(text, rf"^[-+]?[1-9]\d{{0,2}}[{',' if points_are_usual else '.,'}]\d{{3}}$")
        self.refuse(rows, at, doubtful, "could have decimals or thousands. Give --decimal point or --decimal comma.")
        return "point"

    def _convert(self, rows: Rows, at: int, text: pa.ChunkedArray, mark: str) -> np.ndarray:
        faulty = ~matches(text, NUMBER[mark]) & text.is_valid().to_numpy()
        if faulty.any():
            other = faulty & matches(text, EITHER)
            if other[faulty.argmax()]:
                self.refuse(rows, at, other, f"does not fit the column's decimal {mark}. Use one mark throughout.")
            below_header = faulty[0] and rows.numbers[0] == self.table.layout.header_row + 1
            wordy = below_header and not any(cells[0].as_py()[:1].isdigit() for cells in rows.cells.columns)
            more = (" If the row holds units, delete it." if wordy else "") + self._advice.get(at, "")
            self.refuse(
                rows,
                at,
                faulty,
                f"is not a number.\nCorrect or empty the cell, or declare it a gap with --missing.{more}",
            )
        return convert(text, mark)

    def _check_units(self, rows: Rows, at: int, digits: pa.ChunkedArray) -> None:
        """Refuse two currencies in a column, and a bare number among percentages, which may be a fraction."""
        numeric = matches(digits, EITHER) & matches(digits, "[1-9]")
        signs = pc.struct_field(pc.extract_regex(rows.cells.column(at), rf"(?P<unit>{UNIT})"), "unit").fill_null("")
        seen = [sign for sign in pc.unique(signs.filter(numeric)).to_pylist() if sign]
        if seen:
            unit = self.units.setdefault(at, seen[0])
            fitting = pc.is_in(signs, pa.array([unit] if unit == "%" else [unit, ""])).to_numpy()
            self.refuse(rows, at, numeric & ~fitting, f"is among cells in {unit}. Use one unit throughout.")
