"""Partitions, extraction, support, pruning and annealing, and the estimators on them."""

import math
import pickle
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import KFold, cross_validate
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch.testing import assert_close

import torchfuzzy as fz
from tests import oracle
from tests.examples import RULES, bumpy, tipper, uniform
from torchfuzzy import learn
from torchfuzzy.estimators import SSFRegressor, WangMendelRegressor
from torchfuzzy.learn.grid.scoring import Scorer

QUICK = learn.Schedule(draws=3)


def test_the_papers_contribution():
    partition = learn.even_partition(torch.tensor([[0.0, 0], [5, 4], [10, 8]]), 3)
    rules = learn.extract_rules(partition, torch.tensor([[0.0, 2]]), torch.tensor([7.0]))
    assert (rules.cells.tolist(), rules.support.tolist()) == ([0, 1], [0.5, 0.5])


@pytest.mark.parametrize("rows", [12, 400])
@pytest.mark.parametrize("conjunction", ["einstein", "product"])
def test_extraction_agrees_with_the_dense_grid(conjunction, rows, monkeypatch):
    monkeypatch.setattr("torchfuzzy.learn.grid.extract.CHUNK_ENTRIES", 1024)
    x = uniform(rows, 3, dtype=torch.float64)
    y, partition = x.sin().sum(1), learn.even_partition(x, 4)
    terms = [[np.interp(c, at, top) for top in np.eye(4)] for c, at in zip(x.T, partition.centres, strict=True)]
    dense = np.array([reduce(oracle.AND[conjunction], cell) for cell in product(*terms)])
    occupied = np.flatnonzero(dense.sum(1))
    dense = dense[occupied]
    centres = dense @ y.numpy() / dense.sum(1)

    rules = learn.extract_rules(partition, x, y, conjunction, support="rows")
    assert rules.cells.tolist() == occupied.tolist()
    np.testing.assert_allclose(rules.centres[0], centres)
    np.testing.assert_allclose(rules.support, (dense > 0).mean(1))
    predicted = centres @ dense / dense.sum(0)
    loss = ((predicted - y.numpy()) ** 2).mean() / y.numpy().var()
    assert Scorer(partition, x, y, conjunction)(partition.centres) == pytest.approx(loss)

    model = learn.grid_model(partition, rules, x, y, conjunction)
    np.testing.assert_allclose(model(x).detach()[:, 0], predicted, atol=1e-3)
    best, triangle = (dense > 0).mean(1).argmax(), next(iter(model.outputs[0].terms.values()))
    reach = dense[best] @ abs(y.numpy() - centres[best]) / dense[best].sum()
    assert triangle.right - triangle.peak == pytest.approx(reach, abs=1e-3)


def test_cost_follows_the_occupied_cells():
    x = uniform(20, 8)
    assert len(learn.extract_rules(learn.even_partition(x, 20), x, x[:, 0])) <= 20 * 2**8  # of 20⁸ cells


def test_wang_mendel_by_hand():
    x = torch.tensor([[0.0], [1], [5], [6], [10]])
    model = learn.wang_mendel(x, torch.tensor([10.0, 0, 4, 9, 0]), 3)
    assert list(map(str, model.rules)) == [
        "if x0 is low then y is high",
        "if x0 is medium then y is medium",
        "if x0 is high then y is low",
    ]
    assert model(torch.tensor([2.5])).item() == 7.5


@pytest.mark.parametrize("reextract", [True, False])
@pytest.mark.parametrize("conjunction", ["einstein", "product"])
def test_annealing_improves_each_variant_and_returns_the_best_state(conjunction, reextract):
    x, y = bumpy()
    model, history = learn.ssf(x, y, 4, conjunction=conjunction, reextract=reextract, max_rules=16)
    assert min(history) < 0.7 * history[0]
    assert ((model(x)[:, 0] - y).square().mean() / y.var(correction=0)).item() == pytest.approx(min(history), 0.01)


def test_the_papers_temperatures_accept_nearly_everything():
    def changes(schedule):
        return np.count_nonzero(np.diff(learn.ssf(*bumpy(), schedule=schedule).history)) / (44 * schedule.draws)

    assert changes(replace(learn.PAPER_SCHEDULE, draws=3)) > 0.95 > 0.7 > changes(QUICK)


def test_annealing_a_model_in_place():
    x, y = bumpy()
    model = learn.wang_mendel(x, y, 4)
    parameter = model.input_terms

    def loss():
        return (model(x)[:, 0] - y).square().mean().item()

    before = loss()
    assert learn.anneal(model, loss, QUICK).loss == pytest.approx(loss())
    assert loss() < 0.7 * before
    assert model.input_terms is parameter


def test_support_by_hand():
    x = torch.tensor([[6.5, 9.8], [5, 5], [2.5, 0], [math.nan, 0]])
    model = tipper(RULES.replace("tip is high", "tip is high with 0.5"))
    assert_close(learn.support(model, x, "mass").float(), torch.tensor([0.5, 2.2, 0.15]) / 3)
    assert_close(learn.support(model, x, "rows").float(), torch.tensor([1, 3, 1]) / 3)
    assert_close(learn.support(model, x).float(), torch.tensor([0.5, 1.5 + 0.7 / 0.85, 0.15 / 0.85]) / 3)


