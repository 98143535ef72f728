"""The papers' commands run, on small simulated tables, and write what they promise."""

import json
from statistics import mean, stdev

import numpy as np
import pandas as pd
import pytest

from tests.project.commands import run_python

PNG = b"\x89PNG"
TABLES = ("advertising", "dow_jones_index", "real_estate_valuation")
NETWORKS = ("Back-propagation", "RBF network")
METHODS = ("SSF1", "SSF2", "SSF3", "SSF4", "SSF1, literal", "SSF1, not annealed", "Wang-Mendel", *NETWORKS)


def write_table(path, labels=False):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(size=(80, 2)), columns=["a", "b"])
    frame["target"] = np.where(frame["a"] > 0.5, "yes", "no") if labels else 2 * frame["a"] + frame["b"]
    path.parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)


def summary_row(scores, table, method):
    """A row of the summary, worked out from the scores of each split."""
    runs = scores[(scores["table"] == table) & (scores["method"] == method)]
    baseline = scores[(scores["table"] == table) & (scores["method"] == "SSF1")]
    wins = sum(ours < theirs for ours, theirs in zip(baseline["MSE"], runs["MSE"], strict=True))
    return [
        table,
        method,
        f"{mean(runs['MSE']):.2f} ± {stdev(runs['MSE']):.2f}",
        f"{mean(runs['R²']):.3f} ± {stdev(runs['R²']):.3f}",
        "" if method in NETWORKS else f"{mean(runs['Rules']):.1f} ± {stdev(runs['Rules']):.1f}",
        "" if method == "SSF1" else f"{wins} of 2",
    ]


def test_the_annealing_paper(tmp_path):
    for name in TABLES:
        write_table(tmp_path / "regression" / f"{name}.csv")
    out = tmp_path / "new" / "out"
    run_python("-m", "experiments.papers.annealing", tmp_path, "--out", out, "--splits", 2)
    scores = pd.read_csv(out / "annealing.csv")
    assert len(scores) == len(TABLES) * 2 * len(METHODS)
    assert scores.loc[scores["Rules"].isna(), "R²"].min() > 0.9
    lines = [line for line in (out / "annealing.md").read_text("utf-8").splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]
    assert rows == [summary_row(scores, table, method) for table in TABLES for method in METHODS]
    assert (out / "annealing.png").read_bytes().startswith(PNG)


def test_the_rough_set_paper(tmp_path):
    write_table(tmp_path / "classification" / "halves.csv", labels=True)
    run_python("-m", "experiments.papers.rough", tmp_path, "--out", tmp_path / "out", "--no-speed")
    text = (tmp_path / "out" / "rough.md").read_text("utf-8")
    assert "Reported in the paper" in text
    assert "halves" in text
    assert (tmp_path / "out" / "rough.png").read_bytes().startswith(PNG)


def test_the_accuracy_benchmark_takes_peers_from_its_cache(tmp_path):
    write_table(tmp_path / "regression" / "plane.csv")
    cache = tmp_path / "peers.json"
    cache.write_text(json.dumps({f"EBM/plane/{fold}": {"score": fold / 10, "seconds": 7} for fold in range(5)}))
    options = ["--cache", cache, "--models", "torchfuzzy", "--out", tmp_path / "runs.csv"]
    done = run_python("-m", "experiments.benchmarks.accuracy", tmp_path, *options)
    runs = pd.read_csv(tmp_path / "runs.csv").query("model == 'torchfuzzy'")
    assert runs["score"].min() > 0.9
    lines = [" ".join(line.replace("|", " ").split()) for line in done.stdout.splitlines()]
    assert f"plane {mean(runs['score']):.3f} 0.200" in lines
    assert "table fifth 1 fifth 2 fifth 3 fifth 4 fifth 5" in lines


@pytest.mark.parametrize(
    ("paper", "message"), [("annealing", "has advertising.csv."), ("rough", "classification has no CSV files.")]
)
def test_a_missing_table_is_named(paper, message, tmp_path):
    done = run_python("-m", f"experiments.papers.{paper}", tmp_path, "--out", tmp_path / "out", fails=True)
    assert done.stderr.strip().endswith(message)
    assert "Traceback" not in done.stderr
