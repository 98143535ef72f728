"""The exact centroid of straight-edged terms, in the cheapest form that they and the operators allow."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Self

from torch import Tensor

from torchfuzzy.functional import integrals, slabs
from torchfuzzy.functional.cells import scaled_cells
from torchfuzzy.functional.memberships import Curve
from torchfuzzy.nn.bank import Key, Shapes, TermBank, inner_range
from torchfuzzy.nn.heads import BoundHead, Concluded, Head, Quotient, State
from torchfuzzy.nn.static import Pick, ints
from torchfuzzy.spec import Polygon
from torchfuzzy.spec.operators import Method

type Corners = tuple[float, float, float, float]

_MAX_PAIRS = 400
"""Overlapping pairs of straight-edged terms, past which quadrature replaces exact integration."""


def _is_chain(corners: Sequence[Corners], *, clipped: bool) -> bool:
    """Whether each term meets only its neighbours, where its falling edge crosses their rising one."""
    if any(left[3] > right[0] for left, right in zip(corners, corners[2:], strict=False)):
        return False
    if clipped:
        return all(a[2] <= b[1] and all(map(float.__le__, a, b, strict=False)) for a, b in pairwise(corners))
    return all(a[2] <= b[0] and a[3] <= b[1] for a, b in pairwise(corners))


class Centroid(Head):
    """From the strengths of ``groups`` of rules to the centroid.

    Under max aggregation a group is all the rules of one term. Otherwise each rule is a group of its own.
    """

    @classmethod
    def find(cls, method: Method, bank: TermBank, rules: Concluded, *, fast: bool) -> Self | None:
        """The head, unless a term is curved or too many overlap."""
        corners = {key: term.corners for key in rules if isinstance(term := bank.term(key), Polygon)}
        if len(corners) < len(rules):
            return None
        head = cls(method, bank, rules, corners, fast=fast)
        return head if head.form else None

    def __init__(
        self, method: Method, bank: TermBank, rules: Concluded, corners: dict[Key, Corners], *, fast: bool
    ) -> None:
        keys, variable = sorted(corners, key=corners.__getitem__), bank.variables[next(iter(rules))[0]]
        self.variables, self.quotient, self.fast = (variable,), Quotient([variable]), fast
        self.clipped, by_term = method.implication == "min", method.aggregation == "max"
        self.scaling = "fades" if self.clipped else "none"
        self.low, self.high = inner_range(variable)
        self.is_inside = all(variable.range[0] <= a and d <= variable.range[1] for a, _, _, d in corners.values())
        free = any(map(bank.is_free, keys))
        self.overhangs = free or any(
            a < end < b or c < end < d for a, b, c, d in corners.values() for end in variable.range
        )
        self.groups = [rules[key] for key in keys] if by_term else [[i] for key in keys for i in rules[key]]
        self.shapes = Shapes(bank, keys if by_term else [key for key in keys for _ in rules[key]])
        self.form = None
        if not by_term:
            self.form = "sum"
        elif fast and not self.overhangs and _is_chain([corners[key] for key in keys], clipped=self.clipped):
            self.form = "chain"
            if self.clipped:
                self.shapes.numbers = Pick(slabs.chain_slabs(bank.table(keys)))
        elif len(keys) <= _MAX_PAIRS:
            ranks = combinations(range(len(keys)), 2)
            pairs = [(i, j) for i, j in ranks if free or corners[keys[i]][3] > corners[keys[j]][0]]
            if len(pairs) <= _MAX_PAIRS:
                self.form, self.pairs = "breakpoints", ints(pairs).reshape(-1, 2).T
        self.reads_values = self.form == "breakpoints"

    def bind(self, state: State) -> BoundHead:
        integrate, width = self._integrals(state.outputs, eager=state.eager and self.fast)

        def finish(levels: Tensor, _: Tensor, __: Tensor) -> Tensor:
            area, moment = integrate(state.clipping(levels) if self.clipped else levels).chunk(2)
            return self.quotient(moment, area)

        return BoundHead(finish, None, width)

    def _integrals(self, values: Tensor, *, eager: bool) -> tuple[Curve, int]:
        """The function, and how many numbers it holds for each row. ``eager`` lets it read ``values``."""
        count = len(self.groups)
        corners, ends = self.shapes(values), (self.low, self.high)
        if self.form == "sum":
            return slabs.clipped_sum(corners, *ends, overhangs=self.overhangs), count * (1 + 4 * self.overhangs)
        if self.form == "chain":
            chain = slabs.clipped_chain if self.clipped else slabs.scaled_chain
            return chain(corners if self.is_inside else corners.clamp(*ends)), 2 * count
        if eager and not self.clipped:
            return scaled_cells(corners, *ends)
        if eager and self.clipped:
            return slabs.clipped_arrangement(corners, *ends), 4 * (count + self.pairs.shape[1])
        function = integrals.between_breakpoints(corners, self.pairs, *ends, clipped=self.clipped)
        return function, 4 * count * (6 * count + 8 * self.pairs.shape[1])
