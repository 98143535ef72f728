"""A copy of a table with columns added, as ``predict`` and ``explain`` write it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.files.names import name_key
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.files.writing import csv_text, label_cells, number_cells, number_rows
from torchfuzzy.files import atomic_write
from torchfuzzy.spec import Variable

ADDED_CELLS = 2**19  # the most that a command works out and writes at a time


def new_names(outputs: Sequence[Variable], header: Sequence[str], probabilities: bool) -> list[str]:
    """Names such as ``probability_yes`` and ``predicted_sales``, numbered where the table has them already."""
    wanted: list[str] = []
    for output in outputs:
        if probabilities and output.is_categorical:
            prefix = "probability" if len(outputs) == 1 else f"probability_{output.name}"
            wanted += (f"{prefix}_{label}" for label in output.terms)
        wanted.append(f"predicted_{output.name}")
    taken = set(map(name_key, header))
    names = []
    for stem in wanted:
        name = stem
        count = 1
        while name_key(name) in taken:
            count += 1
            name = f"{stem}_{count}"
        taken.add(name_key(name))
        names.append(name)
    return names


class TableCopy:
    """Writes a table's rows with the ``added`` columns, once ``reader`` has read the first of them.

    A spreadsheet that writes decimal commas expects them back, between semicolons. One that did not write plain
    UTF-8 needs the byte-order mark to recognise it.
    """

    def __init__(self, file: IO[str], reader: NumberReader, added: Sequence[str], *, tabs: bool) -> None:
        self._file = file
        self._reader = reader
        self._added = added
        self._tabs = tabs
        self._begun = False

    @cached_property
    def _mark(self) -> str:
        return "comma" if set(self._reader.marks.values()) == {"comma"} else "point"

    def write(self, rows: Rows, added: Iterable[pd.Series], matrix: np.ndarray | None = None) -> None:
        """Write rows, with a cell from each of ``added`` and then a row of ``matrix``. The header comes first."""
        layout = self._reader.table.layout
        separator = "\t" if self._tabs else ";" if self._mark == "comma" else ","
        if not self._begun:
            self._begun = True
            self._file.write("" if layout.encoding == "utf-8" else "\ufeff")
            self._file.write(csv_text((pa.chunked_array([[n]]) for n in (*layout.header, *self._added)), separator))
        cells = (
            label_cells(column) if column.dtype == "category" else number_cells(column.to_numpy(), self._mark)
            for column in added
        )
        tail = None if matrix is None else number_rows(matrix, self._mark, separator)
        self._file.write(csv_text([*rows.cells.columns, *cells], separator, tail))


@contextmanager
def table_copy(out: Path, reader: NumberReader, added: Sequence[str]) -> Iterator[TableCopy]:
    """A copy of ``reader``'s table, which takes the place of ``out`` once it is complete."""
    with atomic_write(out) as file:
        yield TableCopy(file, reader, added, tabs=out.suffix.lower() == ".tsv")
