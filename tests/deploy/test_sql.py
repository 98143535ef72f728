"""The exported ``SELECT``, in three databases."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import sqlglot
import torch

import torchfuzzy as fz
from tests.deploy.databases import in_duckdb, in_postgres, in_sqlite, postgres_programs, postgres_server
from tests.deploy.tools import gap, sloped
from tests.examples import tipper
from tests.forms import FORMS, SHAPES, of_shapes
from tests.inference.on_standin import rows_for
from torchfuzzy.analysis.prediction import evaluate
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor

pytestmark = pytest.mark.filterwarnings("ignore::torchfuzzy.data.wording.TableWarning")

CLOSED_FORMS = [
    *("tsukamoto", "sugeno", "layer", "tipper", "grid and more", "grid, average", "scaled chain", "breakpoints", "sum"),
    *("scaled sum", "long rules", "votes", "gaussians", "additive", "softmax", "chained"),
]
MIXED = {"doctor_visits": False, "house_prices": False, "leaves": True, "loans": True, "ridership": False}


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def select(request, tmp_path_factory):
    """From a model and a table to the result of its query."""

    def result(run, model, frame, table="cases", **options):
        path = tmp_path_factory.mktemp("sql") / "model.sql"
        fz.save(model, path, table=[table], dialect=request.param, **options)
        (statement,) = sqlglot.parse(path.read_text(), request.param)
        assert isinstance(statement, sqlglot.exp.Select)
        return run(path.read_text(), frame, table)

    if request.param != "postgres":
        yield partial(result, {"sqlite": in_sqlite, "duckdb": in_duckdb}[request.param])
    elif postgres_programs():
        with postgres_server() as connection:
            yield partial(result, partial(in_postgres, connection))
    else:
        pytest.skip("needs PostgreSQL")


def assert_agrees(select, model, frame, **options):
    found = select(model, frame, **options)
    predicted = model.predict(frame)
    numbers = []
    for place, output in enumerate(model.outputs, -len(model.outputs)):
        if output.is_categorical:
            numbers.append(found.filter(regex="^probability_"))
            assert found.iloc[:, place].fillna("").tolist() == predicted[output.name].astype(object).fillna("").tolist()
        else:
            numbers.append(found.iloc[:, place])
    numbers = pd.concat(numbers, axis=1).astype(float).to_numpy()
    assert gap(model, numbers, evaluate(model, frame)) < 1e-9
    return found


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms_give_the_modules_numbers(select, name):
    torch.manual_seed(0)
    model = FORMS[name]().double()
    frame = pd.DataFrame(rows_for(model, 40).double().numpy(), columns=model.input_names)
    frame.iloc[0, 0] = np.nan
    frame.iloc[1] *= 1000
    assert_agrees(select, model, frame)


def test_every_shape_as_an_input(select):
    model = of_shapes(list(SHAPES), [fz.Constant(i) for i in range(5)], "somewhat", defuzzifier="center_average")
    assert_agrees(select, model, pd.DataFrame({"x": np.linspace(0, 10, 21)}))


def test_categories_gaps_and_dates(select):
    model = fz.from_text("""
        y starts at 1
        if shop is one of North, "o'hare" then add 10
        if member is True then add 100
        if day is one of Monday, Sunday and size is high then add 1000
        if month is December then add 0.5
        if time is late then add 0.25
        shop: one of North, "o'hare", Süd; North if missing
        member: one of False, True
        size: low 0, high 8; 2 if missing
        day: one of Monday, Tuesday, Sunday; the weekday of sold
        month: one of January, December; the month of sold
        time: early 2023-12-31, late 2024-01-02; the trend of sold
    """)
    frame = pd.DataFrame(
        {
            "id": range(5),
            "shop": [" NORTH ", "o'hare", "Süd", None, "new"],
            "member": [True, False, True, False, False],
            "size": [8, None, 4, 4, 4],
            "sold": pd.to_datetime(
                ["2023-12-31 00:00", "2024-01-01 12:00", "2024-01-02 00:00", "2024-01-07 00:00", None]
            ),
        }
    )
    found = assert_agrees(select, model, frame)
    assert list(found) == [*frame, "predicted_y"]
    assert found["predicted_y"][:4].tolist() == pytest.approx([1111.5, 261.1875, 101.25, 511.25])
    assert list(select(model, frame, keep=["id"])) == ["id", "predicted_y"]


def test_names_stay_text(select):
    names = ['a"; DROP TABLE t; --', "*/ 1 /*", "it's \\", "100%", "select", "温度"]
    inputs = [fz.Variable.categorical(name, names) for name in names]
    verdict = fz.Variable.categorical("x'y", names)
    rules = [fz.Rule(fz.Clause("and", (fz.Condition(name, name),)), (fz.Condition("x'y", name),)) for name in names]
    frame = pd.DataFrame(dict.fromkeys(names, names))
    found = assert_agrees(select, fz.Mamdani(inputs, [verdict], rules), frame, table='my "table"')
    assert found.iloc[:, -1].tolist() == names


@cache
def learned(path, is_classes):
    frame = pd.read_csv(path).iloc[:3000]
    learner = (FuzzyClassifier if is_classes else FuzzyRegressor)(max_rules=20, random_state=0)
    return learner.fit(frame.iloc[::3, :-1], frame.iloc[::3, -1]).model_, frame[::10]


@pytest.mark.parametrize("name", MIXED)
def test_learned_models(select, shared, name):
    assert_agrees(select, *learned(shared / f"data/mixed/{name}.csv", MIXED[name]))


def test_sqlite_takes_empty_text_for_a_gap_and_a_missing_column_for_an_error(tmp_path):
    fz.save(tipper(), tmp_path / "tip.sql")
    query = (tmp_path / "tip.sql").read_text()
    found = in_sqlite(query, pd.DataFrame({"service": ["6.5", ""], "food": ["9.8", "1"]}), "cases")
    assert found["predicted_tip"].tolist() == pytest.approx([18.59, np.nan], abs=0.01, nan_ok=True)
    with pytest.raises(Exception, match="no such column"):
        in_sqlite(query, pd.DataFrame({"service": [1]}), "cases")


@pytest.mark.parametrize(
    ("name", "message"),
    [("bisector", "'y' has the defuzzifier 'bisector'"), ("maximum", "exact=True"), ("many curves", "no closed form")],
)
def test_what_sql_cannot_express_is_refused_by_name(name, message, tmp_path):
    with pytest.raises(fz.FuzzyError, match=message):
        fz.save(FORMS[name](), tmp_path / "model.sql")
    assert not list(tmp_path.iterdir())


def test_an_unknown_dialect(tmp_path):
    with pytest.raises(fz.FuzzyError, match="Did you mean 'postgres'"):
        fz.save(tipper(), tmp_path / "model.sql", dialect="postgre")


def test_an_input_that_only_a_linear_term_uses(select):
    found = assert_agrees(select, sloped(), pd.DataFrame({"x": [1.0, 1.0], "z": [4.0, None]}))
    assert found["predicted_y"].tolist() == pytest.approx([15, np.nan], nan_ok=True)


@pytest.mark.parametrize("options", [{"table": None}, {"keep": [1]}, {"keep": 5}, {"keep": ""}])
def test_options_that_are_no_names(options, tmp_path):
    with pytest.raises(fz.FuzzyError, match=f"{next(iter(options))} must be"):
        fz.save(tipper(), tmp_path / "model.sql", **options)


def test_keep_shuts_out_an_earlier_runs_columns(select):
    x = fz.Variable("x", (0, 1), {"low": fz.Triangle(0, 0, 1), "high": fz.Triangle(0, 1, 1)})
    y = fz.Variable.categorical("y", ["bad", "good"])
    model = fz.Mamdani([x], [y], "if x is low then y is bad\nif x is high then y is good")
    frame = pd.DataFrame({"x": [0.75], "probability_bad": [1.0], "probability_good": [0.0]})
    assert select(model, frame, keep=["probability_good"]).iloc[0].tolist() == [0, 0.25, 0.75, "good"]
