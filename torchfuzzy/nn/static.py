"""Tables that follow from a system's structure, and so never change in training."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor


def floats(values: Any) -> Tensor:
    """A table of numbers, in full precision until :meth:`Static.to` casts it."""
    return torch.tensor(values, dtype=torch.float64, device="cpu")


def ints(values: Any) -> Tensor:
    """A table of indices."""
    return torch.tensor(values, dtype=torch.int64, device="cpu")


def in_order(rows: Sequence[int]) -> list[int]:
    """Where each of ``0, 1, 2, ...`` stands in ``rows``."""
    return sorted(range(len(rows)), key=rows.__getitem__)


class Static:
    """Base of the objects that hold such tables.

    They are not buffers, so casting a model or averaging its weights cannot damage them.
    """

    def to(self, dtype: torch.dtype, device: torch.device) -> Self:
        """A copy whose tables are on ``device``, with numbers in ``dtype``."""

        def move(value: Any) -> Any:
            if isinstance(value, Tensor):
                return value.to(device, dtype if value.is_floating_point() else None)
            if isinstance(value, Static):
                return value.to(dtype, device)
            if isinstance(value, list) and value and isinstance(value[0], Tensor | Static | list):
                return [move(item) for item in value]
            return value

        moved = copy.copy(self)
        vars(moved).update({name: move(value) for name, value in vars(self).items()})
        return moved


class Pick(Static):
    """Takes fixed rows of a tensor, as a view where they lie in one run."""

    def __init__(self, rows: Sequence[Any] | Tensor) -> None:
        index = rows if isinstance(rows, Tensor) else ints(rows)
        self.shape, self.index = tuple(index.shape), index.flatten()
        self.count = len(self.index)
        in_a_run = self.count and bool((self.index.diff() == 1).all())
        self.start = int(self.index[0]) if in_a_run else None

    def __call__(self, source: Tensor) -> Tensor:
        if self.start is None:
            source = source.index_select(0, self.index)
        elif self.count != source.shape[0]:
            source = source.narrow(0, self.start, self.count)
        return source if len(self.shape) == 1 else torch.unflatten(source, 0, self.shape)
