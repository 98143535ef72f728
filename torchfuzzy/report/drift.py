"""How a table differs from the training rows, as far as a model records them, and how each rule fares on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from torchfuzzy.analysis.checking import answers_on, training_evidence
from torchfuzzy.analysis.model import chunks
from torchfuzzy.data import encoding
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Variable

STANDARD_ERRORS = 3
"""A smaller difference is put down to chance."""
LEAST_CHANGE = 0.2
"""A smaller difference is too slight to mark: as a part of a share, or of the target's standard deviation."""
MOST_NEW_CELLS = 0.05
"""An input has drifted if more of its cells are unknown values, or gaps where training had none."""


@dataclass(frozen=True)
class RuleCheck:
    """One rule on a table, where each row counts by its match. What is not known is ``None``.

    Attributes:
        share: The mean match.
        trained_share: The same on the training rows.
        has_moved: Whether the two differ by more than chance.
        predicted: The whole model's mean prediction, or its mean probability of the rule's class.
        observed: The mean target, or the share of the rule's class.
        is_off: Whether those two differ by more than chance.
    """

    share: float
    trained_share: float | None
    has_moved: bool
    predicted: float | None = None
    observed: float | None = None
    is_off: bool = False


@dataclass(frozen=True)
class InputDrift:
    """One input. ``outside`` and ``missing`` are shares of the rows, and ``rules`` the places of those that moved.

    ``has_drifted`` is false where other inputs could explain all of those rules, and few cells are new.
    """

    name: str
    outside: float
    missing: float
    gaps_are_new: bool
    rules: list[int]
    has_drifted: bool


@torch.no_grad()
def _matches(model: Mamdani, inputs: pd.DataFrame, places: Sequence[int]) -> np.ndarray:
    """The truth of some rules' conditions, ``(rows, places)``. It is 0 where a gap leaves it unknown."""
    x = encoding.encode(model.runtime.system, inputs)
    rules = model.rules
    weights = np.array([rules[place].weight or 1.0 for place in places])
    firings = (model.firing(on_device(x[rows], model.device)) for rows in chunks(len(x), len(model.active)))
    return np.concatenate([firing.cpu().nan_to_num().numpy()[:, list(places)] for firing in firings]) / weights


def _shares_differ(share: float, rows: float, other: float, other_rows: float) -> bool:
    """The two-sample test of proportions: the variance of the difference is ``p (1 - p) (1/m + 1/n)``."""
    pooled = min(1.0, (share * rows + other * other_rows) / (rows + other_rows))
    error = math.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / other_rows))
    return abs(share - other) > max(STANDARD_ERRORS * error, LEAST_CHANGE * min(pooled, 1 - pooled), 1e-3)


def _outcome(
    match: np.ndarray, predicted: np.ndarray, actual: np.ndarray, spread: float | None
) -> tuple[float | None, float | None, bool]:
    """The last three fields of :class:`RuleCheck`. ``spread`` is the standard deviation, or ``None`` for a class."""
    if match.sum() < 1:
        return None, None, False
    weights = match / match.sum()
    expected = float(weights @ predicted)
    observed = float(weights @ actual)
    if spread is None:
        error = math.sqrt(weights**2 @ (predicted * (1 - predicted)).clip(1e-3))
        slight = LEAST_CHANGE * min(expected, 1 - expected)
    else:
        error = float(np.hypot.reduce(np.abs(weights * (actual - predicted - (observed - expected)))))
        slight = LEAST_CHANGE * spread
    is_off = match.sum() >= 10 and abs(observed - expected) > max(STANDARD_ERRORS * error, slight)
    return expected, observed, bool(is_off)


def rule_checks(
    model: Mamdani, output: Variable, inputs: pd.DataFrame, target: pd.Series | None, places: Sequence[int]
) -> dict[int, RuleCheck]:
    """A check of each rule in ``places``."""
    if not places or not len(inputs):
        return {}
    rules = model.rules
    matches = _matches(model, inputs, places)
    recorded = training_evidence(model.system, output)
    known = np.arange(0) if target is None else np.flatnonzero(target.notna())
    answers = None
    if target is not None and len(known):
        answers = answers_on(model, output, inputs.iloc[known], target.iloc[known])
        answered = ~answers.unanswered
        predicted = answers.filled()
        spread = None if answers.has_classes else answers.constant_score()["rmse"] or 0.0
    checks = {}
    for place, match in zip(places, matches.T, strict=True):
        rule = rules[place]
        share = float(match.mean())
        trained_share = None
        has_moved = False
        if recorded and recorded[0].rows and rule.evidence:
            trained_share = rule.evidence.rows / recorded[0].rows
            has_moved = _shares_differ(share, len(match), trained_share, recorded[0].rows)
        if answers is None:
            checks[place] = RuleCheck(share, trained_share, has_moved)
            continue
        pair = predicted, answers.actual
        if answers.has_classes:
            code = list(output.terms).index(next(c.term for c in rule.conclusions if c.variable == output.name))
            pair = predicted[:, code], answers.actual == code
        checks[place] = RuleCheck(share, trained_share, has_moved, *_outcome(match[known] * answered, *pair, spread))
    return checks


def _suspects(model: Mamdani, checks: Mapping[int, RuleCheck], changed: set[str]) -> dict[int, set[str]]:
    """For each rule that moved, the inputs that may explain it.

    These are the inputs that are known to have ``changed``, or that moved in a rule of their own. Failing that,
    they are those that no steady rule of their own clears, and failing that, all that the rule reads.
    """
    read = model.system.inputs_read()
    alone = {place: next(iter(read[place])) for place in checks if len(read[place]) == 1}
    changed = changed | {name for place, name in alone.items() if checks[place].has_moved}
    steady = {name for place, name in alone.items() if checks[place].trained_share is not None} - changed
    moved = {place: set(read[place]) for place, check in checks.items() if check.has_moved}
    return {place: names & changed or names - steady or names for place, names in moved.items()}


def input_drifts(
    model: Mamdani, inputs: pd.DataFrame, names: Sequence[str], checks: Mapping[int, RuleCheck]
) -> list[InputDrift]:
    """Those of the inputs in ``names`` that have something to show, the most first."""
    if not len(inputs):
        return []
    variables = {variable.name: variable for variable in model.inputs if variable.name in names}
    additive = model.system.is_additive
    outside = {}
    missing = {}
    for name, variable in variables.items():
        # An additive model's range ends at its outer terms, which hold beyond it.
        has_range = variable.is_categorical or not additive
        outside[name] = float(encoding.out_of_range(inputs[name], variable).mean()) if has_range else 0.0
        missing[name] = float(inputs[name].isna().mean())
    new = {name: outside[name] + missing[name] * variable.warn_if_missing for name, variable in variables.items()}
    changed = {name for name, share in new.items() if share > MOST_NEW_CELLS}
    suspects = _suspects(model, checks, changed)
    drifts = []
    for name, variable in variables.items():
        rules = [place for place, own in suspects.items() if name in own]
        if outside[name] or missing[name] or rules:
            has_drifted = name in changed or {name} in suspects.values()
            drifts.append(InputDrift(name, outside[name], missing[name], variable.warn_if_missing, rules, has_drifted))
    return sorted(drifts, key=lambda one: (not one.has_drifted, -len(one.rules), -new[one.name]))
