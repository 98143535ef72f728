"""The further shapes, norms, hedges and defuzzifiers, against pyfuzzylite and by hand; and tuning."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import FOOD, SERVICE, shake, tipper, uniform
from tests.forms import FORMS, MONOTONIC, SHAPES, of_shapes
from tests.random_systems import grid, sparse
from torchfuzzy import learn
from torchfuzzy.functional.hedges import HEDGES
from torchfuzzy.functional.norms import NORMS

X = torch.linspace(0, 10, 161, dtype=torch.float64)
DEGREES = torch.linspace(0, 1, 9, dtype=torch.float64)


@pytest.fixture
def fl():
    return pytest.importorskip("fuzzylite")


@pytest.mark.parametrize("shape", SHAPES)
def test_memberships(shape, fl):
    numbers = {"Discrete": [SHAPES["Discrete"]], "Binary": (4.5, -np.inf)}.get(shape, SHAPES[shape])
    ours = fz.nn.memberships(of_shapes([shape], [shape]).inputs[0], X)[:, 0]
    np.testing.assert_allclose(ours, getattr(fl, shape)("t", *numbers).membership(X.numpy()), atol=1e-9)


def test_norms_and_hedges(fl):
    a, b = torch.cartesian_prod(DEGREES, DEGREES).T
    for name, norm in NORMS.items():
        if "_" in name:
            theirs = name.title().replace("_", "").replace("Min", "Minimum").replace("Max", "Maximum")
            np.testing.assert_allclose(norm.pair(a, b), getattr(fl, theirs)().compute(a.numpy(), b.numpy()))
    for name in ("very", "somewhat", "extremely", "seldom", "not"):
        np.testing.assert_allclose(HEDGES[name](DEGREES), getattr(fl, name.title())().hedge(DEGREES.numpy()))


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_centroid_gradients_and_round_trips(shape, tmp_path):
    model, x = of_shapes(["Bell", shape], [shape, "Cosine"]).double(), uniform(12, 1, dtype=torch.float64)
    y = (torch.arange(100_000, dtype=torch.float64) + 0.5) / 1e4
    heights = torch.minimum(fz.nn.memberships(model.outputs[0], y), model.firing(x).detach()[:, None]).amax(2)
    assert_close(model(x)[:, 0], heights @ y / heights.sum(1), atol=1e-3, rtol=0)
    names, values = zip(*shake(model, 0.003).named_parameters(), strict=True)

    def call(x, *values):
        return torch.func.functional_call(model, dict(zip(names, values, strict=True)), (x,))

    assert torch.autograd.gradcheck(call, (x.requires_grad_(), *values), eps=1e-7, atol=1e-4, fast_mode=True)
    fz.save(model, tmp_path / "a.json")
    assert_close(fz.load(tmp_path / "a.json")(x), model(x))
    assert_close(fz.from_text(str(model))(x), model(x), atol=0.02, rtol=0)


@pytest.mark.parametrize("shape", MONOTONIC)
def test_a_tsukamoto_value_has_the_firing_strength_as_its_membership(shape):
    model, x = of_shapes(["Bell"], [shape], defuzzifier="tsukamoto"), X[40:90, None]
    assert_close(fz.nn.memberships(replace(model.outputs[0], clamp=False), model(x)[:, 0]), model.firing(x))


@pytest.mark.parametrize(
    ("defuzzifier", "expected"),
    # Clipped at 1/2 the set is a trapezoid (-9, -8, -4, -1), whose area of 3 is halved at -5.5.
    [("bisector", -5.5), ("mean_of_maximum", -6), ("smallest_of_maximum", -8), ("largest_of_maximum", -4)],
)
def test_defuzzifiers_on_a_negative_range(defuzzifier, expected, device):
    y = fz.Variable("y", (-10, 0), {"a": fz.Triangle(-9, -7, -1)}, default=3)
    model = fz.Mamdani([SERVICE, FOOD], [y], "if food is rancid then y is a", defuzzifier=defuzzifier).to(device)
    assert model(torch.tensor([[0, 2.5], [0, 9]], device=device))[:, 0].tolist() == pytest.approx(
        [expected, 3], abs=2e-3
    )


def test_hedges_negated_conclusions_and_linear_terms_by_hand():
    point = torch.tensor([6.5, 9.0])
    assert tipper("if service is not very good then tip is mid").firing(point).item() == pytest.approx(0.51)
    assert tipper("if service is very not good then tip is mid").firing(point).item() == pytest.approx(0.09)
    # All of 0 to 30, less a triangle of area 5 about 5.
    assert tipper("otherwise tip is not low")(point).item() == pytest.approx((30 * 15 - 5 * 5) / 25, abs=1e-3)
    far = fz.Variable("far", (1000, 1010), {"any": fz.Ramp(990, 1000)})
    y = fz.Variable("y", (5000, 5001), {"line": fz.Linear(2, -3, 7), "flat": fz.Constant(10)})
    rules = ["if far is any then y is line", "if service is good then y is very flat"]
    for defuzzifier, total in (("center_average", 1.49), ("weighted_sum", 1)):
        model = fz.Mamdani([SERVICE, far], [y], rules, defuzzifier=defuzzifier)
        assert model(torch.tensor([6.5, 1004], dtype=torch.float64)).item() == pytest.approx(
            (13 - 3012 + 7 + 4.9) / total
        )


@pytest.mark.parametrize("method", ["gradient", "annealing", "both"])
def test_tuning_leaves_frozen_terms_and_rules_alone(method):
    model, x = tipper(train_weights=True), uniform(200, 2)
    y, before = (2 + 3.2 * x[:, :1]).clamp(5, 25), model.system
    start = learn.data_loss(model, x, y)
    learn.tune(model, x, y, method, freeze=[("tip", "mid")], freeze_rules=[0], steps=40)
    after = model.system
    assert learn.data_loss(model, x, y) < 0.98 * start
    assert after.inputs[0].terms["poor"] == before.inputs[0].terms["poor"]
    assert after.inputs[1].terms["rancid"] == before.inputs[1].terms["rancid"]
    assert list(after.outputs[0].terms.values())[:2] == list(before.outputs[0].terms.values())[:2]
    assert after.rules[0] == before.rules[0]
    with pytest.raises(fz.FuzzyError, match="Did you mean 'service'"):
        learn.tune(model, x, y, freeze=["servise"])


def test_a_maximum_asks_for_annealing():
    x = uniform(9, 1)
    with pytest.raises(fz.FuzzyError, match="annealing"):
        learn.tune(FORMS["maximum"](), x, x, "gradient")
    history = learn.tune(FORMS["maximum"](), x, x)
    assert history == learn.tune(FORMS["maximum"](), x, x, "annealing")
    assert min(history) < history[0]


@pytest.mark.parametrize("implication", ["min", "product"])
@pytest.mark.parametrize("defuzzifier", ["bisector", "mean_of_maximum", "smallest_of_maximum", "largest_of_maximum"])
@pytest.mark.parametrize("make", [lambda **o: grid((4, 3), **o), lambda **o: sparse(15, layout="overhang", **o)])
def test_shortcuts_of_sampled_outputs_agree_with_the_general_form(make, defuzzifier, implication):
    system = make(defuzzifier=defuzzifier, implication=implication)
    model, x = system.build(), torch.tensor(system.sample(60, margin=0.1))
    with torch.no_grad():
        fast = model(x)
        with fz.nn.general_form():
            assert_close(fast, model(x), equal_nan=True, rtol=0, atol=1e-5 * model.outputs[0].span)
