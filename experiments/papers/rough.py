"""The c-means and rough-set paper: its Iris protocol, cross-validation on every table, and the speed of c-means."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold

from experiments.data import data_parser, names, read
from experiments.timing import compare, table, verdict
from torchfuzzy import learn
from torchfuzzy.estimators import RoughFuzzyClassifier

STAGES = {"whole": {"reduce": False}, "reduced": {}, "paper": {"extend": False}, "tuned": {"fine_tune": True}}
STYLES = (("o", "0.55"), ("s", "#0072B2"), ("^", "#009E73"), ("x", "#D55E00"))


def iris() -> str:
    """The first 25 rows of each class train, over one shared universe; the other 25 test."""
    data = load_iris()
    X = pd.DataFrame(data.data, columns=["sepal_length", "sepal_width", "petal_length", "petal_width"])
    y, first = pd.Series(data.target_names[data.target], name="species"), np.arange(150) % 50 < 25
    settings = {
        "The paper's method": {"universe": "shared", "extend": False},
        "The same, fine-tuned": {"universe": "shared", "extend": False, "fine_tune": True},
        "Default settings": {},
        "Default settings, fine-tuned": {"fine_tune": True},
    }
    fits = {name: RoughFuzzyClassifier(random_state=0, **s).fit(X[first], y[first]) for name, s in settings.items()}
    paper = fits["The paper's method"]
    stages, terms = paper.stages_, paper.stages_.inputs[0].terms
    centres = [
        [label, *(" and ".join(f"{centre:.2f}" for centre in pair) for pair in row)]
        for label, row in zip(paper.classes_, stages.centres.tolist(), strict=True)
    ]
    rows = [
        [*(list(terms)[value] for value in values), paper.classes_[decision], int(support)]
        for values, decision, support in zip(
            stages.table.values, stages.table.decisions, stages.table.support, strict=True
        )
    ]
    scores = [
        [name, *(f"{fit.score(X[part], y[part]):.2%}" for part in (first, ~first)), len(fit.rules_)]
        for name, fit in fits.items()
    ]

    def features(places: tuple[int, ...]) -> str:
        return "{" + ", ".join(X.columns[list(places)]) + "}"

    parts = [
        table(["Centres", *X], centres),
        table(["Term", "Centre", "Sigma"], [[name, *term.parameters] for name, term in terms.items()]),
        table([*X, "species", "Rows"], rows),
        f"Conflicts: {len(stages.table.conflicts())}. Core: {features(stages.table.core())}. "
        f"Reducts: {', '.join(map(features, stages.table.reducts()))}. Chosen: {features(stages.reduct)}.",
        "\n".join(f"    {rule}" for rule in paper.rules_),
        table(["Iris", "Training", "Test", "Rules"], [["Reported in the paper", "97.33%", "96.00%", ""], *scores]),
    ]
    return "\n\n".join(parts)


def picture(results: dict[str, np.ndarray]) -> Figure:
    """Each table's accuracy, rules and conditions at each stage. Tuning changes neither count."""
    figure = Figure(figsize=(10, 1.5 + 0.3 * len(results)), layout="constrained")
    values, styles = np.array(list(results.values())), STYLES
    axes = figure.subplots(1, 3, sharey=True)
    for column, (ax, score) in enumerate(zip(axes, ("Accuracy", "Rules", "Conditions"), strict=True)):
        for place, stage in enumerate(list(STAGES)[: -1 if column else None]):
            marker, colour = styles[place]
            ax.plot(values[:, place, column], list(results), marker, color=colour, label=None if column else stage)
        ax.set(xlabel=score, xscale="log" if column else "linear", axisbelow=True)
        ax.grid(axis="y", color="0.9")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].invert_yaxis()
    figure.legend(loc="outside upper center", ncols=4, frameon=False, title="Rule base, in 5-fold cross-validation")
    return figure


def cross_validated(folder: Path, out: Path | None = None) -> str:
    """Accuracy, rules and conditions in stratified 5-fold cross-validation: whole / reduced / paper."""
    results, seconds = {}, {}
    for name in names(folder, "classification"):
        X, y = read(folder, name)
        found, seconds[name] = [], 0.0
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
            for stage, settings in STAGES.items():
                start = time.perf_counter()
                fit = RoughFuzzyClassifier(random_state=0, **settings).fit(X.iloc[train], y.iloc[train])
                seconds[name] += (time.perf_counter() - start) / 5 * (stage == "reduced")
                sizes = [len(rule.conditions) for rule in fit.rules_]
                found.append([fit.score(X.iloc[test], y.iloc[test]), len(sizes), sum(sizes)])
        results[name] = np.reshape(found, (5, len(STAGES), 3)).mean(0)
    results["Mean"], seconds["Mean"] = np.mean(list(results.values()), 0), np.mean(list(seconds.values()))
    if out:
        picture(results).savefig(out / "rough.png", dpi=110)

    def counts(stages: np.ndarray) -> str:
        return " / ".join(f"{count:.0f}" for count in stages)

    lines = [
        [name, *(f"{a:.3f}" for a in r[:, 0]), *map(counts, r[:3, 1:].T), f"{seconds[name]:.1f}"]
        for name, r in results.items()
    ]
    return table(["Table", *(stage.capitalize() for stage in STAGES), "Rules", "Conditions", "Fit, s"], lines)


def cmeans_speed() -> str:
    """30 iterations on 100,000 rows in float64, beside scikit-fuzzy from the same start."""
    from skfuzzy import cmeans

    rng, lines = np.random.default_rng(0), []
    for dims, clusters in ((1, 2), (4, 3), (16, 8)):
        x = (
            rng.normal(size=(100_000, dims))
            + 3 * rng.normal(size=(clusters, dims))[rng.integers(clusters, size=100_000)]
        )
        start = rng.dirichlet(np.ones(clusters), len(x))
        ours = partial(
            learn.cmeans, torch.tensor(x), clusters, start=torch.tensor(start), tolerance=0, max_iterations=30
        )
        theirs = partial(cmeans, x.T, clusters, 2.0, error=0, maxiter=30, init=start.T.copy())
        np.testing.assert_allclose(ours().centres, theirs()[0], atol=1e-6)
        times = compare({"ours": ours, "theirs": theirs}, repeats=3)
        lines.append(
            [dims, clusters, *(f"{t * 1e3:.0f}" for t in times.values()), *verdict(times["theirs"] / times["ours"], 2)]
        )
    return table(["Dimensions", "Clusters", "torchfuzzy, ms", "scikit-fuzzy, ms", "Ratio", "Target"], lines)


def main(argv: list[str] | None = None) -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--out", type=Path, help="a folder for the tables and the figure")
    parser.add_argument("--no-speed", action="store_true", help="leave out the timing beside scikit-fuzzy")
    arguments = parser.parse_args(argv)
    folder, out = arguments.data, arguments.out
    if not names(folder, "classification"):
        raise SystemExit(f"{folder / 'classification'} has no CSV files.")
    if out:
        out.mkdir(parents=True, exist_ok=True)
    parts = []
    for section in (iris, *([] if arguments.no_speed else [cmeans_speed]), partial(cross_validated, folder, out)):
        parts.append(f"## {getattr(section, 'func', section).__doc__}\n\n{section()}\n")
        print(parts[-1], flush=True)
    if out:
        (out / "rough.md").write_text("\n".join(parts), "utf-8")


if __name__ == "__main__":
    main()
