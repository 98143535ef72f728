"""Class outputs, and the c-means and rough-set classifier."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_iris, load_wine, make_classification
from sklearn.utils.estimator_checks import parametrize_with_checks

import torchfuzzy as fz
from tests.examples import FOOD, SERVICE, TIP
from tests.lightning_tools import loader, trainer
from torchfuzzy import learn
from torchfuzzy.callbacks import RuleMerging, SupportPruning
from torchfuzzy.estimators import RoughFuzzyClassifier
from torchfuzzy.similarity import rule_similarity
from torchfuzzy.task import ClassificationTask

VERDICT = fz.Variable.categorical("verdict", ["leave", "stay", "unsure"], default="unsure")
RULES = [
    "if service is poor and food is rancid then verdict is leave",
    "if service is good and food is delicious then verdict is stay",
    "if service is excellent and food is delicious then verdict is stay",
]


def probabilities(row, rules=RULES, **settings):
    return fz.Mamdani([SERVICE, FOOD], [VERDICT], rules, **settings)(torch.tensor(row)).tolist()


def test_votes_by_hand():
    rules = [*RULES, "if service is good then verdict is leave with 0.5"]  # they fire 0, 0.7, 0.3 and 0.35
    assert probabilities([6.5, 10], rules) == pytest.approx([1 / 3, 2 / 3, 0])
    assert probabilities([6.5, 10], rules, aggregation="sum") == pytest.approx([0.35 / 1.35, 1 / 1.35, 0])
    scores = np.exp([0.35, 1, -2])
    rules.append("otherwise verdict is not unsure with 2")
    assert probabilities([6.5, 10], rules, defuzzifier="softmax") == pytest.approx(scores / scores.sum())
    assert probabilities([5.0, 5]) == [0, 0, 1]


def test_the_fallback_takes_the_largest_sum_of_memberships():
    # Only the first rule fires, at 0.1; its memberships add up to 0.3, and the second rule's to 0.9.
    assert probabilities([4.5, 4]) == [1, 0, 0]
    stay = 1 / (1 + math.exp(-4 * 0.6))
    assert probabilities([4.5, 4], fallback=0.5) == pytest.approx([1 - stay, stay, 0])
    model = fz.Mamdani([SERVICE, FOOD], [VERDICT], RULES, fallback=0.5)
    model.active = [True, False, True]
    assert model(torch.tensor([4.5, 4])).argmax() == 0


def test_categorical_inputs_and_mixed_outputs():
    day = fz.Variable.categorical("day", ["week day", "weekend"])
    rules = ["if day is weekend then tip is high and verdict is stay", "if day is not weekend then tip is low"]
    model = fz.Mamdani([day], [VERDICT, TIP], rules)
    table = model.predict(pd.DataFrame({"day": ["weekend", "holiday", None]}))
    assert table["verdict"].tolist()[:2] == ["stay", "unsure"]
    assert table["tip"].tolist()[:2] == pytest.approx([25, 5])
    assert table.iloc[2].isna().all()
    np.testing.assert_allclose(rule_similarity(model), np.eye(2), atol=1e-9)


@pytest.mark.parametrize("labels", [["setosa", "versicolor", "virginica"], [30, 10, 20], [True, False, False]])
def test_module_estimator_and_file_agree(labels, tmp_path):
    iris = load_iris(as_frame=True)
    X, y = iris.data, pd.Series(np.array(labels)[iris.target], name="species")
    learner = RoughFuzzyClassifier(reduce=False, random_state=0).fit(X, y)  # long rules leave rows to the fallback
    assert learner.score(X, y) > 0.93
    assert learner.predict(X).dtype == y.to_numpy().dtype
    assert any(str(rule).endswith(f"then species is {labels[0]}") for rule in learner.rules_)

    wild = pd.DataFrame(np.random.default_rng(0).uniform(-1, 9, (300, 4)), columns=X.columns)
    assert (learner.model_.coverage(torch.tensor(wild.to_numpy())) < 0.5).any()
    np.testing.assert_allclose(learner.predict_proba(wild).sum(1), 1)
    fz.save(learner.model_, tmp_path / "a.json")
    assert fz.load(tmp_path / "a.json").predict(wild)["species"].tolist() == list(map(str, learner.predict(wild)))


def test_a_constant_feature_a_gap_and_a_class_of_one_row():
    X = pd.DataFrame({"size": [1, 1.1, np.nan, 1.2, 5, 5.1, 5.2, 9], "same": 2.0})
    learner = RoughFuzzyClassifier().fit(X, list("aaaabbbc"))
    assert "".join(learner.predict(X.dropna())) == "aaabbbc"


def test_many_features_stay_small():
    X, y = make_classification(3000, 100, n_informative=3, n_clusters_per_class=1, class_sep=2, random_state=0)
    learner = RoughFuzzyClassifier(random_state=0).fit(X[:2000], y[:2000])
    assert learner.stages_.rules.conditions < learner.stages_.table.conditions / 100
    assert learner.score(X[2000:], y[2000:]) > 0.85


def test_fine_tuning_and_the_callbacks():
    x, y = map(torch.tensor, load_wine(return_X_y=True))
    model = RoughFuzzyClassifier(reduce=False, random_state=0).fit(x[:, :4].numpy(), y.numpy()).model_
    model.rebuild(replace(model.system, train_weights=True))
    history = learn.descend(model, x[:, :4], y, 30)
    assert learn.data_loss(model, x[:, :4], y).item() == min(history) < 0.9 * history[0]
    run = trainer(RuleMerging(every_n_epochs=1), SupportPruning(max_rules=3), max_epochs=3)
    run.fit(ClassificationTask(model, 3), loader(x[:, :4], y))
    assert sorted(rule.conclusions[0].term for rule in model.rules) == ["0", "1", "2"]
    assert run.callback_metrics["train_accuracy"] > 0.6


@parametrize_with_checks([RoughFuzzyClassifier()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)
