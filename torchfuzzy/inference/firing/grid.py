"""Grids of rules: only the few cells around a row can fire, so the cost does not depend on the rule count."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchfuzzy.functional.memberships import between_edges, sloped_edges
from torchfuzzy.functional.norms import NORMS, outer
from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats, ints
from torchfuzzy.inference.firing.dense import Firing
from torchfuzzy.inference.parameters.bank import Key, TermBank
from torchfuzzy.inference.parameters.groups import TermGroup
from torchfuzzy.spec import Polygon, System

_MAX_CELLS = 2**22
_LOOKUP_COST = 9
"""A cell that is looked up costs about as much as this many conditions of the general form."""


class GridLayout(NamedTuple):
    """Each rule's cell, as a term for each input; each input's terms in order; and how many can hold at once."""

    cells: dict[int, dict[str, str]]
    partitions: list[list[Key]]
    windows: list[int]


def _window(terms: Sequence[Polygon]) -> int:
    """The fewest consecutive terms that always hold all those above zero."""
    corners = [term.corners for term in terms]
    ends = [max(other[3] for other in corners[: index + 1]) for index in range(len(corners))]
    vertical_edges = {d for _, _, c, d in corners if c == d}
    size = 1
    for last, (a, *_) in enumerate(corners):
        # A term that ends where another starts is at zero there, unless its edge is vertical.
        while last >= size and (ends[last - size] > a or (ends[last - size] == a and a in vertical_edges)):
            size += 1
    return size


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
    layout = GridLayout({index: cell for index, cell in cells.items() if cell.keys() == names}, [], [])
    for name in filter(names.__contains__, bank.variables):
        keys = dict.fromkeys((name, cell[name]) for cell in layout.cells.values())
        terms = {key: term for key in keys if isinstance(term := bank.term(key), Polygon)}
        layout.partitions.append(sorted(terms, key=lambda key: terms[key].corners))
        layout.windows.append(_window([terms[key] for key in layout.partitions[-1]]))
    is_cheaper = _LOOKUP_COST * math.prod(layout.windows) < len(layout.cells) * len(names)
    return layout if is_cheaper and math.prod(map(len, layout.partitions)) <= _MAX_CELLS else None


class GridFiring(ConstantTables):
    """Finds each input's window of terms, joins them into strengths ``(corners, batch)``, and looks up their rules.

    A cell's number is ``Σ stride × rank of its term``. A cell without a rule points one past the last rule.
    """

    name = "grid"

    def __init__(self, system: System, bank: TermBank, layout: GridLayout, groups: Sequence[list[int]]) -> None:
        cells, partitions, self.windows = layout
        self.conjunction = system.conjunction
        self.group_count = len(groups)
        sizes = list(map(len, partitions))
        self.size = max(sizes)
        self.terms = TermGroup(bank, [key for keys in partitions for key in keys + keys[-1:] * (self.size - len(keys))])
        self.columns = RowIndex([list(bank.variables).index(keys[0][0]) for keys in partitions])
        # A window moves on by one term each time that x reaches the foot of the first term beyond it.
        later = [keys[window:] for keys, window in zip(partitions, self.windows, strict=True)]
        steps = self.size - min(self.windows)
        self.feet = RowIndex([[bank.places(key)[0] for key in keys] + [0] * (steps - len(keys)) for keys in later])
        self.padding = floats([[0.0] * len(keys) + [math.inf] * (steps - len(keys)) for keys in later])
        self.offsets = ints([[[min(step, size - 1)] for step in range(max(self.windows))] for size in self.windows])
        strides = [math.prod(sizes[column + 1 :]) for column in range(len(sizes))]
        self.strides = floats(strides).unsqueeze(1)
        jumps = [ints(range(size)).unsqueeze(1) * stride for size, stride in zip(self.windows, strides, strict=True)]
        self.corners = outer(torch.add, jumps).int()
        parts = {k: rank * s for keys, s in zip(partitions, strides, strict=True) for rank, k in enumerate(keys)}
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
        self.width = max(2 * len(sizes) * self.size, 2 * len(self.corners), len(groups))

    def prepare(self, values: Tensor, weights: Tensor | None, matrix: Tensor | None) -> Any:
        sides = sloped_edges(self.terms(values).view(4, len(self.windows), self.size, 1))
        feet = (self.feet(values.detach()).nan_to_num(0.0) + self.padding).unsqueeze(2)
        weight_at = None if weights is None else pad(weights, (0, 1))[self.rule_at]
        return sides, feet, weight_at, None if matrix is None else pad(matrix, (0, 1))

    def __call__(self, tables: Any, x: Tensor) -> Firing:
        sides, feet, weight_at, matrix = tables
        maxima = sums = x[:0]
        x = self.columns(x).unsqueeze(1)
        first = feet.shape[1] - (feet - x.detach()).sign_().relu_().sum(1)
        degrees = between_edges(x, sides).gather(1, first.long().unsqueeze(1) + self.offsets)
        windows = [own[:size] if size < len(own) else own for own, size in zip(degrees, self.windows, strict=True)]
        strengths = outer(NORMS[self.conjunction].pair, windows)
        cells = ((first * self.strides).sum(0).int() + self.corners).flatten()
        if weight_at is not None:
            strengths = strengths * weight_at.index_select(0, cells).view_as(strengths)
        if self.group_count:
            maxima = strengths.new_zeros(self.group_count + 1, strengths.shape[1])
            for group_at in self.group_at:
                maxima = maxima.scatter_reduce(0, group_at.index_select(0, cells).view_as(strengths), strengths, "amax")
            maxima = maxima[:-1]
        if matrix is not None:
            rules = self.rule_at.index_select(0, cells).expand(len(matrix), -1)
            sums = (matrix.gather(1, rules).view(len(matrix), *strengths.shape) * strengths).sum(1)
        return Firing(maxima, sums)
