"""The training accuracy of decision tables, which guides their reduction."""

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.functional.votes import nearest_where_unmatched
from torchfuzzy.learn.rough.decision_table import ANY, DecisionTable

MATCH = 0.5
"""A term's membership at its neighbours' centres. A rule that fires this strongly is within one term of the row."""


class AccuracyScorer:
    """The training accuracy of decision tables, as the model that they make would classify."""

    def __init__(self, degrees: Tensor, y: Tensor, classes: int) -> None:
        self.y = y
        self.classes = classes
        self.degrees = torch.nn.functional.pad(degrees, (0, 0, 0, 1), value=1.0)  # the last term is "any"

    def scores(self, values: np.ndarray) -> Tensor:
        """``(2, rules, rows)``: each rule's firing strength, and its sum of memberships."""
        named = torch.from_numpy(values != ANY)
        strength = torch.ones(len(values), len(self.y))
        nearness = -(~named[:, named.any(0)]).sum(1, keepdim=True)
        nearness = nearness.expand_as(strength).float()
        for feature in named.any(0).nonzero()[:, 0].tolist():
            degree = self.degrees[feature].index_select(0, torch.from_numpy(values[:, feature] % self.degrees.shape[1]))
            strength = strength.clamp_max_(degree)
            nearness = nearness + degree
        return torch.stack([strength, nearness])

    def best(self, scores: Tensor) -> Tensor:
        """The largest scores among one class's rules."""
        return scores.amax(1) if scores.shape[1] else torch.tensor([[0.0], [-torch.inf]]).expand(-1, len(self.y))

    def by_class(self, table: DecisionTable, scores: Tensor) -> Tensor:
        """``(2, classes, rows)``: each class's :meth:`best`."""
        return torch.stack([self.best(scores[:, table.decisions == label]) for label in range(self.classes)], 1)

    def count_correct(self, by_class: Tensor) -> int:
        """How many rows get their own class."""
        strength, nearness = by_class
        votes = nearest_where_unmatched(strength, strength.amax(0), nearness, MATCH)
        # A tie is a miss, so that neither rounding nor the order of the classes decides anything.
        return int(((votes >= votes.gather(0, self.y[None]) - 1e-4).sum(0) == 1).sum())

    def __call__(self, table: DecisionTable) -> int:
        return self.count_correct(self.by_class(table, self.scores(table.values)))


class RuleEditor:
    """Changes or drops one rule at a time, where that costs no training accuracy."""

    def __init__(self, scorer: AccuracyScorer, table: DecisionTable) -> None:
        self.scorer = scorer
        self.table = table
        self.kept = np.ones(len(table), dtype=bool)
        self.scores = scorer.scores(table.values)
        self.by_class = scorer.by_class(table, self.scores)
        self.correct = scorer.count_correct(self.by_class)
        self._others = (-1, self.scores)  # the last rule tried, and the best scores of the rest of its class

    def accept(self, row: int, values: np.ndarray | None) -> bool:
        """Give a rule these ``values``, or drop it for ``None``, unless that costs accuracy or a class's last rule."""
        label = int(self.table.decisions[row])
        others = self.kept & (self.table.decisions == label) & (np.arange(len(self.kept)) != row)
        if self._others[0] != row:
            self._others = row, self.scorer.best(self.scores[:, others])
        own = self._others[1] if values is None else self.scorer.scores(values[None])[:, 0]
        trial = self.by_class.clone()
        trial[:, label] = torch.maximum(own, self._others[1])
        correct = self.scorer.count_correct(trial)
        if correct < self.correct or (values is None and not others.any()):
            return False
        self.by_class = trial
        self.correct = correct
        self.scores[:, row] = own
        self.kept[row] = values is not None
        return True
