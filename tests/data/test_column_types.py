"""The type of a column, in a file and in a DataFrame."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from torchfuzzy.data import training
from torchfuzzy.data.cells.dates import decimal_years
from torchfuzzy.data.column_types import ColumnType, column_type, file_column_type
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.estimators import FuzzyRegressor


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([None], ColumnType.EMPTY),
        (["1", "2.5", None], ColumnType.NUMBER),
        (["$1", "2,5", "?!"], ColumnType.NUMBER_AS_TEXT),
        (["1/7/2011", "soon"], ColumnType.DATE),
        (["1.2.10", "1.3.11"], ColumnType.CATEGORY),
        (["2011-01", "Jan 2011", "May 12", "12-ABC-34"], ColumnType.CATEGORY),
        (["red", "blue", "7"], ColumnType.MOSTLY_WORDS),
    ],
)
def test_in_a_file(cells, expected):
    assert file_column_type(pa.chunked_array([cells], pa.string())) is expected


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series(range(10), name="width"), ColumnType.NUMBER),
        (pd.Series(range(10), name="customerID"), ColumnType.IDENTIFIER),
        (pd.Series([1, 2, 1], dtype="category"), ColumnType.CATEGORY),
        (pd.Series([True, False]), ColumnType.CATEGORY),
        (pd.Series(pd.date_range("2020", periods=3)), ColumnType.DATE),
    ],
)
def test_in_a_frame(column, expected):
    assert column_type(column) is expected


@pytest.mark.parametrize(
    ("cell", "year", "days"),
    [
        ("January 7th, 2011", 2011, 6),
        ("Fri, 7. Jan. 2011", 2011, 6),
        ("1 Sept 2011", 2011, 243),
        ("2011/1/7", 2011, 6),
        ("7. 1. 2011", 2011, 6),
        ("07.01.69", 1969, 6),
        ("7-1-67", 2067, 6),
        ("Jan 7 11 6:00 PM", 2011, 6.75),
        ("2011-01-07T13:00:00+01:00", 2011, 6.5),
        ("2011-01-07 12:00:00Z", 2011, 6.5),
        ("2011-01-07 25:00", 2011, np.nan),
    ],
)
def test_dates(cell, year, days):
    np.testing.assert_allclose(decimal_years(pa.chunked_array([[cell]]), "dmy"), year + days / 365, rtol=1e-14)


def test_declared_categories_stay_categories_in_the_estimator(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("postcode,y\n" + "1010,1.5\n2020,9.5\n3030,2.5\n" * 10)
    data = training.load(path, "y", (), (), ReadSettings(), categorical=["postcode"])
    (postcode,) = FuzzyRegressor(random_state=0).fit(data.inputs, data.target).model_.inputs
    assert postcode.is_categorical
    assert list(postcode.terms) == ["1010", "2020", "3030"]
