"""The cells of an xlsx sheet as text, a block of rows at a time."""

import datetime
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from torchfuzzy.data.files.layout import SAMPLE_ROWS, Layout, find_header
from torchfuzzy.data.files.names import name_key
from torchfuzzy.data.files.rows import BLOCK_CELLS, Rows
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import listed
from torchfuzzy.errors import FuzzyError

_LITERAL = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].')  # the parts of a number format that do not scale the number
_POINTED = re.compile(r"\s*[-+]?\d+\.\d+\s*")


def _text(cell: Any, decimal: str | None) -> str:
    """A cell's value with all its digits. A percentage or a padded code is as the sheet shows it: ``12%``, ``007``."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    text = repr(value)
    style = cell.number_format or ""
    if "%" in style and "%" in _LITERAL.sub("", style):
        text = f"{Decimal(text).scaleb(2):f}%"
    elif isinstance(value, int) and value >= 0 and not style.strip("0"):
        text = text.zfill(len(style))
    return text.replace(".", ",") if decimal == "comma" else text


class Workbook:
    """One sheet of a workbook: the one asked for, or else the only one that has the ``wanted`` columns.

    ``text_columns`` has the columns in which a number with a point has so far been found as text.
    """

    def __init__(self, path: Path, wanted: Collection[str], settings: ReadSettings) -> None:
        self._path = path
        self._settings = settings
        self.text_columns: set[int] = set()
        with self._opened() as book:
            samples = {sheet.title: self._sample(sheet) for sheet in self._candidates(book.worksheets)}
        samples = {title: rows for title, rows in samples.items() if rows}
        if not samples:
            raise FuzzyError(f"{path} is empty." if settings.sheet is None else f"That sheet of {path} is empty.")
        keys = set(map(name_key, wanted))
        fitting = [
            title for title, rows in samples.items() if any(keys <= set(map(name_key, row)) for row in rows.values())
        ]
        if len(samples) > 1 and len(fitting) != 1:
            which = "Several sheets" if fitting else "None of the sheets"
            raise FuzzyError(
                f"{which} of {path} have {listed(list(map(repr, wanted)), 3) or 'cells'}.\n"
                f"Choose one with --sheet: {listed(fitting or list(samples))}."
            )
        self._title = (fitting or list(samples))[0]
        self.text_columns.clear()  # of the other sheets
        rows = samples[self._title]
        margin = min(next(at for at, cell in enumerate(cells) if cell.strip()) for cells in rows.values())
        row = settings.header_row or find_header({row: cells[margin:] for row, cells in rows.items()}, wanted, path)
        if row not in rows:
            raise FuzzyError(f"--header-row is {row}, but that row of {path} is empty.")
        width = max(len(cells) for other, cells in rows.items() if other >= row)
        # The mark in "utf-8-sig" carries over to a written table, whose reader probably uses a spreadsheet.
        self.layout = Layout("utf-8-sig", ",", tuple((rows[row] + [""] * width)[:width]), row, row)

    def blocks(self) -> Iterator[tuple[Rows, int]]:
        """Blocks of the rows below the header, each with the count of empty rows that it leaves out."""
        width = len(self.layout.header)
        with self._opened() as book:
            rows = islice(self._rows(book[self._title]), self.layout.header_row, None)
            while block := self._take(rows, max(1, BLOCK_CELLS // width)):
                filled = {row: cells + [""] * (width - len(cells)) for row, cells in block if cells}
                for row, cells in filled.items():
                    if len(cells) > width:
                        raise FuzzyError(f"Row {row} has {cells[-1][:40]!r} past the last column. Name or clear it.")
                columns = [pa.array([cells[at] for cells in filled.values()], pa.string()) for at in range(width)]
                table = pa.table(columns, list(map(str, range(width))))
                yield Rows(table, np.array(list(filled), dtype=np.int64)), len(block) - len(filled)

    def _candidates(self, sheets: list[Any]) -> list[Any]:
        asked = self._settings.sheet
        if asked is None:
            return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        found = (
            [sheet for sheet in sheets if sheet.title == asked]
            or [sheet for sheet in sheets if name_key(sheet.title) == name_key(asked)]
            or [sheet for place, sheet in enumerate(sheets, start=1) if str(place) == asked]
        )
        if not found:
            raise FuzzyError(f"{self._path} has no sheet {asked!r}. It has {listed([s.title for s in sheets])}.")
        return found[:1]

    def _sample(self, sheet: Any) -> dict[int, list[str]]:
        top = self._take(self._rows(sheet), SAMPLE_ROWS + (self._settings.header_row or 0))
        return {row: cells for row, cells in top if cells}

    def _rows(self, sheet: Any) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
        for row, cells in enumerate(sheet.iter_rows(), start=1):
            texts = [_text(cell, self._settings.decimal) for cell in cells]
            self.text_columns.update(
                at for at, cell in enumerate(cells) if cell.data_type == "s" and _POINTED.fullmatch(texts[at])
            )
            while texts and not texts[-1].strip():
                texts.pop()
            yield row, texts

    def _take(self, rows: Iterator[tuple[int, list[str]]], count: int) -> list[tuple[int, list[str]]]:
        with self._explained():
            return list(islice(rows, count))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import openpyxl  # It takes as long to load as a small table takes to predict.

        with self._path.open("rb") as file:
            with self._explained():
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                yield book

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles, which are not read
                yield
        except Exception:  # openpyxl lets out whatever its zip and XML parsers raise
            raise FuzzyError(
                f"{self._path} is damaged, has a password, or is not an xlsx workbook. Save it as xlsx or CSV."
            ) from None
