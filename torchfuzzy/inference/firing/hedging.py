"""Hedges on some rows of a table."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchfuzzy.functional.hedges import HEDGES
from torchfuzzy.inference.constants import ConstantTables, RowIndex, inverse_order


class Hedging(ConstantTables):
    """Applies each row's hedges, from right to left. Rows with the same hedges go together."""

    def __init__(self, hedges: Sequence[tuple[str, ...]]) -> None:
        self.kinds = list(dict.fromkeys(hedges)) if any(hedges) else []
        rows = [[row for row, own in enumerate(hedges) if own == kind] for kind in self.kinds]
        self.rows = list(map(RowIndex, rows))
        self.restore = RowIndex(inverse_order([row for members in rows for row in members]))

    def __call__(self, table: Tensor) -> Tensor:
        parts = []
        for kind, rows in zip(self.kinds, self.rows, strict=True):
            parts.append(rows(table))
            for hedge in reversed(kind):
                parts[-1] = HEDGES[hedge](parts[-1])
        return self.restore(torch.cat(parts)) if parts else table
