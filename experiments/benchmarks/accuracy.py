"""The default learner beside EBM and histogram boosting: scores, fitting time, size, stability and intervals.

Every figure comes from 5 folds shuffled with seed 0, stratified for classes. Times are CPU seconds on one thread.
Needs the benchmark extra.
"""

import json
import time
import warnings
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from experiments.data import data_parser, names, read
from experiments.timing import table

FOLDS = 5
OURS = "torchfuzzy"
MODELS = (OURS, "EBM", "boosting")
KINDS = ("mixed", "regression", "classification")
FIFTHS = [f"fifth {number}" for number in range(1, 6)]
SECTIONS = {"score": "R², or accuracy", "auc": "AUC of two classes", "seconds": "CPU seconds to fit"}

type Result = dict[str, Any]


def build(name: str, has_classes: bool) -> Any:
    """An unfitted model."""
    if name == OURS:
        from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor

        return (FuzzyClassifier if has_classes else FuzzyRegressor)(random_state=0)
    if name == "boosting":
        return (HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor)(random_state=0)
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    learner = ExplainableBoostingClassifier if has_classes else ExplainableBoostingRegressor
    return learner(outer_bags=4, interactions=10, max_rounds=3000, n_jobs=1, random_state=0)


def for_peers(X: pd.DataFrame) -> pd.DataFrame:
    """Text as categories, and dates as their weekday, month and days since 1970."""
    columns = {}
    for name, column in X.items():
        if pd.api.types.is_numeric_dtype(column):
            columns[name] = column
        elif (dates := pd.to_datetime(column, format="%Y-%m-%d", errors="coerce")).notna().all():
            columns[f"{name} weekday"] = dates.dt.weekday
            columns[f"{name} month"] = dates.dt.month
            columns[f"{name} days"] = (dates - pd.Timestamp(0)).dt.days
        else:
            columns[name] = column.astype("category")
    return pd.DataFrame(columns)


def readability(model: Any) -> Result:
    """The size of our model, and the inputs that it uses. A start is no rule."""
    conditions = [len(rule.conditions) for rule in model.model_.rules if rule.conditions]
    return {
        "rules": len(conditions),
        "most conditions": max(conditions, default=0),
        "lines": len(str(model.model_).splitlines()),
        "inputs": list(model.model_.input_names),
    }


def coverage(model: Any, X: pd.DataFrame, y: pd.Series) -> Result:
    """The share of rows inside their 90% interval, in each fifth of the rows by prediction."""
    low, high = np.asarray(model.predict_interval(X, coverage=0.9)).T
    is_inside = ((low <= y) & (y <= high)).to_numpy()
    fifths = np.array_split(is_inside[np.argsort(model.predict(X), kind="stable")], len(FIFTHS))
    return {name: float(fifth.mean()) for name, fifth in zip(FIFTHS, fifths, strict=True)}


def evaluate(name: str, X: pd.DataFrame, y: pd.Series, has_classes: bool, fold: int) -> Result:
    """Fit one model on one fold, and score it."""
    if name != OURS:
        X = for_peers(X)
    splitter = (StratifiedKFold if has_classes else KFold)(FOLDS, shuffle=True, random_state=0)
    train, test = list(splitter.split(X, y))[fold]
    model = build(name, has_classes)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(X.iloc[train], y.iloc[train])
        result: Result = {"seconds": time.process_time() - start}
    X = X.iloc[test]
    y = y.iloc[test]
    result["score"] = (accuracy_score if has_classes else r2_score)(y, model.predict(X))
    if has_classes and len(model.classes_) == 2:
        result["auc"] = roc_auc_score(y == model.classes_[1], model.predict_proba(X)[:, 1])
    if name == OURS:
        result |= readability(model)
    if name == OURS and not has_classes:
        result |= coverage(model, X, y)
    return result


