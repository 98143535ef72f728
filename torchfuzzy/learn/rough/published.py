"""The paper's reduction: to a reduct, and then to the values that tell the table's classes apart."""

import numpy as np

from torchfuzzy.learn.rough.decision_table import DecisionTable
from torchfuzzy.learn.rough.scoring import Rows, best

MAX_REDUCTS = 64


class _RuleEditor:
    """Changes or drops one rule at a time, where that costs no training accuracy."""

    def __init__(self, rows: Rows, table: DecisionTable) -> None:
        self.rows = rows
        self.table = table
        self.kept = np.ones(len(table), dtype=bool)
        self.scores = rows.scores(table.values)
        self.by_class = rows.by_class(self.scores, table.decisions)
        self.correct = rows.count_correct(self.by_class)
        self._others = (-1, self.scores)  # the last rule tried, and the best scores of the rest of its class

    def accept(self, row: int, values: np.ndarray | None) -> bool:
        """Give a rule these ``values``, or drop it for ``None``, unless that costs accuracy or a class's last rule."""
        label = int(self.table.decisions[row])
        others = self.kept & (self.table.decisions == label) & (np.arange(len(self.kept)) != row)
        if self._others[0] != row:
            self._others = row, best(self.scores[:, others])
        own = self._others[1] if values is None else self.rows.scores(values[None])[:, 0]
        trial = self.by_class.copy()
        trial[:, label] = np.maximum(own, self._others[1])
        correct = self.rows.count_correct(trial)
        if correct < self.correct or (values is None and not others.any()):
            return False
        self.by_class = trial
        self.correct = correct
        self.scores[:, row] = own
        self.kept[row] = values is not None
        return True


def reduce_as_published(table: DecisionTable, rows: Rows) -> tuple[tuple[int, ...], DecisionTable]:
    """The reduct that is most accurate on ``rows``, and its rules with the values that they need."""
    reducts = table.reducts()[:MAX_REDUCTS]
    reduct = max(reducts, key=lambda features: rows.correct_under(table.restricted(features).without_conflicts()))
    rules = table.restricted(reduct).without_conflicts()
    editor = _RuleEditor(rows, rules.reduced_values(_RuleEditor(rows, rules).accept))
    for row in reversed(range(len(editor.table))):
        editor.accept(row, None)
    return reduct, editor.table.take(editor.kept)
