"""The papers' commands run, on small simulated tables, and write what they promise."""

import numpy as np
import pandas as pd
import pytest

from experiments.papers import annealing as annealing_paper
from experiments.papers import rough
from torchfuzzy import learn

PNG = b"\x89PNG"


def write_table(path, labels=False):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(size=(80, 2)), columns=["a", "b"])
    frame["target"] = np.where(frame["a"] > 0.5, "yes", "no") if labels else 2 * frame["a"] + frame["b"]
    path.parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)


def test_the_annealing_paper(tmp_path, monkeypatch):
    methods = annealing_paper.learners(0)
    for method in methods.values():
        if hasattr(method, "schedule"):
            method.set_params(schedule=learn.Schedule(factor=0.1, draws=2))
    monkeypatch.setattr(annealing_paper, "learners", lambda seed, threshold: methods)
    for name in annealing_paper.TABLES:
        write_table(tmp_path / "regression" / f"{name}.csv")
    out = tmp_path / "new" / "out"
    annealing_paper.main([str(tmp_path), "--out", str(out), "--splits", "2"])
    scores = pd.read_csv(out / "annealing.csv")
    assert len(scores) == 3 * 2 * len(methods)
    assert scores.loc[scores["Rules"].isna(), "R²"].min() > 0.9
    assert all(method in (out / "annealing.md").read_text("utf-8") for method in methods)
    assert (out / "annealing.png").read_bytes().startswith(PNG)


def test_the_summary_by_hand():
    rows = [["t", split, "SSF1", error, 0.5, 4] for split, error in enumerate([1, 2, 3])]
    rows += [["t", split, "network", 2.5, 0.5, np.nan] for split in range(3)]
    text = annealing_paper.summary(pd.DataFrame(rows, columns=["table", "split", "method", "MSE", "R²", "Rules"]))
    assert [[cell.strip() for cell in line.split("|")[2:-1]] for line in text.splitlines()[2:]] == [
        ["SSF1", "2.00 ± 1.00", "0.500 ± 0.000", "4.0 ± 0.0", ""],
        ["network", "2.50 ± 0.00", "0.500 ± 0.000", "", "2 of 3"],
    ]


def test_the_rough_set_paper(tmp_path):
    write_table(tmp_path / "classification" / "halves.csv", labels=True)
    rough.main([str(tmp_path), "--out", str(tmp_path / "out"), "--no-speed"])
    text = (tmp_path / "out" / "rough.md").read_text("utf-8")
    assert "Reported in the paper" in text
    assert "halves" in text
    assert (tmp_path / "out" / "rough.png").read_bytes().startswith(PNG)


@pytest.mark.parametrize(("command", "missing"), [(annealing_paper, "advertising"), (rough, "classification")])
def test_a_missing_table_is_named(command, missing, tmp_path):
    with pytest.raises(SystemExit, match=missing):
        command.main([str(tmp_path), "--out", str(tmp_path / "out")])
