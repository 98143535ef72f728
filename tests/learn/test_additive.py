"""The default learner on tables whose rules are known."""

from itertools import pairwise

import numpy as np
import pytest
import torch

import torchfuzzy as fz
from torchfuzzy import learn
from torchfuzzy.spec.partitions import partition_peaks

INPUTS = [fz.Variable(name, (0, 1)) for name in "abcde"]
Y = fz.Variable("y", (0, 1))
CLASSES = fz.Variable.categorical("y", ["no", "yes"])


def table(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 100, (rows, 5)), rng


def ramp(x, start, end):
    return ((x - start) / (end - start)).clip(0, 1)


def grow(x, y, output=Y, inputs=INPUTS, **options):
    return learn.grow(inputs, [output], torch.tensor(x), torch.tensor(y), **options)


def predict(model, x):
    columns = ["abcde".index(name) for name in model.input_names]
    return model(torch.tensor(x[:, columns])).detach().numpy()[:, -1]


def effects(model):
    return {str(rule.premise): rule.effect for rule in model.rules}


def test_planted_rules_come_back_and_nothing_else():
    x, rng = table()
    y = 20 + 30 * ramp(x[:, 0], 50, 80) - 12 * ramp(x[:, 1], 40, 90) * ramp(x[:, 2], 70, 20) + rng.normal(0, 1, len(x))
    model = grow(x, y)
    assert effects(model) == pytest.approx({"": 20, "a is high": 30, "b is high and c is low": -12}, abs=0.6)
    peaks = [peak for variable in model.inputs for peak in partition_peaks(variable).values()]
    assert peaks == pytest.approx([50, 80, 40, 90, 20, 70], abs=4)


def test_the_evidence_is_the_rows_counted_by_their_firing():
    x, rng = table()
    y = 30 * ramp(x[:, 0], 50, 80) + rng.normal(0, 1, len(x))
    model = grow(x, y)
    firing = ramp(x[:, 0], *partition_peaks(model.inputs[0]).values())
    assert model.rules[1].evidence == pytest.approx((firing.sum(), firing @ y / firing.sum()), abs=0.5)


@pytest.mark.parametrize("loss", ["auto", "poisson", "gamma"])
def test_factors_multiply(loss):
    x, rng = table(4000)
    y = rng.gamma(20, 0.5 * 3 ** ramp(x[:, 0], 40, 90) * 0.25 ** ramp(x[:, 1], 60, 10))
    model = grow(x, y, loss=loss)
    assert effects(model) == pytest.approx({"": 10, "a is high": 3, "b is low": 0.25}, rel=0.06)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_follows_the_spread(quantile):
    x, rng = table(6000)
    y = x[:, 0] * rng.uniform(0, 1, len(x))
    model = grow(x[:3000], y[:3000], loss="quantile", quantile=quantile)
    is_below = y[3000:] < predict(model, x[3000:])
    assert [is_below[side].mean() for side in (x[3000:, 0] < 50, x[3000:, 0] > 50)] == pytest.approx(
        [quantile] * 2, abs=0.05
    )


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("rare", [None, 0, 1])
def test_a_monotonic_constraint_holds_against_the_data(rare, direction):
    x, rng = table()
    score = direction * (x[:, 0] / 25 + np.sin(x[:, 0] / 8)) + np.sin(x[:, 0] / 30) * (x[:, 1] - 50) / 20
    score += rng.normal(0, 0.3, len(x))
    y = score if rare is None else score > np.quantile(score, 0.7 if rare else 0.3)
    model = grow(x, y, Y if rare is None else CLASSES, monotonic={"a": direction})
    lines = []
    for a in np.linspace(-10, 110, 61):
        x[:200, 0] = a
        lines.append(direction * predict(model, x[:200]))
    assert all((after >= before - 1e-12).all() for before, after in pairwise(lines))
    assert (lines[-1] - lines[0]).mean() > 0.3


