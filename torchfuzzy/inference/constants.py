"""Tables that follow from a system's structure, and so never change in training."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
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


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """``value`` with ``function`` applied to each tensor and each :class:`ConstantTables` in its lists and tuples."""
    if isinstance(value, Tensor | ConstantTables):
        return function(value)
    is_table_list = isinstance(value, list) and value and isinstance(value[0], Tensor | ConstantTables | tuple)
    if is_table_list or isinstance(value, tuple):
        return getattr(value, "_make", type(value))([_mapped(function, item) for item in value])
    return value


def _moved(dtype: torch.dtype, device: torch.device, table: Tensor | ConstantTables) -> Any:
    if isinstance(table, Tensor):
        return table.to(device, dtype if table.is_floating_point() else None)
    return table.to(dtype, device)


def _each_tensor(function: Callable[[Tensor], Any], table: Tensor | ConstantTables) -> Any:
    return function(table) if isinstance(table, Tensor) else table.mapped(partial(_each_tensor, function))


def uploaded(tables: Any, dtype: torch.dtype, device: torch.device) -> Any:
    """``tables`` from the host on ``device``, by one copy of all numbers and one of all indices. Neither blocks."""
    tables = _mapped(partial(_moved, dtype, torch.device("cpu")), tables)
    if device.type == "cpu":
        return tables
    tensors: list[Tensor] = []
    _mapped(partial(_each_tensor, tensors.append), tables)
    sent = {}
    for is_float in {tensor.is_floating_point() for tensor in tensors}:
        kind = [tensor for tensor in tensors if tensor.is_floating_point() == is_float]
        packed = torch.cat([tensor.flatten() for tensor in kind]).to(device, non_blocking=device.type == "cuda")
        for tensor, part in zip(kind, packed.split([tensor.numel() for tensor in kind]), strict=True):
            sent[tensor] = part.view(tensor.shape).to(tensor.dtype)
    return _mapped(partial(_each_tensor, sent.__getitem__), tables)


class ConstantTables:
    """Base of the objects that hold tables. These are not buffers, so casting or averaging cannot damage them."""

    def mapped(self, function: Callable[[Any], Any]) -> Self:
        """A copy with ``function`` applied to each table."""
        result = copy.copy(self)
        vars(result).update({name: _mapped(function, value) for name, value in vars(self).items()})
        return result

    def to(self, dtype: torch.dtype, device: torch.device) -> Self:
        """A copy whose tables are on ``device``, with numbers in ``dtype``."""
        return self.mapped(partial(_moved, dtype, device))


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
