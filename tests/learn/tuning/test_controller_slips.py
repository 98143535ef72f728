"""Slips that are easy to make with a controller get an error that names the fix."""

import functools

import pytest
import torch

import torchfuzzy as fz
from torchfuzzy import learn


def test_a_cost_that_needs_the_model_is_refused_until_it_is_bound():
    e, u = (fz.Variable(name, (-1, 1), ["N", "P"]) for name in ("e", "u"))
    model = fz.Mamdani([e], [u], "if e is N then u is N \n if e is P then u is P")

    def score(controller):
        return controller(torch.tensor([[0.5]])).square().mean()

    with pytest.raises(fz.FuzzyError, match=r"cost=lambda: score\(model\)"):
        learn.tune(model, cost=score)
    history = learn.tune(model, cost=functools.partial(score, model), steps=2)
    assert history[-1] < history[0]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_a_decimal_comma_in_a_pasted_table_is_named(separator):
    e, de = (fz.Variable(name, (-1, 1), ["N", "P"]) for name in ("e", "de"))
    table = "-2,5 0\n0 2,5".replace(" ", separator)
    with pytest.raises(fz.FuzzyError, match="'-2,5' has a comma"):
        fz.rule_table(e, de, fz.Variable("u", (-5, 5)), table)
