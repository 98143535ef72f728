"""Annealing's moves on a model: each finds what was planted, and changes nothing else."""

import copy
import random

import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import FOOD, RULES, SERVICE, tipper, uniform
from torchfuzzy import learn
from torchfuzzy.learn.edit.annealing import MOVES

SHORT = learn.Schedule(factor=0.7, draws=8)
FULL = RULES + "if service is poor and food is delicious then tip is low"
X = uniform(200, 2)


def squared_error(model, x, y):
    return lambda: float((model(x).detach() - y).nan_to_num(30.0).square().mean())


def grid(cells):
    terms = {"low": fz.Triangle(0, 0, 5), "mid": fz.Triangle(0, 5, 10), "high": fz.Triangle(5, 10, 10)}
    premises = [f"a is {first} and b is {second}" for first in terms for second in terms]
    rules = [f"if {premise} then u is {cell}" for premise, cell in zip(premises, cells, strict=True)]
    a, b, u = (fz.Variable(name, (0, 10), terms) for name in "abu")
    return fz.Mamdani([a, b], [u], rules)


def test_a_scrambled_table_is_restored():
    cells = ["low", "high", "mid", "mid", "low", "high", "high", "mid", "low"]
    model = grid(random.Random(0).sample(cells, 9))
    assert model.rules != grid(cells).rules
    found = learn.anneal(
        model, squared_error(model, X, grid(cells)(X).detach()), learn.Schedule(draws=8), moves="conclusions"
    )
    assert model.system == grid(cells).system
    assert found.loss == 0


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("excellent and food is delicious", "excellent and food is rancid"),
        ("excellent and food is delicious", "excellent"),
        ("service is good", "service is good and food is rancid"),
    ],
    ids=["change", "add", "drop"],
)
def test_a_wrong_condition_is_mended(right, wrong):
    def mended(seed):
        model = tipper(FULL.replace(right, wrong))
        loss = squared_error(model, X, tipper(FULL)(X).detach())
        learn.anneal(model, loss, learn.Schedule(factor=0.5, draws=10), moves="conditions", seed=seed)
        return model.system

    assert tipper(FULL).system in map(mended, range(4))  # One search may end in a local minimum.


def test_a_harmful_rule_is_switched_off_and_a_needed_one_on():
    model = tipper(FULL + "\nif food is rancid then tip is high")
    model.active = [True, False, True, True, True]
    learn.anneal(model, squared_error(model, X, tipper(FULL)(X).detach()), SHORT, moves="switches")
    assert model.active.tolist() == [True, True, True, True, False]


def test_the_last_rule_stays_on():
    model = tipper()
    learn.anneal(model, lambda: len(model.rules), SHORT, moves="switches")
    assert len(model.rules) == 1


def test_a_rule_that_the_rows_never_fire_keeps_its_wording():
    x = X / 2
    model = tipper(FULL.replace("tip is mid", "tip is low"))
    learn.anneal(model, squared_error(model, x, tipper(FULL)(x).detach()), SHORT, moves=["conclusions", "switches"])
    assert model.rules == tipper(FULL).rules


@pytest.mark.parametrize(("moves", "same"), [({}, "outputs"), ({"moves": "output_terms"}, "inputs")])
def test_points_move_on_one_side_and_keep_the_wording(moves, same):
    model = tipper(FULL)
    found = learn.anneal(model, squared_error(model, X, tipper(FULL)(X * 0.8).detach()), SHORT, **moves)
    assert found.loss < 0.7 * found.history[0]
    assert model.rules == tipper(FULL).rules
    assert getattr(model, same) == getattr(tipper(), same)


def test_conclusions_that_are_numbers_move_as_output_terms():
    def sugeno(value):
        rules = ["if food is rancid then tip is 5", f"if food is delicious then tip is {value}"]
        return fz.Mamdani([SERVICE, FOOD], [fz.Variable("tip", (0, 30), {})], rules, defuzzifier="center_average")

    model = sugeno(20)
    learn.anneal(model, squared_error(model, X, sugeno(22)(X).detach()), SHORT, moves="output_terms")
    assert model(torch.tensor([0.0, 9])).item() == pytest.approx(22, abs=0.2)


