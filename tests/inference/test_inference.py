"""The module against an independent integration, fast forms against general ones, and gradients."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from tests import oracle
from tests.examples import shake
from tests.random_systems import Condition, Rule, System, Term, Variable, grid, on_lattice, scattered
from tests.systems import SYSTEMS, has_straight_outputs, probes
from torchfuzzy.nn import Mamdani, general_form

LARGE = 20_000


def spans(system):
    return np.array([variable.high - variable.low for variable in system.outputs])


@cache
def reference(name):
    x = probes(SYSTEMS[name])
    return x, oracle.predict(SYSTEMS[name], x)


def assert_agree(system, actual, expected, tolerance):
    """Within ``tolerance`` of each output's range, and NaN in the same places."""
    actual = actual.detach().cpu().double().numpy()
    np.testing.assert_allclose(actual / spans(system), expected / spans(system), rtol=0, atol=tolerance)


def nudge(model):
    """Move every parameter a little, as training does. That also parts corners that coincide."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 2e-3 * torch.randn(parameter.shape, generator=generator).to(parameter)
    return model


def test_oracle_gives_values_worked_out_by_hand():
    ramp = Variable("x", 0, 1, {"up": Term("triangle", (0, 1, 1))})
    target = Variable("y", 0, 4, {"ramp": Term("triangle", (0, 0, 3)), "box": Term("trapezoid", (3, 3, 5, 5))})
    rules = [Rule((Condition("x", "up"),), (Condition("y", term),)) for term in target.terms]
    system = System([ramp], [target], rules)
    x = np.array([[1.0], [1 / 3], [0.0]])
    # At 1/3: a box on [0, 2], a triangle on [2, 3], and the part of the second term inside the range.
    clipped = (2 / 3 * 1 + 1 / 6 * 7 / 3 + 1 / 3 * 3.5) / (2 / 3 + 1 / 6 + 1 / 3)
    np.testing.assert_allclose(oracle.predict(system, x)[:, 0], [2, clipped, np.nan], atol=1e-11)
    scaled = replace(system, implication="product")
    np.testing.assert_allclose(oracle.predict(scaled, x)[:, 0], [2, 2, np.nan], atol=1e-11)


@pytest.mark.parametrize("name", [name for name in SYSTEMS if "gaps" in name or "pruned" in name])
def test_systems_with_gaps_are_probed_inside_and_outside_them(name):
    silent = np.isnan(reference(name)[1])
    assert 0 < silent.sum() < silent.size


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["float32", "float64"])
@pytest.mark.parametrize("name", SYSTEMS)
def test_agrees_with_oracle(name, dtype, device):
    system, (x, expected) = SYSTEMS[name], reference(name)
    model = system.build().to(device, dtype)
    x = torch.tensor(x, dtype=dtype, device=device)
    tolerance = 1e-8 if dtype == torch.float64 and has_straight_outputs(system) else 1e-4

    assert model(x).dtype == dtype
    assert_agree(system, model(x), expected, tolerance)
    with torch.no_grad():
        assert_agree(system, model(x), expected, tolerance)
        assert_agree(system, model(x[0]), expected[0], tolerance)
        with general_form():
            assert_agree(system, model(x), expected, tolerance)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["float32", "float64"])
@pytest.mark.parametrize("name", SYSTEMS)
def test_large_batch_agrees_with_oracle(name, dtype, device):
    system, (x, expected) = SYSTEMS[name], reference(name)
    rows = np.random.default_rng(0).integers(len(x), size=LARGE)
    tolerance = 1e-8 if dtype == torch.float64 and has_straight_outputs(system) else 1e-4
    with torch.no_grad():
        actual = system.build().to(device, dtype)(torch.tensor(x[rows], dtype=dtype, device=device))
    assert_agree(system, actual, expected[rows], tolerance)


def values_and_gradients(model, x, scale):
    x = x.clone().requires_grad_()
    y = model(x)
    mix = torch.linspace(0.5, 1.5, y.numel()).to(y).view_as(y) / torch.tensor(scale).to(y)
    sources = {"x": x} | {name: each for name, each in model.named_parameters() if each.requires_grad}
    gradients = torch.autograd.grad((y * mix).nansum(), list(sources.values()), materialize_grads=True)
    return y.detach(), dict(zip(sources, gradients, strict=True))


@pytest.mark.parametrize("name", SYSTEMS)
def test_fast_forms_agree_with_general_form(name, device):
    system = SYSTEMS[name]
    model = nudge(system.build().to(device, torch.float64))
    x = torch.tensor(system.sample(40, seed=2), device=device)
    values, gradients = values_and_gradients(model, x, spans(system))
    with general_form():
        general_values, general_gradients = values_and_gradients(model, x, spans(system))
    assert_agree(system, values, general_values.cpu().numpy(), 1e-9)
    torch.testing.assert_close(gradients, general_gradients, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("clamp", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_a_grid_of_any_straight_edges_agrees_with_the_general_form(seed, clamp):
    rng = np.random.default_rng(seed)
    inputs = [on_lattice(rng, f"x{i}", scattered(rng, 9, ("triangle", "trapezoid")[i])) for i in range(2)]
    system = replace(grid((9, 9), seed), inputs=inputs)
    written = system.build().system
    model = Mamdani.from_system(replace(written, inputs=[replace(v, clamp=clamp) for v in written.inputs]))
    assert model.forms()["y0"].firing == "grid"
    x = torch.tensor(probes(system, 600))
    for _ in range(2):
        with general_form():
            expected = model(x)
        torch.testing.assert_close(model(x), expected, equal_nan=True)
        shake(model, 0.1)


@pytest.mark.parametrize("name", SYSTEMS)
def test_gradients_are_finite_on_corners_and_in_gaps(name, device):
    x = torch.tensor(reference(name)[0], dtype=torch.float32, device=device)
    _, gradients = values_and_gradients(SYSTEMS[name].build().to(device), x, spans(SYSTEMS[name]))
    assert [source for source, gradient in gradients.items() if not gradient.isfinite().all()] == []


@pytest.mark.parametrize("name", SYSTEMS)
def test_gradcheck_to_inputs_and_all_parameters(name):
    model = nudge(SYSTEMS[name].build().double())
    parameters = {key: value.detach().clone().requires_grad_() for key, value in model.named_parameters()}
    x = torch.tensor(SYSTEMS[name].sample(6, seed=3), requires_grad=True)

    def call(x, *values):
        y = torch.func.functional_call(model, dict(zip(parameters, values, strict=True)), (x,))
        return y.nan_to_num(0.0)

    assert torch.autograd.gradcheck(call, (x, *parameters.values()), eps=1e-7, rtol=1e-4, fast_mode=True)
