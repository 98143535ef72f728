"""What a search works on, and what a set of rules costs to describe."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from torchfuzzy.learn.additive.search.columns import ChoiceColumn, Column
from torchfuzzy.learn.additive.search.losses import LogLoss, Loss
from torchfuzzy.learn.additive.search.rules import LEAST_ROWS, Choice, Draft, Edge, Part, Run, knots_of


@dataclass(frozen=True)
class Costs:
    """What a model must gain, in -2 × log-likelihood, to earn each of its parts.

    Attributes:
        rule: A rule of one condition.
        condition: Each further condition.
        knot: Each knot of an input after its first two.
        input: An input, times ``ln(inputs / those in use)``.
        choice: A set of categories, times the logarithm of the number of sets of its size.
        steepness: Two knots ``gap`` apart, times ``ln(1 + 1 / gap)``. It keeps knots from crowding.
        reversal: A rule that adds although its rows are lower than all rows, or the reverse. A start far from
            the usual prediction costs a multiple of it.
    """

    rule: float
    condition: float
    knot: float
    input: float
    choice: float
    steepness: float
    reversal: float


_OF_NUMBERS = Costs(4.0, 5.0, 3.0, 1.0, 1.5, 2.0, 3.0), Costs(2.0, 8.0, 1.0, 0.0, 0.5, 2.0, 3.0)
_OF_CLASSES = Costs(1.0, 6.0, 2.0, 0.0, 1.5, 2.0, 0.5), Costs(1.5, 1.0, 0.5, 0.3, 0.0, 0.5, 3.0)
"""A fixed part, which keeps noise out; and a part for each 1,000 rows, which keeps out what is not worth reading.

A class tells less than a number, and many shrunken effects predict it better than a few certain ones.
"""

_FEW_LABELLED_ROWS = 500


def costs_for(loss: Loss) -> Costs:
    """The costs for a loss on its rows."""
    rows = loss.count
    fixed, growing = _OF_NUMBERS
    if isinstance(loss, LogLoss):
        fixed, growing = _OF_CLASSES
        # As many rows of two even classes as hold the same information.
        rows = min(rows, loss(np.broadcast_to(loss.start()[:, None], loss.y.shape)) / math.log(4))
        rows = max(0.0, rows - _FEW_LABELLED_ROWS)
    return Costs(*(np.array(astuple(fixed)) + np.array(astuple(growing)) * rows / 1000).tolist())


def _ramp(x: np.ndarray, edge: Edge) -> np.ndarray:
    return ((x - edge[0]) / (edge[1] - edge[0])).clip(0, 1)


@dataclass(frozen=True)
class Problem:
    """Some rows of a table, and the limits on a model of them.

    Attributes:
        columns: The inputs, and then one column for the firing of each rule that the user gave.
        input_count: How many of them are inputs.
        counts: How many rows each row stands for.
        offsets: The fixed part of the scores, ``(targets, rows)``.
        fixed_rules: The target and the firing of each given rule whose effect is fixed.
        given_signs: The sign that each given rule's effect must have, or 0.
        max_size: The most rules and inputs together, which bounds the printout's lines.
    """

    columns: Sequence[Column]
    input_count: int
    loss: Loss
    counts: np.ndarray
    offsets: np.ndarray
    fixed_rules: Sequence[tuple[int, np.ndarray]]
    given_signs: Sequence[int]
    max_rules: int
    max_conditions: int
    max_size: int
    costs: Costs

    def degrees(self, part: Part) -> np.ndarray:
        """How true a condition is, ``(rows,)``."""
        column = self.columns[part.input]
        if isinstance(part, Choice):
            assert isinstance(column, ChoiceColumn)
            return column.degrees(part)
        risen = _ramp(column.values, part.rise) if part.rise else np.ones(len(self.counts))
        return risen - _ramp(column.values, part.fall) if part.fall else risen

    def has_complement(self, part: Part) -> bool:
        """Whether one minus the condition is plain too. That of a middle term is not."""
        if isinstance(part, Run):
            return len(part.edges) == 1
        column = self.columns[part.input]
        return isinstance(column, ChoiceColumn) and (not column.is_ordered or column.count - 1 in part.members)

    def can_turn(self, rule: Draft) -> bool:
        """Whether a rule could as well be about the other rows, with the opposite effect and another start."""
        return rule.given is None and len(rule.parts) == 1 and self.has_complement(rule.parts[0])

    def slope(self, part: Part) -> int:
        """The sign that an effect must have for the prediction to follow this condition's input; 0 if it is free."""
        direction = self.columns[part.input].direction
        is_rising = part.fall is None if isinstance(part, Run) else not part.negated
        return direction if is_rising else -direction

    def sign(self, rule: Draft) -> int | None:
        """The sign that a rule's effect must have: 0 for any, and ``None`` if its conditions ask for both."""
        if rule.given is not None:
            return self.given_signs[rule.given]
        signs = {self.slope(part) for part in rule.parts} - {0}
        return None if len(signs) > 1 else sum(signs)

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each row's weighted difference from its target's mean, ``(targets, rows)``."""
        loss = self.loss
        means = np.reshape(loss.y @ loss.weights / loss.count, (-1, 1))
        return np.multiply(loss.y - means, loss.weights)

    @property
    def least_left_out(self) -> float:
        """The rows that each condition must keep out of its rule. Fewer would let it single out some outliers."""
        return LEAST_ROWS if isinstance(self.loss, LogLoss) else max(LEAST_ROWS, self.counts.sum() / 200)

    def input_cost(self, used: int) -> float:
        """What one more input costs. The more inputs matter already, the likelier the next one does."""
        return self.costs.input * math.log(max(1.0, self.input_count / (used + 1)))

    def choice_cost(self, part: Part) -> float:
        """What naming a condition's categories costs: by the places where the set starts or stops, or by its size."""
        column = self.columns[part.input]
        if isinstance(part, Run) or not isinstance(column, ChoiceColumn) or column.count < 3:
            return 0.0
        members = set(part.members)
        breaks = sum((code in members) != (code + 1 in members) for code in range(column.count - 1))
        return self.costs.choice * min(breaks * math.log(column.count), math.log(math.comb(column.count, len(members))))

    def complexity(self, rules: Sequence[Draft]) -> float:
        """What the rules, their inputs and their knots cost."""
        costs = self.costs
        parts = [part for rule in rules for part in rule.parts]
        total = costs.rule * len(rules) + costs.condition * (len(parts) - len(rules))
        total += sum(map(self.input_cost, range(len({part.input for part in parts})))) + sum(
            map(self.choice_cost, parts)
        )
        sizes = [len(knots) for knots in knots_of(rules).values()]
        # An edge across the whole column is not steep.
        return total + sum(costs.knot * (size - 2) - costs.steepness * math.log(2) for size in sizes)

    def is_oversized(self, rules: Sequence[Draft]) -> bool:
        """Whether there are too many rules, or too many inputs beside them."""
        inputs = {part.input for rule in rules for part in rule.parts if rule.given is None}
        return len(rules) > self.max_rules or len(rules) + len(inputs) > self.max_size
