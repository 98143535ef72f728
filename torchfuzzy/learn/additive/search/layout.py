"""A set of rules as index tables."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from torchfuzzy.learn.additive.search.columns import NumericColumn
from torchfuzzy.learn.additive.search.problem import Problem
from torchfuzzy.learn.additive.search.rules import Choice, Draft, Run, knots_of

ONE = 0
ZERO = 1


class Layout:
    """Index tables of a set of rules.

    A table of degrees has the rows 1 and 0, a rising ramp for each edge, and a row for each choice. A condition is one
    row less another, and a rule is the product over its slots.
    """

    def __init__(self, problem: Problem, rules: Sequence[Draft]) -> None:
        by_input = knots_of(rules)
        self.knots = [(column, knot) for column, knots in by_input.items() for knot in knots]
        place = {knot: index for index, knot in enumerate(self.knots)}
        parts = dict.fromkeys(part for rule in rules for part in rule.parts)
        edges = sorted({(part.input, edge) for part in parts if isinstance(part, Run) for edge in part.edges})
        choices = [part for part in parts if isinstance(part, Choice)]
        row = {key: index for index, key in enumerate([*edges, *choices], 2)}
        self.slots = np.tile([ONE, ZERO], (max([1, *(len(rule.parts) for rule in rules)]), len(rules), 1))
        for index, rule in enumerate(rules):
            for slot, part in enumerate(rule.parts):
                if isinstance(part, Choice):
                    self.slots[slot, index, 0] = row[part]
                else:
                    self.slots[slot, index] = [
                        row.get((part.input, e or ()), d) for e, d in zip(part[1:], (ONE, ZERO), strict=True)
                    ]
        rows = len(problem.counts)
        self.starts = np.array([place[column, edge[0]] for column, edge in edges], dtype=int)
        self.x = np.array([problem.columns[column].values for column, _ in edges]).reshape(-1, rows)
        self.choices = np.array([problem.degrees(choice) for choice in choices]).reshape(-1, rows)
        self.targets = np.array([rule.target for rule in rules], dtype=int)
        self.can_turn = np.array([problem.can_turn(rule) for rule in rules], dtype=bool)
        self.signs = np.array([problem.sign(rule) or 0 for rule in rules])
        self.gaps = np.array([i for i, (a, b) in enumerate(pairwise(self.knots)) if a[0] == b[0]], dtype=int)
        columns = [problem.columns[column] for column, _ in self.knots]
        limits = [(c.low, c.high, c.least_gap) for c in columns if isinstance(c, NumericColumn)]
        self.low, self.high, self.least_gap = np.array(limits).reshape(-1, 3).T

    def knots_in(self, rules: np.ndarray) -> np.ndarray:
        """Which knots the conditions of some ``rules`` use. Both are masks."""
        starts = self.starts[np.isin(np.arange(len(self.starts)) + 2, self.slots[:, rules])]
        return np.isin(np.arange(len(self.knots)), [starts, starts + 1])
