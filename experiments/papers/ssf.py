"""SSF beside Wang-Mendel in 5-fold cross-validation, on large simulated tables, and the speed of one candidate."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold, cross_validate

from experiments.data import data_parser, read
from experiments.timing import compare, table, verdict
from torchfuzzy import learn
from torchfuzzy.estimators import SSFRegressor, WangMendelRegressor
from torchfuzzy.learn.grid.scoring import Scorer

LEARNERS = {
    "Wang-Mendel": WangMendelRegressor(),
    "SSF, even partition": SSFRegressor(schedule=learn.Schedule(draws=0)),
    "SSF": SSFRegressor(random_state=0),
    "SSF, refit, up to 30 rules": SSFRegressor(refit=True, max_rules=30, random_state=0),
    "SSF, refit": SSFRegressor(refit=True, random_state=0),
}


def accuracy(folder: Path) -> str:
    lines = []
    for name in ("advertising", "real_estate_valuation", "power_plant"):
        for label, learner in LEARNERS.items():
            folds, scoring = KFold(5, shuffle=True, random_state=0), ["neg_mean_squared_error", "r2"]
            found = cross_validate(learner, *read(folder, name), cv=folds, scoring=scoring, return_estimator=True)
            rules = np.mean([len(fitted.rules_) for fitted in found["estimator"]])
            error, r2 = -found["test_neg_mean_squared_error"].mean(), found["test_r2"].mean()
            lines.append([name, label, f"{error:.2f}", f"{r2:.3f}", f"{rules:.1f}", f"{found['fit_time'].mean():.2f}"])
    return table(["Table", "Learner", "MSE", "R²", "Rules", "Fit, s"], lines)


def scale() -> str:
    """Friedman's function of 5 inputs, among 10. Its noise holds R² to 0.96."""
    lines = []
    test = make_friedman1(10_000, 10, noise=1.0, random_state=1)
    for rows in (2_000, 1_000_000):
        training = make_friedman1(rows, 10, noise=1.0, random_state=0)
        for label in list(LEARNERS)[2:]:
            start = time.perf_counter()
            fitted = clone(LEARNERS[label]).fit(*training)
            seconds = time.perf_counter() - start
            terms = " ".join(str(len(variable.terms)) for variable in fitted.model_.inputs)
            lines.append(
                [f"{rows:,}", label, f"{fitted.score(*test):.3f}", len(fitted.rules_), terms, f"{seconds:.0f}"]
            )
    return table(["Rows", "Learner", "R²", "Rules", "Terms of each input", "Fit, s"], lines)


def dense_candidate(centres: np.ndarray, x: np.ndarray, y: np.ndarray, threshold: float) -> float:
    """The paper's form: every row's contribution to every rule of the full grid, by the Einstein product."""
    degree = None
    for column, points in zip(x.T, centres, strict=True):
        terms = np.stack([np.interp(column, points, top) for top in np.eye(len(points))])
        if degree is None:
            degree = terms
        else:
            a, b = degree[:, None], terms[None]
            degree = (a * b / (2 - (a + b - a * b))).reshape(-1, len(x))
    mass = degree.sum(1)
    kept = mass / len(x) >= threshold
    degree = degree[kept]
    weight = degree.sum(0)
    sums = (degree @ y / mass[kept]) @ degree
    predicted = np.divide(sums, weight, out=np.full(len(x), y.mean()), where=weight > 0)
    return float(((predicted - y) ** 2).mean() / y.var())


def candidate_speed(folder: Path, threshold: float = 1e-3) -> str:
    x, y = (torch.tensor(part.to_numpy()) for part in read(folder, "power_plant"))
    partition = learn.even_partition(x, 5)
    calls = {
        "ours": partial(Scorer(partition, x, y, threshold=threshold), partition.centres),
        "dense": partial(dense_candidate, partition.centres.numpy(), x.numpy(), y.numpy(), threshold),
    }
    np.testing.assert_allclose(calls["ours"](), calls["dense"]())
    times = compare(calls, repeats=9)
    line = [*(f"{time * 1e3:.2f}" for time in times.values()), *verdict(times["dense"] / times["ours"], 15)]
    return table(["torchfuzzy, ms", "Dense NumPy, ms", "Ratio", "Target"], [line])


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    print(f"## One annealing candidate on power_plant, 5 terms\n\n{candidate_speed(folder)}\n", flush=True)
    print(f"## 5-fold cross-validation\n\n{accuracy(folder)}\n", flush=True)
    print(f"## Ten inputs\n\n{scale()}")


if __name__ == "__main__":
    main()
