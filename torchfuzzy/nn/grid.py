"""Grids of rules: only the few cells around a row can fire, so the cost does not depend on the rule count."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from torchfuzzy.functional.memberships import polygon
from torchfuzzy.functional.norms import NORMS, outer
from torchfuzzy.nn.bank import Key, Shapes, TermBank
from torchfuzzy.nn.dense import Reader
from torchfuzzy.nn.static import Pick, Static, floats, ints
from torchfuzzy.spec import Polygon, System

_MAX_CELLS = 2**22
_LOOKUP_COST = 9
"""A cell that is looked up costs about as much as this many conditions of the general form."""


def _window(terms: Sequence[Polygon]) -> int:
    """The fewest consecutive terms that always hold all those above zero."""
    corners = [term.corners for term in terms]
    ends = [max(other[3] for other in corners[: index + 1]) for index in range(len(corners))]
    size = 1
    cliffs = {d for _, _, c, d in corners if c == d}
    for last, (a, *_) in enumerate(corners):
        # A term that ends where another starts is at zero there, unless its edge is vertical.
        while last >= size and (ends[last - size] > a or (ends[last - size] == a and a in cliffs)):
            size += 1
    return size


class Grid(Static):
    """The rules that name one straight-edged term for each of the same inputs."""

    @classmethod
    def find(cls, system: System, bank: TermBank, groups: Sequence[list[int]]) -> Self | None:
        """The system's grid, if it has one that is cheaper than the general form."""
        cells: dict[int, dict[str, str]] = {}
        for index, rule in enumerate(system.rules):
            cell = {c.variable: c.term for c in rule.conditions if c.is_plain}
            if rule.is_conjunction and 0 < len(cell) == len(rule.conditions):
                keys = cell.items()
                if all(isinstance(bank.term(key), Polygon) and not bank.is_free(key) for key in keys):
                    cells[index] = cell
        if not cells:
            return None
        names = Counter(frozenset(cell) for cell in cells.values()).most_common(1)[0][0]
        cells = {index: cell for index, cell in cells.items() if cell.keys() == names}
        scales, windows = [], []
        for name in (name for name in bank.variables if name in names):
            used = dict.fromkeys(cell[name] for cell in cells.values())
            terms = {key: t for key in ((name, u) for u in used) if isinstance(t := bank.term(key), Polygon)}
            scales.append(sorted(terms, key=lambda key: terms[key].corners))
            windows.append(_window([terms[key] for key in scales[-1]]))
        cheaper = _LOOKUP_COST * math.prod(windows) < len(cells) * len(names)
        if not cheaper or math.prod(map(len, scales)) > _MAX_CELLS:
            return None
        return cls(system, bank, groups, cells, scales, windows)

    def __init__(
        self,
        system: System,
        bank: TermBank,
        groups: Sequence[list[int]],
        cells: dict[int, dict[str, str]],
        scales: list[list[Key]],
        windows: list[int],
    ) -> None:
        self.conjunction, self.windows, self.group_count = system.conjunction, windows, len(groups)
        sizes = list(map(len, scales))
        self.size, deepest = max(sizes), max(windows)
        self.shapes = Shapes(bank, [key for s in scales for key in s + s[-1:] * (self.size - len(s))])
        self.columns = Pick([list(bank.variables).index(scale[0][0]) for scale in scales])
        # The window moves on by one term each time that x reaches the foot of the first term beyond it.
        feet, never = [], []
        for scale, window in zip(scales, windows, strict=True):
            later = scale[window:] + scale[-1:] * (self.size - min(windows) - len(scale[window:]))
            feet.append([bank.places(key)[0] for key in later])
            never.append([0.0 if step < len(scale) - window else math.inf for step in range(len(later))])
        self.feet, self.never = Pick(feet), floats(never)
        self.steps = ints([[[min(step, window - 1)] for step in range(deepest)] for window in windows])
        strides = [math.prod(sizes[column + 1 :]) for column in range(len(sizes))]
        self.strides = floats([strides])
        jumps = [ints(range(window)).unsqueeze(1) * s for window, s in zip(windows, strides, strict=True)]
        self.corners = outer(torch.add, jumps).int()
        offsets = {key: rank * s for scale, s in zip(scales, strides, strict=True) for rank, key in enumerate(scale)}
        rule_at = {sum(offsets[key] for key in cell.items()): index for index, cell in cells.items()}
        self.rules = set(rule_at.values())
        self.rule_at = ints([len(system.rules)]).repeat(math.prod(sizes))
        self.rule_at[list(rule_at)] = ints(list(rule_at.values()))
        belongs: list[list[int]] = [[] for _ in range(len(system.rules) + 1)]
        for group, members in enumerate(groups):
            for index in self.rules.intersection(members):
                belongs[index].append(group)
        self.group_at = [
            ints([found[layer] if layer < len(found) else len(groups) for found in belongs])[self.rule_at]
            for layer in range(max(map(len, belongs)))
        ]
        self.width = max(2 * len(sizes) * self.size, 2 * len(self.corners), len(groups))

    def bind(self, values: Tensor, weights: Tensor | None, matrix: Tensor | None) -> Reader:
        curve = polygon(self.shapes(values).unflatten(1, (len(self.windows), self.size, 1)))
        feet = (self.feet(values.detach()).nan_to_num(0.0) + self.never).unsqueeze(2)
        pair = NORMS[self.conjunction].pair
        weight_at = None if weights is None else torch.nn.functional.pad(weights, (0, 1))[self.rule_at]
        rows = None if matrix is None else torch.nn.functional.pad(matrix, (0, 1))

        def read(x: Tensor) -> tuple[Tensor | None, Tensor | None]:
            x = self.columns(x).unsqueeze(1)
            first = feet.shape[1] - (feet - x.detach()).sign().relu().sum(1)
            near = curve(x).gather(1, first.long().unsqueeze(1) + self.steps)
            sides = [side[:size] if size < len(side) else side for side, size in zip(near, self.windows, strict=True)]
            strength = outer(pair, sides)
            cell = ((self.strides @ first).int() + self.corners).flatten()
            if weight_at is not None:
                strength = strength * weight_at.index_select(0, cell).view_as(strength)
            maxima = sums = None
            if self.group_count:
                maxima = strength.new_zeros(self.group_count + 1, strength.shape[1])
                for group_at in self.group_at:
                    maxima = maxima.scatter_reduce(
                        0, group_at.index_select(0, cell).view_as(strength), strength, "amax"
                    )
                maxima = maxima[:-1]
            if rows is not None:
                rule = self.rule_at.index_select(0, cell).expand(len(rows), -1)
                sums = (rows.gather(1, rule).view(len(rows), *strength.shape) * strength).sum(1)
            return maxima, sums

        return read
