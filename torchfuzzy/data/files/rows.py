"""A block of a table, whatever format it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Rows:
    """Text cells by column, and the number that a spreadsheet shows beside each row."""

    cells: pa.Table
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: slice | np.ndarray) -> Rows:
        """The rows in a slice, or a copy of those at some positions."""
        cells = self.cells[which] if isinstance(which, slice) else self.cells.take(which)
        return Rows(cells, self.numbers[which])


def joined(blocks: Sequence[Rows]) -> Rows:
    """The blocks as one."""
    return Rows(pa.concat_tables([rows.cells for rows in blocks]), np.concatenate([rows.numbers for rows in blocks]))


def sampled(blocks: Iterable[Rows], most: int, seed: int) -> Rows:
    """Up to ``most`` rows, in order, of which each had the same chance. Only they and one block are in memory."""
    random = np.random.default_rng(seed)
    kept = list[Rows]()
    tickets = np.empty(0)
    for rows in blocks:
        tickets = np.concatenate([tickets, random.random(len(rows))])
        winners = np.sort(np.argpartition(tickets, min(most, len(tickets)) - 1)[:most])
        kept = [joined([*kept, rows])[winners]]
        tickets = tickets[winners]
    return joined(kept)
