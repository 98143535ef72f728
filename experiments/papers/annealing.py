"""The annealing paper: SSF1 to SSF4, Wang-Mendel and two networks on its three tables, over seeded splits."""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist, pdist
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.data import data_parser, read
from experiments.timing import table
from torchfuzzy import learn
from torchfuzzy.estimators import SSFRegressor, WangMendelRegressor

TABLES = ("advertising", "dow_jones_index", "real_estate_valuation")
TEST_SHARE = 0.2


class RBFNetwork(RegressorMixin, BaseEstimator):
    """Gaussian units on k-means centres, as wide as the median distance between centres, and a linear output.

    The output's ridge penalty is chosen by leave-one-out error on the training rows.
    """

    def __init__(self, units: int = 30, random_state: int = 0) -> None:
        self.units = units
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.centres_ = KMeans(min(self.units, len(X)), random_state=self.random_state).fit(X).cluster_centers_
        self.sigma_ = np.median(pdist(self.centres_))
        self.output_ = RidgeCV(np.logspace(-6, 3, 19)).fit(self._hidden(X), y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.output_.predict(self._hidden(X))

    def _hidden(self, X: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(X, self.centres_, "sqeuclidean") / (2 * self.sigma_**2))


def learners(seed: int, threshold: float | None = None) -> dict[str, Any]:
    """Every method, with settings that are fixed before any table is read.

    With a ``threshold``, SSF keeps the rules that this share of the rows supports, and not a fixed number.
    """

    def standardised(network: Any) -> TransformedTargetRegressor:
        return TransformedTargetRegressor(make_pipeline(StandardScaler(), network), transformer=StandardScaler())

    ssf = partial(SSFRegressor, support="mass" if threshold is None else "rows", threshold=threshold, random_state=seed)
    network = MLPRegressor(
        hidden_layer_sizes=(10,), activation="tanh", solver="lbfgs", alpha=1.0, max_iter=300, random_state=seed
    )
    return {
        "SSF1": ssf("einstein", True),
        "SSF2": ssf("einstein", False),
        "SSF3": ssf("product", True),
        "SSF4": ssf("product", False),
        "SSF1, literal": ssf(support="rows", schedule=learn.PAPER_SCHEDULE),
        "SSF1, not annealed": ssf(schedule=learn.Schedule(draws=0)),
        "Wang-Mendel": WangMendelRegressor(),
        "Back-propagation": standardised(network),
        "RBF network": standardised(RBFNetwork(random_state=seed)),
    }


def measure(name: str, X: pd.DataFrame, y: pd.Series, splits: int, threshold: float | None) -> pd.DataFrame:
    """One row of test scores for each split and method. All methods get the same splits."""
    rows = []
    for seed in range(splits):
        print(f"{name}: split {seed + 1} of {splits}", file=sys.stderr, flush=True)
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=TEST_SHARE, random_state=seed)
        for method, learner in learners(seed, threshold).items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                predicted = learner.fit(X_train, y_train).predict(X_test)
            rules = len(learner.rules_) if hasattr(learner, "rules_") else np.nan
            rows.append([name, seed, method, mean_squared_error(y_test, predicted), r2_score(y_test, predicted), rules])
    return pd.DataFrame(rows, columns=["table", "split", "method", "MSE", "R²", "Rules"])


def summary(scores: pd.DataFrame) -> str:
    """Means and standard deviations over the splits, and the splits in which SSF1 has the lower error."""

    def spread(values: pd.Series, digits: int) -> str:
        return "" if values.isna().all() else f"{values.mean():.{digits}f} ± {values.std():.{digits}f}"

    lines = []
    for name, part in scores.groupby("table", sort=False):
        errors = part.pivot(index="split", columns="method", values="MSE")
        for method, runs in part.groupby("method", sort=False):
            wins = "" if method == "SSF1" else f"{(errors['SSF1'] < errors[method]).sum()} of {len(errors)}"
            lines.append([name, method, spread(runs["MSE"], 2), spread(runs["R²"], 3), spread(runs["Rules"], 1), wins])
    return table(["Table", "Method", "MSE", "R²", "Rules", "SSF1 is better in"], lines)


def picture(scores: pd.DataFrame) -> Figure:
    """A panel for each table and score: every split as a dot, under the mean and standard deviation."""
    parts, methods = scores.groupby("table", sort=False), list(scores["method"].unique())
    figure = Figure(figsize=(10, 2.7 * len(parts)), layout="constrained")
    for axes, (name, part) in zip(figure.subplots(len(parts), 3, sharey=True, squeeze=False), parts, strict=True):
        for ax, score in zip(axes, ("MSE", "R²", "Rules"), strict=True):
            runs = part.groupby("method", sort=False)[score]
            ax.plot(part[score], part["method"].map(methods.index), ".", color="0.7")
            ax.errorbar(runs.mean(), range(len(methods)), xerr=runs.std(), fmt="o", color="#0072B2", capsize=3)
            ax.set_title(f"{name}: {score}", loc="left", fontsize="medium")
            ax.set_yticks(range(len(methods)), methods)
            ax.set_ylim(len(methods) - 0.5, -0.5)
            ax.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Test scores: each split in grey, with the mean and standard deviation")
    return figure


def main(argv: list[str] | None = None) -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the tables and the figure")
    parser.add_argument("--splits", type=int, default=10, help="the number of random splits (default: 10)")
    parser.add_argument("--threshold", type=float, help="keep the rules that this share of the rows supports")
    arguments = parser.parse_args(argv)
    if arguments.splits < 2:
        parser.error("a spread needs at least 2 splits")
    if not 0 <= (arguments.threshold or 0) <= 1:
        parser.error("the threshold must be between 0 and 1")
    tables = {name: read(arguments.data, name) for name in TABLES}
    arguments.out.mkdir(parents=True, exist_ok=True)
    runs = [measure(name, X, y, arguments.splits, arguments.threshold) for name, (X, y) in tables.items()]
    scores = pd.concat(runs, ignore_index=True)
    title = f"Mean ± standard deviation over {arguments.splits} splits, with {TEST_SHARE:.0%} of the rows held out"
    if arguments.threshold is not None:
        title += f", pruning at a support of {arguments.threshold}"
    text = f"## {title}\n\n{summary(scores)}\n"
    print(text)
    (arguments.out / "annealing.md").write_text(text, "utf-8")
    scores.to_csv(arguments.out / "annealing.csv", index=False)
    picture(scores).savefig(arguments.out / "annealing.png", dpi=110)


if __name__ == "__main__":
    main()
