"""The inputs as the search sees them, and the conditions that each offers."""

from itertools import pairwise

import numpy as np

from torchfuzzy.learn.additive.search.rules import LEAST_ROWS, MAX_TERMS, Choice, Edge, Run

_LEVELS = (0.0, 0.03, 0.12, 0.25, 0.37, 0.5, 0.63, 0.75, 0.88, 0.97, 1.0)
"""The quantiles at which a knot may start."""

_FIRST_EDGES = (
    *((0.0, 1.0), (0.03, 0.97), (0.12, 0.88), (0.25, 0.75), (0.03, 0.5), (0.5, 0.97), (0.0, 0.25), (0.75, 1.0)),
    *((0.03, 0.75), (0.25, 0.97), (0.25, 0.5), (0.5, 0.75), (0.0, 0.03), (0.97, 1.0)),
)
"""Between which of those an unused input offers an edge."""

_MAX_SINGLES = 50


class NumericColumn:
    """A column of numbers, standardised to ``(x - origin) / unit``, whose partition is learned.

    Attributes:
        grid: Where a knot may start.
        least_gap: How near two knots may come.
        direction: 1 or -1 if the prediction may only rise or only fall with it, else 0.
    """

    def __init__(self, index: int, values: np.ndarray, weights: np.ndarray, direction: int) -> None:
        self.index = index
        self.direction = direction
        order = values.argsort()
        ordered = values[order]
        shares = weights[order].cumsum() / weights.sum()
        quantiles = ordered[np.searchsorted(shares, np.array(_LEVELS) - 1e-9).clip(max=len(values) - 1)]
        self.origin = float(quantiles[len(_LEVELS) // 2])
        self.unit = float(quantiles[-2] - quantiles[1]) or float(ordered[-1] - ordered[0]) or 1.0
        self.is_whole = bool((ordered == ordered.round()).all())
        self.values = self.scaled(values)
        self.distinct = np.unique(self.values)
        self.low = float(self.distinct[0])
        self.high = float(self.distinct[-1])
        at = dict(zip(_LEVELS, self.scaled(quantiles).tolist(), strict=True))
        edges = [(at[left], at[right]) for left, right in _FIRST_EDGES]
        edges += self._jumps(self.scaled(ordered))
        if len(self.distinct) <= len(_LEVELS):
            edges += pairwise(self.distinct.tolist())
        self.least_gap = 0.999 * max(0.01, min(1.0, float(np.diff(self.distinct).min(initial=1.0))))
        self.first_edges = [edge for edge in dict.fromkeys(edges) if edge[1] - edge[0] >= self.least_gap]
        self.grid = sorted({*at.values(), *(knot for edge in self.first_edges for knot in edge)})

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Values on the standardised axis."""
        return ((values - self.origin) / self.unit).clip(-1e6, 1e6)

    @staticmethod
    def _jumps(ordered: np.ndarray) -> list[Edge]:
        """The widest empty stretch, and the two tails, each with just enough rows beyond it for a rule."""
        if len(ordered) < 4 * LEAST_ROWS:
            return []
        widest = LEAST_ROWS + int(np.diff(ordered[LEAST_ROWS - 1 : 1 - LEAST_ROWS]).argmax())
        pairs = [(widest - 1, widest), (LEAST_ROWS, 3 * LEAST_ROWS), (-3 * LEAST_ROWS, -LEAST_ROWS)]
        return [(float(ordered[left]), float(ordered[right])) for left, right in pairs]

    def offers(self, knots: list[float]) -> list[Run]:
        """The conditions that fit a partition with these ``knots``, or with one more. Complements are left out."""
        if not knots:
            return [Run(self.index, edge, None) for edge in self.first_edges]
        edges = list(pairwise(knots))
        middles = [] if self.direction else [Run(self.index, *pair) for pair in pairwise(edges)]
        for knot in self.grid if len(knots) < MAX_TERMS else ():
            if min(abs(knot - other) for other in knots) >= self.least_gap:
                below = [(other, knot) for other in knots if other < knot][-1:]
                edges += below + [(knot, other) for other in knots if other > knot][:1]
        return [Run(self.index, edge, None) for edge in edges] + middles


class ChoiceColumn:
    """A column whose terms are fixed: ``codes`` ``(rows,)`` of ``count`` categories, or ``degrees`` ``(count, rows)``.

    An ordered one offers runs. With a ``direction`` it offers nothing else.
    """

    def __init__(self, index: int, values: np.ndarray, count: int, *, is_ordered: bool, direction: int) -> None:
        self.index = index
        self.values = values
        self.count = count
        self.is_ordered = is_ordered
        self.direction = direction
        self.has_sets = values.ndim == 1 and not is_ordered and count > 3

    def degrees(self, choice: Choice) -> np.ndarray:
        """How true a condition is, ``(rows,)``."""
        if self.values.ndim == 2:
            total = self.values[list(choice.members)].sum(0)
        else:
            is_member = np.zeros(self.count + 1)  # The last is for -1, which is no category.
            is_member[list(choice.members)] = 1.0
            total = is_member[self.values]
        return 1 - total if choice.negated else total

    def offers(self, knots: list[float]) -> list[Choice]:
        """Its runs and its single terms. Complements are left out, and larger sets come from the residuals."""
        if not self.is_ordered:
            codes = range(self.count if self.count <= _MAX_SINGLES else 0)
            # Names such as grades often sort in their natural order.
            firsts = [tuple(range(code + 1)) for code in codes[1:-1] if self.has_sets]
            return [Choice(self.index, members) for members in [*zip(codes), *firsts]]
        runs = [Choice(self.index, tuple(range(first, self.count))) for first in range(1, self.count)]
        middles = [] if self.direction else [Choice(self.index, (code,)) for code in range(1, self.count - 1)]
        return runs + middles


type Column = NumericColumn | ChoiceColumn
