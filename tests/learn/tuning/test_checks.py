"""What the learning functions say to the usual mistakes, and how tuning takes imperfect rows."""

import pytest
import torch

import torchfuzzy as fz
from tests.learn.tuning.test_tuning import PLANTED, X, blank, mamdani
from torchfuzzy import learn
from torchfuzzy.callbacks import SimulatedAnnealing

Y = PLANTED(X).detach()
LEVEL = fz.Variable("level", (0, 10), {"low": fz.Triangle(0, 0, 10), "high": fz.Triangle(0, 10, 10)})


def alarm():
    rules = "if level is low then alarm is off\nif level is high then alarm is on"
    return fz.Mamdani([LEVEL], [fz.Variable.categorical("alarm", ["off", "on"])], rules)


def two_outputs():
    outputs = [fz.Variable(name, (0, 50), {"line": fz.Linear(0, 0)}) for name in "ab"]
    return fz.Mamdani([LEVEL], outputs, "if level is low then a is line and b is line", defuzzifier="weighted_sum")


ON_MODELS = [learn.tune, learn.fit_conclusions, learn.data_loss, lambda model, x, y: learn.merge(model, x, y=y)]


@pytest.mark.parametrize("function", ON_MODELS)
def test_arrays_and_transposed_targets_are_refused(function):
    with pytest.raises(fz.FuzzyError, match="x must be a tensor, not ndarray"):
        function(blank(), X.numpy(), Y)
    with pytest.raises(fz.FuzzyError, match=r"300 × 2 targets, not \(2, 300\)"):
        function(two_outputs(), X, torch.cat([Y, X], 1).T)


@pytest.mark.parametrize("learner", [learn.anfis, learn.ssf, learn.wang_mendel, learn.rough_classifier])
def test_learners_name_the_argument_that_is_no_tensor(learner):
    with pytest.raises(fz.FuzzyError, match="x must be a tensor"):
        learner(X.numpy(), Y)
    with pytest.raises(fz.FuzzyError, match="y must be a tensor"):
        learner(X, Y.numpy())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn.tune(alarm(), X, (X > 5) + 1), "class numbers from 0 to 1, not 2"),
        (lambda: learn.tune(alarm(), X, torch.full_like(X, 0.7)), "class numbers from 0 to 1, not 0.7"),
        (lambda: learn.tune(blank(), X, Y, freeze=("x", "low")), r"freeze=\[\('x', 'low'\)\]"),
        (lambda: learn.tune(blank(), X[:, 0], Y), r"shape \(rows, 1\)"),
        (lambda: learn.tune(blank(), X * torch.nan, Y), "Every row has a gap"),
        (lambda: learn.tune(blank().requires_grad_(False), X, Y, "gradient"), r"requires_grad_\(\)"),
        (lambda: learn.anneal(blank(), Y.mean()), "lambda:"),
        (lambda: learn.anneal(blank(), Y.mean, "conclusions"), "moves="),
        (lambda: SimulatedAnnealing("conclusions"), "moves="),
    ],
)
def test_a_mistake_is_told_with_its_fix(call, message):
    with pytest.raises(fz.FuzzyError, match=message):
        call()


def test_rows_with_gaps_count_for_nothing():
    x = torch.cat([X, torch.full((60, 1), torch.nan)])
    y = torch.cat([Y, Y[:60]])
    assert learn.tune(blank(), x, y, steps=20) == learn.tune(blank(), X, Y, steps=20)


def test_targets_may_come_straight_from_another_model():
    history = learn.tune(blank(), X, PLANTED(X), "gradient", steps=3)
    assert history[-1] < history[0]


def test_hopeless_searches_warn():
    with pytest.warns(UserWarning, match="outside its range, 0 to 10") as caught:
        learn.tune(mamdani(3, (1, 3, 5)), X, X * 100, steps=1)
    with pytest.warns(UserWarning, match="never finite") as more:
        learn.anneal(blank(), lambda: torch.nan, learn.Schedule(draws=1))
    assert caught[0].filename == more[0].filename == __file__
