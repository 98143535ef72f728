"""``predict`` and ``explain`` take a row or a table in any usual form."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import torchfuzzy as fz
from torchfuzzy.estimators import FuzzyRegressor
from torchfuzzy.plot.reading import column_of, row_of

COLOURS = ["red", "green", "blue"]


def ramp(name):
    return fz.Variable(name, (0, 1), {"low": fz.Triangle(0, 0, 1), "high": fz.Triangle(0, 1, 1)})


def average(inputs, values):
    """A system with a rule for each premise in ``values``, and -1 where none fires."""
    output = fz.Variable("y", (-1, 100), {f"v{v}": fz.Constant(v) for v in values.values()}, default=-1)
    rules = [f"if {premise} then y is v{value}" for premise, value in values.items()]
    return fz.Mamdani(inputs, [output], rules, defuzzifier="center_average")


def plane():
    """y = e + 10 de"""
    return average([ramp("e"), ramp("de")], {"e is low": 0, "e is high": 2, "de is low": 0, "de is high": 20})


def shop(names=COLOURS):
    """10, 20 and 30 for the three categories."""
    values = {f'kind is "{name}"': 10 * (place + 1) for place, name in enumerate(names)}
    return average([ramp("e"), fz.Variable.categorical("kind", names)], values)


ROWS = {
    "dict": {"de": 0.5, "e": 0.25, "note": "extra"},
    "dict of tensors": {"e": torch.tensor(0.25, requires_grad=True), "de": np.array(0.5)},
    "list": [0.25, 0.5],
    "tuple": (0.25, 0.5),
    "array": np.array([0.25, 0.5]),
    "tensor": torch.tensor([0.25, 0.5], requires_grad=True),
    "bfloat16": torch.tensor([0.25, 0.5], dtype=torch.bfloat16),
    "series": pd.Series({"note": "extra", "de": 0.5, "e": 0.25}),
    "named tuple": next(pd.DataFrame({"de": [0.5], "e": [0.25]}).itertuples(index=False)),
    "bare series": pd.Series([0.25, 0.5]),
}
TABLES = {
    "columns": {"de": [0.5, 0.5], "e": torch.tensor([0.25, 1], requires_grad=True)},
    "a column and a value": {"e": [0.25, 1], "de": 0.5},
    "records": [{"de": 0.5, "e": 0.25}, {"e": 1, "de": 0.5}],
    "lists": [[0.25, 0.5], [1, 0.5]],
    "tensor": torch.tensor([[0.25, 0.5], [1, 0.5]], requires_grad=True),
    "structured": np.array([(0.5, 0.25), (0.5, 1)], dtype=[("de", float), ("e", float)]),
    "arrow": pa.table({"de": [0.5, 0.5], "e": [0.25, 1]}),
}


@pytest.mark.parametrize("form", ROWS)
def test_one_row(form):
    assert plane().predict(ROWS[form])["y"].tolist() == pytest.approx([5.25])
    assert plane().explain(ROWS[form]).to_numpy().tolist() == [pytest.approx([0, 0.25, 0, 5])]
    assert row_of(plane().system, ROWS[form]).tolist() == [[0.25, 0.5]]


@pytest.mark.parametrize("form", TABLES)
def test_several_rows(form):
    assert plane().predict(TABLES[form])["y"].tolist() == pytest.approx([5.25, 6])
    assert plane().explain(TABLES[form]).sum(axis=1).tolist() == pytest.approx([5.25, 6])


def test_a_row_of_a_frame_keeps_its_label():
    frame = pd.DataFrame({"kind": ["blue"], "e": [0.5]}, index=["first"])
    assert shop().predict(frame.iloc[0])["y"].to_dict() == pytest.approx({"first": 30})


def test_a_flat_sequence_is_the_column_of_a_lone_input():
    line = average([ramp("e")], {"e is low": 0, "e is high": 2})
    for column in ([0.25, 1], np.array([0.25, 1]), pd.Series([0.25, 1]), pd.Series([0.25, 1], name="e")):
        assert line.predict(column)["y"].tolist() == pytest.approx([0.5, 2])
    for row in (0.25, [0.25], {"e": 0.25}, pd.Series({"other": 1, "e": 0.25})):
        assert line.predict(row)["y"].tolist() == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([0.1, 0.2, 0.3], "3 columns, but the model has 2 inputs"),
        ({"e": 0.1}, "no column 'de'"),
        (pd.Series({"e": 0.1, "d": 0.2}), "no column 'de'"),
        ({"e": [0.1], "de": [0.1, 0.2]}, "one value for each row"),
        (np.zeros((2, 2, 2)), r"Reshape it to \(rows, 2\)"),
    ],
)
def test_a_wrong_shape_is_named(table, message):
    with pytest.raises(fz.FuzzyError, match=message):
        plane().predict(table)


@pytest.mark.parametrize("names", [COLOURS, ["1", "2", "3"], ["2", "1", "0"], ["4", "6", "8"]])
@pytest.mark.parametrize("form", [np.array, torch.tensor, list, pd.DataFrame])
def test_an_array_holds_categories_as_a_tensor_does(names, form):
    rows = [[0, 2], [0, 0], [0, 1], [0, 7], [0, np.nan]]
    expected = [30, 10, 20, -1, np.nan]
    np.testing.assert_allclose(shop(names)(torch.tensor(rows)).detach()[:, 0], expected, rtol=1e-6)
    np.testing.assert_allclose(shop(names).predict(form(rows))["y"], expected, rtol=1e-6)
    np.testing.assert_allclose(shop(names).explain(form(rows[:4])).sum(axis=1), expected[:4], rtol=1e-6)


def test_categories_by_name():
    assert shop().predict([0.5, "green"])["y"].tolist() == pytest.approx([20])
    assert shop(["1", "2", "3"]).predict({"e": 0.5, "kind": [1, 3]})["y"].tolist() == pytest.approx([10, 30])
    assert shop(["1", "2", "3"]).predict(np.array([[0.5, 1]], dtype=object))["y"].tolist() == pytest.approx([10])
    assert shop(["4", "6", "8"]).predict(np.array([[0.5, 6]]))["y"].tolist() == pytest.approx([20])
    with pytest.raises(fz.FuzzyError, match="3 is the name of a category of 'kind'"):
        shop(["1", "2", "3"]).predict(np.array([[0.5, 1], [0.5, 3]]))


def test_a_plot_counts_the_categories_of_an_array():
    system = shop().system
    for data in (np.array([[0, 2], [0, 1]]), np.array([2, 1]), torch.tensor([2, 1]), ["blue", "green"]):
        assert column_of(system, system.inputs[1], data).tolist() == [2, 1]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_estimator_takes_named_rows_and_category_numbers():
    X = pd.DataFrame({"e": np.linspace(0, 1, 90), "kind": COLOURS * 30})
    fitted = FuzzyRegressor(random_state=0).fit(X, [10, 20, 30] * 30)
    blue = fitted.model_.inputs[-1].terms["blue"].middle
    unnamed = [form([[0.5, blue]]) for form in (np.array, torch.tensor, pd.DataFrame)]
    for row in ({"kind": "blue", "e": 0.5}, X.iloc[2], *unnamed):
        assert fitted.predict(row) == pytest.approx([30], abs=0.5)
        assert fitted.explain(row).sum(axis=1).tolist() == pytest.approx([30], abs=0.5)
    with pytest.raises(ValueError, match="Reshape your data"):  # as scikit-learn requires
        fitted.predict(np.array([0.5, blue]))
