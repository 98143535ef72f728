"""The cells of a table as text, a block of rows at a time."""

import csv
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchfuzzy.data.files.layout import find_layout
from torchfuzzy.data.files.names import tidy_name
from torchfuzzy.data.files.parquet import Parquet
from torchfuzzy.data.files.parsing import parse
from torchfuzzy.data.files.rows import Rows, joined
from torchfuzzy.data.files.workbook import Workbook
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.errors import FuzzyError


class _Text:
    """A CSV or TSV file."""

    def __init__(self, path: Path, wanted: Collection[str], settings: ReadSettings) -> None:
        self._path = path
        self.layout = find_layout(path, wanted, settings)
        self.text_columns = range(len(self.layout.header))

    def blocks(self) -> Iterator[tuple[Rows, int]]:
        with self._path.open(encoding=self.layout.encoding, newline="") as file:
            yield from parse(file, self.layout)


def _source(path: Path, wanted: Collection[str], settings: ReadSettings) -> _Text | Workbook | Parquet:
    """The reader that the file's first bytes call for, or else its suffix."""
    with path.open("rb") as file:
        start = file.read(5)
        suffix = path.suffix.lower()
    parquet = start == b"PAR1\x15" or suffix == ".parquet"
    workbook = not parquet and (suffix in (".xlsx", ".xlsm") or (start[:2] == b"PK" and zipfile.is_zipfile(path)))
    unusable = ["encoding", "separator"] * (parquet or workbook) + ["header_row"] * parquet + ["sheet"] * (not workbook)
    for name in unusable:
        if getattr(settings, name) is not None:
            kind = "a Parquet file" if parquet else "a workbook" if workbook else "a text file"
            raise FuzzyError(f"--{name.replace('_', '-')} does not apply to {path}, which is {kind}. Leave it out.")
    return Parquet(path, settings) if parquet else (Workbook if workbook else _Text)(path, wanted, settings)


class Table:
    """A file whose header has been found.

    ``names`` has the tidied name of each column, or ``""``. ``empty_rows`` counts the rows skipped so far.
    """

    def __init__(self, path: Path, wanted: Collection[str] = (), settings: ReadSettings | None = None) -> None:
        if path.exists() and not path.is_file():
            raise FuzzyError(f"{path} is not a file. Give the path of a CSV, TSV, xlsx or Parquet file.")
        self.path = path
        self.settings = settings or ReadSettings()
        with self._explained():
            self._source = _source(path, wanted, self.settings)
        self.layout = self._source.layout
        self.names = tuple(map(tidy_name, self.layout.header))
        self.empty_rows = 0

    def stores_numbers(self, at: int) -> bool:
        """Whether the file holds a column's numbers as numbers, so that a point in them is a decimal point."""
        return at not in self._source.text_columns

    def read(self) -> Rows:
        """All rows at once."""
        return joined(list(self.blocks()))

    def blocks(self) -> Iterator[Rows]:
        """The rows that are not empty, in order and in bounded memory. A table with none is refused."""
        self.empty_rows = 0
        found = False
        with self._explained():
            for rows, filler in self._source.blocks():
                filled = np.zeros(len(rows), dtype=bool)
                for column in rows.cells.columns:
                    filled |= pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy()
                    if filled.all():
                        break
                self.empty_rows += filler + int((~filled).sum())
                if filled.any():
                    found = True
                    yield rows if filled.all() else rows[np.flatnonzero(filled)]
        if not found:
            raise FuzzyError(f"{self.path} is empty below its header.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise FuzzyError(
                f"{self.path} has bytes that do not fit its encoding. "
                "Save it as UTF-8, or name the encoding, as in --encoding cp1252."
            ) from None
        except (csv.Error, pa.ArrowInvalid) as error:
            raise FuzzyError(f"Cannot read {self.path} as a table: {str(error)[:100]}.") from None
