"""The default learner beside its peers: accuracy, intervals, model size, fitting time and scale.

Scores come from 5 folds shuffled with seed 0, stratified for classes. The slow extras (ex-fuzzy, the papers'
methods, other rule budgets and intervals) run on the first fold only, unless --full is given. Each fit has one
thread. Needs the benchmark extra.
"""

import multiprocessing
import os
import resource
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error, r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from experiments.data import data_parser, names, read
from experiments.timing import seconds, table
from torchfuzzy import estimators
from torchfuzzy.limits import MAX_GRID_INPUTS

FOLDS = 5
OURS = "torchfuzzy"
BUDGETS = {f"{OURS}, {rules} rules": rules for rules in (5, 10, 40)}
GRIDS = ("SSF", "Wang-Mendel")
MAIN = dict.fromkeys(("regression", "classification"), (OURS, "linear", "CART", "boosting"))
EXTRAS = {"regression": (*BUDGETS, "ex-fuzzy", *GRIDS), "classification": (*BUDGETS, "ex-fuzzy", "rough")}
MEASURE = {"regression": "R²", "classification": "accuracy"}
TARGET = {"regression": 0.875, "classification": 0.865}
SHAPES = ((1_000_000, 20), (10_000, 500))


class Job(NamedTuple):
    kind: str
    table: str
    fold: int
    model: str


