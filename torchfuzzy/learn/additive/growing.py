"""From a table to a model of a few short rules."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.truth import memberships
from torchfuzzy.learn.additive.columns import ChoiceColumn, Column, NumericColumn
from torchfuzzy.learn.additive.evidence import with_evidence
from torchfuzzy.learn.additive.finishing import finished
from torchfuzzy.learn.additive.fitting import Fit
from torchfuzzy.learn.additive.given import GivenRule, given_firing, given_rule, loss_for, read_rules
from torchfuzzy.learn.additive.problem import Costs, Problem
from torchfuzzy.learn.additive.rules import Choice, Draft
from torchfuzzy.learn.additive.sampling import row_counts, sample
from torchfuzzy.learn.additive.search import Search, pruned
from torchfuzzy.learn.additive.targets import Targets, losses_to_try
from torchfuzzy.learn.additive.wording import worded
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Rule, Variable
from torchfuzzy.spec.partitions import partition_peaks

SEARCH_ROWS = 4000
TUNING_NUMBERS = 50_000
"""The rows that the search sees, and the rows times targets that the last tuning sees."""

MAX_CLASSES = 100
"""A rule speaks of one class, and the search's work grows with the cube of the rules."""

_PRINTED_LINES = 36
"""Rules and inputs of one numeric target together. With the start and a note, they fit 40 lines."""

LOG_BONUS = 0.0


def default_max_rules(outputs: Sequence[Variable]) -> int:
    """20 rules; 3 a class beyond 6 classes; and 10 more for each further target."""
    classes = len(outputs[0].terms) if outputs[0].is_categorical else 0
    return 3 * classes if classes > 6 else 10 + 10 * len(outputs)


def _check_limits(outputs: Sequence[Variable], max_rules: int, max_conditions: int) -> None:
    for name, limit in (("max_rules", max_rules), ("max_conditions", max_conditions)):
        if not isinstance(limit, int | np.integer) or limit < 1:
            raise FuzzyError(f"{name} must be a whole number of at least 1, not {limit!r}.")
    if outputs[0].is_categorical and len(outputs[0].terms) > MAX_CLASSES:
        raise FuzzyError(
            f"The target {outputs[0].name!r} has {len(outputs[0].terms):,} classes, and a few rules can tell at most "
            f"{MAX_CLASSES} apart. Group the classes, or learn it as a number if it is one."
        )


def _is_ordered(variable: Variable, ordered: Collection[str], monotonic: Mapping[str, int]) -> bool:
    """Whether the fixed terms of an input come in an order."""
    if not variable.is_categorical:
        return partition_peaks(variable) is not None
    return variable.name in ordered or (len(variable.terms) == 2 and bool(monotonic.get(variable.name)))


def _check_monotonic(
    inputs: Sequence[Variable], outputs: Sequence[Variable], monotonic: Mapping[str, int], ordered: Collection[str]
) -> None:
    variables = {variable.name: variable for variable in inputs}
    for name, direction in monotonic.items():
        check_choice("input", name, variables)
        if direction not in (-1, 0, 1):
            raise FuzzyError(f"The monotonic constraint of {name!r} must be 1, -1 or 0, not {direction!r}.")
        if direction and variables[name].terms and not _is_ordered(variables[name], ordered, monotonic):
            raise FuzzyError(
                f"{name!r} cannot be monotonic, since its terms have no order. Make it an ordered categorical, "
                "or give it a partition."
            )
        if direction and outputs[0].is_categorical and len(outputs[0].terms) > 2:
            raise FuzzyError("A monotonic constraint needs a number or two classes as the target. Drop it.")


