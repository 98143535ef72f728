"""What held-out rows choose: the rough classifier's conditions, and the grid that SSF refits."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine, make_friedman1
from sklearn.model_selection import StratifiedKFold, cross_val_score

import torchfuzzy as fz
from torchfuzzy import learn
from torchfuzzy.estimators import RoughFuzzyClassifier, SSFRegressor

NO_SEARCH = learn.Schedule(draws=0)


def test_reduction_finds_two_features_that_only_matter_together():
    x = np.random.default_rng(0).random((1000, 6))
    y = (x[:, 1] > 0.5) ^ (x[:, 4] > 0.5)
    learner = RoughFuzzyClassifier(random_state=0).fit(x[:600], y[:600])
    assert learner.stages_.features == (1, 4)
    assert len(learner.rules_) <= 8
    assert learner.score(x[600:], y[600:]) > 0.95


def test_reduction_keeps_the_accuracy_that_the_papers_loses():
    def accuracy(**settings):
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        learner = RoughFuzzyClassifier(random_state=0, **settings)
        return cross_val_score(learner, *load_wine(return_X_y=True), cv=folds).mean()

    assert accuracy() >= accuracy(reduce=False) - 0.04 > accuracy(extend=False)


def test_refit_is_the_least_squares_solution():
    x = torch.rand(3000, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    y = torch.stack([(4 * x[:, 0]).sin() + x[:, 1], x.prod(1)], 1)
    model = learn.ssf(x, y, [4, 3], max_rules=10, refit=True, schedule=NO_SEARCH).model
    shares = model.firing(x, normalize=True).detach().numpy()
    expected = shares @ np.linalg.lstsq(shares, y.numpy())[0]
    np.testing.assert_allclose(model(x).detach(), expected, atol=0.02)


def test_a_capped_grid_leaves_out_idle_inputs():
    x, y = make_friedman1(2000, 10, random_state=0)  # only the first five matter
    learner = SSFRegressor(refit=True, max_rules=50, schedule=NO_SEARCH, random_state=0).fit(x[:1000], y[:1000])
    assert len(learner.rules_) <= 50
    assert not any(variable.terms for variable in learner.model_.inputs[5:])
    assert learner.score(x[1000:], y[1000:]) > 0.85


@pytest.mark.parametrize("terms", [[3], [3, 0], [3, 2.5], "33", 1])
def test_bad_terms_are_refused(terms):
    with pytest.raises(fz.FuzzyError, match="terms must be a whole number"):
        learn.even_partition(torch.eye(2), terms)
