"""Tables that follow from a system's structure, and so never change in training."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor


def floats(values: Any) -> Tensor:
    """A table of numbers, in full precision until :meth:`ConstantTables.to` casts it."""
    return torch.tensor(values, dtype=torch.float64, device="cpu")


def ints(values: Any) -> Tensor:
    """A table of indices."""
    return torch.tensor(values, dtype=torch.int64, device="cpu")


def inverse_order(rows: Sequence[int]) -> list[int]:
    """Where each of ``0, 1, 2, ...`` stands in ``rows``."""
    return sorted(range(len(rows)), key=rows.__getitem__)


def concatenated(parts: list[Tensor]) -> Tensor:
    """``torch.cat``, without the copy where there is one part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def moved(value: Any, dtype: torch.dtype, device: torch.device) -> Any:
    """``value``, with the tensors in it sent from the host to ``device``, and their numbers in ``dtype``."""
    if isinstance(value, Tensor):
        return value.to(device, dtype if value.is_floating_point() else None, non_blocking=device.type == "cuda")
    if isinstance(value, ConstantTables):
        return value.to(dtype, device)
    is_table_list = isinstance(value, list) and value and isinstance(value[0], Tensor | ConstantTables | tuple)
    if is_table_list or isinstance(value, tuple):
        return getattr(value, "_make", type(value))([moved(item, dtype, device) for item in value])
    return value


class ConstantTables:
    """Base of the objects that hold tables. These are not buffers, so casting or averaging cannot damage them."""

    def to(self, dtype: torch.dtype, device: torch.device) -> Self:
        """A copy whose tables are on ``device``, with numbers in ``dtype``."""
        result = copy.copy(self)
        vars(result).update({name: moved(value, dtype, device) for name, value in vars(self).items()})
        return result


class PreciseTables(ConstantTables):
    """Tables that stay in float64 on the CPU, so that a trained model and its saved file round alike."""

    dtype = torch.float64

    def to(self, dtype: torch.dtype, device: torch.device) -> Self:
        result = super().to(torch.float64 if device.type == "cpu" else dtype, device)
        result.dtype = dtype
        return result


class RowIndex(ConstantTables):
    """Takes fixed rows of a tensor, as a view where they lie in one run."""

    def __init__(self, rows: Sequence[Any] | Tensor) -> None:
        index = rows if isinstance(rows, Tensor) else ints(rows)
        self.shape = tuple(index.shape)
        self.index = index.flatten()
        self.count = len(self.index)
        is_one_run = self.count and bool((self.index.diff() == 1).all())
        self.start = int(self.index[0]) if is_one_run else None

    def __call__(self, source: Tensor) -> Tensor:
        if self.start is None:
            source = source.index_select(0, self.index)
        elif self.count != source.shape[0]:
            source = source.narrow(0, self.start, self.count)
        return source if len(self.shape) == 1 else torch.unflatten(source, 0, self.shape)
