"""Sums over rows that several processes hold between them."""

from typing import Any

import torch.distributed as dist
from torch import Tensor


def gathered[T](value: T, distributed: bool) -> list[T]:
    """Every rank's ``value``, in rank order. Tensors in it must be on the CPU."""
    if not distributed:
        return [value]
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def total(value: Tensor, distributed: bool) -> Tensor:
    """The sum of ``value`` over all ranks. Each adds in the same order, so all get the same bits."""
    if not distributed:
        return value
    first, *others = gathered(value.cpu(), distributed)
    return sum(others, first).to(value.device)
