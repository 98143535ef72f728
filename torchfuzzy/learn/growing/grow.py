"""From a table to a model of a few short rules."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.growing.fitting import Fit, Problem
from torchfuzzy.learn.growing.sampling import choose_style, sample
from torchfuzzy.learn.growing.search import Search
from torchfuzzy.learn.growing.styles import FLEXIBLE, Style
from torchfuzzy.learn.growing.targets import Targets
from torchfuzzy.learn.growing.vocabulary import Premise, Vocabulary
from torchfuzzy.learn.growing.wording import name_terms, worded_rules
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Rule, System, Variable

SEARCH_ROWS, TUNING_NUMBERS = 4000, 2**16
"""The rows that the search sees, and the rows times outputs that the last tuning sees."""

MAX_CLASSES = 100
"""A rule votes for one class, and the search's work grows with the classes times the square of the rules."""

_MOST_WEIGHT = 1e12
"""Of all rows together. The priors count for nothing long before, and float32 would overflow further on."""


def _first_table(
    given: list[Rule | None], system: System, targets: Targets, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The table of the user's rules, with the row ``first`` for ``None``, and which of its entries are frozen."""
    table = np.array([first if rule is None else targets.row(rule, system) for rule in given], dtype=float)
    frozen = [[rule is not None and rule.weight != 1] + [rule is not None] * (len(first) - 1) for rule in given]
    return table, np.array(frozen)


def grow(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    x: Tensor,
    y: Tensor,
    *,
    sample_weight: Tensor | np.ndarray | None = None,
    max_rules: int = 20,
    max_conditions: int = 3,
    rules: str | Iterable[str | Rule] = (),
    seed: int = 0,
    progress: Progress | None = None,
) -> Mamdani:
    """Learn at most ``max_rules`` rules of at most ``max_conditions`` conditions, and one ``otherwise`` rule.

    Args:
        inputs: A variable for each column of ``x``. One with terms keeps them, and the others get theirs learned.
        outputs: Numeric variables, or one categorical one.
        x: The inputs, ``(rows, inputs)``.
        y: The targets ``(rows, outputs)``, or each row's class as a number.
        sample_weight: How many rows each row counts as.
        max_rules: The most rules, ``otherwise`` aside. Fewer are used where more do not help.
        max_conditions: The most conditions in a learned rule.
        rules: Rules to keep, with their conditions, their conclusions and any weight other than 1.
        seed: The seed of the sample of rows that a large table is searched on.
        progress: Called with the share of the work that is done.
    """
    for name, limit in (("max_rules", max_rules), ("max_conditions", max_conditions)):
        if not isinstance(limit, int | np.integer) or limit < 1:
            raise FuzzyError(f"{name} must be a whole number of at least 1, not {limit!r}.")
    if outputs[0].is_categorical and len(outputs[0].terms) > MAX_CLASSES:
        raise FuzzyError(
            f"The target {outputs[0].name!r} has {len(outputs[0].terms):,} classes, and a few rules can tell at most "
            f"{MAX_CLASSES} apart. Group the classes, or learn it as a number if it is one."
        )
    settings: dict[str, Any] = {
        "conjunction": "product",
        "defuzzifier": "softmax" if outputs[0].is_categorical else "center_average",
    }
    given = System.build(inputs, outputs, rules, **settings)
    own = [rule for rule in given.rules if rule.premise.parts]
    if len(own) > max_rules:
        raise FuzzyError(f"{len(own)} rules were given, which is more than max_rules={max_rules}. Raise it.")
    weights = np.ones(len(x)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    weights = weights / max(min(1.0, weights.mean()), weights.sum() / _MOST_WEIGHT)
    values = y.reshape(len(x), -1).T.double().numpy(force=True)
    classes = values[0].astype(int) if outputs[0].is_categorical else None
    width = len(outputs[0].terms) if classes is not None else len(outputs) ** 2
    size = max(SEARCH_ROWS, min(TUNING_NUMBERS // width, 2**24 // len(inputs)))
    rows, weights = sample(weights, classes, size, seed)
    x, classes = x[rows].cpu().double(), None if classes is None else classes[rows]
    x = x.where(~x.isnan(), x.new_tensor([np.nan if v.default is None else v.default for v in inputs]))
    if not x.isfinite().all() or not np.isfinite(values).all():
        raise FuzzyError("The table has infinities, or gaps in a column with no default. Fill them in.")
    values = values[:, rows] if classes is None else np.eye(width)[classes].T
    targets = Targets(given.outputs, values, weights)
    unweighted = replace(given, rules=tuple(replace(rule, weight=1) for rule in own))
    firing = Mamdani.from_system(unweighted).firing(x).numpy(force=True).T if own else np.empty((0, len(x)))

    kept: list[Rule | None] = [next((rule for rule in given.rules if not rule.premise.parts), None), *own]
    everyone, columns = np.arange(len(x)), x.T.contiguous().numpy()
    table, frozen = _first_table(kept, given, targets, targets.head(everyone, weights, FLEXIBLE).first)
    vocabularies = cache(lambda style: Vocabulary.of(inputs, columns, firing, style))

    def pose(style: Style, rows: np.ndarray, weights: np.ndarray) -> Problem:
        return Problem(vocabularies(style).on_rows(rows), targets.head(rows, weights, style), frozen, style)

    def search(problem: Problem, progress: Progress | None = None) -> Fit:
        premises: list[Premise] = [((int(term), False),) for term in np.flatnonzero(problem.vocabulary.input < 0)]
        start = Fit(problem, [(), *premises], table, problem.vocabulary.start)
        return Search(start, max_rules, max_conditions).run(progress)

    style = choose_style(pose, search, weights, values.argmax(0) if targets.classes else values[0], seed)
    few = sample(weights, classes, min(SEARCH_ROWS, max(1000, 4 * SEARCH_ROWS // width)), seed + 1)
    found, problem = search(pose(style, *few), progress), pose(style, everyone, weights)
    fit = Fit(problem, found.premises, found.table, found.knots).tune(30, enough=max(0.02, len(x) * 2e-5))

    variables, words = name_terms(fit, inputs)
    built = worded_rules(fit, words, targets, kept)
    if progress:
        progress(1.0)
    return Mamdani(variables, targets.variables(), built, dtype=torch.float64, **settings)
