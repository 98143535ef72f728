"""The default learner's closed forms, and what it finds."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, RidgeCV

import torchfuzzy as fz
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor
from torchfuzzy.learn.growing.fitting import Fit, Problem
from torchfuzzy.learn.growing.styles import FLEXIBLE
from torchfuzzy.learn.growing.targets import Targets
from torchfuzzy.learn.growing.vocabulary import Vocabulary
from torchfuzzy.learn.growing.wording import name_terms

RNG = np.random.default_rng
INPUTS = [fz.Variable(name, (0, 1)) for name in "abc"]
CLASSES = {count: [fz.Variable.categorical("y", "pqr"[:count])] for count in (2, 3)}


@pytest.mark.parametrize("outputs", [[fz.Variable(name, (-3, 3)) for name in "yz"], CLASSES[2], CLASSES[3]])
def test_the_search_agrees_with_the_module_and_with_finite_differences(outputs):
    rng, classes, rows = RNG(0), len(outputs[0].terms), np.arange(500)
    x, weights = rng.random((3, 500)), np.ones(500)
    targets = Targets(outputs, np.eye(classes)[rows % classes].T if classes else rng.normal(size=(2, 500)), weights)
    vocabulary = Vocabulary.of(INPUTS, x, np.empty((0, 500)), FLEXIBLE).on_rows(rows)
    head = targets.head(rows, weights, FLEXIBLE)
    premises = [(), ((3, False), (12, True)), ((3, True), (14, False), (22, False)), ((23, True),)]
    table = rng.uniform(0.2, 1, (4, len(head.first)))
    if classes:
        table[:, 1:] = np.eye(len(head.y))[np.arange(4) % len(head.y)] * [[1], [-1], [1], [1]]
    fit = Fit(
        Problem(vocabulary, head, np.zeros((1, table.shape[1]), bool), FLEXIBLE), premises, table, vocabulary.start
    )

    variables, words = name_terms(fit, INPUTS)
    rules = [
        targets.rule(fz.Clause("and", tuple(map(words.get, p))), row) for p, row in zip(premises, table, strict=True)
    ]
    model = fz.Mamdani(
        variables, targets.outputs, rules, "product", defuzzifier="softmax" if classes else "center_average"
    )
    expected = fit.predicted if classes else fit.predicted * targets.spread[:, None] + targets.mean[:, None]
    np.testing.assert_allclose(model(torch.tensor(x.T)).detach().T[classes == 2 :], expected, atol=2e-3)

    steps = np.eye(len(fit.descent)) * 1e-3
    slopes = [(fit.moved(-step).cost - fit.moved(step).cost) / 2e-3 for step in steps]
    np.testing.assert_allclose(slopes, fit.descent, rtol=0.1, atol=1.0)


def test_an_interaction_with_no_main_effect_is_found():
    x = RNG(0).uniform(-1, 1, (3000, 6))
    y = x[:, 1] * x[:, 4] > 0
    assert FuzzyClassifier(random_state=0).fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.93


def test_noise_gets_next_to_no_rules():
    rng = RNG(0)
    assert len(FuzzyRegressor(random_state=0).fit(rng.random((2000, 5)), rng.normal(size=2000)).rules_) <= 3


def test_small_noisy_tables_keep_up_with_a_linear_model():
    gaps = []
    for seed in range(3):
        rng = RNG(100 + seed)
        x = rng.normal(size=(2150, 8))
        y = x @ rng.normal(size=8) + 2 * rng.normal(size=2150)
        for ours, linear, target in ((FuzzyRegressor, RidgeCV, y), (FuzzyClassifier, LogisticRegression, y > 0)):
            fits = (each.fit(x[:150], target[:150]) for each in (ours(random_state=0), linear()))
            gaps.append(np.diff([fit.score(x[150:], target[150:]) for fit in fits]))
    assert np.mean(gaps) < 0.04


def test_no_rule_is_said_twice():
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    rules = FuzzyRegressor(random_state=0).fit(X[:331], y[:331]).rules_
    assert len({rule.premise for rule in rules}) == len(rules)
