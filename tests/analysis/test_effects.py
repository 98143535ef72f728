"""Explaining and validating additive models, against values by hand."""

import math

import numpy as np
import pandas as pd
import pytest

import torchfuzzy as fz
from tests.spec.test_additive import LOAN, PRICE, STRENGTH

SPECIES = """
species starts at odds of 1 for a to 2 for b to 5 for c
if size is high then multiply the odds of a by 8
if size is high then multiply the odds of b by 0.5

size: low 0, high 1
"""
MIXES = pd.DataFrame({"age": [109, 1], "mix": ["a", "b, c"]})


def test_a_part_is_the_effect_times_the_firing_and_the_floor_comes_last():
    parts = fz.from_text(STRENGTH).explain(MIXES)
    np.testing.assert_allclose(parts, [[21, 27, 13.5, -20, 0], [21, 0, 0, -40, 19]])
    assert parts.columns[-1] == "(floor)"
    assert "(floor)" not in fz.from_text(STRENGTH).explain(MIXES[:1])


def test_inputs_share_a_rule_equally():
    parts = fz.from_text(STRENGTH).explain(MIXES, by="input")
    assert list(parts) == ["(start)", "age", "mix", "(floor)"]
    np.testing.assert_allclose(parts, [[21, 27 + 6.75 - 10, 6.75 - 10, 0], [21, -20, -20, 19]])
    with pytest.raises(fz.FuzzyError, match="input"):
        fz.from_text(STRENGTH).explain(MIXES, by="inputs")


def test_factors_share_the_change_by_their_logarithms_and_a_date_is_one_input():
    model = fz.from_text(PRICE)
    rows = np.array([[10, 0], [5, 0]])
    # 100 × 4 × 0.5 gains 100, shared as ln 4 to ln 0.5. At 100 × 2 × 0.5, the factors cancel.
    np.testing.assert_allclose(model.explain(rows), [[100, 200, -100], [100, 100 * math.log(2), -100 * math.log(2)]])
    by_input = model.explain(rows, by="input")
    assert list(by_input) == ["(start)", "sold"]
    np.testing.assert_allclose(by_input, [[100, 100], [100, 0]], atol=1e-9)


def test_odds_move_a_probability_in_the_direction_of_their_effect():
    parts = fz.from_text(LOAN).explain({"rate": [25]}, label="bad, or worse")
    np.testing.assert_allclose(parts, [[0.2, 0.6, 0]])
    model = fz.from_text(SPECIES)
    parts = model.explain({"size": [1]}, label="b").iloc[0]
    assert parts.sum() == pytest.approx(1 / 14)
    assert parts["the odds that species is b start at 2"] == pytest.approx(2 / 8)
    assert (parts.iloc[-2:] < 0).all()
    np.testing.assert_allclose(model.explain({"size": [1]}, by="input"), [[1 / 8, 8 / 14 - 1 / 8]])


@pytest.mark.parametrize("text", [STRENGTH + "if age is at least medium then add 3", PRICE, LOAN, SPECIES])
def test_effects_neither_conflict_nor_leave_gaps(text):
    assert fz.from_text(text).validate() == []
