"""Scores for the rules and for two baselines, all on the same rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from torchfuzzy.analysis.explanation import ADDITIVE_DEFUZZIFIERS
from torchfuzzy.analysis.holdout import MIN_ROWS_TO_SCORE, split
from torchfuzzy.analysis.scores import accuracies, r2_and_rmse
from torchfuzzy.data import encoding
from torchfuzzy.data.column_types import MAX_CATEGORIES
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Effect, Variable


@dataclass(frozen=True)
class Scores:
    """Two figures for each method: accuracy and balanced accuracy for classes, or else R² and RMSE.

    ``held_out`` says whether the rules were refitted without the scored rows, under ``limits``. ``unanswered``
    counts the scored rows where they gave no prediction, and the plain guess stood in. ``saved`` has the saved
    model's own figures, where those of the rules are a refit's.
    """

    figures: dict[str, tuple[float, float]]
    held_out: bool
    limits: dict[str, int]
    fitted_rows: int
    rows: int
    unanswered: int
    saved: tuple[float, float] | None


def _default_limits(model: Mamdani) -> dict[str, int] | None:
    """The model's size as the default learner's limits, or ``None`` if it lacks the form that the learner gives."""
    system = model.system
    lengths = [len(rule.conditions) for rule in system.rules if rule.conditions]
    has_start = system.is_additive or len(lengths) == len(system.rules) - 1
    if (
        len(system.outputs) > 1
        or system.conjunction != "product"
        or system.defuzzifier not in ADDITIVE_DEFUZZIFIERS
        or not has_start
        or not all(rule.is_conjunction for rule in system.rules)
    ):
        return None
    return {"max_rules": max(1, len(lengths)), "max_conditions": max(lengths, default=1)}


def _learner(output: Variable, seed: int, limits: dict[str, Any]) -> Any:
    """The default learner for a refit. It adds where a saved model does, and otherwise picks its own loss."""
    if output.is_categorical:
        return FuzzyClassifier(random_state=seed, **limits)
    adds = limits and any(isinstance(term, Effect) for term in output.terms.values())
    return FuzzyRegressor(loss="squared_error" if adds else "auto", random_state=seed, **limits)


def _with_date_parts(inputs: pd.DataFrame) -> pd.DataFrame:
    """The table with numbered columns, and with each date as its weekday, month and trend, as the rules get it."""
    columns = []
    for _, column in inputs.items():
        if column.dtype.kind == "M":
            columns += [encoding.date_part(encoding.dates(column), part) for part in ("weekday", "month", "trend")]
        else:
            columns.append(column)
    return pd.concat(columns, axis=1, ignore_index=True)


def _baselines(inputs: pd.DataFrame, y: np.ndarray, train: np.ndarray, classes: bool, seed: int) -> dict[str, Any]:
    """Each baseline's predictions for all rows, from a fit on ``train``."""
    if inputs.empty or (classes and len(set(y[train])) < 2):
        return {}
    x = _with_date_parts(inputs).replace([np.inf, -np.inf], np.nan)
    numbers = list(x.select_dtypes("number"))
    words = list(x.columns.drop(numbers))
    for column in words:
        x[column] = x[column].astype(object).fillna("").astype(str)
    # Inputs and target are brought near 1 first, since squares of them overflow, and the trees work in float32.
    scaler = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), MaxAbsScaler(), StandardScaler())
    encoder = make_column_transformer(
        (scaler, numbers),
        (OneHotEncoder(handle_unknown="ignore", max_categories=MAX_CATEGORIES + 1, sparse_output=False), words),
    )
    encoded = encoder.fit(x.iloc[train]).transform(x)
    # Early stopping splits by class, which fails on a class of one row.
    stopping = False if classes and pd.Series(y[train]).value_counts().min() < 2 else "auto"
    boosted = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    leaf = int(np.clip(len(train) // 20, 2, 20))
    learners = {
        "Linear model": LogisticRegression(max_iter=1000) if classes else Ridge(),
        "Boosted trees": boosted(min_samples_leaf=leaf, early_stopping=stopping, random_state=seed),
    }
    if classes:
        return {name: learner.fit(encoded[train], y[train]).predict(encoded) for name, learner in learners.items()}
    unit = np.abs(y).max() or 1.0
    return {name: unit * one.fit(encoded[train], y[train] / unit).predict(encoded) for name, one in learners.items()}


def _filled(answers: pd.Series, guess: Any, like: np.ndarray) -> np.ndarray:
    return np.where(answers.isna(), guess, answers.to_numpy(like.dtype)).astype(like.dtype)


def score(
    model: Mamdani, output: Variable, inputs: pd.DataFrame, target: pd.Series, seed: int, *, learned_here: bool
) -> Scores | None:
    """Score on a seeded fifth of the rows that have a target, or give ``None`` if they are too few."""
    known = target.notna().to_numpy()
    classes = output.is_categorical
    inputs = inputs[known]
    target = target[known]
    if len(target) < MIN_ROWS_TO_SCORE:
        return None
    train, test = split(target, classes, seed)
    y = target.map(encoding.label).to_numpy(object) if classes else target.to_numpy(float)
    usable = inputs.dropna(axis=1, how="all")
    limits = {} if learned_here else _default_limits(model)
    if usable.empty or (classes and len(set(y[train])) < 2):
        limits = None
    own_answers = model.predict(inputs.iloc[test])[output.name]
    if limits is None:
        answers = own_answers
    else:
        refit = _learner(output, seed, limits).fit(usable.iloc[train], target.iloc[train])
        answers = refit.model_.predict(usable.iloc[test]).iloc[:, 0]
        usable = usable.drop(columns=list(refit.ignored_))
    guess = pd.Series(y[train]).mode()[0] if classes else y[train].mean()
    predictions = {
        "Fuzzy rules": _filled(answers, guess, y),
        **{name: values[test] for name, values in _baselines(usable, y, train, classes, seed).items()},
        "Always the commonest class" if classes else "Always the average": np.full(len(test), guess, y.dtype),
    }
    measure = accuracies if classes else r2_and_rmse
    figures = {name: measure(y[test], values) for name, values in predictions.items()}
    saved = measure(y[test], _filled(own_answers, guess, y)) if limits else None
    unanswered = int(answers.isna().sum())
    return Scores(figures, limits is not None, limits or {}, len(train), len(test), unanswered, saved)
