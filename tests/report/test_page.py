"""The HTML report: what it claims, and how it looks in a browser."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import r2_score, root_mean_squared_error

import torchfuzzy as fz
from torchfuzzy.analysis.holdout import split
from torchfuzzy.analysis.scores import r2_and_rmse
from torchfuzzy.cli.commands import report as reporting
from torchfuzzy.data.files import parsing
from torchfuzzy.data.files.rows import Rows, sampled
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators import FuzzyRegressor
from torchfuzzy.report import evidence, scoring, subject

MARKUP = '<img src=x onerror="document.title=1">$^$' + "W" * 60
LABEL = "<script>document.title=1</script>"
HAND_WRITTEN = """
conjunction: min, implication: min, aggregation: max, defuzzifier: centroid
input a in [0, 1]
  low: Triangle(0, 0, 1)
  high: Triangle(0, 1, 1)
output y in [0, 10]
  small: Triangle(0, 0, 10)
  large: Triangle(0, 10, 10)
2 rules
  if a is low then y is small
  if a is high then y is large
"""


def report(folder, frame, model=None, target=None):
    frame.to_csv(folder / "data.csv", index=False)
    if model is not None:
        fz.save(model, folder / "model.json")
    path = None if model is None else folder / "model.json"
    reporting.run(path, folder / "data.csv", folder / "report.html", target, 0, ReadSettings())
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    a = rng.random(80)
    return pd.DataFrame({"a": a, "b": rng.random(80), "y": 10 * a + rng.normal(0, 0.2, 80)})


@pytest.fixture(scope="module")
def learned(frame):
    return FuzzyRegressor(2, random_state=0).fit(frame[["a", "b"]], frame["y"]).model_


@pytest.fixture(scope="module")
def marked_up(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    kind = np.where(frame["a"] > 0.5, LABEL, "plain")
    table = pd.DataFrame({MARKUP: frame["a"], "town": ["x", "y", None, "z"] * 20, "<i>kind</i>": kind})
    report(folder, table, target="<i>kind</i>")
    return folder / "report.html"


def test_a_page_stands_alone_and_escapes_text(marked_up):
    text = marked_up.read_text(encoding="utf-8")
    assert "<script" not in text
    assert "<i>" not in text
    assert LABEL in html.unescape(text)
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', text))
    for words in (
        "held-out",
        "Linear model",
        "Boosted trees",
        "Support",
        "with probability",
        "Calibration",
        "Confusion",
    ):
        assert words in text


def test_the_baselines_do_not_see_the_scored_rows(frame, learned):
    target, inputs, output = frame["y"].copy(), frame[["a", "b"]], learned.outputs[0]
    target.iloc[split(target, False, 0)[1]] += 100
    trial = scoring.trial_on(learned, output, inputs, target, 0)
    scores = scoring.comparison(learned, output, inputs, target, trial, 0)
    assert [score["rmse"] for score in scores.values()] == pytest.approx([100] * 3, abs=3)


def test_a_saved_model_is_never_called_held_out(frame, tmp_path):
    text = report(tmp_path, frame.rename(columns={"y": "truth"}), fz.from_text(HAND_WRITTEN), "truth")
    assert "held out only if the model never learned from these rows" in text
    assert "held-out" not in text
    assert "firing strengths" in text


def test_support_coverage_and_parts(frame, learned):
    model = fz.from_text(HAND_WRITTEN)
    support, best = evidence.support_and_coverage(model, model.outputs[0], pd.DataFrame({"a": [0, 0.25, 0.5]}))
    assert support == pytest.approx([0.75, 0.25])
    assert best == pytest.approx([1, 0.75, 0.5])
    examples = evidence.examples(learned, learned.outputs[0], frame, learned.predict(frame)["y"], frame["y"])
    assert examples
    assert [example.total for example in examples] == pytest.approx([example.predicted for example in examples])


def test_a_large_table_with_no_target(frame, learned, tmp_path, monkeypatch):
    monkeypatch.setattr(subject, "MAX_ROWS", 30)
    text = report(tmp_path, frame.drop(columns="y"), learned)
    assert "random sample of 30 rows" in text
    assert "No scores" in text


@pytest.mark.parametrize(("target", "message"), [("a", "is an input"), ("absent", "absent")])
def test_a_wrong_target_writes_nothing(frame, learned, tmp_path, target, message):
    with pytest.raises(FuzzyError, match=message):
        report(tmp_path, frame, learned, target)
    assert not (tmp_path / "report.html").exists()


def test_only_a_sample_is_kept_but_every_row_is_checked(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(subject, "MAX_ROWS", 30)
    monkeypatch.setattr(parsing, "BLOCK_CHARS", 200)
    monkeypatch.delattr(Table, "read")
    model, table = fz.from_text(HAND_WRITTEN), frame.copy()
    table.loc[::10, "a"], table.loc[:4, "y"] = 2, np.nan
    text = report(tmp_path, table, model)
    for words in ("on 80 rows", "random sample of 30 rows", "in 8 of 80 rows", "leave out 5 rows", "all 75 rows"):
        assert words in text
    with pytest.raises(FuzzyError, match="Row 81"):
        report(tmp_path, table.assign(y=[1] * 79 + ["x"]), model)


def test_a_sample_is_in_order_and_from_all_blocks():
    blocks = [Rows(pa.table({"0": part.astype(str)}), part) for part in np.split(np.arange(10_000), 10)]
    rows = sampled(blocks, 2000, 0)
    assert list(map(int, rows.cells["0"].to_pylist())) == sorted(set(rows.numbers)) == rows.numbers.tolist()
    assert np.bincount(rows.numbers // 1000) == pytest.approx([200] * 10, abs=50)  # four standard deviations
    assert sampled(blocks, 10_001, 0).numbers.tolist() == list(range(10_000))


@pytest.mark.parametrize("suffix", [".json", ".fis"])
def test_a_page_is_about_one_of_several_outputs(tmp_path, suffix):
    a, y, z = (fz.Variable(n, (0, 1), {"low": fz.Triangle(0, 0, 1), "high": fz.Triangle(0, 1, 1)}) for n in "ayz")
    model = fz.Mamdani([a], [y, z], "if a is low then y is low\nif a is high then z is high")
    fz.save(model, (tmp_path / "model").with_suffix(suffix))
    (tmp_path / "data.csv").write_text("a,y,z\n" + "0.2,0,1\n" * 15 + "0.9,0,1\n" * 5)
    out = tmp_path / "report.html"
    reporting.run((tmp_path / "model").with_suffix(suffix), tmp_path / "data.csv", out, "z", 0, ReadSettings())
    text = re.sub("<[^>]*>", "", out.read_text(encoding="utf-8"))
    assert "2If a is high, then z is high.37.5%" in text
    assert "25.0%of rows match a rule well" in text
    assert "y is low" not in text


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scores_hold_at_any_scale(frame, scale):
    actual, predicted = frame["y"].to_numpy(), 10 * frame["a"].to_numpy()
    expected = r2_score(actual, predicted), root_mean_squared_error(actual, predicted)
    r2, rmse = r2_and_rmse(actual * scale, predicted * scale)
    assert (r2, rmse / scale) == pytest.approx(expected)
    model, inputs = fz.from_text(HAND_WRITTEN), frame[["a"]].assign(b=frame["b"] * scale)
    arguments = model, model.outputs[0], inputs, frame["y"] * scale
    scores = scoring.comparison(*arguments, scoring.trial_on(*arguments, 0), 0)
    assert min(scores["Linear model"]["r2"], scores["Boosted trees"]["r2"]) > 0.95


def test_in_a_browser(marked_up):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(marked_up.as_uri())
        for width in (1280, 375, 320):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.title() == "Rules for <i>kind</i>"
        assert MARKUP in tab.inner_text("#rules")
        assert LABEL in tab.inner_text("#rules")
        assert tab.locator("script, i, [onerror]").count() == 0
        assert tab.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")
        assert [url for url in requests if not url.startswith("data:")] == [marked_up.as_uri()]
