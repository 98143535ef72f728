"""Conclusions by least squares."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import uniform
from torchfuzzy import learn
from torchfuzzy.learn.conclusions import fit_conclusions, linear_form

X = uniform(300, 2, high=1.0, dtype=torch.float64) * torch.tensor([12, 50]) + torch.tensor([-1, 1000])
A = fz.Variable("a", (0, 10), {"low": fz.Triangle(0, 0, 10), "high": fz.Triangle(0, 10, 10)})
B = fz.Variable("b", (1000, 1050), {"low": fz.Gaussian(1000, 20), "high": fz.Gaussian(1050, 20)})


def sugeno(first, second, defuzzifier="center_average"):
    y = fz.Variable("y", (500, 530), {"one": first, "two": second, "named": fz.Constant(510)})
    z = fz.Variable("z", (0, 1))
    rules = """
        if a is low then y is one and z is 0.2
        if a is high and b is high then y is two with 0.5
        if b is low then y is named and z is 0.7
        if b is high then y is one
    """
    return fz.Mamdani([A, B], [y, z], rules, "product", defuzzifier=defuzzifier, dtype=torch.float64)


def short_layer():
    layer = fz.MamdaniLayer(2, 3, 4, max_conditions=2, dtype=torch.float64).eval()
    learn.start_from_data(layer, X)
    return layer


def long_layer():
    layer = fz.MamdaniLayer(2, 3, 6, dtype=torch.float64)
    learn.start_from_data(layer, X)
    layer.active = [True, False, True, True, True, True]
    return layer


MODELS = {
    "average": lambda: sugeno(fz.Linear(1, 0.1, 400), fz.Linear(0, 0, 520)),
    "sum": lambda: sugeno(fz.Linear(1, 0.1, 400), fz.Linear(0, 0, 520), "weighted_sum"),
    "short layer": short_layer,
    "long layer": long_layer,
}


@pytest.mark.parametrize("name", MODELS)
def test_the_design_is_autograds_jacobian(name):
    torch.manual_seed(0)
    model = MODELS[name]()
    for block in linear_form(model, X[:5]):
        for column, places in zip(block.columns, block.places, strict=True):
            expected = [torch.autograd.grad(model(row)[column], model.output_terms)[0][places] for row in X[:5]]
            assert_close(block.design, torch.stack(expected))


def test_planted_linear_conclusions_are_found():
    wanted = sugeno(fz.Linear(1, 0.1, 400), fz.Linear(-2, 0.3, 220))(X).detach()
    wanted[7] = torch.nan
    model = sugeno(fz.Linear(0, 0, 0), fz.Linear(0, 0, 0))
    assert learn.fit_conclusions(model, X, wanted, ridge=1e-16)
    terms = model.outputs[0].terms
    assert terms["one"].parameters == pytest.approx((1, 0.1, 400), rel=1e-3)
    assert terms["two"].parameters == pytest.approx((-2, 0.3, 220), rel=1e-3)
    assert terms["named"].value == 510


def test_a_layer_gets_numpys_least_squares():
    torch.manual_seed(0)
    layer = long_layer()
    y = torch.randn(len(X), 3, dtype=torch.float64)
    shares = layer.firing(X, normalize=True).detach().numpy()
    fit_conclusions(layer, X, y, ridge=1e-14)
    np.testing.assert_allclose(layer(X).detach(), shares @ np.linalg.lstsq(shares, y.numpy())[0], atol=1e-6)


def test_an_output_set_is_left_alone():
    y = fz.Variable("y", (0, 1), {"low": fz.Triangle(0, 0, 1)})
    model = fz.Mamdani([A, B], [y], "if a is low then y is low")
    assert not fit_conclusions(model, X, X[:, 0])
    assert model.outputs == (y,)
