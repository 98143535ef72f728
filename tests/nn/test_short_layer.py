"""What a layer of short rules computes, prints and learns."""

import copy
import re

import numpy as np
import pytest
import torch
from torch.func import functional_call
from torch.nn.functional import mse_loss
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import uniform
from torchfuzzy import learn

INPUTS = ["income", "rate", "age", "debt"]
OUTPUTS = ["risk", "cost"]
UNIT = uniform(200, 4, high=1.0, dtype=torch.float64)
LENGTHS = torch.tensor([8000, 0.02, 60, 5], dtype=torch.float64)
LOWS = torch.tensor([16000, 0, 20, -9], dtype=torch.float64)
X = UNIT * LENGTHS + LOWS
WIDE = (1.4 * UNIT - 0.2) * LENGTHS + LOWS
"""Rows inside the ranges and beyond both ends."""
Y = torch.stack([4 * UNIT[:, 0] * UNIT[:, 1], 3 * (UNIT[:, 2] - 0.5).abs()], 1)


@pytest.fixture(params=["triangle", "gaussian"])
def shape(request):
    return request.param


def fresh(shape, rules=12, max_conditions=3, terms=3):
    torch.manual_seed(0)
    names = {"feature_names": INPUTS, "output_names": OUTPUTS}
    settings = {"max_conditions": max_conditions, "shape": shape, "terms": terms}
    return fz.MamdaniLayer(4, 2, rules, **settings, **names, dtype=torch.float64)


@torch.no_grad()
def scrambled(shape, **settings):
    """A layer with random conditions and effects, and uneven terms whose peaks are all inside the ranges."""
    layer = fresh(shape, **settings).eval()
    learn.start_from_data(layer, X)
    layer.choices.normal_()
    layer.output_terms.normal_(0, 0.2)
    layer.input_terms.uniform_(-0.2, 0.2)
    peaks = layer.input_terms.view(-1, 4, settings.get("terms", 3))[0]
    peaks[:, 0].abs_()
    peaks[:, -1].abs_().neg_()
    return layer


