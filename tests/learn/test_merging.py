"""Merging rules and terms."""

import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import TIP, assert_same, tipper, uniform
from tests.lightning_tools import loader, trainer
from torchfuzzy import learn
from torchfuzzy.callbacks import RuleMerging
from torchfuzzy.task import RegressionTask

X = uniform(400, 1)
OUT = fz.Variable("y", (0, 10))


def bells(*conclusions, centres=(2.0, 2.2, 8.0), output=OUT, shape=lambda c: fz.Gaussian(c, 1.0), **settings):
    x = fz.Variable("x", (0, 10), {name: shape(centre) for name, centre in zip("abc", centres, strict=True)})
    rules = [f"if x is {term} then {output.name} is {then}" for term, then in zip("abc", conclusions, strict=True)]
    return fz.Mamdani([x], [output], rules, **{"conjunction": "product", "defuzzifier": "center_average"} | settings)


@pytest.mark.parametrize("train_weights", [False, True])
@pytest.mark.parametrize("shape", [lambda c: fz.Gaussian(c, 1.0), lambda c: fz.Triangle(c - 4, c, c + 4)])
def test_rules_merge_to_the_mean_weighted_by_support(shape, train_weights, device):
    # Equal distances from the two centres, so the supports are as the weights: 1 to 3.
    model = bells("3", "3.4 with 3", "9", shape=shape, train_weights=train_weights).to(device)
    parameters = list(model.parameters())
    report = learn.merge(model, torch.tensor([[2.1], [2.1], [10.0]], device=device))
    assert [(each.kept, each.absorbed) for each in report.rules] == [(1, (0,))]
    assert list(map(str, model.rules)) == ["if x is b then y is about 3.3 with 4", "if x is c then y is about 9"]
    assert model.inputs[0].terms["b"].parameters == pytest.approx(shape(2.15).parameters)
    assert all(now is then for now, then in zip(model.parameters(), parameters, strict=True))
    assert "1 rule and 0 terms" in str(report)


def test_other_named_conclusions_never_merge():
    assert learn.merge(bells("low", "mid", "high", output=TIP), X, tolerance=1e9).rules == []


def test_values_that_disagree_are_left_to_the_loss_unless_they_must_agree():
    assert learn.merge(bells("3", "6", "9"), X, agreement=0.1, tolerance=1e9).rules == []
    assert learn.merge(bells("3", "6", "9"), X, tolerance=1e-3).rules == []
    assert len(learn.merge(bells("3", "6", "9"), X, tolerance=1e9).rules) == 1


def test_named_conclusions_under_the_centroid():
    model = bells("low with 0.5", "low with 0.8", "high", output=TIP, defuzzifier="centroid")
    learn.merge(model, X)
    assert str(model.rules[0]) == "if x is b then tip is low with 0.8"


def test_a_costly_merge_is_undone_and_a_free_one_kept():
    x = fz.Variable("x", (0, 10), {f"t{i}": fz.Gaussian(c, 1) for i, c in enumerate([2, 2.6, 8, 8.1])})
    rules = [f"if x is t{i} then y is {value}" for i, value in enumerate([3, 3.9, 9, 9.001])]
    model = fz.Mamdani([x], [OUT], rules, "product", defuzzifier="center_average")
    target = model(X).detach()
    report = learn.merge(model, X, loss=lambda: 1e-3 + (model(X) - target).square().mean().item(), refit=False)
    assert ([sorted([each.kept, *each.absorbed]) for each in report.rules], report.undone) == ([[2, 3]], 1)
    assert list(map(str, model.rules[:2])) == [rule.replace("y is", "y is about") for rule in rules[:2]]
    assert report.cost == pytest.approx((model(X) - target).square().mean().item())
    assert 0 < report.cost <= 0.05 * 1e-3


def test_terms_merge_even_where_rules_do_not(tmp_path):
    model = bells("3", "6", "9", centres=(2.0, 2.02, 8.0))
    report = learn.merge(model, X, agreement=0.1, tolerance=0.1)
    assert (len(report.rules), len(report.terms), len(model.rules)) == (0, 1, 3)
    expected, fresh = model(X), bells("3", "6", "9")
    fresh.load_state_dict(model.state_dict())
    assert_same(fresh(X), expected)
    assert_close(model.compact()(X), expected)
    assert [term.center for term in model.inputs[0].terms.values()] == pytest.approx([2.01, 8], abs=2e-3)


def test_output_terms_merge_and_then_their_rules():
    y = fz.Variable(
        "y", (0, 10), {"p": fz.Triangle(1, 2, 3), "q": fz.Triangle(1.01, 2.01, 3.01), "r": TIP.terms["low"]}
    )
    model = bells("p", "q", "r", output=y, defuzzifier="centroid")
    learn.merge(model, X, tolerance=0.2)
    assert (len(model.compact().rules), len(model.outputs[0].terms)) == (2, 2)


def test_a_partition_and_or_rules_are_left_alone():
    good = "if service is good then tip is mid"
    model = tipper([good, "if service is poor or food is rancid then tip is low", good])
    assert learn.merge(model, uniform(100, 2)).cost == 0
    assert (len(model.rules), model.inputs) == (2, tipper().inputs)


def test_the_callback_merges_while_the_optimiser_runs():
    model, callback = bells("3", "3.01", "9"), RuleMerging(every_n_epochs=1)
    y = model(X).detach() + 1
    trainer(callback, max_epochs=12).fit(RegressionTask(model, lr=0.005), loader(X, y))
    first = callback.history[0]
    assert (first["rules_before"], first["rules"], len(first["merged_rules"])) == (3, 2, 1)
    assert (model(X) - y).square().mean() < first["loss"] / 4
