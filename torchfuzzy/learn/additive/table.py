"""A table and what is asked of its model, as problems on samples of its rows."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.truth import memberships
from torchfuzzy.learn.additive.given import GivenRule, given_firing
from torchfuzzy.learn.additive.sampling import sample
from torchfuzzy.learn.additive.search.columns import ChoiceColumn, Column, NumericColumn
from torchfuzzy.learn.additive.search.fitting import Fit
from torchfuzzy.learn.additive.search.problem import Problem, costs_for
from torchfuzzy.learn.additive.search.rounds import Search, pruned
from torchfuzzy.learn.additive.search.rules import Choice, Draft
from torchfuzzy.learn.additive.targets import Targets
from torchfuzzy.spec import Variable
from torchfuzzy.spec.partitions import partition_peaks

SEARCH_ROWS = 4000
TUNING_NUMBERS = 50_000
"""The rows that the search sees, and the rows times targets that the last tuning sees."""

_PRINTED_LINES = 36
"""Rules and inputs of one numeric target together. With the start and a note, they fit 40 lines."""


def has_order(variable: Variable, ordered: Collection[str], monotonic: Mapping[str, int]) -> bool:
    """Whether the fixed terms of an input come in an order."""
    if not variable.is_categorical:
        return partition_peaks(variable) is not None
    return variable.name in ordered or (len(variable.terms) == 2 and bool(monotonic.get(variable.name)))


@dataclass
class Table:
    """All the rows, and what the user asked of a model of them."""

    inputs: Sequence[Variable]
    x: Tensor
    counts: np.ndarray
    weights: np.ndarray
    targets: Targets
    directions: Mapping[str, int]
    ordered: Collection[str]
    given: list[GivenRule]
    max_rules: int
    max_conditions: int
    seed: int

    def _filled(self, rows: np.ndarray) -> np.ndarray:
        """Some rows as ``(inputs, rows)``, with their gaps filled."""
        x = self.x[torch.from_numpy(rows)].double().numpy(force=True).T.copy()
        for variable, column in zip(self.inputs, x, strict=True):
            column[np.isnan(column)] = np.nan if variable.default is None else variable.default
            if not np.isfinite(column).all():
                raise FuzzyError(f"{variable.name!r} has infinities, or gaps and no default. Fill them in.")
        return x

    def _column(self, index: int, values: np.ndarray, counts: np.ndarray, like: Problem | None) -> Column:
        variable = self.inputs[index]
        direction = self.directions.get(variable.name, 0)
        if not variable.terms:
            if like is None:
                return NumericColumn(index, values, counts, direction)
            column = copy.copy(like.columns[index])
            assert isinstance(column, NumericColumn)
            column.values = column.scaled(values)
            column.low = min(column.low, float(column.values.min()))
            column.high = max(column.high, float(column.values.max()))
            return column
        degrees = memberships(variable, torch.from_numpy(values)).numpy().T if not variable.is_categorical else None
        if degrees is None:
            codes = np.array([term.middle for term in variable.terms.values()])
            order = codes.argsort()
            ranks = order[np.searchsorted(codes, values, sorter=order).clip(max=len(codes) - 1)]
            degrees = np.where(codes[ranks] == values, ranks, -1)
        is_ordered = has_order(variable, self.ordered, self.directions)
        return ChoiceColumn(index, degrees, len(variable.terms), is_ordered=is_ordered, direction=direction)

    def problem(self, size: int, like: Problem | None = None) -> Problem:
        """The problem on a sample of ``size`` rows, with the axes of an earlier one if it is ``like`` that."""
        targets = self.targets
        rows, stands_for = sample(targets.y[0], size, self.seed, are_classes=bool(targets.classes))
        x = self._filled(rows)
        counts = self.counts[rows] * stands_for
        columns = [self._column(index, values, counts, like) for index, values in enumerate(x)]
        offsets = np.zeros((len(targets.unit), len(rows)))
        fixed = []
        for rule, firing in zip(self.given, given_firing(self.inputs, self.given, x), strict=True):
            columns.append(ChoiceColumn(len(columns), firing[None], 1, is_ordered=False, direction=0))
            if rule.effect is not None:
                offsets[rule.target] += targets.as_score(rule.target, rule.effect) * firing
                fixed.append((rule.target, firing))
        # A sample's loss counts as that of the rows that it has. Of classes, the rarest holds the evidence.
        loss = targets.loss(
            rows, self.weights[rows] * stands_for / (stands_for.min() if targets.classes else stands_for.mean())
        )
        max_rules = self.max_rules - len(fixed)
        max_size = (
            max(_PRINTED_LINES, 2 * self.max_rules - 4)
            if len(targets.outputs) == 1 > len(targets.classes)
            else 4 * self.max_rules
        )
        signs = [rule.sign for rule in self.given]
        return Problem(
            columns,
            len(self.inputs),
            loss,
            counts,
            offsets,
            fixed,
            signs,
            max_rules,
            self.max_conditions,
            max_size,
            costs_for(loss),
        )

    def search(self) -> Search:
        """The search on a sample, from the given rules."""
        problem = self.problem(SEARCH_ROWS)
        kept = [
            Draft(rule.target, (Choice(len(self.inputs) + index, (0,)),), index)
            for index, rule in enumerate(self.given)
            if rule.effect is None
        ]
        return Search(Fit(problem, kept, problem.loss.start(), np.zeros(len(kept))))

    def tuned(self, fit: Fit) -> Fit:
        """A fit with its numbers tuned on more rows, if there are more."""
        if len(self.x) > SEARCH_ROWS:
            problem = self.problem(max(SEARCH_ROWS, TUNING_NUMBERS // len(fit.starts)), fit.problem)
            fit = Fit(problem, fit.rules, fit.starts, fit.effects)
        return pruned(fit.tuned(10, with_knots=True, enough=0.05 + 1e-4 * len(fit.problem.counts)))