def test_f1_is_raised_though_it_has_no_gradient():
    sick = fz.Variable.categorical("sick", ["no", "yes"])
    rules = [f"if service is {term} then sick is no" for term in SERVICE.terms]
    model = fz.Mamdani([SERVICE, FOOD], [sick], rules)
    truth = X[:, 0] > 8.5

    def f1():
        said = model(X).argmax(1) == 1
        return float(2 * (said & truth).sum() / (said.sum() + truth.sum()))

    assert f1() == 0
    learn.anneal(model, lambda: -f1(), learn.Schedule(draws=5), moves=["conclusions", "input_terms"])
    assert f1() > 0.95
    assert [rule.conclusions[0].term for rule in model.rules] == ["no", "no", "yes"]


def bump_and_layer(outputs=1):
    """Rows with one bump, and a flat layer whose rule 3 is far from them all."""
    torch.manual_seed(0)
    x = uniform(400, 2, high=4) - 2
    y = (-4 * (x - 1).square().sum(1, keepdim=True)).exp() * torch.arange(1, 1 + outputs)
    layer = fz.MamdaniLayer(2, outputs, rules=6)
    with torch.no_grad():
        layer.output_terms.zero_()
        layer.input_terms[layer.runtime.inputs.places(("x0", "about 0 [4]"))[0]] = 20
    return x, y, layer


@pytest.mark.parametrize("outputs", [1, 2])
def test_an_idle_rule_goes_to_the_error(outputs):
    x, y, layer = bump_and_layer(outputs)
    learn.fit_conclusions(layer, x, y, ridge=1 / len(x))
    refitted = squared_error(layer, x, y)()
    assert learn.support(layer, x)[3] < 1e-9
    found = learn.anneal(layer, squared_error(layer, x, y), moves="relocation", x=x, y=y)
    assert 3 in found.relocated
    assert found.loss == squared_error(layer, x, y)() < 0.7 * refitted
    assert learn.support(layer, x)[3] * len(x) > 1  # It serves more than a row.


def test_relocation_leaves_masked_rules_and_obeys_the_loss():
    x, y, layer = bump_and_layer()
    layer.active = torch.arange(6) != 3
    before = copy.deepcopy(layer)
    assert not learn.anneal(layer, squared_error(layer, x, -y), moves="relocation", x=x, y=y).relocated
    assert_close(layer.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert learn.anneal(layer, squared_error(layer, x, y), moves="relocation", x=x, y=y).relocated
    assert (layer.all_rules[3], layer.active.tolist()) == (before.all_rules[3], before.active.tolist())


def test_a_rule_that_cannot_fire_is_reworded_to_fill_a_gap():
    model = tipper(
        FULL.replace(
            "excellent and food is delicious then tip is high", "excellent and service is poor then tip is low"
        )
    )
    y = tipper(FULL)(X).detach()
    assert learn.anneal(model, squared_error(model, X, y), moves="relocation", x=X, y=y).relocated == (2,)
    assert model.rules == tipper(FULL).rules


@pytest.mark.parametrize("moves", ["relocation", "conditions", "switches", "output_terms"])
def test_a_layer_of_short_rules_takes_the_moves(moves):
    torch.manual_seed(0)
    layer = fz.MamdaniLayer(2, 1, rules=4, max_conditions=2).eval()
    learn.start_from_data(layer, X)
    y = (X[:, :1] - 5).abs() / 5
    loss = squared_error(layer, X, y)
    found = learn.anneal(layer, loss, learn.Schedule(factor=0.5, draws=4), moves=moves, x=X, y=y)
    assert found.loss == pytest.approx(loss())
    assert found.loss < found.history[0]
    assert_close(fz.Mamdani.from_system(layer.system)(X), layer(X), rtol=1e-3, atol=1e-3)


def test_an_interrupt_puts_everything_back():
    model = tipper(FULL)
    falling = iter(range(30, 0, -1))
    with pytest.raises(StopIteration):
        learn.anneal(model, lambda: next(falling), moves=MOVES, x=X, y=X[:, :1])
    assert model.system == tipper(FULL).system


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"moves": "conclusion"}, "Did you mean 'conclusions'"),
        ({"moves": []}, "Choose from 'input_terms'"),
        ({"moves": "conclusions"}, "no rule that could conclude another term"),
        ({"moves": "relocation"}, "needs x= and y="),
        ({"moves": "relocation", "x": X, "y": X}, "200 rows need 200 × 1 targets"),
        ({"moves": "relocation", "x": X[:, :1], "y": X[:, 0]}, r"shape \(rows, 2\)"),
        ({"moves": "relocation", "x": X, "y": X[:, 0] * torch.nan}, "at least one row"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(fz.FuzzyError, match=message):
        learn.anneal(fz.MamdaniLayer(2, 1, rules=3), lambda: 1.0, **arguments)
