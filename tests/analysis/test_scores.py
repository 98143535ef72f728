"""The scores, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from torchfuzzy.analysis.scores import accuracies, number_score


def test_accuracies():
    actual, predicted = np.random.default_rng(0).choice(["a", "b", "c"], (2, 50), p=[0.6, 0.3, 0.1]).astype(object)
    expected = metrics.accuracy_score(actual, predicted), metrics.balanced_accuracy_score(actual, predicted)
    assert accuracies(actual, predicted) == pytest.approx(expected)


def test_number_score():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 50))
    expected = {"r2": metrics.r2_score(actual, predicted), "rmse": metrics.root_mean_squared_error(actual, predicted)}
    assert number_score(actual, predicted) == pytest.approx(expected)
    assert number_score(np.ones(2), np.zeros(2)) == {"r2": None, "rmse": pytest.approx(1)}
