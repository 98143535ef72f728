"""The scores, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from torchfuzzy.analysis.scores import Answers, accuracies, class_score, number_score


def test_accuracies():
    actual, predicted = np.random.default_rng(0).choice(["a", "b", "c"], (2, 50), p=[0.6, 0.3, 0.1]).astype(object)
    expected = metrics.accuracy_score(actual, predicted), metrics.balanced_accuracy_score(actual, predicted)
    assert accuracies(actual, predicted) == pytest.approx(expected)


def test_number_score():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 50))
    expected = {"r2": metrics.r2_score(actual, predicted), "rmse": metrics.root_mean_squared_error(actual, predicted)}
    expected["mae"] = metrics.mean_absolute_error(actual, predicted)
    assert number_score(actual, predicted) == pytest.approx(expected)
    assert number_score(np.ones(2), np.zeros(2)) == {"r2": None, "rmse": pytest.approx(1), "mae": 1}


@pytest.mark.parametrize("classes", [2, 4])
def test_class_score_with_ties(classes):
    rng = np.random.default_rng(0)
    votes = rng.integers(1, 4, (200, classes))
    probabilities = votes / votes.sum(1, keepdims=True)
    actual = np.array([rng.choice(classes, p=row) for row in probabilities])
    ranked = probabilities[:, 1] if classes == 2 else probabilities
    score = class_score(actual, probabilities)
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(actual, ranked, multi_class="ovr"))
    assert score["log_loss"] == pytest.approx(metrics.log_loss(actual, probabilities))
    expected = metrics.confusion_matrix(actual, probabilities.argmax(1))
    assert Answers(actual, probabilities).confusion().tolist() == expected.tolist()


def test_no_row_escapes_the_score():
    probabilities = np.array([[0.8, 0.2], [0.9, 0.1], [np.nan, np.nan], [0.6, 0.4]])
    score = Answers.of_classes(pd.Series(["a", "a", "b", "new"]), ["a", "b"], probabilities).score()
    assert score["accuracy"] == 0.5
    assert score["log_loss"] == pytest.approx(-np.log([0.8, 0.9, 0.25, 2.0**-52]).mean())
    assert class_score(np.zeros(2, int), probabilities[:2])["auc"] is None
