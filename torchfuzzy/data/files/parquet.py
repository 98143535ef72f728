"""The cells of a Parquet file as text, a batch at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from torchfuzzy.data.files.layout import Layout
from torchfuzzy.data.files.rows import BLOCK_CELLS, Rows
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.errors import FuzzyError

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with pa.OSFile(str(path)) as source:
        try:
            yield pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
        except pa.ArrowException, OSError:
            raise FuzzyError(f"{path} is damaged, or is not a Parquet file. Save it again.") from None


def _is_number(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _text(column: pa.Array, decimal: str | None) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    try:
        text = pc.cast(column, pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # lists, records and bytes
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(text, r"( 00:00:00(\.0+)?|\.0+)$", "")
    if decimal == "comma" and _is_number(kind):
        return pc.replace_substring(text, ".", ",")
    return text


class Parquet:
    """A Parquet file. Its names count as row 1, so that rows have the numbers that they would have in a CSV file."""

    def __init__(self, path: Path, settings: ReadSettings) -> None:
        self._path = path
        self._decimal = settings.decimal
        with _opened(path) as file:
            header = tuple("" if _PANDAS_INDEX.fullmatch(name) else name for name in file.schema_arrow.names)
            self.text_columns = {at for at, kind in enumerate(file.schema_arrow.types) if not _is_number(kind)}
        if not header:
            raise FuzzyError(f"{path} is empty.")
        self.layout = Layout("utf-8", ",", header, 1, 1)

    def blocks(self) -> Iterator[tuple[Rows, int]]:
        """Blocks of rows, each with the count of rows that it leaves out."""
        names = [str(at) for at in range(len(self.layout.header))]
        row = 2
        with _opened(self._path) as file:
            for batch in file.iter_batches(max(1, BLOCK_CELLS // len(names)), use_threads=False):
                cells = pa.table([_text(column, self._decimal).fill_null("") for column in batch.columns], names)
                yield Rows(cells, row + np.arange(len(cells))), 0
                row += len(cells)
