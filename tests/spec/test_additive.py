"""Additive models from their text, against values by hand."""

import math

import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import shake

STRENGTH = """
strength starts at 21, and is never below 0
if age is at least medium then add 27  # a comment
if age is high and mix is one of a, "b, c" then add 27
if mix is at most "b, c" and age is not at least high then subtract 40

age: low 1, medium 37, high 181; 19 if ever missing
mix: one of a, "b, c", d; d if missing
"""
PRICE = """
price starts at a base of 100
if sold is late then multiply by 4
if day is not one of Saturday, Sunday then multiply by 0.5

sold: early 1970-01-01, late 1970-01-11; the trend of sold
day: one of Friday, Saturday, Sunday; the weekday of sold
"""
LOAN = """
loan starts at odds of 1 for good to 0.25 for "bad, or worse"
if rate is high then multiply the odds of "bad, or worse" by 16
if rate is low then multiply the odds of "bad, or worse" by 0.25

rate: low 5, high 25
"""
CASES = {
    # At age 109, medium and high are each half true. At 19, `at least medium` is half true.
    STRENGTH: ([[109, 0], [19, 2], [1, 1], [math.nan, math.nan], [500, 1]], [[41.5], [34.5], [0], [34.5], [75]]),
    PRICE: ([[5, 0], [10, 2], [0, -1]], [[100], [400], [50]]),
    LOAN: ([[25], [15]], [[0.2, 0.8], [2 / 3, 1 / 3]]),
}


@pytest.mark.parametrize("text", CASES, ids=["adds", "multiplies", "odds"])
def test_effects_by_hand_also_after_printing_saving_and_training(text, tmp_path):
    x, expected = (torch.tensor(part, dtype=torch.float64) for part in CASES[text])
    model = fz.from_text(text)
    assert_close(model(x), expected)
    assert str(fz.from_text(str(model))) == str(model)
    for _ in range(2):
        fz.save(model, tmp_path / "m.json")
        assert_close(fz.load(tmp_path / "m.json")(x), model(x))
        assert_close(fz.from_text(str(model))(x), model(x), rtol=1e-3, atol=1e-2)
        assert "Triangle" not in str(model)
        shake(model)
    assert not torch.allclose(model(x), expected)
    assert_close(model(x), model.compact()(x))


def test_a_term_named_like_a_run_is_that_term():
    x = fz.Variable.categorical("x", ["3", "at least 3"])
    model = fz.Mamdani([x], [fz.Variable("y", (0, 1))], "if x is at least 3 then add 1", defuzzifier="additive")
    assert model(torch.tensor([[0.0], [1.0]])).tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("add 27  #", "multiply by 2  #", "must all add, or all multiply"),
        ("add 27  #", "strength is 3  #", "line 3.*ends in an effect"),
        ('one of a, "b, c" then', "one of a, e then", "has no term 'e'"),
        ("medium 37", "medium 370", "Line 7.*rising from left to right"),
        ("high 181", "high", "Line 7.*Cannot read"),
    ],
)
def test_a_faulty_edit_is_named(old, new, message):
    with pytest.raises(fz.FuzzyError, match=message):
        fz.from_text(STRENGTH.replace(old, new))
