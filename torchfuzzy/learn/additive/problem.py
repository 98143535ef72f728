"""What a search works on, and what a set of rules costs to describe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from torchfuzzy.learn.additive.columns import ChoiceColumn, Column
from torchfuzzy.learn.additive.losses import Loss
from torchfuzzy.learn.additive.rules import Choice, Draft, Part, Run, knots_of


@dataclass(frozen=True)
class Costs:
    """What a model must gain, in -2 × log-likelihood, to earn each of its parts.

    Attributes:
        rule: A rule of one condition.
        condition: Each further condition.
        knot: Each knot of an input after its first two.
        input: An input, times the logarithm of the number of inputs.
        choice: A set of categories, times the logarithm of the number of sets of its size.
        steepness: Two knots ``gap`` apart, times ``ln(1 + 1 / gap)``. It keeps knots from crowding.
    """

    rule: float = 4.0
    condition: float = 5.0
    knot: float = 3.0
    input: float = 1.0
    choice: float = 1.5
    steepness: float = 2.0


@dataclass(frozen=True)
class Problem:
    """Some rows of a table, and the limits on a model of them.

    Attributes:
        columns: The inputs, and then one column for the firing of each rule that the user gave.
        input_count: How many of them are inputs.
        counts: How many rows each row stands for.
        offsets: The fixed part of the scores, ``(targets, rows)``.
        given_signs: The sign that each given rule's effect must have, or 0.
        max_size: The most rules and inputs together, which bounds the printout's lines.
    """

    columns: Sequence[Column]
    input_count: int
    loss: Loss
    counts: np.ndarray
    offsets: np.ndarray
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
        rise, fall = (edge and ((column.values - edge[0]) / (edge[1] - edge[0])).clip(0, 1) for edge in part[1:])
        return (1.0 if rise is None else rise) - (0.0 if fall is None else fall)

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

    @property
    def input_cost(self) -> float:
        """What each input in use costs."""
        return self.costs.input * math.log(self.input_count)

    def choice_cost(self, part: Part) -> float:
        """What naming a condition's categories costs."""
        column = self.columns[part.input]
        if isinstance(part, Run) or not isinstance(column, ChoiceColumn) or column.count < 3:
            return 0.0
        return self.costs.choice * math.log(
            column.count if column.is_ordered else math.comb(column.count, len(part.members))
        )

    def complexity(self, rules: Sequence[Draft]) -> float:
        """What the rules, their inputs and their knots cost."""
        costs = self.costs
        parts = [part for rule in rules for part in rule.parts]
        total = costs.rule * len(rules) + costs.condition * (len(parts) - len(rules))
        total += self.input_cost * len({part.input for part in parts}) + sum(map(self.choice_cost, parts))
        return total + costs.knot * sum(len(knots) - 2 for knots in knots_of(rules).values())

    def is_oversized(self, rules: Sequence[Draft]) -> bool:
        """Whether there are too many rules, or too many inputs beside them."""
        inputs = {part.input for rule in rules for part in rule.parts if rule.given is None}
        return len(rules) > self.max_rules or len(rules) + len(inputs) > self.max_size