def train(layer, x, y, steps, rate=0.02):
    optimizer = torch.optim.Adam(layer.parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        mse_loss(layer(x), y).backward()
        optimizer.step()
    return layer.eval()


def printed_degrees(text, name, values):
    """Each term's degrees, in order, from the printed line of an input."""
    line = re.search(rf"(?m)^{name}: +(.*)", text)[1]
    if bells := re.findall(r"(\w[\w ]*) Gaussian\((\S+), (\S+)\)", line):
        values = values.clip(*map(float, re.search(r"in \[(\S+), (\S+)\]", line).groups()))
        return {term: np.exp(-0.5 * ((values - float(mean)) / float(sigma)) ** 2) for term, mean, sigma in bells}
    terms, peaks = zip(*(part.rsplit(" ", 1) for part in line.split(", ")), strict=True)
    heights = np.eye(len(terms))
    return {term: np.interp(values, np.array(peaks, float), heights[rank]) for rank, term in enumerate(terms)}


def printed_truth(text, condition, x):
    name, run, term = re.fullmatch(r"(\w+) is (at least |at most )?(.+)", condition).groups()
    degrees = printed_degrees(text, name, x[:, INPUTS.index(name)])
    rank = list(degrees).index(term)
    members = {None: slice(rank, rank + 1), "at least ": slice(rank, None), "at most ": slice(rank + 1)}[run]
    return np.minimum(1, sum(list(degrees.values())[members]))


def printed_rules(text):
    """Each rule's conditions, and the text of its effects."""
    return [(premise.split(" and "), effects) for premise, effects in re.findall(r"(?m)^if (.*?) +then (.*)", text)]


def by_hand(text, x):
    """``start + Σ effect × ∏ truth`` in NumPy, from the printout alone."""
    y = {name: np.full(len(x), float(start)) for name, start in re.findall(r"(\w+) starts at (\S+)", text)}
    for conditions, effects in printed_rules(text):
        firing = np.prod([printed_truth(text, condition, x) for condition in conditions], 0)
        for verb, size, name in re.findall(r"(add|subtract) (\S+) (?:to|from) (\w+)", effects):
            y[name] += firing * float(size) * (1 if verb == "add" else -1)
    return np.stack([y[name] for name in OUTPUTS], 1)


@pytest.mark.parametrize("terms", [2, 3, 4, 5])
@pytest.mark.parametrize("max_conditions", [1, 2, 3, 4])
def test_it_computes_what_it_prints(shape, terms, max_conditions):
    layer = scrambled(shape, rules=32, terms=terms, max_conditions=max_conditions)
    text = str(layer)
    named = [[condition.split()[0] for condition in conditions] for conditions, _ in printed_rules(text)]
    assert max(map(len, named)) == max_conditions
    assert all(len(set(names)) == len(names) for names in named)
    assert ("at least" in text) == ("at most" in text) == (terms > 2)
    np.testing.assert_allclose(layer(WIDE).detach(), by_hand(text, WIDE.numpy()), atol=5e-3)


def test_a_trained_layer_computes_what_it_prints(shape):
    layer = train(fresh(shape), X, Y, 100)
    assert mse_loss(layer(X), Y) < Y.var(0).mean() / 4
    np.testing.assert_allclose(layer(WIDE).detach(), by_hand(str(layer), WIDE.numpy()), atol=5e-3)


def test_training_mode_gives_the_outputs_of_eval(shape):
    layer = fresh(shape)
    optimizer = torch.optim.Adam(layer.parameters(), 0.05)
    for rows in torch.arange(len(X)).split(10):
        y = layer.train()(X[rows])
        assert_close(y, layer.eval()(X[rows]))
        optimizer.zero_grad()
        mse_loss(y, Y[rows]).backward()
        optimizer.step()


def test_a_change_of_units_gives_the_same_rules(shape):
    raw = train(fresh(shape), X, Y, 80)
    unit = train(fresh(shape), UNIT, Y, 80)
    assert [rule.premise for rule in raw.rules] == [rule.premise for rule in unit.rules]
    assert_close(raw(X), unit(UNIT), atol=1e-4, rtol=0)
    for own, plain, length, low in zip(raw.inputs, unit.inputs, LENGTHS.tolist(), LOWS.tolist(), strict=True):
        peaks = [(term.middle - low) / length for term in own.terms.values()]
        assert peaks == pytest.approx([term.middle for term in plain.terms.values()], abs=1e-4)


def test_planted_rules_are_printed(shape):
    low, high = (1 - 2 * UNIT).relu(), (2 * UNIT - 1).relu()
    y = torch.stack([1 + 3 * high[:, 0] * low[:, 1], -2 * high[:, 2] * high[:, 3]], 1)
    y = y + 0.03 * torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    layer = train(fresh(shape), X, y, 700, 0.01)
    learn.merge(layer, X, 0.99)
    learn.prune(layer, X, max_rules=2, logits=False)
    assert mse_loss(layer(X), y) < 0.05 * y.var(0).mean()
    rules = {" and ".join(conditions): effects for conditions, effects in printed_rules(str(layer))}
    assert rules.keys() == {"income is high and rate is low", "age is high and debt is high"}
    assert re.search(r"add \S+ to risk", rules["income is high and rate is low"])
    assert re.search(r"subtract \S+ from cost", rules["age is high and debt is high"])


def test_gradients_in_eval_are_those_of_finite_differences(shape):
    layer = scrambled(shape)

    def outputs(x, input_terms, output_terms):
        return functional_call(layer, {"input_terms": input_terms, "output_terms": output_terms}, x)

    assert torch.autograd.gradcheck(outputs, (WIDE[:6].clone().requires_grad_(), layer.input_terms, layer.output_terms))


def test_training_mode_gives_inputs_and_terms_the_gradients_of_eval(shape):
    layer = scrambled(shape)
    x = X.clone().requires_grad_()
    found = []
    for each in (copy.deepcopy(layer).train(), layer):
        found.append(torch.autograd.grad(mse_loss(each(x), Y), [x, each.input_terms]))
    assert all(gradient.abs().sum() > 0 for gradient in found[0])
    assert_close(*found)


@pytest.mark.parametrize(("scale", "shift"), [([1.2e5, -0.001], [2e5, 0.03]), (40, -7)])
def test_rescaled_outputs_are_computed_and_printed_in_the_new_units(shape, scale, shift):
    layer = scrambled(shape)
    before = layer(X).detach().numpy()
    layer.rescale_outputs(scale, shift)
    np.testing.assert_allclose((layer(X).detach().numpy() - shift) / scale, before, atol=1e-9)
    np.testing.assert_allclose((by_hand(str(layer), X.numpy()) - shift) / scale, before, atol=5e-3)


def test_a_refused_rescaling_changes_nothing():
    layer = scrambled("triangle")
    text = str(layer)
    with pytest.raises(fz.FuzzyError, match=r"scale must be .* each of the 2 outputs"):
        layer.rescale_outputs(torch.ones(3))
    with pytest.raises(fz.FuzzyError, match="shift must be one finite number"):
        layer.rescale_outputs(2, torch.nan)
    assert str(layer) == text
    layer.active = [False] + [True] * 13
    with pytest.raises(fz.FuzzyError, match="start is masked"):
        layer.rescale_outputs(2, 1)


def test_none_stands_for_three_triangles():
    layer = fz.MamdaniLayer(2, 1, max_conditions=5, shape=None, terms=None)
    assert isinstance(layer, fz.nn.ShortRuleLayer)
    assert [type(term) for term in layer.inputs[0].terms.values()] == [fz.Triangle] * 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_conditions": 0}, "max_conditions must be a whole number"),
        ({"max_conditions": 2.5}, "max_conditions must be a whole number"),
        ({"shape": "bell"}, "shape.*triangle"),
        ({"terms": 1}, "from 2 to 7"),
        ({"terms": 8}, "from 2 to 7"),
        ({"terms": ["low", "high"]}, "from 2 to 7"),
        ({"rules": 0}, "at least 1"),
        ({"rules": 2.5}, "whole"),
        ({"feature_names": ["a"]}, "1 names for 2"),
        ({"feature_names": "ab"}, "as a list"),
        ({"feature_names": ["a", "a"]}, "'a'"),
        ({"max_conditions": None, "terms": 3}, "Add max_conditions"),
        ({"max_conditions": None, "shape": "triangle"}, "Add max_conditions"),
    ],
)
def test_bad_arguments(settings, message):
    with pytest.raises(fz.FuzzyError, match=message):
        fz.MamdaniLayer(2, 1, **{"max_conditions": 2} | settings)


def test_rows_of_the_wrong_width(shape):
    with pytest.raises(fz.FuzzyError, match="4"):
        fresh(shape)(X[:, :3])
