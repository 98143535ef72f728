"""Tuning on a cost, and keeping a model odd."""

import io
import math
from dataclasses import replace

import pytest
import torch

import torchfuzzy as fz
from torchfuzzy import learn
from torchfuzzy.spec import shapes

NAMES = ["NB", "NS", "Z", "PS", "PB"]
X = torch.rand(200, 2, generator=torch.Generator().manual_seed(0)) * 2 - 1
LOPSIDED = (1.5 * X[:, :1] + 0.5 * X[:, 1:]).tanh() * 0.7 + 0.2 * X[:, :1] ** 2


def diagonal():
    return [[NAMES[min(4, max(0, row + column - 2))] for column in range(5)] for row in range(5)]


def controller(table=None, **settings):
    e, de, u = (fz.Variable(name, (-1, 1), NAMES) for name in ("e", "de", "u"))
    return fz.Mamdani([e, de], [u], fz.rule_table(e, de, u, table or diagonal()), **settings)


def misfit(model):
    return (model(X) - LOPSIDED).square().mean()


@torch.no_grad()
def unevenness(model):
    x = X[:, : model.in_features].double()
    return float((model(x) + model(-x)).abs().max())


def step_cost(model, setpoints):
    position = speed = torch.zeros_like(setpoints)
    total = 0
    for _ in range(12):
        force = model(torch.stack([setpoints - position, -speed], 1))[:, 0]
        speed = speed + 0.25 * (3 * force - position.sin())
        position = position + 0.25 * speed
        total = total + (1 - position / setpoints).square().mean()
    return total


def test_gradients_through_a_plant_help_on_other_setpoints():
    model = controller()
    rules = model.rules
    unseen = torch.tensor([-0.6, -0.35, 0.45])
    before = step_cost(model, unseen).item()
    seen = torch.tensor([0.3, 0.5, 0.7])
    history = learn.tune(model, cost=lambda: step_cost(model, seen), symmetric=True, steps=20)
    assert len(history) < 30
    assert history == sorted(history, reverse=True)
    assert step_cost(model, seen).item() == pytest.approx(history[-1], rel=1e-4)
    assert step_cost(model, unseen).item() < 0.7 * before
    assert model.rules == rules
    assert unevenness(model) < 1e-9
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize(
    "cost",
    [
        lambda model: float(misfit(model)),
        lambda model: misfit(model).numpy(),
        lambda model: torch.tensor(misfit(model).numpy()),
        lambda model: misfit(model).detach(),
    ],
)
def test_a_cost_with_no_gradient_is_annealed(cost):
    model = controller()
    before = misfit(model).item()
    learn.tune(model, cost=lambda: cost(model), symmetric=True, steps=30)
    assert misfit(model).item() < 0.8 * before
    assert unevenness(model) < 1e-9
    with pytest.raises(fz.FuzzyError, match="no finite gradient"):
        learn.tune(model, cost=lambda: cost(model), method="gradient")


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_size_of_a_cost_does_not_matter(scale):
    plain, scaled = controller(), controller()
    learn.tune(plain, cost=lambda: misfit(plain), steps=10)
    learn.tune(scaled, cost=lambda: scale * misfit(scaled), steps=10)
    assert misfit(scaled).item() == pytest.approx(misfit(plain).item(), rel=0.02)


def test_other_modules_get_no_gradient():
    model = controller()
    plant = torch.nn.Linear(1, 1)
    learn.tune(model, cost=lambda: plant(model(X)).square().mean(), steps=2)
    assert plant.weight.grad is None


@pytest.mark.parametrize(
    "spoil", [lambda c: c * math.nan, lambda c: c * 1e20, lambda c: c - math.inf, lambda c: c + (c - c).sqrt()]
)
def test_a_run_that_diverges_goes_back_and_on(spoil):
    model = controller()
    calls = []

    def cost():
        calls.append(misfit(model).item())
        return spoil(misfit(model)) if len(calls) in (4, 5, 9) else misfit(model)

    history = learn.tune(model, cost=cost, steps=40)
    assert misfit(model).item() == pytest.approx(history[-1])
    assert history[-1] < 0.7 * min(calls[:9])


def test_smaller_steps_come_close_to_a_cliff():
    model = controller()
    edge = 0.95 * misfit(model).item()
    learn.tune(model, cost=lambda: misfit(model) * (1 if misfit(model) > edge else math.nan), steps=30)
    assert edge < misfit(model).item() < 1.005 * edge


