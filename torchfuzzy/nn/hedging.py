"""Hedges on some rows of a table."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchfuzzy.functional.curves import HEDGES
from torchfuzzy.nn.static import Pick, Static, in_order


class Hedging(Static):
    """Applies each row's hedges, from right to left. Rows with the same hedges go together."""

    def __init__(self, hedges: Sequence[tuple[str, ...]]) -> None:
        self.kinds = list(dict.fromkeys(hedges)) if any(hedges) else []
        rows = [[row for row, own in enumerate(hedges) if own == kind] for kind in self.kinds]
        order = [row for members in rows for row in members]
        self.picks, self.restore = list(map(Pick, rows)), Pick(in_order(order))

    def __call__(self, table: Tensor) -> Tensor:
        parts = []
        for kind, pick in zip(self.kinds, self.picks, strict=True):
            parts.append(pick(table))
            for hedge in reversed(kind):
                parts[-1] = HEDGES[hedge](parts[-1])
        return self.restore(torch.cat(parts)) if parts else table
