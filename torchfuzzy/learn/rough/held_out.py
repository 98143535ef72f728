"""A smooth count of the rows that rules classify correctly, in which no row is judged by the rule that it made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from torchfuzzy.learn.rough.decision_table import ANY, DecisionTable
from torchfuzzy.learn.rough.scoring import Rows, margins

NO_ROW = -1
_STEEPNESS = 4


def _credit(own: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """Σ tanh(4 margin) / 2 over the rows: a row that goes from clearly wrong to clearly right adds 1."""
    return np.tanh(_STEEPNESS * margins(own, rival)).sum(-1) / 2


@dataclass(frozen=True)
class HeldOut:
    """Rules, and the rows that judge them.

    Attributes:
        table: The rules.
        sources: For a rule that only one row supports, that row's place in ``rows``. Otherwise -1.
        rows: The judges.
    """

    table: DecisionTable
    sources: np.ndarray
    rows: Rows

    @classmethod
    def of(cls, table: DecisionTable, rows: Rows, values: np.ndarray) -> HeldOut:
        """``table`` without its conflicts. ``values`` ``(rows, features)`` are what ``rows`` put into it."""
        table = table.without_conflicts()
        places = {tuple(key): place for place, key in enumerate(np.column_stack([rows.y, values]).tolist())}
        keys = np.column_stack([table.decisions, table.values]).tolist()
        sources = np.array([places.get(tuple(key), NO_ROW) for key in keys])
        return cls(table, np.where(table.support == 1, sources, NO_ROW), rows)

    def with_rules(self, kept: np.ndarray) -> HeldOut:
        """Some of the rules."""
        return HeldOut(self.table.take(kept), self.sources[kept], self.rows)

    def with_values(self, values: np.ndarray) -> HeldOut:
        """The same rules with other conditions."""
        return replace(self, table=replace(self.table, values=values))

    def with_features(self, features: Sequence[int]) -> HeldOut:
        """The rules with their conditions on ``features`` alone."""
        values = np.full_like(self.table.values, ANY)
        values[:, features] = self.table.values[:, features]
        return self.with_values(values)

    def scores(self) -> np.ndarray:
        """The rules' scores ``(2, rules, rows)``, with 0 for a rule on its source."""
        scores = self.rows.scores(self.table.values)
        rules = np.flatnonzero(self.sources != NO_ROW)
        scores[:, rules, self.sources[rules]] = 0
        return scores

    def credit(self, scores: np.ndarray) -> float:
        """The smooth count of correct rows, if the rules had these ``scores``."""
        return float(_credit(*self.rows.own_and_rival(self.rows.by_class(scores, self.table.decisions))))


class Contest:
    """One class against the others, whose scores in ``by_class`` ``(2, classes, rows)`` stay as they are."""

    def __init__(self, rows: Rows, by_class: np.ndarray, label: int) -> None:
        others = by_class.copy()
        others[:, label] = 0
        self.own, self.rival = rows.own_and_rival(others)
        self.is_member = rows.y == label

    def credits(self, trials: np.ndarray) -> np.ndarray:
        """The smooth count of correct rows ``(trials,)``, for each of the class's scores ``(2, trials, rows)``."""
        own = np.maximum(self.own[:, None], trials * self.is_member)
        rival = np.maximum(self.rival[:, None], trials * ~self.is_member)
        return _credit(own, rival)

    def credit(self, scores: np.ndarray) -> float:
        """:meth:`credits` of one trial, ``(2, rows)``."""
        return float(self.credits(scores[:, None])[0])