@pytest.mark.parametrize("method", ["gradient", "annealing"])
def test_an_interrupt_keeps_the_best_state(method):
    model = controller()
    seen = []

    def cost():
        if len(seen) == 15:
            raise KeyboardInterrupt
        seen.append(misfit(model).item())
        return misfit(model)

    with pytest.raises(KeyboardInterrupt):
        learn.tune(model, cost=cost, method=method)
    assert misfit(model).item() == pytest.approx(min(seen))
    assert min(seen) < seen[0]
    assert model.training


@pytest.mark.parametrize("method", ["auto", "gradient", "annealing"])
def test_rows_keep_a_model_odd(method):
    model = controller(train_weights=True)
    before = misfit(model).item()
    learn.tune(model, X, LOPSIDED, method, symmetric=True, steps=20)
    assert misfit(model).item() < 0.8 * before
    assert unevenness(model) < 1e-9


def test_without_symmetry_a_model_leans():
    model = controller()
    learn.tune(model, cost=lambda: misfit(model), steps=20)
    assert unevenness(model) > 0.05
    with pytest.raises(fz.FuzzyError, match="no term of 'e' is the mirror image of"):
        learn.tune(model, X, LOPSIDED, symmetric=True)


@pytest.mark.parametrize(("offset", "tolerance"), [(0, 0.01), (0.3, 0.1)])  # To an odd model, an offset is noise.
def test_linear_conclusions_fit_the_odd_part_of_the_rows(offset, tolerance):
    x = fz.Variable("x", (-1, 1), {"N": fz.Gaussian(-1, 0.6), "Z": fz.Gaussian(0, 0.6), "P": fz.Gaussian(1, 0.6)})
    y = fz.Variable("y", (-2, 2), {name: fz.Linear(0, 0) for name in "abc"})
    rules = [f"if x is {term} then y is {line}" for term, line in zip("NZP", "bac", strict=True)]
    model = fz.Mamdani([x], [y], rules, "product", defuzzifier="center_average")
    rows = torch.linspace(-1, 1, 101).unsqueeze(1)
    learn.tune(model, rows, (2 * rows).sin() + offset, symmetric=True)
    assert (model(rows) - (2 * rows).sin()).abs().max() < tolerance
    assert unevenness(model) < 1e-9


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (fz.Trapezoid(-1, -1, -0.6, 0.1), fz.Trapezoid(-0.1, 0.6, 1, 1)),
        (shapes.Bell(-0.7, 0.4, 2), shapes.Bell(0.7, 0.4, 2)),
        (shapes.Sigmoid(-0.4, -5), shapes.Sigmoid(0.4, 5)),
        (shapes.ZShape(-0.9, 0.1), shapes.SShape(-0.1, 0.9)),
        (shapes.Ramp(0.1, -0.9), shapes.Ramp(-0.1, 0.9)),
        (shapes.PiShape(-1.5, -0.8, -0.5, 0.1), shapes.PiShape(-0.1, 0.5, 0.8, 1.5)),
        (shapes.GaussianProduct(-0.8, 0.2, -0.5, 0.3), shapes.GaussianProduct(0.5, 0.3, 0.8, 0.2)),
        (shapes.SigmoidProduct(-0.9, 4, -6, -0.2), shapes.SigmoidProduct(0.2, 6, -4, 0.9)),
        (shapes.SigmoidDifference(-0.9, 4, 6, -0.2), shapes.SigmoidDifference(0.2, 6, 4, 0.9)),
        (shapes.Discrete(-0.8, 1, -0.3, 0.4, 0.1, 0), shapes.Discrete(-0.1, 0, 0.3, 0.4, 0.8, 1)),
    ],
    ids=lambda term: type(term).__name__,
)
def test_each_shape_follows_its_mirror_image(left, right):
    x = fz.Variable("x", (-1, 1), {"N": left, "Z": fz.Gaussian(0, 0.3), "P": right})
    rules = ["if x is N then y is -0.5", "if x is Z then y is 0", "if x is P then y is 0.5"]
    model = fz.Mamdani([x], [fz.Variable("y", (-1, 1))], rules, defuzzifier="center_average")
    learn.tune(model, cost=lambda: (model(X[:, :1]) - LOPSIDED).square().mean(), symmetric=True, steps=5)
    assert model.inputs[0].terms["N"] != left
    assert unevenness(model) < 1e-6


def test_runs_and_hedges_have_mirror_images():
    e, u = (fz.Variable(name, (-1, 1), NAMES) for name in "eu")
    rules = """
        if e is at most NS then u is NS
        if e is at least PS then u is PS
        if e is very NB or e is very PB or e is Z then u is Z
    """
    model = fz.Mamdani([e], [u], rules)
    history = learn.tune(model, X[:, :1], LOPSIDED, symmetric=True, steps=10)
    assert history[-1] < history[0]
    assert unevenness(model) < 1e-9


def with_cell(row, column, term):
    table = diagonal()
    table[row][column] = term
    return table


