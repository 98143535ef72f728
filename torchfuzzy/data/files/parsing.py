"""CSV text as columns of cells, a block at a time.

Arrow's own streaming reader calls back into Python from threads that outlive an error, which aborts the
process at exit. So the blocks are cut here, and each is parsed in one call.
"""

import re
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from torchfuzzy.data.files.layout import Layout, is_filler
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.errors import FuzzyError

BLOCK_CHARS = 2**21
MAX_ROW_CHARS = 2**23


def parse(file: TextIO, layout: Layout) -> Iterator[tuple[Rows, int]]:
    """Blocks of the rows below the header, each with the count of filler lines that it leaves out."""
    for _ in range(layout.header_end):
        file.readline()
    within = rf"[^\r\n{re.escape(layout.separator)}]"  # only a quote that starts a cell opens one
    whole_rows = re.compile(rf'(?:(?:[^"\r\n]++|(?<={within})"|"(?:[^"]++|"")*+")*+(?:[\r\n]|\Z))*+')
    row = layout.header_row + 1
    rest = ""
    while len(rest) < MAX_ROW_CHARS and (more := file.read(BLOCK_CHARS) + file.readline()):
        text = rest + more
        end = match.end() if '"' in text and (match := whole_rows.match(text)) else len(text)
        rest = text[end:]
        if end:
            rows, filler = _parse_block(text[:end], layout, row)
            _check_last_column(rows, layout.separator)
            yield rows, filler
            row += len(rows) + filler
    if rest:
        raise _open_quote(row)


def _parse_block(text: str, layout: Layout, first_row: int) -> tuple[Rows, int]:
    columns = [str(at) for at in range(len(layout.header))]
    ragged: list[arrow_csv.InvalidRow] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if is_filler(row.text) else "error"

    sink = pa.BufferOutputStream()  # Arrow's own memory, which its threads can free without the GIL
    size = sink.write(text.encode())
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(sink.getvalue()),
            arrow_csv.ReadOptions(use_threads=False, block_size=size + 1, column_names=columns),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[-1]
        raise FuzzyError(
            f"Row {first_row + row.number - 1} has {row.actual_columns} cell(s), but the header has "
            f"{len(columns)}: {row.text[:60]!r}.\n"
            "Complete or delete the row, and quote cells that hold the separator."
        ) from None
    numbers = np.delete(first_row + np.arange(len(cells) + len(ragged)), [row.number - 1 for row in ragged])
    return Rows(cells, numbers), len(ragged)


def _check_last_column(rows: Rows, separator: str) -> None:
    """Refuse a stray quote that a later one closes. In the last column it swallows rows, none left ragged."""
    mark = rf"\x{ord(separator):02x}"
    whole_row = rf"[\r\n](?:[^\r\n{mark}]*{mark}){{{min(rows.cells.num_columns - 1, 500)}}}"
    last = rows.cells.columns[-1]
    swallowed = pc.and_(pc.match_substring_regex(last, whole_row), pc.match_substring_regex(last, rf"\n.*\d{mark}\S"))
    if (at := pc.index(swallowed, True).as_py()) >= 0:
        raise _open_quote(rows.numbers[at])


def _open_quote(row: int) -> FuzzyError:
    return FuzzyError(f"Row {row} opens a quote that it does not close. Close it or delete it.")