@dataclass
class _Table:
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
        is_ordered = _is_ordered(variable, self.ordered, self.directions)
        return ChoiceColumn(index, degrees, len(variable.terms), is_ordered=is_ordered, direction=direction)

    def problem(self, size: int, like: Problem | None = None) -> Problem:
        """The problem on a sample of ``size`` rows, with the axes of an earlier one if it is ``like`` that."""
        targets = self.targets
        rows, stands_for = sample(targets.y[0], size, self.seed, are_classes=bool(targets.classes))
        x = self._filled(rows)
        counts = self.counts[rows] * stands_for
        columns = [self._column(index, values, counts, like) for index, values in enumerate(x)]
        offsets = np.zeros((len(targets.unit), len(rows)))
        for rule, firing in zip(self.given, given_firing(self.inputs, self.given, x), strict=True):
            columns.append(ChoiceColumn(len(columns), firing[None], 1, is_ordered=False, direction=0))
            if rule.effect is not None:
                offsets[rule.target] += targets.as_score(rule.target, rule.effect) * firing
        # A sample's loss counts as that of the rows that it has.
        loss = targets.loss(rows, self.weights[rows] * stands_for / stands_for.mean())
        max_rules = self.max_rules - sum(rule.effect is not None for rule in self.given)
        max_size = (
            max(_PRINTED_LINES, 2 * self.max_rules - 4)
            if len(targets.outputs) == 1 > len(targets.classes)
            else 4 * self.max_rules
        )
        signs = [rule.sign for rule in self.given]
        return Problem(
            columns, len(self.inputs), loss, counts, offsets, signs, max_rules, self.max_conditions, max_size, Costs()
        )

    def searched(self, progress: Progress) -> Fit:
        """The best fit on the search's sample."""
        problem = self.problem(SEARCH_ROWS)
        kept = [
            Draft(rule.target, (Choice(len(self.inputs) + index, (0,)),), index)
            for index, rule in enumerate(self.given)
            if rule.effect is None
        ]
        return Search(Fit(problem, kept, problem.loss.start(), np.zeros(len(kept)))).run(progress)

    def tuned(self, fit: Fit) -> Fit:
        """A fit with its numbers tuned on more rows, if there are more."""
        if len(self.x) > SEARCH_ROWS:
            problem = self.problem(max(SEARCH_ROWS, TUNING_NUMBERS // len(fit.starts)), fit.problem)
            fit = Fit(problem, fit.rules, fit.starts, fit.effects)
        return pruned(fit.tuned(10, with_knots=True, enough=0.05 + 1e-4 * len(fit.problem.counts)))


def _error_and_complexity(table: _Table, fit: Fit) -> float:
    """The cost of a fit under squared error, so that fits under different losses compare."""
    targets = table.targets
    loss = fit.problem.loss
    errors = (loss.y - (np.exp(fit.scores) if targets.is_log else fit.scores)) * (targets.unit / targets.spread)[
        :, None
    ]
    return (
        loss.count * (float(np.log(errors**2 @ loss.weights / loss.count + 1e-8).sum()) - LOG_BONUS * targets.is_log)
        + fit.complexity
    )


def _report(progress: Progress | None, done: int, total: int, share: float) -> None:
    if progress:
        progress(0.95 * (done + share) / total)


def grow(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    x: Tensor,
    y: Tensor,
    *,
    sample_weight: Tensor | np.ndarray | None = None,
    class_weight: Sequence[float] | np.ndarray | None = None,
    max_rules: int | None = None,
    max_conditions: int = 3,
    loss: str = "auto",
    quantile: float = 0.5,
    monotonic: Mapping[str, int] | None = None,
    ordered: Collection[str] = (),
    rules: str | Iterable[str | Rule] = (),
    seed: int = 0,
    progress: Progress | None = None,
) -> Mamdani:
    """Learn a start and a few rules with effects. The model has only the inputs that its rules use.

    Args:
        inputs: A variable for each column of ``x``. One with terms keeps them, and the others get a partition.
        outputs: Numeric variables, or one categorical one.
        x: The inputs, ``(rows, inputs)``. A gap takes its input's default, and -1 is no category.
        y: The targets ``(rows, outputs)``, or each row's class as a number.
        sample_weight: Whole numbers with a mean of up to 10 are repeats. Other weights are scaled to a mean of 1.
        class_weight: How much the rows of each class count in the loss.
        max_rules: The most rules: by default 20, or 3 a class beyond 6 classes, or 10 more for each further target.
        max_conditions: The most conditions in a learned rule.
        loss: ``"squared_error"`` or ``"quantile"``, whose rules add; ``"poisson"`` or ``"gamma"``, whose rules
            multiply; or ``"auto"``, which takes Poisson's for a skewed target that it fits better.
        quantile: The share of rows that should lie below the prediction, for ``loss="quantile"``.
        monotonic: 1 or -1 for each input with which the prediction, or the second class, may only rise or only fall.
        ordered: The categorical inputs whose categories are in order.
        rules: Rules to keep. An effect that is written out stays; any other conclusion gets its effect fitted.
        seed: The seed of the sample of rows that a large table is searched on.
        progress: Called with the share of the work that is done.
    """
    max_rules = default_max_rules(outputs) if max_rules is None else max_rules
    _check_limits(outputs, max_rules, max_conditions)
    monotonic = dict(monotonic or {})
    _check_monotonic(inputs, outputs, monotonic, ordered)
    kept = read_rules(inputs, outputs, rules)
    if len(kept) > max_rules:
        raise FuzzyError(f"{len(kept)} rules were given, which is more than max_rules={max_rules}. Raise it.")
    values = y.reshape(len(x), -1).T.double().numpy(force=True)
    if not np.isfinite(values).all():
        raise FuzzyError("The targets have gaps or infinities. Leave those rows out.")
    counts = row_counts(np.ones(len(x)) if sample_weight is None else np.asarray(sample_weight, dtype=float))
    weights = counts if class_weight is None else counts * np.asarray(class_weight, dtype=float)[values[0].astype(int)]
    weights = weights * (counts.sum() / weights.sum())
    if loss == "auto" and any(rule.conclusions[0].relation == "multiply" for rule in kept):
        loss = "poisson"
    names = loss_for(kept, losses_to_try(loss, quantile, outputs, values, counts))

    tried = []
    for done, name in enumerate(names):
        targets = Targets(outputs, values, counts, name, quantile)
        directions = {key: -int(own) if targets.classes == [0] else int(own) for key, own in monotonic.items()}
        given = [given_rule(rule, inputs, targets, directions) for rule in kept]
        table = _Table(inputs, x, counts, weights, targets, directions, ordered, given, max_rules, max_conditions, seed)
        tried.append((table, table.searched(partial(_report, progress, done, len(names)))))
    table, fit = min(tried, key=lambda pair: _error_and_complexity(*pair)) if len(tried) > 1 else tried[0]

    system = worded(*finished(table.tuned(fit)), inputs, table.targets, table.given)
    places = {variable.name: place for place, variable in enumerate(inputs)}
    system = with_evidence(system, x, [places[variable.name] for variable in system.inputs], table.targets, counts)
    if progress:
        progress(1.0)
    return Mamdani.from_system(system, dtype=torch.float64)
