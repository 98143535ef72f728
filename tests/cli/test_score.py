"""``score``, and the scores that ``fit`` prints, against scikit-learn's."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from torchfuzzy.analysis import checking
from torchfuzzy.data.files import parsing
from torchfuzzy.estimators import FuzzyRegressor


@pytest.fixture
def tripled(run, monkeypatch):
    """True values thrice those of ``line.json``, in many blocks. Gives them, and the model's."""
    monkeypatch.setattr(parsing, "BLOCK_CHARS", 2000)
    x = np.linspace(0, 10, 400)
    pd.DataFrame({"size x": [*x, 5], "y": [*(6 * x - 30), None]}).to_csv("new.csv", index=False)
    return 6 * x - 30, 2 * x - 10


def test_the_saved_model_is_scored_on_all_rows(run, tripled):
    result = run("score line.json new.csv --json")
    score = json.loads(result.out)
    assert score["r2"] == pytest.approx(metrics.r2_score(*tripled))
    assert score["rmse"] == pytest.approx(metrics.root_mean_squared_error(*tripled))
    assert score["mae"] == pytest.approx(metrics.mean_absolute_error(*tripled))
    assert [score[key] for key in ("rows", "table_rows", "sampled", "held_out")] == [400, 401, False, None]
    assert "leave out 1 row" in result.err
    assert "on all 400 rows" in run("score line.json new.csv").out


def test_more_rows_than_memory_holds_are_sampled_evenly(run, tripled, monkeypatch):
    monkeypatch.setattr(checking, "MAX_NUMBERS", 200)
    score = json.loads(run("score line.json new.csv --json").out)
    assert (score["rows"], score["sampled"]) == (100, True)
    assert score["r2"] == pytest.approx(metrics.r2_score(*tripled), abs=0.05)
    assert "a random 100 of the 400 rows" in run("score line.json new.csv").out


@pytest.mark.parametrize(
    ("text", "message"), [("size x,z\n1,2\n", "with --target"), ("size x,y\n1,\n2,\n", "empty in every row")]
)
def test_a_table_without_true_values(run, tmp_path, text, message):
    (tmp_path / "new.csv").write_text(text)
    result = run("score line.json new.csv")
    assert result.status == 1
    assert message in result.err


def test_a_rare_class_gets_more_than_accuracy(run):
    rng = np.random.default_rng(0)
    x = rng.random(1500)
    bad = rng.random(1500) < 0.25 * x**4
    pd.DataFrame({"x": x, "loan": np.where(bad, "bad", "good")}).to_csv("loans.csv", index=False)
    printed = run("fit loans.csv --target loan --max-rules 2 --out m.json").out
    assert "Held-out score: AUC 0." in printed
    assert "A constant guess on the same rows: AUC 0.500, log loss 0." in printed
    run("predict m.json loans.csv --out p.csv --probabilities")
    probability = pd.read_csv("p.csv")["probability_bad"]
    score = json.loads(run("score m.json loans.csv --json").out)
    assert score["accuracy"] == score["constant"]["accuracy"] == pytest.approx(1 - bad.mean())
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(bad, probability), abs=1e-4)
    assert score["log_loss"] == pytest.approx(metrics.log_loss(bad, probability))
    assert score["constant"]["log_loss"] == pytest.approx(metrics.log_loss(bad, np.full(1500, bad.mean())))
    assert score["held_out"] is False


def test_a_time_series_is_scored_on_its_latest_rows(run, tmp_path):
    table = pd.DataFrame({"month": pd.date_range("2010-01-01", periods=120, freq="MS"), "sales": np.arange(120.0)})
    table.to_csv("series.csv", index=False)
    earlier = FuzzyRegressor(random_state=0).fit(table[["month"]][:96], table["sales"][:96])
    expected = metrics.r2_score(table["sales"][96:], earlier.predict(table[["month"]][96:]))
    assert expected < 0
    printed = run("fit series.csv --target sales --out m.json").out
    assert f"R² {expected:.3f}" in printed
    assert "on the latest 24 rows by month" in printed
    run("report series.csv --target sales --out r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"<b>{expected:.3f}</b>R²" in page
    assert "the latest, since the table is ordered by" in page


@pytest.mark.parametrize("how", ["--drop day --method wang-mendel", "--method wang-mendel", "--from line.json"])
def test_any_fit_holds_out_the_latest_rows(run, how):
    x = np.arange(21) % 7
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=21), "size x": x, "y": 2.0 * x - 10})
    table.loc[17:, "y"] += 1000
    table.loc[3, "y"] = None
    table.to_csv("series.csv", index=False)
    score = json.loads(run(f"fit series.csv --target y --out m.json --json {how}").out)["held_out"]
    assert (score["rows"], score["latest_by"]) == (4, "day")
    assert (score["after"]["y"] if "after" in score else score)["mae"] == pytest.approx(1000, abs=15)


def test_the_model_is_saved_though_the_earlier_rows_cannot_be_fitted(run, tmp_path):
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=20), "y": [0] * 16 + [3, 5, 4, 7]})
    table.to_csv("series.csv", index=False)
    assert "No held-out score, since" in run("fit series.csv --target y --loss poisson --out m.json").out
    assert (tmp_path / "m.json").exists()
