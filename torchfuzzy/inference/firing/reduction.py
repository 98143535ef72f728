"""One norm over each of many groups of rows."""

from collections.abc import Sequence
from itertools import groupby

from torch import Tensor

from torchfuzzy.functional.norms import NORMS
from torchfuzzy.inference.constants import ConstantTables, RowIndex, concatenated, ints, inverse_order

_SPARE_ROWS = 48
"""Padding that costs about as much as one more tensor operation."""


class GroupReduction(ConstantTables):
    """From ``(rows, batch)`` to ``(groups, batch)``. Groups of like size are padded and reduced together.

    Without a ``padding`` row the norm must be min or max, and a group is padded with its own first row.
    """

    def __init__(self, groups: Sequence[list[int]], norm: str, padding: int | None = None) -> None:
        self.norm = norm
        buckets: list[list[int]] = []
        largest_first = sorted(range(len(groups)), key=lambda group: -len(groups[group]))
        for size, run in groupby(largest_first, key=lambda group: len(groups[group])):
            members = list(run)
            if buckets and (len(groups[buckets[-1][0]]) - size) * len(members) <= _SPARE_ROWS:
                buckets[-1] += members
            else:
                buckets.append(members)
        self.order = [group for bucket in buckets for group in sorted(bucket)]
        self.restore = RowIndex(inverse_order(self.order))
        self.buckets = []
        for bucket in buckets:
            slots = max(1, len(groups[bucket[0]]))
            rows = [groups[group] for group in sorted(bucket)]
            rows = [row + [row[0] if padding is None else padding] * (slots - len(row)) for row in rows]
            self.buckets.append(RowIndex(ints(rows).T))
        self.width = max((bucket.count for bucket in self.buckets), default=0)

    def parts(self, table: Tensor, *, logs: bool = False) -> list[Tensor]:
        """The result in pieces, with the groups in :attr:`order`."""
        reduce = NORMS[self.norm].reduce_logs if logs else NORMS[self.norm].reduce
        return [reduce(bucket(table)) for bucket in self.buckets]

    def __call__(self, table: Tensor) -> Tensor:
        return self.restore(concatenated(self.parts(table)))
