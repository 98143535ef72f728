"""Tuning by least squares, and ANFIS."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import uniform
from torchfuzzy import learn
from torchfuzzy.estimators import ANFISRegressor

X = uniform(300, 1, high=10.0)


def sugeno(low, high, first, second):
    x = fz.Variable("x", (0, 10), {"low": fz.Bell(*low), "high": fz.Bell(*high)})
    y = fz.Variable("y", (0, 50), {"first": fz.Linear(*first), "second": fz.Linear(*second)})
    rules = "if x is low then y is first\nif x is high then y is second"
    return fz.Mamdani([x], [y], rules, "product", defuzzifier="center_average")


def blank():
    return sugeno((0, 5, 2), (10, 5, 2), (0, 0), (0, 0))


def mamdani(peak, slow):
    x = fz.Variable("x", (0, 10), {"low": fz.Trapezoid(0, 0, peak, 9), "high": fz.Trapezoid(peak, 9, 10, 10)})
    y = fz.Variable("y", (0, 10), {"slow": fz.Triangle(*slow), "fast": fz.Triangle(5, 7, 9)})
    return fz.Mamdani([x], [y], "if x is low then y is slow\nif x is high then y is fast")


PLANTED = sugeno((2, 3, 2), (8, 2, 3), (4, 1), (-3, 45))


def test_a_planted_sugeno_system_is_matched():
    model = blank()
    wanted = PLANTED(X).detach()
    history = learn.tune(model, X, wanted)
    assert_close(model(X), wanted, atol=0.01, rtol=0)
    assert history[0] == pytest.approx(float((wanted / 50).square().mean()))
    assert history[-1] == pytest.approx(learn.data_loss(model, X, wanted).item())


def test_a_planted_centroid_system_is_matched():
    model = mamdani(1, (0.5, 2, 4))
    wanted = mamdani(3, (1, 3, 4.5))(X).detach()
    learn.tune(model, X, wanted)
    assert_close(model(X), wanted, atol=0.02, rtol=0)


def test_frozen_terms_and_conclusions_stay():
    model = sugeno((0, 5, 2), (10, 5, 2), (1, 2), (0, 0))
    history = learn.tune(model, X, PLANTED(X).detach(), freeze=[("x", "low"), ("y", "first")])
    assert history[-1] < history[0] / 5
    assert model.inputs[0].terms["low"] == fz.Bell(0, 5, 2)
    assert model.outputs[0].terms["first"] == fz.Linear(1, 2)


def test_a_large_model_ends_at_the_least_squares_conclusions():
    torch.manual_seed(0)
    layer = fz.MamdaniLayer(12, 1, 12)
    x = torch.randn(400, 12)
    y = x[:, :1] * x[:, 1:2]
    learn.tune(layer, x, y, steps=10)
    shares = layer.firing(x, normalize=True).detach().double().numpy()
    best = np.square(shares @ np.linalg.lstsq(shares, y.numpy())[0] - y.numpy()).mean()
    assert (layer(x) - y).square().mean().item() == pytest.approx(best, rel=0.01)


def test_an_interrupt_leaves_the_model_as_it_was():
    def interrupt(_):
        raise KeyboardInterrupt

    model = blank()
    with pytest.raises(KeyboardInterrupt):
        learn.tune(model, X, X, "gradient", progress=interrupt)
    assert model.system == blank().system


@pytest.mark.parametrize("start", ["grid", "clusters"])
def test_anfis_does_not_fit_noise(start):
    """There are more numbers to fit than rows, and the truth is a line."""
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 1, (540, 4))
    truth = 3 * x[:, 0] - x[:, 1]
    model = ANFISRegressor(start, random_state=0).fit(x[:40], truth[:40] + generator.normal(0, 0.3, 40))
    assert np.sqrt(np.mean((model.predict(x[40:]) - truth[40:]) ** 2)) < 0.25


@pytest.mark.parametrize(("start", "rules"), [("grid", 4), ("clusters", 6)])
def test_anfis_takes_any_units_and_saves(start, rules, tmp_path):
    unit = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    table = pd.DataFrame({"income": 20_000 + 900 * unit[:, 0], "same": 1.0, "rate": 0.01 * unit[:, 1]})
    y = pd.DataFrame({"cost": 1e5 * unit[:, 0] * unit[:, 1], "risk": np.sin(2 * unit[:, 0])})
    model = ANFISRegressor(start, steps=50, random_state=0).fit(table[:200], y[:200])
    assert model.score(table[200:], y[200:]) > 0.99
    assert len(model.rules_) == rules
    fz.save(model.model_, tmp_path / "anfis.json")
    np.testing.assert_allclose(fz.load(tmp_path / "anfis.json").predict(table), model.predict(table))


def test_the_origin_of_an_input_does_not_matter():
    unit = np.linspace(0, 1, 60)[:, None]
    y = np.sin(4 * unit[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 60)
    near, far = (ANFISRegressor().fit(unit + shift, y).predict(unit + shift) for shift in (0, 4000))
    np.testing.assert_allclose(far, near, atol=1e-3)


def test_linear_conclusions_are_explained_by_their_values():
    model = sugeno((0, 5, 2), (10, 5, 2), (4, 1), (-3, 45))
    parts = model.explain(pd.DataFrame({"x": [5.0, 99.0]}))
    assert parts.iloc[0].tolist() == pytest.approx([21 / 2, 30 / 2])
    assert parts.iloc[1].tolist() == pytest.approx([41 / 18, 15 * 17 / 18])  # At 10, the bells are 1/17 and 1.


def test_negative_steps_are_refused():
    with pytest.raises(fz.FuzzyError, match="steps must be"):
        learn.tune(blank(), X, X, steps=-1)


def test_a_huge_grid_is_refused():
    with pytest.raises(fz.FuzzyError, match=r"2,048 rules.*start='clusters'"):
        learn.anfis(torch.rand(20, 11), torch.rand(20), "grid")


@pytest.mark.parametrize(("given", "rules"), [({}, 8), ({"rules": 3}, 3), ({"terms": 3}, 27)])
def test_anfis_starts_as_the_size_that_is_given_asks(given, rules):
    x = uniform(60, 3).numpy()
    assert len(ANFISRegressor(steps=0, random_state=0, **given).fit(x, x.sum(1)).model_.rules) == rules
