"""Right values on tables that mislead a learner: tails, rare classes, many categories, odd types and private cells."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import torchfuzzy as fz
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor, SSFRegressor, WangMendelRegressor

RARE_CATEGORIES = pytest.mark.filterwarnings("ignore:.*the model does not know")


def regress(X, y, **settings):
    return FuzzyRegressor(random_state=0, **settings).fit(X, y)


def mixed(shared, name):
    table = pd.read_csv(shared / "data" / "mixed" / f"{name}.csv")
    return table.iloc[:, :-1], table.iloc[:, -1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("learner", [FuzzyRegressor, SSFRegressor, WangMendelRegressor])
def test_a_real_tail_is_kept(rng, learner, side):
    x = side * np.r_[rng.uniform(50, 150, 960), rng.uniform(1000, 5000, 40)][:, None]
    found = learner(random_state=0).fit(x, 2 * x[:, 0]).predict(side * np.array([[150], [1000], [5000]]))
    # A grid's terms are a ninth of the range apart, and it has no rule between the two groups.
    tolerance = {"rel": 0.1} if learner is FuzzyRegressor else {"abs": 10_000 / 9}
    assert side * found == pytest.approx([300, 2000, 10_000], **tolerance)


def test_a_rare_class_in_a_tail_is_found(rng):
    amount = np.r_[rng.uniform(1, 100, 9980), rng.uniform(1000, 5000, 20)]
    X = pd.DataFrame({"amount": amount, "hour": rng.uniform(0, 24, 10_000)})
    y = amount > 100
    np.testing.assert_array_equal(FuzzyClassifier(random_state=0).fit(X, y).predict(X), y)


def test_any_number_of_categories_count(rng):
    shop = np.r_[np.arange(1800) % 60, np.arange(200) % 20 + 60]  # the last 20 shops have 10 rows each
    X = pd.DataFrame({"shop": [f"shop {number}" for number in shop]})
    y = 10.0 + 5 * (shop >= 60)
    assert regress(X, y + rng.normal(0, 0.1, 2000)).predict(X) == pytest.approx(y, abs=0.3)


@RARE_CATEGORIES
def test_the_rare_grades_of_loans_are_risky(shared):
    X, y = mixed(shared, "loans")
    worst = X["sub_grade"].str.startswith("G")
    model = FuzzyClassifier(random_state=0).fit(X[["sub_grade"]], y)
    risk = model.predict_proba(X[worst])[:, 0]
    assert risk.mean() == pytest.approx((y[worst] == "bad").mean(), abs=0.08)


@pytest.mark.parametrize(
    ("trained", "others"),
    [
        ([False, True], [[0, 1], [0.0, 1.0], ["FALSE", "TRUE"], ["0", "1"]]),
        ([0, 1], [[False, True], ["false", "True"], ["0", "1.0"]]),
        (["no", "yes"], [["NO", " Yes "], pd.Categorical(["No", "YES"])]),
        (pd.Categorical([7, 12]), [[7.0, 12.0], ["7", "12.0"]]),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_category_in_another_type_predicts_alike(trained, others):
    model = regress(pd.DataFrame({"flag": trained}).iloc[[0, 1] * 50], [10, 20] * 50)
    expected = model.predict(pd.DataFrame({"flag": trained}))
    assert expected == pytest.approx([10, 20], abs=0.3)
    for cells in others:
        np.testing.assert_array_equal(model.predict(pd.DataFrame({"flag": cells})), expected)
        np.testing.assert_array_equal(model.model_.predict({"flag": cells})["y"], expected)


def test_an_unknown_category_warns():
    model = regress(pd.DataFrame({"colour": ["red", "blue"] * 50}), [10, 20] * 50)
    for call in model.predict, model.explain, model.predict_interval, model.model_.predict:
        with pytest.warns(UserWarning, match="'colour' has a category.*'green'"):
            call({"colour": ["red", "green"]})


@pytest.mark.parametrize("form", [np.asarray, lambda x: pd.DataFrame(x, columns=list("abc"))], ids=["array", "frame"])
def test_targets_may_be_inputs(rng, form):
    X = form(rng.random((300, 3)))
    errors = np.square(regress(X, X).predict(X) - np.asarray(X)).mean(0)
    assert (errors < 0.01 / 12).all()


@pytest.mark.parametrize(
    ("name", "form"),
    [("price", "{:,.2f}".format), ("price", "${:,.0f}".format), ("refractive index", int), ("key length", int)],
)
def test_a_real_column_is_no_identifier(rng, name, form):
    values = rng.permutation(300) * 97 + 1000
    X = pd.DataFrame({name: map(form, values), "row index": range(300)})
    model = regress(X, values / 10)
    assert model.ignored_ == ["row index"]
    assert model.score(X, values / 10) > 0.99


@pytest.mark.parametrize(("form", "message"), [("{} kg", "with a unit"), ("{},5", "decimal point")])
def test_numbers_that_cannot_be_read_are_refused(form, message):
    with pytest.raises(fz.FuzzyError, match=f"'mass'.*{message}"):
        regress(pd.DataFrame({"mass": map(form.format, range(50))}), np.arange(50))


@pytest.mark.parametrize("learner", [FuzzyRegressor, FuzzyClassifier])
def test_no_row_and_no_rare_value_is_stored(rng, tmp_path, learner):
    person = np.arange(1500) % 500
    X = pd.DataFrame({"email": [f"p{n}@mail.example" for n in person], "income": rng.lognormal(10, 1, 1500)})
    X["town"] = np.where(person < 3, "Hamlet", np.where(person % 2, "North", "South"))
    y = np.log(X["income"]) + 2 * (X["town"] == "North") + 9 * (person < 3) + rng.normal(0, 0.1, 1500)
    model = learner(random_state=0).fit(X, y if learner is FuzzyRegressor else y > 11)
    fz.save(model.model_, tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text() + model.describe()
    stored = pickle.dumps(model) + text.encode()
    assert "North" in text
    assert b"@mail" not in stored
    assert b"Hamlet" not in stored
    for value in (*X["income"], *y):
        assert np.float64(value).tobytes() not in stored
        assert np.array(value, ">f8").tobytes() not in stored
        assert repr(value)[:7] not in text


def test_one_mistyped_cell_makes_no_spike(rng):
    X = pd.DataFrame({"carat": rng.lognormal(-0.4, 0.5, 3000), "depth": rng.normal(61.7, 1.4, 3000)})
    price = 4000 * X["carat"] ** 1.7 * np.exp(-0.01 * (X["depth"] - 61.7) ** 2 + rng.normal(0, 0.1, 3000))
    usual, *mistyped = regress(X, price).predict({"carat": 0.5, "depth": [61.7, 6.17, 617]})
    assert usual == pytest.approx(4000 * 0.5**1.7, rel=0.15)
    assert mistyped == pytest.approx([usual] * 2, rel=0.35)


@RARE_CATEGORIES
def test_a_house_in_fair_condition_is_explained_as_cheaper(shared):
    X, y = mixed(shared, "house_prices")
    model = regress(X, y)
    fair = X[X["Overall_Cond"] == "Fair"]
    cost = model.predict(fair) - model.predict(fair.assign(Overall_Cond="Average"))
    parts = model.explain(fair, by="input")["Overall_Cond"]
    assert cost.mean() < 0
    assert parts.mean() < 0


def test_visits_and_their_intervals_are_never_negative(shared):
    X, y = mixed(shared, "doctor_visits")
    model = regress(X, y)
    assert model.predict(X).min() >= 0
    assert model.predict_interval(X).min() >= 0


@pytest.mark.parametrize("learner", [FuzzyRegressor, FuzzyClassifier])
def test_a_first_gap_takes_the_printed_fill(rng, learner):
    X = pd.DataFrame({"size": rng.uniform(0, 10, 300), "kind": ["a", "b", "b"] * 100})
    y = X["size"] + 4 * (X["kind"] == "a")
    model = learner(random_state=0).fit(X, y if learner is FuzzyRegressor else y > 6)
    answer = getattr(model, "predict_proba", model.predict)
    median = round(X["size"].median(), 1)
    for name, fill in ("size", median), ("kind", "b"):
        assert f"{fill} if ever missing".replace(".0 ", " ") in model.describe()
        with pytest.warns(UserWarning, match=f"'{name}' has a gap"):
            np.testing.assert_array_equal(answer(X.assign(**{name: None})), answer(X.assign(**{name: fill})))


@RARE_CATEGORIES
def test_the_budget_grows_with_the_classes(shared):
    X, new_X, y, new_y = train_test_split(*mixed(shared, "leaves"), test_size=0.2, random_state=0)
    model = FuzzyClassifier(random_state=0).fit(X, y)
    assert sum(bool(rule.conditions) for rule in model.rules_) <= 3 * y.nunique()
    assert model.score(new_X, new_y) >= 0.97


DAYS = pd.Series(pd.date_range("2019-01-01", "2021-12-31"))
SALES = 100 + np.arange(len(DAYS)) / 20 - 40 * (DAYS.dt.day_of_week >= 5) + 25 * (DAYS.dt.month == 12)


@pytest.fixture(scope="module")
def dated():
    return regress(pd.DataFrame({"day": DAYS, "note": "x"}), SALES, loss="squared_error")


def test_dates_give_weekday_month_and_trend(dated, tmp_path):
    assert dated.model_.input_names == ("weekday", "month", "day")
    fz.save(dated.model_, tmp_path / "m.json")
    # A Saturday in December, 704 days in, and a Tuesday in June, 168 days in.
    new = {"day": ["2020-12-05", datetime.date(2019, 6, 18)]}
    for model in fz.load(tmp_path / "m.json"), fz.from_text(dated.describe()):
        assert model.predict(new)["y"].tolist() == pytest.approx([120.2, 108.4], abs=2)
        assert model.explain(new).sum(axis=1).tolist() == pytest.approx(dated.predict(new))


@pytest.mark.parametrize(
    "form",
    [
        lambda days: days.dt.date,
        lambda days: days.dt.strftime("%Y-%m-%d"),
        lambda days: days.dt.strftime("%d/%m/%Y"),
        lambda days: days.dt.tz_localize("Asia/Tokyo"),
        lambda days: days.dt.to_period("D"),
        lambda days: days.astype("date32[pyarrow]"),
    ],
)
def test_dates_in_any_form(dated, form):
    X = pd.DataFrame({"day": form(DAYS)})
    np.testing.assert_array_equal(dated.predict(X), dated.predict({"day": DAYS}))
    assert regress(X, SALES, loss="squared_error").describe() == dated.describe()


@pytest.mark.parametrize(
    ("cell", "message"), [("1/7/2011", "day or the month"), ("soon", "not a date"), (2011, "not a date")]
)
def test_a_doubtful_date_is_refused(dated, cell, message):
    with pytest.raises(fz.FuzzyError, match=f"'day'.*{message}"):
        dated.predict({"day": [cell]})


def test_the_parts_of_a_date_never_take_a_columns_name():
    model = regress(pd.DataFrame({"day": DAYS, "month": 1}), SALES, loss="squared_error")
    assert model.model_.input_names == ("weekday", "month of day", "day")


def test_prediction_needs_only_the_columns_in_use(rng):
    X = pd.DataFrame({"fixed": 1.0, "size": rng.uniform(0, 10, 200), "other": 2.0})
    model = regress(X, 3 * X["size"])
    assert model.predict({"size": 5}) == pytest.approx([15], abs=0.3)
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict([[1, 5, 2]]) == pytest.approx([15], abs=0.3)
    constant = regress(X, np.full(200, 7.0))
    assert constant.predict({"unrelated": [1]}) == pytest.approx([7])
    assert constant.model_.explain({"unrelated": [1]}).sum(axis=1).tolist() == pytest.approx([7])
