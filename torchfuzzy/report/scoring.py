"""The model's own scores, and those of two baselines beside it."""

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

from torchfuzzy.analysis.checking import answers_on
from torchfuzzy.analysis.holdout import MIN_ROWS_TO_SCORE, Split, split_table
from torchfuzzy.analysis.scores import Answers, Score
from torchfuzzy.data import encoding
from torchfuzzy.data.column_types import MAX_CATEGORIES
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Variable

OWN = "These rules"


@dataclass(frozen=True)
class Trial:
    """How the model on the page is scored.

    Attributes:
        answers: Its answers, on the rows of the opening figures.
        split: Places among the page's rows: the baselines learn from ``train``. ``None`` if the rows are too few.
        held_out: Whether the model is known to have learned without the scored rows.
        is_sample: Whether ``answers`` has only a sample of the rows that could be scored.
        ignored: The columns that the baselines leave out.
    """

    answers: Answers
    split: Split | None
    held_out: bool = False
    is_sample: bool = False
    ignored: tuple[str, ...] = ()


def known_split(table: pd.DataFrame, target: pd.Series, output: Variable, seed: int) -> Split | None:
    """A split of the rows that have a target, or ``None`` if they are too few."""
    known = np.flatnonzero(target.notna())
    if len(known) < MIN_ROWS_TO_SCORE:
        return None
    train, test, latest_by = split_table(table.iloc[known], target.iloc[known], output.is_categorical, seed)
    return Split(known[train], known[test], latest_by)


def trial_on(model: Mamdani, output: Variable, inputs: pd.DataFrame, target: pd.Series, seed: int) -> Trial | None:
    """Score a model on all rows in memory that have a target, if there are any."""
    known = np.flatnonzero(target.notna())
    if not len(known):
        return None
    answers = answers_on(model, output, inputs.iloc[known], target.iloc[known])
    return Trial(answers, known_split(inputs, target, output, seed))


def _with_date_parts(inputs: pd.DataFrame) -> pd.DataFrame:
    """The table with numbered columns, and with each date as its weekday, month and trend, as the rules get it."""
    columns = []
    for _, column in inputs.items():
        if column.dtype.kind == "M":
            columns += [encoding.date_part(encoding.dates(column), part) for part in ("weekday", "month", "trend")]
        else:
            columns.append(column)
    return pd.concat(columns, axis=1, ignore_index=True)


def _baselines(inputs: pd.DataFrame, truth: Answers, fitted: int, seed: int) -> dict[str, np.ndarray]:
    """Each baseline's predictions for the rows after the first ``fitted``, from a fit on those."""
    classes = truth.has_classes
    y = truth.actual[:fitted]
    if inputs.empty or (classes and len(set(y)) < 2):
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
    train = encoder.fit_transform(x.iloc[:fitted])
    test = encoder.transform(x.iloc[fitted:])
    # Early stopping splits by class, which fails on a class of one row.
    stopping = False if classes and pd.Series(y).value_counts().min() < 2 else "auto"
    boosted = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    leaf = int(np.clip(fitted // 20, 2, 20))
    learners: dict[str, Any] = {
        "Linear model": LogisticRegression(max_iter=1000) if classes else Ridge(),
        "Boosted trees": boosted(min_samples_leaf=leaf, early_stopping=stopping, random_state=seed),
    }
    if not classes:
        unit = np.abs(y).max() or 1.0
        return {name: unit * learner.fit(train, y / unit).predict(test) for name, learner in learners.items()}
    predictions = {}
    for name, learner in learners.items():
        learner.fit(train, y)
        predictions[name] = np.zeros_like(truth.predicted[fitted:])
        predictions[name][:, learner.classes_] = learner.predict_proba(test)
    return predictions


def comparison(
    model: Mamdani, output: Variable, inputs: pd.DataFrame, target: pd.Series, trial: Trial, seed: int
) -> dict[str, Score]:
    """The scores of the model and the baselines on the split's test rows, or nothing if there is no baseline."""
    if trial.split is None or not len(trial.split.test):
        return {}
    fitted = len(trial.split.train)
    rows = np.concatenate([trial.split.train, trial.split.test])
    own = answers_on(model, output, inputs.iloc[rows], target.iloc[rows])
    usable = inputs.iloc[rows].drop(columns=list(trial.ignored)).dropna(axis=1, how="all")
    baselines = _baselines(usable, own, fitted, seed)
    if not baselines:
        return {}
    predictions = {OWN: own.predicted[fitted:], **baselines}
    return {name: Answers(own.actual[fitted:], values).score() for name, values in predictions.items()}
