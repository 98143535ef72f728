"""Tuning, editing, metrics and the callbacks on a CUDA device, against the same calls on the CPU."""

import copy

import pytest
import torch
from pandas.testing import assert_frame_equal
from torch.testing import assert_close
from torchmetrics import MetricCollection

import torchfuzzy as fz
from tests.callbacks.test_lightning import QUICK, Net, X, Y, fit, three
from tests.examples import bumpy, shake
from tests.forms import FORMS
from tests.inference.on_standin import rows_for
from torchfuzzy import learn, metrics

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

MODELS = ["layer", "tipper", "grid and more", "many curves", "additive"]


def loss_of(model, x, y):
    return lambda: learn.data_loss(model, x, y).item()


EDITS = {
    "tune": lambda model, x, y: learn.tune(model, x, y, steps=5, freeze_rules=[1]),
    "anneal": lambda model, x, y: learn.anneal(model, loss_of(model, x, y), QUICK),
    "prune": lambda model, x, y: learn.prune(model, x, max_rules=2),
    "merge": lambda model, x, y: learn.merge(model, x, 0.1, agreement=1, loss=loss_of(model, x, y), tolerance=1e6),
}


def case(name):
    """A model and its copy on the GPU, and rows on the CPU. In float64 both devices make the same choices."""
    torch.manual_seed(0)
    model = shake(FORMS[name]().double(), 0.003)
    return model, copy.deepcopy(model).cuda(), rows_for(model, 200).double()


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("name", MODELS)
def test_an_edit_gives_the_cpus_model(name, edit):
    model, moved, x = case(name)
    y = 0.9 * model(x).detach().nan_to_num(0.0)
    EDITS[edit](model, x, y)
    EDITS[edit](moved, x.cuda(), y.cuda())
    assert moved.active.tolist() == model.active.tolist()
    assert_close(moved(x.cuda()).cpu(), model(x), atol=1e-5, rtol=1e-5, equal_nan=True)


def started_layer(x, y):
    torch.manual_seed(0)
    layer = fz.MamdaniLayer(2, 1, 4).to(x)
    learn.start_from_data(layer, x)
    return layer


LEARNERS = {
    "wang_mendel": lambda x, y: learn.wang_mendel(x, y, 3),
    "ssf": lambda x, y: learn.ssf(x, y, 3, schedule=QUICK).model,
    "rough_classifier": lambda x, y: learn.rough_classifier(x, (y > 9).long(), 3).model(),
    "start_from_data": started_layer,
}


@pytest.mark.parametrize("learner", LEARNERS)
def test_rows_on_the_gpu_give_the_cpus_model(learner):
    x, y = bumpy()
    expected = LEARNERS[learner](x, y)
    actual = LEARNERS[learner](x.cuda(), y.cuda())
    assert_close(actual.cpu()(x), expected(x), atol=1e-5, rtol=1e-5, equal_nan=True)


@pytest.mark.parametrize("name", ["layer", "pruned layer", "tipper", "gaussians", "additive"])
def test_metrics_are_the_cpus(name):
    model, moved, x = case(name)
    kinds = [metrics.RuleCount(), metrics.MeanRuleLength(), metrics.Coverage(0.3), metrics.Redundancy(0.2)]
    collection = MetricCollection(kinds)
    assert_close(collection.clone().cuda()(moved, x.cuda()), collection(model, x), check_device=False)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_on_the_gpu_predicts_tables_and_saves(name, tmp_path):
    model, moved, x = case(name)
    assert_frame_equal(moved.predict(x.numpy()), model.predict(x.numpy()))
    fz.save(moved, tmp_path / "model.json")
    assert_close(fz.load(tmp_path / "model.json").double()(x), model(x), atol=1e-5, rtol=1e-5, equal_nan=True)


@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed"])
def test_a_fit_with_the_callbacks_shrinks_the_layer_and_learns(precision):
    net = Net()
    before = net.eval().loss((X, Y))
    callbacks = three(every_n_epochs=5)
    fit(net.train(), *callbacks, accelerator="gpu", devices=1, precision=precision, max_epochs=12)
    assert [len(callback.history) for callback in callbacks] == [2, 2, 2]
    assert len(net.head.rules) <= 10
    assert net.eval().loss((X, Y)) < before


@pytest.mark.parametrize("shape", ["triangle", "gaussian"])
def test_short_rules_train_as_on_the_cpu_with_no_wait(shape):
    x, y = (each.double() for each in bumpy())
    target = ((y - y.mean()) / y.std()).unsqueeze(1)
    torch.manual_seed(0)
    layer = fz.MamdaniLayer(2, 1, 8, max_conditions=2, shape=shape).double()
    moved = copy.deepcopy(layer).cuda()
    for model, rows, wanted in ((layer, x, target), (moved, x.cuda(), target.cuda())):
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(20):
            optimizer.zero_grad()
            torch.cuda.set_sync_debug_mode("error")
            try:
                torch.nn.functional.mse_loss(model(rows), wanted).backward()
            finally:
                torch.cuda.set_sync_debug_mode("default")
            optimizer.step()
    assert [rule.premise for rule in moved.rules] == [rule.premise for rule in layer.rules]
    assert_close(moved.eval()(x.cuda()).cpu(), layer.eval()(x), atol=1e-5, rtol=1e-5)
    with torch.autocast("cuda"):
        moved.float().train()(x.float().cuda()).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in moved.parameters())
