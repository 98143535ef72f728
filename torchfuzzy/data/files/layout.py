"""Where the table lies in a text file: its encoding, its separator and its header."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet

from torchfuzzy.data.files.names import name_key
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.errors import FuzzyError

SAMPLE_BYTES = 2**20
SAMPLE_ROWS = 200
# A table of numbers has too few letters to tell one code page from another, so only the commonest is offered.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NUMBER = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """How to parse a file. ``header`` has a cell for each column, and ends on line ``header_end``."""

    encoding: str
    separator: str
    header: tuple[str, ...]
    header_row: int
    header_end: int


def is_filler(line: str) -> bool:
    """Whether ``line`` is only spaces and separators, or the code fence around a pasted table."""
    return not line.strip(' \t\xa0,;|"\x1a') or line.startswith("```")


def find_layout(path: Path, wanted: Collection[str], settings: ReadSettings) -> Layout:
    """Work out the layout from the top of the file. The names in ``wanted`` help to find the header."""
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
    encoding = (
        settings.encoding or (chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"])
    )
    if encoding is None:
        raise FuzzyError(f"{path} is not a text table. Save it as CSV, xlsx or Parquet.")
    # A file that starts in ASCII may go on in UTF-8.
    encoding = "utf-8" if encoding == "ascii" else codecs.lookup(encoding).name
    decoded = codecs.getincrementaldecoder(encoding)().decode(sample).removeprefix("\ufeff")
    lines = list(islice(io.StringIO(decoded, newline=None), SAMPLE_ROWS + (settings.header_row or 0)))
    if all(map(is_filler, lines)):
        raise FuzzyError(f"{path} is empty.")
    for number, line in enumerate(lines, start=1):
        if "\0" in line:
            raise FuzzyError(f"Line {number} of {path} has a NUL character. Delete it, or give --encoding.")
    separator = settings.separator or _separator(lines[(settings.header_row or 1) - 1 :])

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    records = {
        row: (cells, reader.line_num) for row, cells in enumerate(reader, start=1) if not is_filler("".join(cells))
    }
    rows = {row: cells for row, (cells, _) in records.items()}
    row = settings.header_row or find_header(rows, wanted, path)
    if row not in rows:
        raise FuzzyError(f"--header-row is {row}, but that row of {path} is empty.")
    header = _fit_header(rows[row], [cells for other, cells in rows.items() if other > row], row)
    return Layout(encoding, separator, header, row, records[row][1])


def _aligned_rows(lines: list[str], separator: str) -> int:
    """How many rows ``separator`` splits into the commonest number of cells, if most of the table's rows are such."""
    try:
        widths = [len(cells) for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    except csv.Error:  # a long line that it does not split
        return 0
    for width, count in Counter(width for width in widths if width > 1).most_common(1):
        if 2 * count >= len(widths) - widths.index(width):
            return count
    return 0


def _separator(lines: list[str]) -> str:
    """The separator that aligns most rows. The comma loses a tie, since it is also a decimal mark."""
    lines = [line for line in lines if not is_filler(line)]
    aligned = {separator: _aligned_rows(lines, separator) for separator in "\t;|,"}
    best = max(aligned, key=aligned.__getitem__)
    return best if aligned[best] else ","


def find_header(rows: dict[int, list[str]], wanted: Collection[str], path: Path) -> int:
    """Of the rows down to the first one of numbers, that with most of the wanted names, then most words."""
    keys = set(map(name_key, wanted))
    width = max(map(len, rows.values()), default=0)
    ranks: dict[int, tuple[bool, int, int]] = {}
    for row, cells in rows.items():
        filled = [cell for cell in cells if cell.strip()]
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in filled)
        named = len(keys.intersection(map(name_key, filled)))
        # A title may be just the target's name, so a row too short for the table ranks last.
        ranks[row] = (named > 0 and 2 * len(filled) > width, len(filled) - numbers, named)
        if 2 * numbers > width:
            break
    best = max(ranks, key=ranks.__getitem__, default=None)
    if best is None or not any(ranks[best]):
        raise FuzzyError(f"{path} has no header. Put a row of column names above the numbers.")
    return best


def _fit_header(header: list[str], body: list[list[str]], row: int) -> tuple[str, ...]:
    """``header`` at the width of most rows, where they differ only by a separator at the end."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
    if any(map(str.strip, header[width:])):
        return tuple(header)
    if any(len(cells) == width and any(map(str.strip, cells[len(header) :])) for cells in body):
        raise FuzzyError(
            f"The header in row {row} has {len(header)} cell(s), but the rows below it have {width}.\n"
            "Name every column and quote cells that hold the separator, or give --separator or --header-row."
        )
    return tuple((header + [""] * width)[:width])
