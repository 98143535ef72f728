"""From a table to a model of a few short rules."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.additive.evidence import with_evidence
from torchfuzzy.learn.additive.finishing import finished
from torchfuzzy.learn.additive.given import given_rule, loss_for, read_rules
from torchfuzzy.learn.additive.sampling import row_counts
from torchfuzzy.learn.additive.search.fitting import Fit
from torchfuzzy.learn.additive.search.losses import NEGLIGIBLE
from torchfuzzy.learn.additive.table import Table, has_order
from torchfuzzy.learn.additive.targets import Targets, losses_to_try
from torchfuzzy.learn.additive.wording import worded
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Rule, Variable

MAX_CLASSES = 100
"""A rule speaks of one class, and the search's work grows with the cube of the rules."""

_FACTORS_BONUS = 0.08
"""Factors suit a skewed target, so they win a near tie: up to this share of the error, where they explain much."""

_TRIAL_ROUNDS = 3
"""The rounds of search after which the better of two losses is chosen."""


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


def _check_monotonic(
    inputs: Sequence[Variable], outputs: Sequence[Variable], monotonic: Mapping[str, int], ordered: Collection[str]
) -> None:
    variables = {variable.name: variable for variable in inputs}
    for name, direction in monotonic.items():
        check_choice("input", name, variables)
        if direction not in (-1, 0, 1):
            raise FuzzyError(f"The monotonic constraint of {name!r} must be 1, -1 or 0, not {direction!r}.")
        if direction and variables[name].terms and not has_order(variables[name], ordered, monotonic):
            raise FuzzyError(
                f"{name!r} cannot be monotonic, since its terms have no order. Make it an ordered categorical, "
                "or give it a partition."
            )
        if direction and outputs[0].is_categorical and len(outputs[0].terms) > 2:
            raise FuzzyError("A monotonic constraint needs a number or two classes as the target. Drop it.")


def _error_and_complexity(table: Table, fit: Fit) -> float:
    """The cost of a fit under squared error, so that fits under different losses compare."""
    targets = table.targets
    loss = fit.problem.loss
    errors = (loss.y - (np.exp(fit.scores) if targets.is_log else fit.scores)) * (targets.unit / targets.spread)[
        :, None
    ]
    left = errors**2 @ loss.weights / loss.count
    bonus = _FACTORS_BONUS * (1 - left) * targets.is_log
    return loss.count * float((np.log(left + NEGLIGIBLE) - bonus).sum()) + fit.complexity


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
        sample_weight: Whole numbers with a mean of up to 10 are repeats. Other weights count in the loss alone.
        class_weight: How much the rows of each class count in the loss.
        max_rules: The most rules: by default 20, or 3 a class beyond 6 classes, or 10 more for each further target.
        max_conditions: The most conditions in a learned rule.
        loss: ``"squared_error"`` or ``"quantile"``, whose rules add; ``"poisson"`` or ``"gamma"``, whose rules
            multiply; or ``"auto"``, which takes Poisson's for a skewed target that it fits better.
        quantile: The share of rows that should lie below the prediction, which implies ``loss="quantile"``.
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
    weights = np.ones(len(x)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    counts = row_counts(weights)
    weights = weights / weights.max()
    if class_weight is not None:
        weights = weights * np.asarray(class_weight, dtype=float)[values[0].astype(int)]
    weights = weights * (counts.sum() / weights.sum())
    if quantile != 0.5 and loss != "quantile":
        if loss != "auto":
            raise FuzzyError(f"quantile={quantile!r} needs loss='quantile', not {loss!r}.")
        loss = "quantile"
    if loss == "auto" and any(rule.conclusions[0].relation == "multiply" for rule in kept):
        loss = "poisson"
    names = loss_for(kept, losses_to_try(loss, quantile, outputs, values, counts))

    tried = []
    for name in names:
        targets = Targets(outputs, values, counts, name, quantile)
        directions = {key: -int(own) if targets.classes == [0] else int(own) for key, own in monotonic.items()}
        given = [given_rule(rule, inputs, targets, directions) for rule in kept]
        table = Table(inputs, x, counts, weights, targets, directions, ordered, given, max_rules, max_conditions, seed)
        tried.append((table, table.search()))
    if len(tried) > 1:
        costs = [_error_and_complexity(table, search.run(most_rounds=_TRIAL_ROUNDS)) for table, search in tried]
        tried = [tried[int(np.argmin(costs))]]
    ((table, search),) = tried
    fit = search.run(progress)

    system = worded(*finished(table.tuned(fit)), inputs, table.targets, table.given)
    places = {variable.name: place for place, variable in enumerate(inputs)}
    system = with_evidence(system, x, [places[variable.name] for variable in system.inputs], table.targets, counts)
    if progress:
        progress(1.0)
    return Mamdani.from_system(system, dtype=torch.float64)
