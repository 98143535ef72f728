"""Columns of text as CSV that a spreadsheet opens without running any of it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^[\s\p{Z}]*[-=+@＝＋－＠]"
_SIGNED_NUMBER = r"^\s*[-+][\d\p{Z}.,'’%\p{Sc}]*(?:\d[eE][-+]?\d+)?\s*$"


def number_cells(values: np.ndarray, mark: str = "point") -> pa.ChunkedArray:
    """The shortest text that reads back as each value, and an empty cell for NaN."""
    text = pc.cast(pa.array(values.astype(np.float64), from_pandas=True), pa.string()).fill_null("")
    return pa.chunked_array([pc.replace_substring(text, ".", ",") if mark == "comma" else text])


def number_rows(matrix: np.ndarray, mark: str, separator: str) -> pa.Array:
    """Each row of ``matrix`` as joined cells, in a few calls however many columns there are."""
    offsets = np.arange(len(matrix) + 1) * matrix.shape[1]
    return pc.binary_join(pa.ListArray.from_arrays(offsets, number_cells(matrix.ravel(), mark).chunk(0)), separator)


def label_cells(labels: pd.Series) -> pa.ChunkedArray:
    """A categorical column as text, with an empty cell for a gap."""
    names = pa.array([*labels.cat.categories, ""], pa.string())
    return pa.chunked_array([names.take(labels.cat.codes.to_numpy(np.int64) % len(names))])


def _escaped(cells: pa.Array, separator: str) -> pa.Array:
    signed = pc.match_substring_regex(cells, _FORMULA)
    if pc.any(signed).as_py():
        live = pc.and_not(signed, pc.match_substring_regex(cells, _SIGNED_NUMBER))
        cells = pc.if_else(live, pc.binary_join_element_wise("'", cells, ""), cells)
    special = pc.match_substring_regex(cells, f'["\r\n\t;{separator}]')
    if pc.any(special).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(special, quoted, cells)
    return cells


def csv_text(columns: Iterable[pa.ChunkedArray], separator: str, tail: pa.Array | None = None) -> str:
    """A line for each row, ended by its ``tail`` of numbers. A cell that would run as a formula gets an apostrophe.

    >>> csv_text([pa.chunked_array([["=1+1", "-2.5"]]), pa.chunked_array([["a,b", "c"]])], ",").split()
    ['\\'=1+1,"a,b"', '-2.5,c']
    """
    cells = (_escaped(column.combine_chunks(), separator) for column in columns)
    lines = pc.binary_join_element_wise(*cells, *([] if tail is None else [tail]), separator)
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_py()) + "\n"
