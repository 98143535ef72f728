"""Knots, narrow terms, equal peaks, far rows and trained states, each with a value worked out by hand."""

import math
from itertools import product

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import tipper, uniform
from torchfuzzy import learn


def even(name, low, high, count):
    peaks = torch.linspace(low, high, count, dtype=torch.float64).tolist()
    points = [peaks[0], *peaks, peaks[-1]]
    return fz.Variable(name, (low, high), {f"t{k}": fz.Triangle(*points[k : k + 3]) for k in range(count)})


def diagonal(x, y, **settings):
    return fz.Mamdani([x], [y], [f"if x is {term} then y is {term}" for term in x.terms], **settings)


def always(terms, span, weight=1.0, **settings):
    x = fz.Variable("x", (0, 1), {"any": fz.Trapezoid(0, 0, 1, 1)})
    y = fz.Variable("y", span, {f"t{i}": term for i, term in enumerate(terms)})
    return fz.Mamdani([x], [y], [f"if x is any then y is {name} with {weight}" for name in y.terms], **settings)


def line(scale=1.0):
    rules = [f"if e is t{k} then u is {k - 1}" for k in range(3)]
    return fz.Mamdani([even("e", -scale, scale, 3)], [fz.Variable("u", (-1, 1))], rules, defuzzifier="center_average")


def rule_table(count, **settings):
    middle = count // 2
    rules = [
        f"if e is t{i} and de is t{j} then u is t{min(count - 1, max(0, i + j - middle))}"
        for i, j in product(range(count), repeat=2)
    ]
    return fz.Mamdani([even("e", -3, 3, count), even("de", -1, 1, count)], [even("u", -6, 6, count)], rules, **settings)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("scale", [1, 0.3, 700])
@pytest.mark.parametrize("place", [-1, 0, 1])
def test_the_slope_of_a_straight_line_holds_on_its_knots(place, scale, dtype):
    e = torch.tensor([place * scale], dtype=dtype, requires_grad=True)
    assert torch.autograd.grad(line(scale)(e), e)[0].item() == pytest.approx(1 / scale, rel=1e-3)


@pytest.mark.parametrize("defuzzifier", ["centroid", "center_average", "bisector"])
@pytest.mark.parametrize("conjunction", ["min", "product"])
@pytest.mark.parametrize("count", [3, 7])
def test_a_gradient_on_a_knot_lies_between_the_one_sided_slopes(count, conjunction, defuzzifier):
    model = rule_table(count, conjunction=conjunction, defuzzifier=defuzzifier).double()
    x = torch.tensor([[0, 0], [1, 0], [0, 1 / 3], [0.4, 0], [-1, 0.21]], dtype=torch.float64, requires_grad=True)
    (gradient,) = torch.autograd.grad(model(x).sum(), x)
    with torch.no_grad():
        for column, step in enumerate(torch.eye(2, dtype=torch.float64) * 1e-6):
            slopes = torch.cat([model(x + step) - model(x), model(x) - model(x - step)], 1) / 1e-6
            assert (slopes.amin(1) - 1e-3 <= gradient[:, column]).all()
            assert (gradient[:, column] <= slopes.amax(1) + 1e-3).all()
    if count == 7:  # Under the centroid, a table of three is level at its middle from both sides.
        assert (gradient[0] > 0.1).all()


def test_a_zeroed_linear_layer_in_front_learns():
    front, x = nn.Linear(1, 1), uniform(64, 1, high=2.0) - 1
    nn.init.zeros_(front.weight)
    nn.init.zeros_(front.bias)
    network = nn.Sequential(front, line().requires_grad_(False))
    optimizer = torch.optim.SGD(front.parameters(), 0.5)
    for _ in range(60):
        optimizer.zero_grad()
        (network(x) - 0.7 * x).square().mean().backward()
        optimizer.step()
    assert front.weight.item() == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("by_hand", [False, True])
