"""The default estimators on real tables, their explanations and intervals, and models read from text."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import torchfuzzy as fz
from tests.examples import tipper
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor, RoughFuzzyClassifier

HEAT = "input heat in [0, 40]\nhot: Triangle(0, 40, 40)\n"


def shells(count, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.uniform(0, 10, count), "sex": rng.choice(["infant", "m", "f, big"], count)})
    X = X.assign(wild=rng.random(count) < 0.5, shellID=range(count), tag=[f"t{i}" for i in range(count)], one=1)
    return X, (X["size"] - 6 * (X.sex == "infant") + 3 * X.wild + rng.normal(0, 0.5, count)).rename("age")


@pytest.fixture(scope="module")
def fitted():
    X, y = shells(1000)
    X.loc[:9, "sex"] = None
    return FuzzyRegressor(8, random_state=0).fit(X.astype({"size": object}), y)


@parametrize_with_checks([FuzzyRegressor(4, 2), FuzzyClassifier(4, 2)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_mixed_table(fitted):
    X, y = shells(500, 1)
    assert fitted.score(X, y) > 0.95
    assert fitted.ignored_ == ["shellID", "tag"]
    with pytest.warns(UserWarning, match="does not know|has a gap"):
        assert np.isfinite(fitted.predict(X.assign(sex="unseen", size=np.nan, wild=None))).all()
    assert list(fitted.rules_table_.rule) == list(fitted.explain(X).columns)[: len(fitted.rules_)]
    np.testing.assert_allclose(fitted.explain(X, by="input").sum(axis=1), fitted.predict(X), atol=1e-9)
    assert fitted.rules_table_.support.iloc[0] == pytest.approx(1)
    np.testing.assert_allclose(fz.from_text(fitted.describe()).predict(X).age, fitted.predict(X), atol=1e-9)
    np.testing.assert_allclose(fitted.explain(X).sum(axis=1), fitted.predict(X), atol=1e-9)


def test_intervals_cover_and_survive_pickle(fitted):
    X, y = shells(4000, 2)
    copy, keys = pickle.loads(pickle.dumps(fitted)), set(vars(fitted))
    low, high = fitted.predict_interval(X).T
    assert 0.88 <= y.between(low, high).mean() <= 0.93
    assert set(vars(fitted)) == keys
    np.testing.assert_allclose(copy.predict_interval(X)[:, 0], low)
    assert np.isinf(fitted.predict_interval(X[:1], 0.9999)).all()


def test_intervals_widen_where_the_errors_do():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"level": rng.uniform(-10, 10, 4000), "gauge": rng.choice(["fine", "coarse"], 4000)})
    sigma = np.where(X.gauge == "fine", 0.5, 2)
    y = X.level + 3 * (X.gauge == "fine") + sigma * rng.normal(size=4000)
    widths = np.diff(
        FuzzyRegressor(random_state=0).fit(X, y).predict_interval({"level": 0, "gauge": ["fine", "coarse"]})
    )
    assert widths[:, 0] == pytest.approx(2 * 1.645 * np.array([0.5, 2]), rel=0.15)


def test_the_table_of_rules_by_hand():
    X = pd.DataFrame({"a": ["on", "off"] * 100, "b": ["on"] * 40 + ["off"] * 160})
    y = 4 * (X.a == "on") - 10 * (X.b == "on")
    rules = "if a is on then add 4\nif b is on then subtract 10"
    table = FuzzyRegressor(2, rules=rules, random_state=0).fit(X, y).rules_table_.set_index("rule")
    assert list(table.columns) == ["effect", "rows", "observed", "support", "importance"]
    # The rules' parts have standard deviations of 4 * 0.5 and 10 * 0.4.
    assert table.loc["if a is on then add 4 to y"].tolist() == pytest.approx([4, 100, 2, 0.5, 1 / 3])
    assert table.loc["if b is on then subtract 10 from y"].tolist() == pytest.approx([-10, 40, -8, 0.2, 2 / 3])


@pytest.mark.parametrize("constraints", [{"dose": 1, "grade": -1, "day": 1}, [1, -1, 1]])
def test_monotonic_numbers_levels_and_dates(constraints):
    rng = np.random.default_rng(0)
    levels = ["poor", "fair", "unseen", "good"]
    grade = pd.Categorical(rng.choice(["poor", "fair", "good"], 600), levels, ordered=True)
    X = pd.DataFrame(
        {"dose": rng.uniform(0, 10, 600), "grade": grade, "day": pd.date_range("2001", periods=600, freq="12h")}
    )
    y = X.dose + 3 * np.sin(X.dose) + np.array([5, -2, 0, 0])[grade.codes] + 3 * np.sin(np.arange(600) / 70)
    model = FuzzyRegressor(monotonic_cst=constraints, random_state=0).fit(X, y)
    row = X.iloc[0].to_dict()
    rising = model.predict(row | {"dose": np.linspace(0, 10, 50)})
    falling = model.predict(row | {"grade": levels})
    later = model.predict(row | {"day": X.day[::14]})  # all on one weekday
    assert np.diff(rising).min() >= -1e-9 < 5 < np.ptp(rising)
    assert np.diff(falling).max() <= 1e-9 < 3 < np.ptp(falling)
    assert np.diff(later).min() >= -1e-9


def test_class_weights_move_the_odds():
    X, y = np.zeros((200, 1)), ["no"] * 160 + ["yes"] * 40
    for weight, share in (None, 0.2), ("balanced", 0.5), ({"yes": 16}, 0.8):
        assert FuzzyClassifier(class_weight=weight).fit(X, y).predict_proba(X[:1])[0, 1] == pytest.approx(
            share, abs=0.02
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"sise": 1}}, "Did you mean 'size'"),
        ({"monotonic_cst": {"size": 2}}, "not 2 for 'size'"),
        ({"monotonic_cst": [1]}, "each of 6 columns"),
        ({"class_weight": "even"}, "'balanced'"),
        ({"class_weight": {"yes": 2}}, "'yes', which is no class"),
    ],
)
def test_a_bad_constraint_or_weight_is_named(settings, message):
    X, y = shells(50)
    with pytest.raises(fz.FuzzyError, match=message):
        FuzzyClassifier(**settings).fit(X, y > 3)


def test_gaps_stand_for_the_rows_that_they_resemble():
    y = np.linspace(0, 10, 400)
    X = pd.DataFrame({"a": np.where((y > 9) & (np.arange(400) % 2 == 0), np.nan, y)})
    assert FuzzyRegressor(3, random_state=0).fit(X, y).model_.inputs[0].default > 8.5


@pytest.mark.parametrize(
    ("column", "message"), [(pd.timedelta_range("1h", periods=50), "times"), ([*range(49), "?"], "not a number")]
)
def test_unreadable_columns_are_named(column, message):
    with pytest.raises(fz.FuzzyError, match=f"'a'.*{message}"):
        FuzzyRegressor().fit(pd.DataFrame({"a": column}), np.arange(50))


def test_own_terms_and_rules_stay():
    X, y = shells(300)
    size = fz.Variable("size", (0, 10), {"small": fz.Triangle(0, 0, 10), "big": fz.Triangle(0, 10, 10)})
    rule = "if size is big and sex is infant then add 5 to age"
    model = FuzzyRegressor(6, variables=[size], rules=rule, random_state=0).fit(X, y)
    assert rule in list(model.rules_table_.rule)
    assert "small 0, big 10" in model.describe()
    row = model.rules_table_.set_index("rule").loc[rule]
    assert row.support == pytest.approx((X["size"] / 10 * (X.sex == "infant")).mean())


def test_several_targets():
    X, y = shells(100)
    model = FuzzyRegressor(3, random_state=0).fit(X, pd.DataFrame({"a": y, "b": -100 * y}))
    assert model.predict_interval(X).shape == (100, 2, 2)
    np.testing.assert_allclose(model.explain(X, output="b").sum(axis=1), model.predict(X)[:, 1], atol=1e-8)


def test_classifier_in_a_search():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), FuzzyClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"fuzzyclassifier__max_rules": [1, 4]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.9
    model, scaled = search.best_estimator_[1], search.best_estimator_[0].transform(X)
    np.testing.assert_allclose(model.explain(scaled).sum(axis=1), search.predict_proba(X).max(1), atol=1e-12)
    np.testing.assert_allclose(model.explain(scaled, label=1).sum(axis=1), search.predict_proba(X)[:, 1], atol=1e-12)


def test_explained_average_by_hand():
    text = f"defuzzifier: center_average\n{HEAT}output fan in [0, 9], 2 if no rule fires\nif heat is hot then fan is 9"
    parts = fz.from_text(text + "\notherwise fan is 3").explain([[20], [0]])
    np.testing.assert_allclose(parts, [[3, 2], [0, 3]], atol=1e-12)
    assert list(parts.index.get_level_values("only_otherwise")) == [False, True]
    np.testing.assert_allclose(fz.from_text(text).explain([[20], [0]]), [[9, 0], [0, 2]], atol=1e-12)
    with pytest.raises(fz.FuzzyError, match="'centroid'"):
        tipper().explain([[1, 2]])


def test_two_classes_split_the_change_in_proportion_to_the_scores():
    rules = "if heat is hot then y is a with 3\nif heat is hot then y is not a\notherwise y is b with 0.5"
    model = fz.from_text(f"defuzzifier: softmax\n{HEAT}output y is one of a, b\n{rules}")
    before, after = 1 / (1 + np.exp([0.5, -1.5]))
    np.testing.assert_allclose(model.explain([[40]]), [[1.5 * (after - before), -0.5 * (after - before), before]])
    np.testing.assert_allclose(model.explain([[40]], scores=True), [[3, -1, 0]])


@pytest.mark.parametrize("name", ["a, b", "x: y", 'say "#1"', "in [0]", "3 rules", "two  gaps", "a\nb", "if", "é;"])
def test_awkward_names_are_read_back(name):
    inputs = [fz.Variable(name, (0, 1), {name: fz.Gaussian(0, 2)}, default=0.5, clamp=False)]
    rule = fz.Rule(fz.Clause("and", (fz.Condition(name, name),)), (fz.Condition("y", name),), 0.25)
    model = fz.Mamdani(inputs, [fz.Variable.categorical("y", [name, "z"], name)], [rule], aggregation="sum")
    copy = fz.from_text(str(model))
    assert (str(copy), copy.rules, copy.outputs) == (str(model), model.rules, model.outputs)
    assert (copy.input_names, copy.inputs[0].clamp, copy.system.aggregation) == ((name,), False, "sum")


def test_other_models_are_read_back():
    for model in tipper(), RoughFuzzyClassifier(random_state=0).fit(*load_iris(return_X_y=True)).model_:
        assert str(fz.from_text(str(model))) == str(model)


@pytest.mark.parametrize("line", ["cold: Triangle(1, 2)", "cold: Blob(1)", "nonsense", "if heat is warm then y is a"])
def test_errors_in_text_name_the_line(line):
    with pytest.raises(fz.FuzzyError, match=r"[Ll]ine 3"):
        fz.from_text(f"{HEAT}{line}\noutput y is one of a, b")
