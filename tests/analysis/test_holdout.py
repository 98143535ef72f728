"""Which rows are held out."""

import numpy as np
import pandas as pd
import pytest

from torchfuzzy.analysis.holdout import split_table

DAYS = pd.Series(pd.date_range("2020-01-01", periods=20))


def held_out(dates, target=None, years=()):
    values = pd.Series(np.arange(len(dates)) if target is None else target)
    train, test, name = split_table(pd.DataFrame({"when": np.asarray(dates)}), values, target is not None, 0, years)
    assert sorted([*train, *test]) == list(range(len(dates)))
    return test.tolist() if name else None


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (DAYS, [16, 17, 18, 19]),
        (DAYS[::-1], [0, 1, 2, 3]),
        (DAYS[:7].repeat(3), [15, 16, 17, 18, 19, 20]),  # no day lies on both sides
        (DAYS.mask(DAYS.index == 18), [15, 16, 17, 19]),
        (pd.period_range("2020-01", periods=20, freq="M").astype(str), [16, 17, 18, 19]),
        (DAYS.sample(frac=1, random_state=0), None),
        (DAYS[:1].repeat(20), None),
        (np.arange(2000.0, 2020), None),
    ],
)
def test_the_latest_rows_of_a_table_in_order(dates, expected):
    assert held_out(dates) == expected


def test_decimal_years():
    assert held_out(np.arange(2000.0, 2020), years=["when"]) == [16, 17, 18, 19]


def test_the_split_is_random_if_the_earlier_rows_have_one_class():
    assert held_out(DAYS, ["a"] * 16 + ["b"] * 4) is None
