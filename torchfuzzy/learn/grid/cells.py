"""Where rows fall in the grid that a partition's terms span."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.functional.norms import NORMS, T_NORMS, outer
from torchfuzzy.learn.partition import Partition
from torchfuzzy.limits import MAX_GRID_INPUTS

CHUNK_ROWS = 2**16


def check_width(inputs: int) -> None:
    """Refuse a table too wide for a grid."""
    if inputs > MAX_GRID_INPUTS:
        raise FuzzyError(
            f"The table has {inputs} input columns, and a grid takes at most {MAX_GRID_INPUTS}: each row would "
            f"touch 2^{inputs} rules. Choose up to {MAX_GRID_INPUTS} columns."
        )


def strides(partition: Partition) -> list[int]:
    """How far a cell's number moves with each input's term."""
    sizes = partition.sizes
    return [math.prod(sizes[column + 1 :]) for column in range(len(sizes))]


def _take(values: Tensor, places: Tensor) -> Tensor:
    """``values.take(places)``, in half the time."""
    return values.index_select(0, places.flatten()).view_as(places)


class Contributions(NamedTuple):
    """What each row gives to the cells around it.

    A row lies in one *box* between neighbouring centres, and the cells are the box's corners.

    Attributes:
        cells: The numbers of the cells that may be touched, sorted.
        slots: ``(corners, boxes)``, indices into ``cells``.
        box: ``(corners, rows)``, each row's box, the same for every corner.
        degree: ``(corners, rows)``, the t-norm of the row's memberships in that corner's cell.
    """

    cells: Tensor
    slots: Tensor
    box: Tensor
    degree: Tensor

    def sum_by_cell(self, values: Tensor) -> Tensor:
        """Sum ``values`` ``(corners, rows)`` by cell."""
        by_box = values.new_zeros(self.slots.shape).scatter_add_(1, self.box, values)
        return values.new_zeros(len(self.cells)).scatter_add_(0, self.slots.flatten(), by_box.flatten())

    def gather_corners(self, values: Tensor) -> Tensor:
        """``values``, one for each cell, at each row's corners."""
        return _take(values, self.slots).gather(1, self.box)


def _distinct(numbers: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """``unique`` with the inverse, without a sort where all numbers are below a small ``limit``."""
    if limit > 8 * numbers.numel():
        return numbers.unique(return_inverse=True)
    present = torch.bincount(numbers.flatten()).sign()
    return present.nonzero()[:, 0], _take(present.cumsum(0) - 1, numbers)


def contributions(partition: Partition, columns: Tensor, conjunction: str) -> Contributions:
    """Each row's contribution to the at most 2^inputs cells around it. ``columns`` is ``(inputs, rows)``."""
    check_choice("conjunction", conjunction, T_NORMS)
    check_width(len(columns))
    lower, part = partition.locate(columns)
    steps = strides(partition)
    sizes = partition.sizes
    varying = [column for column, size in enumerate(sizes) if size > 1]
    sides = [torch.stack([1 - part[column], part[column]]) for column in varying]
    degree = outer(NORMS[conjunction].pair, sides or [torch.ones_like(part[:1])])
    jumps = [lower.new_tensor([[0], [steps[column]]]) for column in varying]
    corners = outer(torch.add, jumps or [lower.new_zeros(1, 1)])
    base = (lower * lower.new_tensor(steps).unsqueeze(1)).sum(0)
    boxes, box = _distinct(base, math.prod(sizes))
    return Contributions(*_distinct(boxes + corners, math.prod(sizes)), box.expand_as(degree), degree)


def best_terms(partition: Partition, x: Tensor) -> tuple[Tensor, Tensor]:
    """Each value's best term ``(inputs, rows)``, and the product of each row's memberships in them."""
    lower, part = partition.locate(partition.columns(x))
    return lower + (part > 0.5), torch.maximum(part, 1 - part).prod(0)


def best_cells(partition: Partition, x: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's best cell, and how well the row fits it."""
    cells = x.new_empty(len(x), dtype=torch.long)
    fit = x.new_empty(len(x), dtype=torch.float64)
    steps = cells.new_tensor(strides(partition)).unsqueeze(1)
    for start in range(0, len(x), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        terms, fit[rows] = best_terms(partition, x[rows])
        cells[rows] = (terms * steps).sum(0)
    return cells, fit