def build(name: str, classes: bool) -> Any:
    """An unfitted model. The peers get the same size limits as ours, and are otherwise left at their defaults."""
    if name.startswith(OURS):
        learner = estimators.FuzzyClassifier if classes else estimators.FuzzyRegressor
        return learner(random_state=0, **({"max_rules": BUDGETS[name]} if name in BUDGETS else {}))
    if name == "linear":
        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000) if classes else Ridge())
    if name == "CART":
        return (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_leaf_nodes=20, random_state=0)
    if name == "boosting":
        return (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(random_state=0)
    if name == "ex-fuzzy":
        import ex_fuzzy

        return (ex_fuzzy.BaseFuzzyRulesClassifier if classes else ex_fuzzy.BaseFuzzyRulesRegressor)(nRules=20, nAnts=3)
    papers = {"SSF": "SSFRegressor", "Wang-Mendel": "WangMendelRegressor", "rough": "RoughFuzzyClassifier"}
    return getattr(estimators, papers[name])(random_state=0)


def size(name: str, model: Any) -> int:
    """Rules, leaves or coefficients."""
    if name == "linear":
        return model[-1].coef_.size + np.size(model[-1].intercept_)
    if name == "CART":
        return int(model.get_n_leaves())
    if name == "boosting":
        return sum(tree.get_n_leaf_nodes() for trees in model._predictors for tree in trees)
    return len(model.rule_base.get_rules() if name == "ex-fuzzy" else model.rules_)


def evaluate(folder: Path, job: Job, intervals: bool) -> dict[str, Any]:
    """Fit one model on one fold, and score it."""
    warnings.simplefilter("ignore")
    X, y = read(folder, job.table)
    classes = job.kind == "classification"
    if not job.model.startswith(OURS):
        X = pd.get_dummies(X).to_numpy(float)
    y = pd.factorize(y, sort=True)[0] if classes else y.to_numpy(float)
    splitter = (StratifiedKFold if classes else KFold)(FOLDS, shuffle=True, random_state=0)
    train, test = list(splitter.split(X, y))[job.fold]
    X_train, X_test, actual = X.take(train, axis=0), X.take(test, axis=0), y[test]
    model = build(job.model, classes)
    result = {"seconds": seconds(lambda: model.fit(X_train, y[train])), "size": size(job.model, model)}
    predicted = np.ravel(model.predict(X_test))
    if classes:
        result["score"] = np.mean(predicted == actual)
        if job.model in MAIN[job.kind]:
            shares = np.zeros((len(test), y.max() + 1))
            shares[:, model.classes_] = model.predict_proba(X_test)
            result["loss"] = log_loss(actual, shares.clip(0, 1), labels=np.arange(shares.shape[1]))
    else:
        predicted = np.where(np.isnan(predicted), y[train].mean(), predicted)  # where no rule fires
        result |= {"score": r2_score(actual, predicted), "loss": mean_squared_error(actual, predicted)}
        if intervals and job.model == OURS:
            low, high = np.asarray(model.predict_interval(X_test, coverage=0.9)).T
            result["coverage"] = np.mean((low <= actual) & (actual <= high))
    return result


class Study:
    """Runs each job once, whichever sections ask for it, and keeps every result in ``runs.csv``."""

    def __init__(self, folder: Path, out: Path, chosen: Sequence[str] | None, full: bool, pool: Executor) -> None:
        self.folder, self.out, self.pool = folder, out, pool
        self.slow_folds = FOLDS if full else 1
        self.scope = f"all {FOLDS} folds" if full else "first fold only"
        every = {kind: names(folder, kind) for kind in MAIN}
        self.tuning = {name for found in every.values() for name in found[::2]}
        self.tables = {name: kind for kind in MAIN for name in every[kind] if not chosen or name in chosen}
        if absent := [name for name in chosen or () if name not in self.tables]:
            raise SystemExit(f"{folder} has no table called {', '.join(absent)}.")
        self._shapes = {name: pd.get_dummies(read(folder, name)[0]).shape for name in self.tables}
        self._results: dict[Job, dict[str, Any]] = {}

    def run(self, models: dict[str, Sequence[str]], folds: int) -> pd.DataFrame:
        """A row for each fit of ``models``, which are listed by kind of table."""
        jobs = [
            Job(kind, name, fold, model)
            for name, kind in self.tables.items()
            for fold in range(folds)
            for model in models[kind]
            if model not in GRIDS or self._shapes[name][1] <= MAX_GRID_INPUTS
        ]
        if not jobs:
            raise SystemExit(f"{self.folder} has no tables in regression/ or classification/.")
        largest_first = sorted(jobs, key=lambda job: -np.prod(self._shapes[job.table]))
        pending = {
            job: self.pool.submit(evaluate, self.folder, job, job.fold < self.slow_folds)
            for job in largest_first
            if job not in self._results
        }
        for job, future in pending.items():
            try:
                self._results[job] = future.result()
            except Exception as error:  # one failure should not cost the whole run; the report lists it
                self._results[job] = {"error": f"{type(error).__name__}: {error}"}
        self._frame(list(self._results)).to_csv(self.out / "runs.csv", index=False)
        return self._frame(jobs)

    def _frame(self, jobs: Sequence[Job]) -> pd.DataFrame:
        columns = [*Job._fields, "score", "loss", "coverage", "size", "seconds", "error"]
        return pd.DataFrame([job._asdict() | self._results[job] for job in jobs], columns=columns)

    def with_means(self, values: pd.DataFrame, geometric: bool = False) -> str:
        """A row for each table, then the means over all of them and over each half."""
        tuning = values.index.isin(self.tuning)
        rows = [(f"{name}{' *' * (name in self.tuning)}", row) for name, row in values.iterrows()]
        for label, part in (("all", values), ("tuning half *", values[tuning]), ("other half", values[~tuning])):
            if len(part):
                mean = np.exp(np.log(part).mean(skipna=False)) if geometric else part.mean(skipna=False)
                rows.append((f"{'geometric ' * geometric}mean, {label}", mean))
        cells = ([name, *("" if np.isnan(value) else f"{value:.3f}" for value in row)] for name, row in rows)
        return table(["table", *values.columns], cells)


def by_table(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Tables by models, averaged over the folds. A model that failed on any fold of a table has NaN there."""
    means = runs.groupby(["table", "model"])[column].agg(lambda values: values.mean(skipna=False))
    return means.unstack()[list(runs["model"].unique())]


def judged(what: str, value: float, low: float = -np.inf, high: float = np.inf) -> str:
    """A figure beside its target."""
    target = (
        f"at least {low:g}" if high == np.inf else f"at most {high:g}" if low == -np.inf else f"{low:g} to {high:g}"
    )
    return f"**{what}: {value:.4f}** (target {target}: {'met' if low <= value <= high else 'MISSED'})"


def failures(runs: pd.DataFrame) -> Iterator[str]:
    for run in runs.dropna(subset="error").drop_duplicates(["table", "model"]).itertuples():
        yield f"FAILED: {run.model} on {run.table}, fold {run.fold}: {run.error}"


def accuracy(study: Study) -> Iterator[str]:
    runs = study.run(MAIN, FOLDS)
    yield from failures(runs)
    for kind, part in runs.groupby("kind", sort=False):
        scores, losses = by_table(part, "score"), by_table(part, "loss")
        yield f"## {kind.capitalize()}: {MEASURE[kind]}, {FOLDS} folds"
        yield study.with_means(scores)
        yield judged(f"Mean {MEASURE[kind]}", scores[OURS].mean(skipna=False), low=TARGET[kind])
        if kind == "classification":
            yield f"## Log loss, {FOLDS} folds"
            yield study.with_means(losses)
            continue
        ratios = losses.div(losses["CART"], axis=0).drop(columns="CART")
        yield f"## MSE as a share of CART's, {FOLDS} folds"
        yield study.with_means(ratios, geometric=True)
        coverage = by_table(part[part["fold"] < study.slow_folds], "coverage")[[OURS]]
        yield f"## Coverage of 90% intervals, {study.scope}"
        yield study.with_means(coverage)
        yield judged("Mean coverage", coverage[OURS].mean(skipna=False), 0.88, 0.93)
    yield from sizes(study)


def sizes(study: Study) -> Iterator[str]:
    """Score against size. Models are compared only on the same tables and folds."""
    runs = study.run({kind: (*MAIN[kind], *EXTRAS[kind]) for kind in MAIN}, study.slow_folds)
    yield from failures(runs)
    panels = {}
    for kind, part in runs.groupby("kind", sort=False):
        scores, counts = by_table(part, "score"), by_table(part, "size")
        yield f"## {kind.capitalize()}: {MEASURE[kind]} of all models, {study.scope}"
        yield study.with_means(scores)
        groups = {"": scores.index}
        if GRIDS[0] in scores and len(narrow := part.loc[part["model"] == GRIDS[0], "table"].unique()) < len(scores):
            groups[f" of up to {MAX_GRID_INPUTS} inputs"] = narrow
        for note, tables in groups.items():
            points = pd.DataFrame({"score": scores.loc[tables].mean(skipna=False), "size": counts.loc[tables].mean()})
            title, points = f"{len(tables)} {kind} table{'s' * (len(tables) != 1)}{note}", points.dropna()
            panels[title] = MEASURE[kind], points
            yield f"Means over {title}, {study.scope}:"
            cells = ([name, f"{count:,.1f}", f"{score:.3f}"] for name, score, count in points.itertuples())
            yield table(["model", "rules, leaves or coefficients", MEASURE[kind]], cells)
    plot(panels, study.scope).savefig(study.out / "accuracy.png", dpi=130)
    yield "![Accuracy against model size](accuracy.png)"


def plot(panels: dict[str, tuple[str, pd.DataFrame]], scope: str) -> Figure:
    figure = Figure(figsize=(5 * len(panels), 4.5), layout="constrained")
    figure.suptitle(f"Accuracy against model size ({scope})")
    others = ["linear", "CART", "boosting", "ex-fuzzy", *GRIDS, "rough"]
    for axes, (title, (measure, points)) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        ours = points[points.index.str.startswith(OURS)].sort_values("size")
        axes.plot(ours["size"], ours["score"], "o-", color="C0", label=f"{OURS}, by max_rules")
        for at, (name, marker) in enumerate(zip(others, "sv*DPXP", strict=True), 1):
            if name in points.index:
                axes.plot(*points.loc[name, ["size", "score"]], marker, color=f"C{at}", markersize=8, label=name)
        axes.set(title=title, xscale="log", xlabel="rules, leaves or coefficients (mean)", ylabel=f"mean {measure}")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def speed(study: Study) -> Iterator[str]:
    runs = study.run(dict.fromkeys(MAIN, (OURS, "ex-fuzzy")), study.slow_folds)
    yield from failures(runs)
    times = by_table(runs, "seconds")
    yield f"## Seconds to fit, {study.scope}"
    yield study.with_means(times)
    means = times.mean(skipna=False)
    yield judged("Mean fitting time as a share of ex-fuzzy's", means[OURS] / means["ex-fuzzy"], high=0.5)


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's peak
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def fit_large(name: str, rows: int, columns: int) -> tuple[float, float, float]:
    """Seconds, the process's peak GB and held-out R² on Friedman's first problem, padded with noise columns."""
    random = np.random.default_rng(0)
    X = random.random((rows + 5000, columns))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    y += random.normal(size=len(y))
    model = build(name, classes=False)
    return seconds(lambda: model.fit(X[:rows], y[:rows])), peak_bytes() / 1e9, model.score(X[rows:], y[rows:])


def scale(jobs: int) -> Iterator[str]:
    with workers(jobs, max_tasks_per_child=1) as pool:
        fits = {shape: {name: pool.submit(fit_large, name, *shape) for name in (OURS, "boosting")} for shape in SHAPES}
        for (rows, columns), futures in fits.items():
            results = {name: future.result() for name, future in futures.items()}
            yield f"## {rows:,} rows by {columns} columns, each fit in a fresh process"
            cells = ([name, *(f"{value:.3f}" for value in result)] for name, result in results.items())
            yield table(["model", "seconds", "peak GB, with data and imports", "held-out R²"], cells)
            yield judged("Peak GB", results[OURS][1], high=2)
            yield judged("Time as a multiple of boosting's", results[OURS][0] / results["boosting"][0], high=10)


def workers(count: int, **options: Any) -> ProcessPoolExecutor:
    """Processes with one thread each."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), **options)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a folder for the reports, runs.csv and the plot")
    parser.add_argument("--only", choices=("accuracy", "speed", "scale"), help="run one section")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="run on these tables only")
    parser.add_argument("--jobs", type=int, default=2, help="worker processes (default: 2)")
    parser.add_argument("--full", action="store_true", help="run the slow extras on all folds")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    def report(section: str, parts: Iterator[str]) -> None:
        if options.only not in (None, section):
            return
        start = time.perf_counter()
        with (options.out / f"{section}.md").open("w", encoding="utf-8") as file:
            for part in parts:
                for stream in (file, sys.stdout):
                    print(part, end="\n\n", file=stream, flush=True)
        print(f"The {section} section took {time.perf_counter() - start:.0f} s.\n", file=sys.stderr)

    with workers(options.jobs) as pool:
        study = Study(options.data, options.out, options.tables, options.full, pool)
        if options.tables and options.only != "scale":
            print("The targets are for the means over all tables; this run has only some.\n")
        report("accuracy", accuracy(study))
        report("speed", speed(study))
    report("scale", scale(options.jobs))


if __name__ == "__main__":
    main()
