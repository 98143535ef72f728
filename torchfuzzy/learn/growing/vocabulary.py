"""The conditions that the search may use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from torchfuzzy.learn.growing.styles import Style
from torchfuzzy.nn import memberships
from torchfuzzy.spec import Variable

type Premise = tuple[tuple[int, bool], ...]
"""Conditions, each the number of a term and whether it is negated."""


@dataclass(frozen=True)
class Vocabulary:
    """Terms that the search can move, which are ramps from 0 to 1 between two knots, and then fixed ones.

    Attributes:
        columns: Each input, from 0 to 1 over its range, and then each fixed term's membership.
        column: The column that each term reads. A fixed term is a ramp from 0 to 1 on its own column.
        input: The input that each term is about, or a negative number for the premise of a user's rule.
        start: Each term's first knots, ``(terms, 2)``.
        names: The fixed terms' names, by their numbers.
    """

    columns: np.ndarray
    column: np.ndarray
    input: np.ndarray
    start: np.ndarray
    names: dict[int, str]

    @classmethod
    def of(cls, inputs: Sequence[Variable], x: np.ndarray, given: np.ndarray, style: Style) -> Vocabulary:
        """For ``x`` ``(inputs, rows)`` with no gaps, and the firing ``given`` of the user's rules."""
        low, high = np.array([variable.range for variable in inputs]).T[..., None]
        columns, terms, names = [((x - low) / (high - low)).clip(0, 1)], [], {}
        for index, (variable, column) in enumerate(zip(inputs, columns[0], strict=True)):
            if not variable.terms:
                distinct = np.unique(column)
                ends = np.quantile(distinct if len(distinct) <= 8 else column, style.quantiles, method="nearest")
                after = distinct[np.searchsorted(distinct, ends[:, 0] + 1e-3, "right").clip(max=len(distinct) - 1)]
                ends[:, 1] = np.maximum(ends[:, 1], after)
                terms += [(index, index, a, b) for a, b in np.unique(ends, axis=0) if b - a > 1e-3]
        place = len(inputs)
        for index, variable in enumerate(inputs):
            if variable.terms:
                columns.append(memberships(variable, torch.from_numpy(x[index])).numpy().T)
            for name in variable.terms:
                names[len(terms)] = name
                terms.append((place, index, 0, 1))
                place += 1
        terms += [(place + rule, -1 - rule, 0, 1) for rule in range(len(given))]
        table = np.array(terms, dtype=float).reshape(-1, 4)
        reads, about = table[:, :2].T.astype(int)
        return cls(np.concatenate([*columns, given]), reads, about, table[:, 2:], names)

    @property
    def ramps(self) -> int:
        """How many terms can move. They come first."""
        return int((self.input >= 0).sum()) - len(self.names)

    def on_rows(self, rows: np.ndarray) -> Vocabulary:
        """The same terms on some of the rows."""
        return replace(self, columns=np.ascontiguousarray(self.columns[:, rows], dtype=np.float32))

    def degrees(self, terms: np.ndarray, knots: np.ndarray) -> np.ndarray:
        """The memberships ``(terms, rows)`` of ``terms`` with these ``knots``."""
        a, b = knots.T[..., None].astype(self.columns.dtype)
        degree = self.columns[self.column[terms]]
        degree -= a
        degree *= 1 / (b - a)
        return degree.clip(0, 1, out=degree)


class Wiring:
    """Premises as a table of rows in ``[degrees, 1 - degrees, ones]`` of the terms that they use."""

    def __init__(self, premises: Sequence[Premise]) -> None:
        self.terms = np.array(sorted({term for premise in premises for term, _ in premise}), dtype=int)
        count, row = len(self.terms), {int(term): place for place, term in enumerate(self.terms)}
        self.rows = np.full((max(1, *map(len, premises)), len(premises)), 2 * count)
        self.signs = np.zeros((count, self.rows.size), dtype=np.float32)
        for rule, premise in enumerate(premises):
            for slot, (term, negated) in enumerate(premise):
                self.rows[slot, rule] = row[term] + count * negated
                self.signs[row[term], slot * len(premises) + rule] = 1 - 2 * negated

    def truths(self, degrees: np.ndarray) -> np.ndarray:
        """Each condition's truth, ``(slots, rules, rows)``."""
        table = np.empty((2 * len(degrees) + 1, degrees.shape[1]), degrees.dtype)
        table[: len(degrees)], table[-1] = degrees, 1
        np.subtract(1, degrees, out=table[len(degrees) : -1])
        return table[self.rows]