class Cache:
    """The peers' results by model, table and fold, in a JSON file that several runs may add to."""

    def __init__(self, path: Path | None) -> None:
        self.path = path

    def read(self) -> dict[str, Result]:
        return json.loads(self.path.read_text("utf-8")) if self.path and self.path.exists() else {}

    def add(self, key: str, result: Result) -> None:
        if self.path:
            draft = self.path.with_suffix(".part")
            draft.write_text(json.dumps(self.read() | {key: result}, indent=1), "utf-8")
            draft.replace(self.path)


def run(folder: Path, kind: str, name: str, models: Sequence[str], cache: Cache) -> Iterator[Result]:
    """A result for each fold of one table: of ``models``, and of any other peer that the cache has in full."""
    X, y = read(folder, name)
    has_classes = kind == "classification" or not pd.api.types.is_numeric_dtype(y)
    for model in MODELS:
        keys = [f"{model}/{name}/{fold}" for fold in range(FOLDS)]
        known = cache.read()
        if model not in models and not known.keys() >= set(keys):
            continue
        for fold, key in enumerate(keys):
            result = known.get(key) or evaluate(model, X, y, has_classes, fold)
            if model != OURS and key not in known:
                cache.add(key, result)
            yield {"kind": kind, "table": name, "model": model, "fold": fold, **result}


def mean_dice(inputs: Sequence[Sequence[str]]) -> float:
    """The mean of ``2 |A ∩ B| / (|A| + |B|)`` over all pairs of the folds' sets of inputs."""
    pairs = combinations(map(set, inputs), 2)
    return float(np.mean([2 * len(first & second) / (len(first) + len(second)) for first, second in pairs]))


def with_mean(title: str, values: pd.DataFrame) -> str:
    """A row for each table, and their mean. A column with a gap has no mean."""
    values = values.dropna(how="all")
    rows = [*values.iterrows(), ("mean", values.mean(skipna=False))]
    cells = ([name, *("" if np.isnan(value) else f"{value:.3f}" for value in row)] for name, row in rows)
    return f"### {title}\n\n{table(['table', *values.columns], cells)}"


def report(runs: pd.DataFrame) -> Iterator[str]:
    """Markdown tables for each kind of table."""
    for kind, part in runs.groupby("kind", sort=False):
        yield f"## {kind}"
        part = part.dropna(axis=1, how="all")
        for column, title in SECTIONS.items():
            if column in part:
                yield with_mean(title, part.pivot_table(column, "table", "model", sort=False))
        ours = part[part["model"] == OURS].groupby("table", sort=False)
        if "rules" in part:
            sizes = ours.agg(
                rules=("rules", "mean"),
                most_rules=("rules", "max"),
                most_conditions=("most conditions", "max"),
                most_lines=("lines", "max"),
                Dice_overlap=("inputs", mean_dice),
            )
            yield with_mean("Size, and stability of the inputs", sizes.rename(columns=lambda c: c.replace("_", " ")))
        if FIFTHS[0] in part:
            yield with_mean("Coverage of 90% intervals, from the lowest predictions up", ours[FIFTHS].mean())


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="fit these models only")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="these tables or subfolders only, in this order")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results between runs")
    parser.add_argument("--out", type=Path, help="a CSV file for every fold's result")
    options = parser.parse_args()
    kinds = {name: kind for kind in KINDS for name in names(options.data, kind)}
    chosen = []
    for word in options.tables or kinds:
        found = [name for name, kind in kinds.items() if word in (name, kind)]
        if not found:
            raise SystemExit(f"{options.data} has no table called {word}.")
        chosen += found
    warnings.simplefilter("ignore")
    results: list[Result] = []
    for name in dict.fromkeys(chosen):
        results += run(options.data, kinds[name], name, options.models, Cache(options.cache))
    if not results:
        raise SystemExit(f"{options.data} has no tables in {', '.join(KINDS)}.")
    runs = pd.DataFrame(results)
    if options.out:
        runs.to_csv(options.out, index=False)
    print(*report(runs), sep="\n\n")


if __name__ == "__main__":
    main()