def with_first_input(**changes):
    system = controller().system
    return fz.Mamdani.from_system(replace(system, inputs=(replace(system.inputs[0], **changes), system.inputs[1])))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: controller(with_cell(0, 1, "NS")), "'if e is NB and de is NS then u is NS' is not mirrored by"),
        (lambda: controller(with_cell(2, 2, "PS")), "its own mirror image"),
        (lambda: controller(with_cell(0, 0, None)), "opposite conditions to 'if e is PB and de is PB"),
        (lambda: with_first_input(range=(-1, 2)), "range of 'e', -1 to 2"),
        (lambda: controller(defuzzifier="largest_of_maximum"), "largest_of_maximum"),
    ],
)
def test_a_model_that_is_not_odd_is_refused(make, message):
    model = make()
    with pytest.raises(fz.FuzzyError, match=message):
        learn.tune(model, cost=lambda: misfit(model), symmetric=True)


@pytest.mark.parametrize("on_rows", [True, False])
@pytest.mark.parametrize("symmetric", [True, False])
def test_wrong_cells_are_mended(on_rows, symmetric):
    right = controller()
    y = right(X).detach()
    table = with_cell(1, 2, "PS")
    table[3][2] = "NS"
    model = controller(table)
    aim = {"x": X, "y": y} if on_rows else {"cost": lambda: (model(X) - y).square().mean()}
    learn.tune(model, **aim, symmetric=symmetric, moves="conclusions")
    assert model.system == right.system


def test_cells_change_in_pairs_and_frozen_ones_stay():
    model = controller()
    before = model.rules
    learn.tune(
        model,
        cost=lambda: (model(X) + LOPSIDED).square().mean(),
        symmetric=True,
        moves="conclusions",
        freeze_rules=[18],
    )
    changed = {place for place in range(25) if model.rules[place] != before[place]}
    assert len(changed) > 10
    assert changed.isdisjoint({6, 12, 18})
    assert unevenness(model) < 1e-9


@pytest.mark.parametrize("method", ["gradient", "annealing"])
def test_moves_and_freeze_choose_what_changes(method):
    model, start = controller(), controller()
    options = {"cost": lambda: misfit(model), "method": method, "symmetric": True, "steps": 10}
    learn.tune(model, **options, moves="output_terms")
    assert model.inputs == start.inputs
    assert model.outputs != start.outputs
    outputs = model.outputs
    learn.tune(model, **options, moves="input_terms", freeze=[("e", "PS")])
    assert model.outputs == outputs
    assert model.inputs[0].terms["NS"] == start.inputs[0].terms["NS"]
    assert model.inputs[1] != start.inputs[1]
    assert unevenness(model) < 1e-9


def test_a_layer_of_short_rules_takes_a_cost():
    torch.manual_seed(0)
    layer = fz.nn.ShortRuleLayer(2, 1)
    history = learn.tune(layer, cost=lambda: misfit(layer), steps=10)
    assert history[-1] < history[0]
    assert misfit(layer.eval()).item() == pytest.approx(history[-1], rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give rows to fit"),
        ({"x": X, "y": LOPSIDED, "cost": lambda: 1.0}, "either x and y, or cost"),
        ({"cost": 1.0}, "must be a function"),
        ({"cost": lambda: None}, "not NoneType"),
        ({"cost": lambda: X}, r"one number, not shape \(200, 2\)"),
        ({"cost": lambda: math.nan}, "not finite at the start"),
        ({"cost": lambda: 1.0, "moves": "conclusion"}, "Did you mean 'conclusions'"),
        ({"cost": lambda: 1.0, "moves": "rule_weights"}, "no rule_weights"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(fz.FuzzyError, match=message):
        learn.tune(controller(), **arguments)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "progress", "is_shown"), [(Terminal, None, True), (Terminal, False, False), (io.StringIO, None, False)]
)
def test_the_bar_needs_a_terminal(stream, progress, is_shown, monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.stderr", written := stream())
    model = controller()
    learn.tune(model, cost=lambda: misfit(model), steps=2, progress=progress)
    assert "Tuning: cost" in written.getvalue() if is_shown else not written.getvalue()


def test_a_callback_hears_each_stage():
    model = controller()
    shares = []
    moves = ["conclusions", "input_terms"]
    learn.tune(model, cost=lambda: misfit(model), method="both", moves=moves, steps=3, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < 0.1
    assert shares[-1] == 1


def test_a_cost_of_another_model_gives_a_warning():
    model, other = controller(), controller()
    with pytest.warns(UserWarning, match="never changed"):
        learn.tune(model, cost=lambda: misfit(other), steps=1)
    assert model.system == other.system