def test_two_classes_share_one_scale_of_odds():
    x, rng = table(20_000)
    odds = 0.05 * 20 ** ramp(x[:, 0], 50, 90)
    model = grow(x, rng.random(len(x)) < odds / (1 + odds), CLASSES)
    assert {rule.conclusions[0].term for rule in model.rules} == {"yes"}
    assert effects(model) == pytest.approx({"": 0.05, "a is high": 20}, rel=0.2)


def test_categories_come_in_separate_sets():
    x, rng = table()
    x[:, 0] = rng.integers(12, size=len(x))
    y = np.array([0, 5, 0, 0, -8, 0, 5, 0, 0, -8, 0, 5])[x[:, 0].astype(int)] + rng.normal(0, 1, len(x))
    model = grow(x, y, inputs=[fz.Variable.categorical("a", "mnopqrstuvwx"), *INPUTS[1:]])
    assert effects(model) == pytest.approx({"": 0, "a is one of n, s, x": 5, "a is one of q, v": -8}, abs=0.3)


def test_given_effects_stay_and_others_are_fitted():
    x, rng = table()
    y = 30 * ramp(x[:, 0], 0, 100) + 9 * ramp(x[:, 1], 50, 100) + rng.normal(0, 0.5, len(x))
    terms = {"small": fz.Triangle(0, 0, 100), "big": fz.Triangle(0, 100, 100)}
    inputs = [fz.Variable("a", (0, 100), terms), *INPUTS[1:]]
    fitted = effects(grow(x, y, inputs=inputs, rules="if a is big then y is 1"))
    assert fitted == pytest.approx({"": 0, "a is big": 30, "b is high": 9}, abs=0.4)
    assert grow(x, y, inputs=inputs, rules="if a is big then add 29.5").rules[1].effect == 29.5


def test_noise_gets_no_rule():
    x, rng = table(500)
    assert [rule.is_start for rule in grow(x, rng.normal(7, 1, len(x))).rules] == [True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "gamma"}, "above 0, but the least 'y' is -1"),
        ({"loss": "poison"}, "Did you mean 'poisson'"),
        ({"loss": "quantile", "quantile": 90}, "between 0 and 1"),
        ({"monotonic": {"a": 2}}, "must be 1, -1 or 0"),
        ({"max_rules": 0}, "at least 1"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(fz.FuzzyError, match=message):
        grow(table(40)[0], np.linspace(-1, 1, 40), **options)


def test_a_rare_class_in_the_tail_of_the_only_input():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(1000, 5000, 20), rng.uniform(0, 100, 9980)][:, None]
    model = grow(x, x[:, 0] > 500, CLASSES, INPUTS[:1])
    assert ((predict(model, x) > 0.5) == (x[:, 0] > 500)).all()


GROUPS = [fz.Variable.categorical("a", ["large", "small"])]


@pytest.mark.parametrize("options", [{}, {"loss": "squared_error"}, {"loss": "gamma"}, {"quantile": 0.25}])
def test_a_group_of_small_values_is_not_lost_beside_one_of_large(options):
    x = np.repeat([[0.0], [1.0]], 600, 0)
    y = np.random.default_rng(0).exponential(np.repeat([1000, 1], 600))
    model = grow(x, y, inputs=GROUPS, **options)
    expected = np.quantile(y[600:], 0.25) if "quantile" in options else y[600:].mean()
    assert predict(model, x)[-1] == pytest.approx(expected, rel=0.15)


def test_light_rows_still_count_as_rows():
    x = np.repeat([[0.0], [1.0]], [270, 30], 0)
    model = grow(x, 10 * x[:, 0], inputs=GROUPS, sample_weight=1 - 0.8 * x[:, 0])
    assert predict(model, x)[-1] == pytest.approx(10, abs=0.01)
    assert model.rules[1].evidence.rows == 30


def test_a_fixed_effect_gets_no_twin():
    x = np.repeat([[0.0], [1.0]], 100, 0)
    model = grow(x, 10 * x[:, 0], inputs=GROUPS, rules="if a is small then add 4")
    assert [rule.effect for rule in model.rules[1:]] == [4]
