"""What every estimator promises: scikit-learn's conventions, and right answers or clear errors on awkward tables."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline

import torchfuzzy as fz
from torchfuzzy.estimators import (
    ANFISRegressor,
    FuzzyClassifier,
    FuzzyRegressor,
    RoughFuzzyClassifier,
    SSFRegressor,
    WangMendelRegressor,
)
from torchfuzzy.learn import Schedule

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X = np.random.default_rng(0).uniform(-1, 1, (260, 2))
Y = (X[:, 0] + X[:, 1] ** 2 - 0.5) / 1.5
TRAIN, TEST = slice(120), slice(120, None)
UNITS = [(1e-200, 0), (1e-30, 0), (1e30, 0), (1e200, 0), (100, 1.7e9), (1000, 1e15)]
REGRESSORS = [
    FuzzyRegressor(4),
    SSFRegressor(schedule=Schedule(draws=2)),
    WangMendelRegressor(),
    ANFISRegressor(steps=10),
]
ESTIMATORS = [*REGRESSORS, FuzzyClassifier(4), RoughFuzzyClassifier()]


def each(estimators):
    return pytest.mark.parametrize("template", estimators, ids=lambda estimator: type(estimator).__name__)


def seeded(template):
    return clone(template).set_params(random_state=0)


def target(template):
    return Y > 0 if is_classifier(template) else Y


@each(ESTIMATORS)
def test_the_inputs_units_do_not_matter(template):
    y, score = target(template), accuracy_score if is_classifier(template) else r2_score
    plain, *others = (
        score(y[TEST], seeded(template).fit(x[TRAIN], y[TRAIN]).predict(x[TEST]))
        for x in (X * scale + origin for scale, origin in [(1, 0), *UNITS])
    )
    assert others == pytest.approx([plain] * len(UNITS), abs=0.01)


@each(REGRESSORS)
def test_the_targets_units_do_not_matter(template):
    plain, *others = (
        r2_score(Y[TEST], (seeded(template).fit(X[TRAIN], Y[TRAIN] * scale + origin).predict(X[TEST]) - origin) / scale)
        for scale, origin in [(1, 0), *UNITS]
    )
    assert others == pytest.approx([plain] * len(UNITS), abs=0.01)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_importance_and_gaps_do_not_depend_on_the_targets_units(scale):
    x = X.copy()
    x[np.flatnonzero(X[:, 0] > 0.8)[::2], 0] = np.nan
    plain, scaled = (FuzzyRegressor(3, random_state=0).fit(x, Y * factor) for factor in (1, scale))
    assert scaled.model_.inputs[0].default == plain.model_.inputs[0].default > 0.6
    np.testing.assert_allclose(scaled.rules_table_.importance, plain.rules_table_.importance, atol=0.01)


@each(ESTIMATORS)
@pytest.mark.parametrize(
    ("column", "message"),
    [(np.r_[np.inf, X[1:, 0]], "infinity"), (X[:, 0] * 1.5e308, "Rescale"), (X[:, 0] * 1e-310, "Rescale")],
)
def test_numbers_past_float64_are_named(template, column, message):
    with pytest.raises(fz.FuzzyError, match=f"'x1'.*{message}"):
        seeded(template).fit(np.column_stack([X[:, 0], column]), target(template))
    if message == "infinity" or not is_classifier(template):
        with pytest.raises(fz.FuzzyError, match=f"(target|'y').*{message}"):
            seeded(template).fit(X, column)


@each(ESTIMATORS)
def test_one_huge_outlier_is_clamped(template):
    x, y = X[TRAIN].copy(), target(template)
    x[0, 0] = -np.finfo(float).max
    assert seeded(template).fit(x, y[TRAIN]).score(X[TEST], y[TEST]) > 0.6


@each(ESTIMATORS)
@pytest.mark.parametrize("rows", [1, 15])
def test_a_constant_target_is_predicted(template, rows):
    for value in [7] if is_classifier(template) else [0, 2.5, 1e200]:
        assert seeded(template).fit(X[:rows], np.full(rows, value)).predict(X[-2:]) == pytest.approx([value] * 2)


@each(ESTIMATORS)
def test_an_interrupted_fit_changes_nothing(template):
    def interrupt(_):
        raise KeyboardInterrupt

    estimator, other = seeded(template), pd.DataFrame({"a": X[:30, 0]})
    wrong = np.arange(30) % 3 + 5 if is_classifier(template) else X[:30]
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(other, wrong, progress=interrupt)
    assert vars(estimator).keys() == vars(template).keys()
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    before = estimator.fit(X[:30], target(template)[:30]).predict(X)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(other, wrong, progress=interrupt)
    np.testing.assert_array_equal(estimator.predict(X), before, strict=True)


@each(ESTIMATORS)
def test_threads_and_pickles_predict_alike(template):
    estimator = seeded(template).fit(X[:60], target(template)[:60])
    parts = [X[: 1 + 8 * count] for count in range(32)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(pickle.loads(pickle.dumps(estimator)).predict, parts))
    for part, predictions in zip(parts, found, strict=True):
        np.testing.assert_array_equal(predictions, estimator.predict(part))


@each(ESTIMATORS)
def test_columns_go_by_name_or_with_a_warning(template):
    frame, y = pd.DataFrame(X[:40], columns=["a", "b"]), target(template)[:40]
    named, unnamed = seeded(template).fit(pa.table(frame), y), seeded(template).fit(X[:40], y)
    expected = unnamed.predict(X[:40])
    assert named.model_.input_names == ("a", "b")
    for table in frame[["b", "a"]], pa.table(frame[["b", "a"]]):
        np.testing.assert_array_equal(named.predict(table), expected)
    for estimator, table in (unnamed, frame), (named, X[:40]), (named, pd.DataFrame(X[:40])):
        with pytest.warns(UserWarning, match="feature names"):
            np.testing.assert_array_equal(estimator.predict(table), expected)


def test_weights_are_routed_and_may_be_huge():
    weights = np.where(X[:, 0] > 0, 1e40, 0)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FuzzyRegressor(4, random_state=0).set_fit_request(sample_weight=True))
        pipeline.fit(X, np.where(weights > 0, Y, 9), sample_weight=weights)
    assert r2_score(Y[weights > 0], pipeline.predict(X[weights > 0])) > 0.9


def test_many_classes():
    y = np.arange(1200) % 300
    x = np.column_stack([y % 20, y // 20])
    assert RoughFuzzyClassifier(terms=20, reduce=False, random_state=0).fit(x, y).score(x, y) == 1
    with pytest.raises(fz.FuzzyError, match=r"300 classes.*Group"):
        FuzzyClassifier().fit(x, y)


@pytest.mark.parametrize("settings", [{"terms": 2.5}, {"terms": None}, {"clusters": "2"}, {"clusters": 0}])
def test_a_bad_count_is_named(settings):
    with pytest.raises(fz.FuzzyError, match=f"{next(iter(settings))} must be a whole number"):
        RoughFuzzyClassifier(**settings).fit(X, Y > 0)


@pytest.mark.parametrize("value", [2e-5, 1.7e9 + 0.5, 0.0, -3.25])
@pytest.mark.parametrize("make", [FuzzyRegressor, SSFRegressor, WangMendelRegressor])
def test_a_constant_target_is_predicted_with_its_digits(make, value):
    np.testing.assert_allclose(make().fit(X, np.full(len(X), value)).predict(X), value, rtol=1e-10)
