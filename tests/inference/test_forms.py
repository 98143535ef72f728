"""Which forms the plan picks. The models of ``tests.forms`` cover them all."""

import pytest

import torchfuzzy as fz
from tests.forms import FORMS

EXPECTED = {
    "all shapes": ("clauses", "samples"),
    "bisector": ("clauses", "adaptive"),
    "maximum": ("clauses", "samples"),
    "tsukamoto": ("clauses", "weighted"),
    "sugeno": ("clauses", "weighted"),
    "layer": ("network", "average"),
    "pruned layer": ("network", "average"),
    "tipper": ("clauses", "chain"),
    "grid and more": ("grid + clauses", "chain"),
    "grid, average": ("grid", "average"),
    "scaled chain": ("clauses", "chain"),
    "breakpoints": ("clauses", "slabs"),
    "scaled breakpoints": ("clauses", "cells"),
    "quadrature": ("clauses", "faces"),
    "sum": ("clauses", "summed slabs"),
    "probabilistic sum": ("clauses", "corrected samples"),
    "scaled sum": ("clauses", "average"),
    "long rules": ("clauses", "average"),
    "votes": ("clauses", "votes"),
    "large grid": ("grid", "chain"),
    "gaussians": ("gaussians", "chain"),
    "many curves": ("clauses", "faces"),
    "alpha-cuts": ("clauses", "alpha-cuts"),
    "straight bisector": ("grid", "slab bisector"),
    "additive": ("clauses", "additive"),
    "chained": ("clauses", "chain"),
    "softmax": ("clauses", "votes"),
}


@pytest.mark.parametrize("name", FORMS)
def test_the_form_that_each_model_is_meant_to_cover(name):
    others = {("clauses", "weighted")} if name == "chained" else set()
    assert set(FORMS[name]().forms().values()) == {EXPECTED[name], *others}


@pytest.mark.parametrize(
    ("name", "defuzzifier"), [("large grid", "breakpoints"), ("many curves", "samples"), ("alpha-cuts", "adaptive")]
)
def test_the_general_forms(name, defuzzifier):
    with fz.nn.general_form():
        assert FORMS[name]().forms() == {"y0": ("clauses", defuzzifier)}