def test_pruning_is_reversible_and_strands_no_row():
    model, x = tipper(), torch.tensor([[5.0, 5]] * 50 + [[0, 0], [6, 9]])
    assert learn.prune(model, x) == [2]
    assert model(x).isfinite().all()
    model.active = [True] * 3
    assert learn.prune(model, x[:50], threshold=1.0, max_rules=1) == [0, 2]
    assert learn.prune(model, x, threshold=1.0) == []


def test_pruning_respects_the_loss():
    x, y = bumpy()
    model = learn.ssf(x, y, 9, threshold=0.0, schedule=QUICK).model

    def loss():
        return (model(x)[:, 0] - y).square().mean().item()

    before = loss()
    learn.prune(model, x, max_rules=3, loss=loss, tolerance=0.5)
    assert 3 < len(model.rules) < 81
    assert loss() <= 1.5 * before


def test_reextraction_revives_rules_and_refits_values():
    x, y = bumpy()
    model = learn.ssf(x, y, 3, threshold=0.0, schedule=QUICK).model
    expected = model(x).detach()
    learn.reextract(model, x, y + 100)
    assert_close(model(x), expected + 100, atol=2e-3, rtol=0)
    assert all(str(rule).split("about ")[1].startswith("1") for rule in model.rules)
    model.active = [False] * 8 + [True]
    learn.reextract(model, x, y)
    assert model.active.tolist() == [True] + [False] * 8


@pytest.mark.parametrize("estimator", [SSFRegressor(schedule=QUICK, random_state=0), WangMendelRegressor(terms=5)])
def test_an_awkward_table(estimator, tmp_path):
    x, y = bumpy(600)
    table = pd.DataFrame({"dose (mg)": x[:, 0] + 101_325, "age": x[:, 1], "same": 3.0, "flag": x[:, 1] > 5})
    table.loc[0, "dose (mg)"], table.loc[1, "age"] = 1e9, np.nan
    estimator.fit(table, pd.Series(y, name="effect"))
    assert estimator.score(table, y.numpy()) > 0.6
    assert [len(variable.terms) for variable in estimator.model_.inputs][2:] == [0, 2]
    assert estimator.model_.inputs[0].range == pytest.approx((101_325, 101_335), abs=0.1)
    assert "then effect is" in str(estimator.rules_[0])

    expected = estimator.predict(table)
    fz.save(estimator.model_, tmp_path / "a.json")
    np.testing.assert_array_equal(fz.load(tmp_path / "a.json").predict(table)["effect"], expected)
    np.testing.assert_array_equal(estimator.predict(table.iloc[:, ::-1].assign(extra="x")), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict(table), expected)
    with pytest.raises(fz.FuzzyError, match="no column 'age'"):
        estimator.predict(table.drop(columns="age"))


@pytest.mark.parametrize("estimator", [SSFRegressor(schedule=QUICK), WangMendelRegressor()])
def test_degenerate_and_refused_tables(estimator):
    assert estimator.fit([[1.0], [2.0]], [5.0, 5.0]).predict([[1.5]]) == pytest.approx(5)
    assert 1 <= estimator.fit([[1.0]] * 3, [1.0, 2.0, 3.0]).predict([[9.0]]) <= 3
    with pytest.raises(fz.FuzzyError, match=r"11 input columns.*at most 10"):
        estimator.fit(np.zeros((5, 11)), np.zeros(5))
    with pytest.raises(fz.FuzzyError, match="'b' has 'two' in row 1"):
        estimator.fit(pd.DataFrame({"b": [1, "two"]}), [1, 2])
    with pytest.raises(fz.FuzzyError, match="empty"):
        estimator.fit(pd.DataFrame({"b": []}), [])


@parametrize_with_checks([SSFRegressor(schedule=learn.Schedule(draws=2)), WangMendelRegressor()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["advertising", "real_estate_valuation", "power_plant"])
def test_ssf_beats_wang_mendel_with_half_the_rules(name, shared):
    table = pd.read_csv(shared / "data" / "regression" / f"{name}.csv")

    def run(estimator):
        folds = KFold(5, shuffle=True, random_state=0)
        found = cross_validate(
            estimator,
            table.iloc[:, :-1],
            table.iloc[:, -1],
            cv=folds,
            scoring="neg_mean_squared_error",
            return_estimator=True,
        )
        return -found["test_score"].mean(), np.array([len(each.rules_) for each in found["estimator"]])

    (error, rules), (baseline, baseline_rules) = run(SSFRegressor(random_state=0)), run(WangMendelRegressor())
    assert error < baseline
    assert (2 * rules <= baseline_rules).all()
    assert error < 0.9 * run(SSFRegressor(schedule=learn.Schedule(draws=0)))[0]