def test_training_keeps_every_output_term(by_hand):
    model, x = diagonal(even("x", 0, 10, 7), even("y", 0, 30, 7)), torch.linspace(0, 10, 128).unsqueeze(1)
    if by_hand:
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(300):
            optimizer.zero_grad()
            (model(x) - 0.3 * x**2).square().mean().backward()
            optimizer.step()
    else:
        learn.tune(model, x, 0.3 * x**2)
    assert all(term.right - term.left > 0.29 for term in model.outputs[0].terms.values())
    assert (model(x) - 0.3 * x**2).abs().mean() < 0.02 * 30
    assert model.validate() == []


def test_a_peak_tuned_against_the_end_of_its_range_prints_and_saves(tmp_path):
    y = fz.Variable("y", (0, 0.3), {"t0": fz.Triangle(0, 0.1, 0.2), "t1": fz.Triangle(0.1, 0.2, 0.3)})
    model, x = diagonal(even("x", 0, 1, 2), y), torch.linspace(0, 1, 64).unsqueeze(1)
    learn.tune(model, x, 0.3 * (x > 0.5).float())
    before = model(x)
    fz.save(model, tmp_path / "m.json")
    for copy in (fz.load(tmp_path / "m.json"), fz.from_text(str(model)), model.compact()):
        assert_close(copy(x), before, atol=1e-3, rtol=0)


def test_weight_decay_pulls_a_term_to_where_it_was_written():
    model = always([fz.Triangle(70, 80, 90)], (0, 100))
    model.output_terms.data += 0.05
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=1)
    for _ in range(1000):
        for parameter in model.parameters():
            parameter.grad = torch.zeros_like(parameter)
        optimizer.step()
    assert model.outputs[0].terms["t0"].parameters == pytest.approx((70, 80, 90), abs=1e-3)


@pytest.mark.parametrize("aggregation", ["max", "sum"])
@pytest.mark.parametrize(("kind", "expected"), [("smallest", 2), ("mean", 4.5), ("largest", 7)])
def test_equal_peaks(kind, expected, aggregation):
    terms = [fz.Triangle(0, 2, 4), fz.Triangle(6, 7, 10)]
    model = always(terms, (0, 10), defuzzifier=f"{kind}_of_maximum", aggregation=aggregation)
    assert model(torch.zeros(1)).item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("aggregation", ["sum", "probor", "bounded_sum"])
@pytest.mark.parametrize("peak", [fz.Triangle(10, 20, 30), fz.Gaussian(20, 5)])
def test_a_narrow_plateau_outweighs_a_peak(peak, aggregation):
    plateau = fz.Trapezoid(79, 79.98, 80.02, 81) if isinstance(peak, fz.Triangle) else fz.Trapezoid(70, 79.5, 80.5, 90)
    model = always([peak, plateau], (0, 100), defuzzifier="mean_of_maximum", aggregation=aggregation)
    assert model(torch.zeros(1)).item() == pytest.approx(80, abs=0.01)


def test_a_clipped_tail_is_not_answered_from_a_raised_strength():
    x = fz.Variable("x", (0, 100), {"t0": fz.Gaussian(0, 2), "t1": fz.Gaussian(3, 2)})
    model = diagonal(x, fz.Variable("y", (0, 10), {"t0": fz.Gaussian(2, 0.5), "t1": fz.Gaussian(7, 0.5)}))
    # Clipped at 1e-75, each term is level over the whole range. float32 counts that as no firing.
    assert model(torch.tensor([40.0], dtype=torch.float64)).item() == pytest.approx(5, abs=1e-3)
    assert model(torch.tensor([40.0])).isnan()


def test_a_model_on_meta_prints_a_summary():
    assert str(tipper(device="meta")).startswith("Mamdani(inputs=2")


def test_a_narrow_term_is_not_missed():
    narrow = always([fz.Triangle(0, 0.3, 0.6)], (0, 1000), defuzzifier="bisector")
    assert narrow(torch.zeros(1)).item() == pytest.approx(0.3, abs=1e-4)
    # What is left is the tip, Triangle(399.96, 400, 400.06).
    tip = always([fz.Triangle(0, 400, 1000)], (0, 1000), 1e-4, implication="bounded_difference")
    assert tip(torch.zeros(1, dtype=torch.float64)).item() == pytest.approx(1200.02 / 3, abs=1e-4)
    assert tip(torch.zeros(1)).item() == pytest.approx(1200.02 / 3, abs=0.01)


