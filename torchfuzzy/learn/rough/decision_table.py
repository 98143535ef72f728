"""Rough sets: which features, and which values, a decision table needs to tell its classes apart."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from torchfuzzy.errors import FuzzyError

ANY = -1
EXACT_FEATURES = 16
MAX_TABLE_ROWS = 400
_GREEDY_STARTS = 24


@dataclass(frozen=True, eq=False)
class DecisionTable:
    """Rows of condition values, each with a decision.

    Attributes:
        values: Whole numbers, ``(rows, features)``. -1 stands for any value.
        decisions: Each row's class.
        support: How many training rows each row stands for. By default 1.

    >>> table = DecisionTable(np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0]]), np.array([0, 1, 2]))
    >>> table.core(), table.reducts()
    ((1,), [(0, 1), (1, 2)])
    """

    values: np.ndarray
    decisions: np.ndarray
    support: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        values = np.asarray(self.values)
        decisions = np.asarray(self.decisions)
        if values.ndim != 2 or decisions.shape != values.shape[:1]:
            raise FuzzyError("A decision table needs values of shape (rows, features), and one decision for each row.")
        vars(self).update(values=values, decisions=decisions)
        vars(self)["support"] = self.support if len(self.support) else np.ones(len(values))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def conditions(self) -> int:
        """The number of values other than -1."""
        return int((self.values != ANY).sum())

    @property
    def features(self) -> tuple[int, ...]:
        """The features that some row has a value of."""
        return tuple(np.flatnonzero((self.values != ANY).any(0)).tolist())

    def take(self, rows: np.ndarray) -> DecisionTable:
        """Some of the rows."""
        return DecisionTable(self.values[rows], self.decisions[rows], self.support[rows])

    def _differences(self, row: int) -> np.ndarray:
        """The features that tell each row of another class from ``row``."""
        own = self.values[row]
        other_class = self.decisions != self.decisions[row]
        return (self.values != own) & (self.values != ANY) & (own != ANY) & other_class[:, None]

    def discernibility(self) -> np.ndarray:
        """``(rows, rows, features)``: whether a feature tells two rows of different classes apart."""
        return np.array([self._differences(row) for row in range(len(self))]).reshape(len(self), *self.values.shape)

    def conflicts(self) -> list[tuple[int, int]]:
        """The pairs of rows of different classes that no feature tells apart: the matrix's empty entries."""
        return [
            (row, int(other))
            for row in range(len(self))
            for other in np.flatnonzero(~self._differences(row).any(1) & (self.decisions != self.decisions[row]))
            if other > row
        ]

    @cached_property
    def _entries(self) -> np.ndarray:
        """The distinct entries of the discernibility matrix that are not empty."""
        found: set[bytes] = set()
        size = -(-self.values.shape[1] // 8)
        for row in range(len(self)):
            packed = np.packbits(self._differences(row)[:row], axis=1)
            found.update(np.ascontiguousarray(packed).view(f"V{size}").ravel().tolist())
        packed = np.frombuffer(b"".join(found - {bytes(size)}), np.uint8).reshape(-1, size)
        return np.unpackbits(packed, axis=1, count=self.values.shape[1]).astype(bool)

    def core(self) -> tuple[int, ...]:
        """The features that every reduct has: each is the only one to tell some pair apart."""
        return tuple(np.flatnonzero(self._entries[self._entries.sum(1) == 1].any(0)).tolist())

    def reducts(self) -> list[tuple[int, ...]]:
        """Minimal sets of features that tell apart all that the whole table does, smallest first.

        Up to 16 features these are all there are. Beyond, each is grown greedily from one of the best features.
        """
        entries = self._entries
        count = self.values.shape[1]
        if count > EXACT_FEATURES:
            starts = np.argsort(-entries.sum(0), kind="stable")[:_GREEDY_STARTS]
            found = {_greedy_cover(entries, [int(start)]) for start in starts}
        else:
            contains_entry = np.zeros(2**count, dtype=bool)  # whether a set of features holds a whole entry
            contains_entry[entries @ (1 << np.arange(count))] = True
            for halves in (contains_entry.reshape(-1, 2, 1 << feature) for feature in range(count)):
                halves[:, 1] |= halves[:, 0]
            discerns = ~contains_entry[::-1]
            minimal = discerns.copy()
            for feature in range(count):
                minimal.reshape(-1, 2, 1 << feature)[:, 1] &= ~discerns.reshape(-1, 2, 1 << feature)[:, 0]
            found = {tuple(f for f in range(count) if bits >> f & 1) for bits in np.flatnonzero(minimal)}
        return sorted(found, key=lambda features: (len(features), features))

    def restricted(self, features: Iterable[int]) -> DecisionTable:
        """The table on ``features`` alone, with equal rows merged, best supported first."""
        values = np.where(np.isin(np.arange(self.values.shape[1]), list(features)), self.values, ANY)
        keys = np.column_stack([np.unique(self.decisions, return_inverse=True)[1], values]).astype(np.int32, order="C")
        _, first, group = np.unique(keys.view(f"V{keys.shape[1] * 4}").ravel(), return_index=True, return_inverse=True)
        merged = DecisionTable(values[first], self.decisions[first], np.bincount(group, self.support))
        return merged.take(np.lexsort((first, -merged.support)))

    def without_conflicts(self) -> DecisionTable:
        """Of rows with equal values, the best supported, unless that would leave a class with no row."""
        order = np.argsort(-self.support, kind="stable")
        winners = order[np.unique(self.values[order], axis=0, return_index=True)[1]]
        leaders = order[np.unique(self.decisions[order], return_index=True)[1]]
        return self.take(np.union1d(winners, leaders[~np.isin(self.decisions[leaders], self.decisions[winners])]))

    def reduced_values(self, accept: Callable[[int, np.ndarray], bool] | None = None) -> DecisionTable:
        """Each row with only the values that it needs against other classes, less the rows that others subsume.

        ``accept(row, values)`` may veto each step.
        """
        values = self.values.copy()
        for row, own in enumerate(values):
            rivals = self._differences(row)
            rivals = rivals[rivals.any(1)]
            left = rivals.sum(1)
            for feature in np.argsort(rivals.sum(0), kind="stable"):
                if own[feature] != ANY and (left > rivals[:, feature]).all():
                    shorter = np.where(np.arange(len(own)) == feature, ANY, own)
                    if accept is None or accept(row, shorter):
                        own[feature] = ANY
                        left = left - rivals[:, feature]
        table = replace(self, values=values).restricted(range(values.shape[1]))
        needed = [
            (((table.values == own) | (table.values == ANY)).all(1) & (table.decisions == decision)).sum() == 1
            for own, decision in zip(table.values, table.decisions, strict=True)
        ]
        return table.take(np.flatnonzero(needed))


def tabulate(values: np.ndarray, y: np.ndarray) -> DecisionTable:
    """The distinct rows of ``values`` in each class: if there are very many, the commonest, in even shares."""
    table = DecisionTable(values, y).restricted(range(values.shape[1]))
    labels = np.unique(table.decisions)
    rank = np.empty(len(table))
    for label in labels:
        rank[table.decisions == label] = np.arange((table.decisions == label).sum())
    return table.take(np.sort(np.argsort(rank, kind="stable")[: max(MAX_TABLE_ROWS, len(labels))]))


def _greedy_cover(entries: np.ndarray, chosen: list[int]) -> tuple[int, ...]:
    """Add the feature in most uncovered entries until none is left, then drop each that the rest can do without."""
    left = entries[~entries[:, chosen].any(1)]
    while len(left):
        chosen.append(int(left.sum(0).argmax()))
        left = left[~left[:, chosen[-1]]]
    covers = entries[:, chosen].sum(1)
    for feature in chosen[::-1]:
        if (covers > entries[:, feature]).all():
            covers -= entries[:, feature]
            chosen.remove(feature)
    return tuple(sorted(chosen))
