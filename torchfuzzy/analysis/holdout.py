"""Held-out scores, and the rows that they are taken on."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from torchfuzzy.analysis.scores import class_score, number_score

HELD_OUT = 0.2
MIN_ROWS_TO_SCORE = 10


def split(target: pd.Series, classes: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit on and to score on. Classes keep their shares where they have the rows for it."""
    rows = np.arange(len(target))
    size = math.ceil(HELD_OUT * len(rows))
    if classes:
        repeated = target.duplicated(keep=False).to_numpy()
        labels = target[repeated]
        if labels.nunique() <= size <= len(labels) - labels.nunique():
            train, test = train_test_split(rows[repeated], test_size=size, random_state=seed, stratify=labels)
            return np.concatenate([train, rows[~repeated]]), test
    train, test = train_test_split(rows, test_size=size, random_state=seed)
    return train, test


def held_out_score(
    estimator: Any, inputs: pd.DataFrame, target: pd.Series, classes: bool, seed: int, **fit_options: Any
) -> dict[str, Any] | None:
    """Fit ``estimator`` on most rows and score it on the others, or give ``None`` if the rows are too few."""
    if len(target) < MIN_ROWS_TO_SCORE:
        return None
    train, test = split(target, classes, seed)
    estimator.fit(inputs.iloc[train], target.iloc[train], **fit_options)
    predicted = estimator.predict(inputs.iloc[test])
    actual = target.iloc[test].to_numpy(None if classes else float)
    score = class_score if classes else number_score
    return {"rows": len(test), **score(actual, predicted)}
