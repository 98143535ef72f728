"""The outputs on the search's scale, and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.growing.heads import Average, Head, Softmax
from torchfuzzy.learn.growing.styles import Style
from torchfuzzy.spec import Clause, Condition, Constant, Rule, System, Variable
from torchfuzzy.spec.names import rounded, value_name


def mean_and_spread(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column of ``y``, at any scale. The spread is the standard deviation, or 1 for a constant column."""
    low, span, shares = y.min(0), np.ptp(y, axis=0), weights / weights.sum()
    unit = (y - low) / np.where(span > 0, span, 1)
    mean = shares @ unit
    spread = span * np.sqrt(shares @ np.square(unit - mean))
    return low + span * mean, np.where(spread > 0, spread, 1.0)


class Targets:
    """The targets ``(outputs or classes, rows)`` on the search's scale, and their conclusions in words."""

    def __init__(self, outputs: Sequence[Variable], y: np.ndarray, weights: np.ndarray) -> None:
        self.outputs, self.y = list(outputs), y
        self.classes = list(outputs[0].terms) if outputs[0].is_categorical else None
        self.mean, self.spread = mean_and_spread(y.T, weights)

    def head(self, rows: np.ndarray, weights: np.ndarray, style: Style) -> Head:
        """The head that fits these rows."""
        if self.classes:
            return Softmax(self.y[:, rows], weights, style)
        y = (self.y - self.mean[:, None]) / self.spread[:, None]
        return Average(y[:, rows], weights, np.column_stack([y.min(1), y.max(1)]), style)

    def row(self, rule: Rule, system: System) -> list[float]:
        """A user's rule as a row of the table."""
        if self.classes:
            votes = [sum(1 - 2 * c.negated for c in rule.conclusions if c.term == name) for name in self.classes]
            return [rule.weight, *([votes[1] - votes[0]] if len(votes) == 2 else votes)]
        named = {c.variable: c.term for c in rule.conclusions}
        if len(named) < len(self.outputs):
            raise FuzzyError(f"'{rule}' must conclude every target.")
        values = np.array([output.terms[named[output.name]].middle for output in system.outputs])
        return [np.log(max(rule.weight, 1e-30)), *((values - self.mean) / self.spread)]

    def weight(self, row: np.ndarray) -> float:
        """The weight in a row of the table, with the digits that print. A vote's may be negative."""
        return float(f"{row[0] if self.classes else np.exp(row[0]):.4g}")

    def rule(self, premise: Clause, row: np.ndarray) -> Rule:
        """A row of the table as a rule. Values become terms of ``outputs``."""
        if self.classes:
            votes, name = np.sign(row[0]) * row[1:], self.outputs[0].name
            votes = np.array([votes[0] < 0, votes[0] >= 0], dtype=float) if len(self.classes) == 2 else votes
            named = [Condition(name, self.classes[k], bool(votes[k] < 0)) for k in np.argsort(-votes) if votes[k]]
            return Rule(premise, tuple(named) or (Condition(name, self.classes[0]),), abs(self.weight(row)))
        conclusions = []
        for index, value in enumerate((self.mean + self.spread * row[1:]).tolist()):
            output = self.outputs[index]
            name = value_name(value, output.span)
            self.outputs[index] = replace(output, terms={name: Constant(rounded(value, output.span)), **output.terms})
            conclusions.append(Condition(output.name, name))
        return Rule(premise, tuple(conclusions), self.weight(row))

    def variables(self) -> list[Variable]:
        """The outputs, with the values of the rules made so far, and ranges that hold their predictions."""
        return self.outputs if self.classes else list(map(_with_range, self.outputs))


def _with_range(output: Variable) -> Variable:
    points = [*output.range, *(term.middle for term in output.terms.values())]
    return replace(output, range=(min(points), max(points)))