def test_a_narrow_term_prints_whole():
    model = always([fz.Triangle(500.001, 500.002, 500.004)], (0, 1000))
    assert fz.from_text(str(model)).outputs[0].terms == model.outputs[0].terms


@pytest.mark.parametrize(
    "term", [fz.Triangle(1, 1, 1), fz.Triangle(2, 3, 4), fz.Rectangle(-5, -2), fz.Gaussian(90, 1), fz.Ramp(3, 4)]
)
def test_a_written_output_term_needs_an_area(term):
    with pytest.raises(fz.FuzzyError, match=r"'t0' of 'y'.*no area within the range"):
        always([term], (-1, 2))


def test_a_single_point_suits_a_maximum_and_the_centre_average():
    for defuzzifier in ("mean_of_maximum", "center_average"):
        assert always([fz.Triangle(1, 1, 1)], (-1, 2), defuzzifier=defuzzifier)(torch.zeros(1)).item() == 1


def test_an_empty_term_from_a_file_is_reported_and_pruning_does_not_lean_on_it():
    model = fz.from_text("""
        input x in [0, 1]
          any: Trapezoid(0, 0, 1, 1)
        output y in [-1, 2]
          point: Triangle(1, 1, 1)
          wide: Triangle(-1, 0, 1)
        if x is any then y is point
        if x is any then y is wide with 0.1
    """)
    assert [finding.rules for finding in model.validate() if finding.kind == "empty term"] == [(0,)]
    x = uniform(20, 1, high=1.0)
    learn.prune(model, x, max_rules=1)
    assert_close(model(x), torch.zeros(20, 1), atol=1e-6, rtol=0)


def two_classes(span):
    x = fz.Variable("x", span, {"a": fz.Gaussian(0, 1), "b": fz.Gaussian(1, 1)})
    rules = ["if x is a then y is a", "if x is b then y is b"]
    return fz.Mamdani([x], [fz.Variable.categorical("y", "ab")], rules, defuzzifier="vote")


def test_far_rows_keep_their_class():
    # The odds of a against b are exp((x - 1)² / 2 - x² / 2).
    shares = two_classes((0, 40))(torch.tensor([30.0]))
    assert shares.tolist() == pytest.approx([math.exp(-29.5), 1], rel=1e-3)


@pytest.mark.parametrize("method", ["gradient", "annealing"])
def test_tuning_on_rows_that_fire_no_rule_says_so(method):
    with pytest.raises(fz.FuzzyError, match="No rule fires on these rows"):
        learn.tune(two_classes((900, 1100)), 900 + uniform(30, 1, high=200.0), torch.arange(30.0) % 2, method)


def test_tuning_ignores_gradients_that_were_left_behind():
    fresh, used, x = tipper(), tipper(), uniform(50, 2)
    (used(x) * 1e3).nansum().backward()
    assert learn.tune(used, x, 3 * x[:, :1], steps=20) == learn.tune(fresh, x, 3 * x[:, :1], steps=20)


def test_a_frozen_model_refuses_a_precision_that_it_lacks():
    with pytest.raises(fz.FuzzyError, match="frozen in float32"):
        tipper().frozen()(torch.zeros(2, dtype=torch.float64))


def assert_trains(model, dtype=torch.float32):
    x = uniform(64, 2).to(dtype)
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(30):
        optimizer.zero_grad()
        loss = (model(x).float() - 2 * x[:, :1].float() - 8).nan_to_num(0.0).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0]
    assert all(parameter.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("step", ["build", "compact", "load", "call", "prune", "cast"])
def test_inference_mode_leaves_a_model_trainable(step):
    model, state = tipper(), tipper(train_weights=True).state_dict()
    with torch.inference_mode():
        if step == "build":
            model = tipper()
        elif step == "compact":
            model.compact()
        elif step == "load":
            model.load_state_dict(state)
        elif step == "cast":
            model.double()
        elif step == "prune":
            model.active = [False, True, True]
        model(uniform(5, 2))
    assert_trains(model)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_trains(dtype):
    assert_trains(tipper().to(dtype), dtype)
