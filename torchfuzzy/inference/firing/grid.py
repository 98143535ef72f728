"""Grids of rules: only the few cells around a row can fire, so the cost does not depend on the rule count."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchfuzzy.functional.norms import NORMS, minimum, outer
from torchfuzzy.functional.numerics import is_untracked
from torchfuzzy.inference.constants import ConstantTables, RowIndex, ints
from torchfuzzy.inference.firing.dense import Firing
from torchfuzzy.inference.firing.partitions import Partition, WindowDegrees, partition
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.spec import Polygon, System

_MAX_CELLS = 2**22
_LOOKUP_COST = 9
"""A cell that is looked up costs about as much as this many conditions of the general form."""


class GridLayout(NamedTuple):
    """Each rule's cell, as a term for each input; and those inputs' terms."""

    cells: dict[int, dict[str, str]]
    partitions: list[Partition]


def find_grid(system: System, bank: TermBank) -> GridLayout | None:
    """The rules that name one straight-edged term for each of the same inputs, if looking them up is cheaper."""
    cells: dict[int, dict[str, str]] = {}
    for index, rule in enumerate(system.rules):
        cell = {c.variable: c.term for c in rule.conditions if c.is_plain}
        is_cell = rule.is_conjunction and 0 < len(cell) == len(rule.conditions)
        if is_cell and all(isinstance(bank.term(key), Polygon) and not bank.is_free(key) for key in cell.items()):
            cells[index] = cell
    if not cells:
        return None
    names = Counter(frozenset(cell) for cell in cells.values()).most_common(1)[0][0]
    cells = {index: cell for index, cell in cells.items() if cell.keys() == names}
    used = [dict.fromkeys((name, cell[name]) for cell in cells.values()) for name in bank.variables if name in names]
    if math.prod(map(len, used)) > _MAX_CELLS:
        return None
    partitions = [partition(bank, list(keys)) for keys in used]
    is_cheaper = _LOOKUP_COST * math.prod(each.window for each in partitions) < len(cells) * len(names)
    return GridLayout(cells, partitions) if is_cheaper else None


class GridFiring(ConstantTables):
    """Finds each input's window of terms, joins them into strengths ``(corners, batch)``, and looks up their rules.

    A cell's number is ``Σ stride × rank of its term``. A cell without a rule points one past the last rule.
    """

    name = "grid"

    def __init__(self, system: System, bank: TermBank, layout: GridLayout, groups: Sequence[list[int]]) -> None:
        cells, partitions = layout
        self.conjunction = system.conjunction
        self.group_count = len(groups)
        self.windows = [each.window for each in partitions]
        self.columns = RowIndex([list(bank.variables).index(each.keys[0][0]) for each in partitions])
        sizes = [len(each.keys) for each in partitions]
        strides = [math.prod(sizes[column + 1 :]) for column in range(len(sizes))]
        self.degrees = WindowDegrees(bank, partitions, strides)
        jumps = [ints(range(size)).unsqueeze(1) * stride for size, stride in zip(self.windows, strides, strict=True)]
        self.corners = outer(torch.add, jumps).int()
        parts = {k: rank * s for each, s in zip(partitions, strides, strict=True) for rank, k in enumerate(each.keys)}
        rule_at = {sum(parts[key] for key in cell.items()): index for index, cell in cells.items()}
        self.rules = set(rule_at.values())
        self.rule_at = ints([len(system.rules)]).repeat(math.prod(sizes))
        self.rule_at[list(rule_at)] = ints(list(rule_at.values()))
        groups_of: list[list[int]] = [[] for _ in range(len(system.rules) + 1)]
        for group, members in enumerate(groups):
            for index in self.rules.intersection(members):
                groups_of[index].append(group)
        self.group_at = [
            ints([own[rank] if rank < len(own) else len(groups) for own in groups_of])[self.rule_at]
            for rank in range(max(map(len, groups_of)))
        ]
        # The cells that are in no group fall to a spare one.
        self.has_spare = any(bool((group_at == len(groups)).any()) for group_at in self.group_at) or not self.group_at
        self.width = max(2 * self.degrees.width, 2 * len(self.corners), len(groups))

    def prepare(self, values: Tensor, weights: Tensor | None, matrix: Tensor | None) -> Any:
        weight_at = None if weights is None else pad(weights, (0, 1))[self.rule_at]
        return self.degrees.prepare(values), weight_at, None if matrix is None else pad(matrix, (0, 1))

    def __call__(self, tables: Any, x: Tensor) -> Firing:
        lines, weight_at, matrix = tables
        maxima = sums = x[:0]
        degrees, first_cell = self.degrees(lines, self.columns(x))
        windows = [own[:size] if size < len(own) else own for own, size in zip(degrees, self.windows, strict=True)]
        strengths = outer(minimum if self.conjunction == "min" else NORMS[self.conjunction].pair, windows)
        cells = (first_cell + self.corners).flatten()
        if weight_at is not None:
            strengths = strengths * weight_at.index_select(0, cells).view_as(strengths)
        if self.group_count:
            maxima = strengths.new_zeros(self.group_count + self.has_spare, strengths.shape[1])
            scatter = Tensor.scatter_reduce_ if is_untracked() else Tensor.scatter_reduce
            for group_at in self.group_at:
                maxima = scatter(maxima, 0, group_at.index_select(0, cells).view_as(strengths), strengths, "amax")
            maxima = maxima[:-1] if self.has_spare else maxima
        if matrix is not None:
            rules = self.rule_at.index_select(0, cells).expand(len(matrix), -1)
            sums = (matrix.gather(1, rules).view(len(matrix), *strengths.shape) * strengths).sum(1)
        return Firing(maxima, sums)
