"""Merging an oversized layer: the choice of pairs, the refit, the report and the callback."""

import copy
import logging
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import uniform
from tests.lightning_tools import loader, trainer
from torchfuzzy import learn
from torchfuzzy.callbacks import RuleMerging
from torchfuzzy.task import RegressionTask

ROWS = torch.randn(900, 3, generator=torch.Generator().manual_seed(0))
NOISE = 0.2 * torch.randn(900, 1, generator=torch.Generator().manual_seed(1))
(X, HELD_X), (Y, HELD_Y) = ROWS.split(500), (ROWS[:, :1].sin() + ROWS[:, 1:2] * ROWS[:, 2:].tanh() + NOISE).split(500)
LINE = uniform(200, 1)
TERMS = "\nx: low 0, medium 4, high 10\n"


def fresh(rules=32, **settings):
    torch.manual_seed(0)
    return fz.MamdaniLayer(3, 1, rules, **settings)


@cache
def _trained():
    layer = fresh()
    optimizer = torch.optim.Adam(layer.parameters(), 0.01)
    for _ in range(100):
        optimizer.zero_grad()
        mse_loss(layer(X), Y).backward()
        optimizer.step()
    return layer


@pytest.fixture
def layer():
    return copy.deepcopy(_trained())


def error(model, x=X, y=Y):
    return mse_loss(model(x), y).item()


def test_the_refit_reaches_least_squares_and_the_report_gives_the_cost(layer, device):
    before = error(layer)
    report = learn.merge(layer.to(device), X.to(device), y=Y.to(device), min_rules=20, term_threshold=None)
    shares = layer.cpu().firing(X, normalize=True).detach().double().numpy()
    least = np.linalg.lstsq(shares, Y.double().numpy())[1].item() / len(X)
    assert len(layer.rules) == 20
    assert error(layer) == pytest.approx(least, rel=0.01)
    assert (report.loss_before, report.loss) == pytest.approx((before, error(layer)), rel=1e-4)
    assert sum(each.cost for each in report.rounds) == pytest.approx(report.cost)
    masked = (~layer.active).nonzero()[:, 0].tolist()
    assert sorted(place for each in report.rules for place in each.absorbed) == masked
    assert all(f"rule {place} into" in str(report) for place in masked)


def test_without_targets_the_refit_keeps_the_layers_own_results(layer):
    before, plain = layer(HELD_X).detach(), copy.deepcopy(layer)
    learn.merge(layer, X, min_rules=16, tolerance=1e9)
    learn.merge(plain, X, min_rules=16, tolerance=1e9, refit=False)
    assert error(layer, HELD_X, before) < error(plain, HELD_X, before)
    assert error(layer, HELD_X, before) < 0.01 * before.var()  # 0.01 of R²


def test_wide_rules_are_as_similar_as_their_firing():
    torch.manual_seed(0)
    wide, x = fz.MamdaniLayer(30, 1, 8), torch.randn(300, 30)
    shares = wide.firing(x, normalize=True).detach().T
    cosines = torch.cosine_similarity(shares[:, None], shares, dim=2)
    above_all = cosines.triu(1).max().item() + 0.01
    assert not learn.merge(wide, x, above_all, tolerance=1e9, term_threshold=None).rules
    assert learn.merge(copy.deepcopy(wide), x, above_all, method="geometric_mean", tolerance=1e9, trials=1).rules
    report = learn.merge(wide, x, 0.0, tolerance=1e9, trials=1)
    assert len(report.rules) == 2
    assert [each.similarity for each in report.rules] == pytest.approx(
        [cosines[each.kept, each.absorbed[0]].item() for each in report.rules], rel=1e-4
    )


def test_twins_merge_though_a_similar_rule_cannot():
    twin = "if x is at least medium then add {}\n"
    model = fz.from_text("y starts at 0\n" + "".join(map(twin.format, (1, 2, 3))) + "if x is medium then add 9" + TERMS)
    before = model(LINE)
    learn.merge(model, LINE, min_rules=4)
    assert [rule.effect for rule in model.rules[1:]] == pytest.approx([6, 9])
    assert learn.merge(model, LINE).undone == 1
    assert_close(model(LINE), before)


def test_rows_with_gaps_are_left_out(layer):
    x, y, other = X.clone(), Y.clone(), copy.deepcopy(layer)
    x[0, 1] = torch.nan
    learn.merge(layer, x, y=y, min_rules=24)
    learn.merge(other, X[1:], y=Y[1:], min_rules=24)
    assert_close(layer(X), other(X))
    y[1] = torch.nan
    assert learn.merge(layer, x, y=y, min_rules=20).rules
    assert layer(X).isfinite().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda layer: learn.merge(layer, X, Y), "y=y"),
        (lambda layer: learn.merge(layer, X, y=Y[1:]), "500 rows × 1 outputs"),
        (lambda layer: learn.merge(layer, X, min_rules=0), "at least 1"),
    ],
)
def test_bad_arguments_are_named(layer, call, message):
    with pytest.raises(fz.FuzzyError, match=message):
        call(layer)


@pytest.mark.parametrize("epochs", [3, 25])
def test_the_default_callback_takes_64_rules_to_40_or_fewer(epochs, caplog):
    whole, merged, callback = fresh(64), fresh(64), RuleMerging()
    trainer(max_epochs=epochs).fit(RegressionTask(whole), loader(X, Y, batch_size=125))
    with caplog.at_level(logging.INFO, "lightning_utilities.core.rank_zero"):
        trainer(callback, max_epochs=epochs).fit(RegressionTask(merged), loader(X, Y, batch_size=125))
    assert len(merged.rules) == 39
    assert error(merged, HELD_X, HELD_Y) <= error(whole, HELD_X, HELD_Y) + 0.01 * HELD_Y.var()
    assert "model: Merged away 25 rules" in caplog.text


def test_a_hidden_layer_is_not_fitted_to_the_targets(layer):
    flip = nn.Linear(1, 1, bias=False)
    nn.init.constant_(flip.weight, -1.0)
    before = layer(X).detach()
    trainer(RuleMerging(), max_epochs=1).fit(RegressionTask(nn.Sequential(layer, flip), lr=0), loader(X, -Y))
    assert len(layer.rules) <= 24
    assert error(layer, X, before) < 0.01 * before.var()
