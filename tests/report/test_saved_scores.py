"""A saved model on a table that has changed: its own scores, its rules, and drift."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import r2_score

import torchfuzzy as fz
from tests.report.test_page import HAND_WRITTEN, report
from torchfuzzy.estimators import FuzzyRegressor
from torchfuzzy.plot.classes import calibration_points
from torchfuzzy.report import drift


def houses(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"area": rng.uniform(1, 9, 400), "town": rng.choice(["x", "y"], 400)})
    return table.assign(price=2 * table["area"] + 6 * (table["town"] == "x") + rng.normal(0, 0.3, 400))


@pytest.fixture(scope="module")
def model():
    table = houses(0)
    return FuzzyRegressor(4, random_state=0).fit(table[["area", "town"]], table["price"]).model_


def checks_of(model, table):
    return drift.rule_checks(model, model.outputs[0], table, table["price"], range(len(model.rules)))


def test_a_model_of_old_prices_scores_badly_on_tripled_ones(model, tmp_path):
    table = houses(1)
    table["price"] *= 3
    expected = r2_score(table["price"], model.predict(table)["price"])
    assert expected < 0
    text = report(tmp_path, table, model)
    assert re.findall("<b>([^<]*)</b>R²", text) == [f"{expected:.3f}"]
    assert "held out only if" in text
    assert all(check.is_off for check in checks_of(model, table).values())


def test_a_fresh_sample_has_no_drift(model):
    table = houses(1)
    checks = checks_of(model, table)
    assert not any(check.is_off or check.has_moved for check in checks.values())
    assert drift.input_drifts(model, table, ["area", "town"], checks) == []


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("area", lambda column: column + 4),
        ("area", lambda column: column.mask(column.index < 40)),
        ("town", lambda column: column.mask(column.index < 40, "new")),
    ],
)
@pytest.mark.filterwarnings("ignore::torchfuzzy.data.wording.TableWarning")
def test_only_the_changed_input_has_drifted(model, name, change):
    table = houses(1)
    table[name] = change(table[name])
    drifts = drift.input_drifts(model, table, ["area", "town"], checks_of(model, table))
    assert [one.name for one in drifts if one.has_drifted] == [name]


def test_a_rule_s_predicted_and_observed_means():
    model = fz.from_text(HAND_WRITTEN)
    table = pd.DataFrame({"a": [0, 0.5, 1, 1]})
    high = drift.rule_checks(model, model.outputs[0], table, pd.Series([0, 4, 9, np.nan]), [1])[1]
    assert high.share == pytest.approx(2.5 / 4)
    assert high.observed == pytest.approx((0.5 * 4 + 9) / 1.5)
    assert high.predicted == pytest.approx((0.5 * 5 + 20 / 3) / 1.5, abs=1e-3)  # the centroids of the two rows


def test_calibration_points():
    probability, chance = np.random.default_rng(0).random((2, 500))
    observed, predicted = calibration_curve(chance < probability, probability, n_bins=10, strategy="quantile")
    assert np.allclose(calibration_points(probability, chance < probability)[:2], [predicted, observed])
