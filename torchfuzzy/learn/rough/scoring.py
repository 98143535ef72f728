"""How the model of a decision table would classify some rows, without building that model."""

from dataclasses import dataclass

import numpy as np

from torchfuzzy.learn.rough.decision_table import ANY, DecisionTable

MATCH = 0.5
"""A term's membership at its neighbours' centres. A rule that fires this strongly is within one term of the row."""

_TIE = 1e-4


def margins(own: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """How far each row's own class leads the best other one, from their scores ``(2, *, rows)``.

    The firing strength decides where a rule matches, and elsewhere the sum of memberships, which counts half.
    """
    lead = own - rival
    return np.where(np.maximum(own[0], rival[0]) >= MATCH, lead[0], lead[1] / 2)


def best(scores: np.ndarray) -> np.ndarray:
    """``(2, rows)``: the largest of the scores ``(2, rules, rows)``."""
    return scores.max(1, initial=0)


@dataclass(frozen=True)
class Rows:
    """Rows to score rules on.

    Attributes:
        degrees: Their memberships, ``(features, terms, rows)``.
        y: Their classes.
        classes: The number of classes.
    """

    degrees: np.ndarray
    y: np.ndarray
    classes: int

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Rows:
        """Some of the rows."""
        return Rows(np.ascontiguousarray(self.degrees[:, :, rows]), self.y[rows], self.classes)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """``(2, rules, rows)``: each rule's firing strength, and its sum of memberships."""
        scores = np.zeros((2, len(values), len(self)), dtype=self.degrees.dtype)
        strength, nearness = scores
        strength.fill(1)
        for feature in np.flatnonzero((values != ANY).any(0)):
            unnamed = values[:, feature] == ANY
            degree = self.degrees[feature, values[:, feature]]
            degree[unnamed] = 1
            np.minimum(strength, degree, out=strength)
            degree[unnamed] = 0
            nearness += degree
        return scores

    def by_class(self, scores: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """``(2, classes, rows)``: the :func:`best` scores of each class's rules."""
        return np.stack([best(scores[:, decisions == label]) for label in range(self.classes)], 1)

    def own_and_rival(self, by_class: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores ``(2, rows)`` of each row's own class, and the best of the other classes'."""
        is_own = self.y == np.arange(self.classes)[:, None]
        return best(by_class * is_own), best(by_class * ~is_own)

    def count_correct(self, by_class: np.ndarray) -> int:
        """How many rows get their own class. A tie is a miss, so that the order of the classes decides nothing."""
        return int((margins(*self.own_and_rival(by_class)) > _TIE).sum())

    def correct_under(self, table: DecisionTable) -> int:
        """How many rows the rules of ``table`` classify correctly."""
        return self.count_correct(self.by_class(self.scores(table.values), table.decisions))
