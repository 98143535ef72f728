"""The callbacks inside a user's own module."""

import copy
import random

import lightning.pytorch
import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils import data

import torchfuzzy as fz
from tests.lightning_tools import loader, trainer
from torchfuzzy import learn
from torchfuzzy.callbacks import FuzzyCallback, RuleMerging, SimulatedAnnealing, SupportPruning

QUICK = learn.Schedule(factor=0.3, draws=1)
X = torch.randn(45, 4, generator=torch.Generator().manual_seed(0))
Y = X[:, :3].argmax(1)


class Steps:
    def __init__(self, seed=0, stacked=False):
        super().__init__()
        torch.manual_seed(seed)
        first = fz.MamdaniLayer(4, 2, rules=6) if stacked else nn.Linear(4, 2)
        self.body = nn.Sequential(first, nn.BatchNorm1d(2), nn.Dropout(0.2))
        self.head = fz.MamdaniLayer(2, 3, rules=16)
        self.calls = 0

    def forward(self, x):
        return self.head(self.body(x))

    def loss(self, batch):
        return cross_entropy(self(batch[0]), batch[1])

    def training_step(self, batch, batch_idx):
        self.calls += 1
        self.log("loss", loss := self.loss(batch), on_step=False, on_epoch=True, batch_size=1)
        return loss

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)


class Net(Steps, pl.LightningModule):
    pass


class UnifiedNet(Steps, lightning.pytorch.LightningModule):
    pass


class Repeatable(Net):
    def on_train_batch_start(self, batch, batch_idx):
        torch.manual_seed(self.global_step)


class Watch(FuzzyCallback):
    """Looks, and changes nothing."""

    label = "watch"

    def edit(self, layer, probe):
        self.inputs, self.seen_loss = probe.inputs, [probe.first_loss]
        return {"changes": 0}


def three(**shared):
    return [
        SupportPruning(max_rules=10, **shared),
        RuleMerging(0.3, agreement=1, tolerance=0.5, **shared),
        SimulatedAnnealing(QUICK, **shared),
    ]


def fit(net, *callbacks, rows=None, validate=False, resume=None, **settings):
    run = trainer(*callbacks, num_sanity_val_steps=0, **settings)
    rows = loader(X, Y, batch_size=25) if rows is None else rows
    run.fit(net, rows, loader(X, Y) if validate else None, ckpt_path=resume, weights_only=True)
    return run


def assert_same(one, other):
    torch.testing.assert_close(dict(one.named_parameters()), dict(other.named_parameters()), rtol=0, atol=0)
    torch.testing.assert_close(dict(one.named_buffers()), dict(other.named_buffers()), rtol=0, atol=0)
    assert one.head.system == other.head.system


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize(("package", "kind"), [(pl, Net), (lightning.pytorch, UnifiedNet)])
def test_own_module_shrinks_and_logs(package, kind, precision):
    net, callbacks = kind(), three(every_n_epochs=2)
    logged = fit(net, *callbacks, package=package, max_epochs=3, precision=precision).callback_metrics
    assert (logged["pruning/head/rules"], logged["pruning/head/changes"]) == (10, 6)
    assert logged["merging/head/rules"] == len(net.head.rules) < 10
    assert logged["annealing/head/changes"] == callbacks[2].history[0]["changes"]
    assert logged["loss"].isfinite()


def test_callbacks_see_the_layers_inputs_and_the_modules_loss():
    net, watch = Net(), Watch()
    fit(net, watch)
    torch.testing.assert_close(watch.inputs, net.eval().body(X))
    assert watch.seen_loss == pytest.approx([net.loss((X, Y)).item()], rel=1e-5)


@pytest.mark.parametrize(("layer", "counts"), [(None, (4, 4)), ("head", (6, 4)), ("body.0", (4, 16))])
def test_several_layers_or_one_by_name(layer, counts):
    net = Net(stacked=True)
    fit(net, SupportPruning(max_rules=4, layer=layer))
    assert (len(net.body[0].rules), len(net.head.rules)) == counts


def test_a_missing_layer_fails_before_training():
    net = Net()
    with pytest.raises(fz.FuzzyError, match=r"called 'haed'.*head"):
        fit(net, RuleMerging(layer="haed"))
    net.head = nn.Linear(2, 3)
    for callback in three():
        with pytest.raises(fz.FuzzyError, match="no fuzzy layer in Net"):
            fit(net, callback)
    assert net.calls == 0


def test_manual_optimisation_needs_a_loss():
    class Manual(Net):
        def training_step(self, batch, batch_idx):
            self.optimizers().zero_grad()
            self.manual_backward(self.loss(batch))
            self.optimizers().step()

    net = Manual()
    net.automatic_optimization = False
    with pytest.raises(fz.FuzzyError, match="loss=lambda"):
        fit(net, *three())
    assert fit(net, *three(loss=Manual.loss, every_n_epochs=1), max_epochs=2).global_step == 4
    assert len(net.head.rules) < 10


def test_iterable_data():
    class Stream(data.IterableDataset):
        def __iter__(self):
            yield from zip(X, Y, strict=True)

    net, watch = Net(), Watch(start_epoch=0)
    fit(net, watch, *three(start_epoch=0), rows=data.DataLoader(Stream(), 15))
    assert (len(watch.inputs), net.calls) == (45, 3)
    with pytest.raises(fz.FuzzyError, match="data="):
        fit(Net(), Watch(start_epoch=0), rows=iter([(X, Y)] * 3))
    fit(Net(), watch := Watch(start_epoch=0, data=[(X[:7], Y[:7])]), rows=iter([(X, Y)] * 3))
    assert len(watch.inputs) == 7


def test_a_step_that_empties_a_dict_takes_gradients_and_returns_a_dict():
    class Penalised(Net):
        def training_step(self, batch):
            x = batch.pop("x").requires_grad_()
            loss = self.loss((x, batch.pop("y")))
            return {"loss": loss + torch.autograd.grad(loss, x, create_graph=True)[0].square().sum()}

    net, watch = Penalised(), Watch()
    fit(net, watch, *three(), rows=data.DataLoader([{"x": x, "y": y} for x, y in zip(X, Y, strict=True)], 25))
    assert len(watch.inputs) == 45
    assert len(net.head.rules) < 10


@pytest.mark.parametrize("kind", [data.SubsetRandomSampler, data.RandomSampler, data.SequentialSampler, list])
def test_rows_outside_the_sampler_stay_unseen(kind):
    net, watch = Net(), Watch()
    fit(net, watch, rows=loader(X, Y, sampler=kind(range(20))))
    torch.testing.assert_close(watch.inputs, net.eval().body(X[:20]))


def layer_of(centres, logits):
    def gaussians(name, kind, numbers, *rest):
        return fz.Variable(name, (-9, 9), {f"t{i}": kind(n, *rest) for i, n in enumerate(numbers)}, clamp=False)

    outputs = [gaussians(f"y{i}", fz.spec.Constant, row) for i, row in enumerate(logits)]
    rules = [f"if x is t{i} then " + " and ".join(f"{y.name} is t{i}" for y in outputs) for i in range(len(centres))]
    return fz.Mamdani(
        [gaussians("x", fz.Gaussian, centres, 1)], outputs, rules, "product", defuzzifier="center_average"
    )


@pytest.mark.parametrize("logits", [[[1, 1, -8], [-1, -1, 8]], [[-1, -1, 8]]], ids=["two logits", "one logit"])
@pytest.mark.parametrize("rare", [[1.2], []], ids=["one row", "no row in the sample"])
def test_the_only_rule_of_a_rare_class_stays(logits, rare):
    # On the rare row the first rule fires most, and the last one decides.
    layer = layer_of([0, -1, 3], logits)
    assert learn.prune(layer, torch.tensor([0.0] * 200 + rare)[:, None], 1.0) == [1]


def test_the_last_rule_stays():
    layer = layer_of([0, -1, 3], [[1, 2, 3]])
    learn.prune(layer, torch.zeros(9, 1), 1.0)
    assert layer.active.tolist() == [True, False, False]


def test_an_edit_resets_momentum_where_it_changed_and_training_goes_on():
    class Nudge(Watch):
        def edit(self, layer, probe):
            layer.input_terms[:3] += 0.1
            return {"changes": 3}

    class Spy(Net):
        def on_train_epoch_start(self):
            self.moments = copy.deepcopy(self.trainer.optimizers[0].state.get(self.head.input_terms))
            self.edited = self.head.input_terms.detach().clone()

    net = Spy()
    fit(net, Nudge(every_n_epochs=1), max_epochs=2)
    assert (net.moments["exp_avg"] == 0).nonzero()[:, 0].tolist() == [0, 1, 2]
    assert (net.head.input_terms != net.edited).all()


@pytest.mark.parametrize("every", [1, 10])
def test_a_checkpoints_score_is_that_of_its_weights(tmp_path, every):
    saver = pl.callbacks.ModelCheckpoint(tmp_path, monitor="val_loss", save_top_k=-1)
    fit(Net(), *three(every_n_epochs=every), saver, validate=True, max_epochs=2, enable_checkpointing=True)
    assert len(saver.best_k_models) == 2
    for path, score in saver.best_k_models.items():
        torch.testing.assert_close(Net.load_from_checkpoint(path, weights_only=True).eval().loss((X, Y)), score)


def test_a_run_that_stops_early_gets_a_closing_edit():
    net, stop = Net(), pl.callbacks.EarlyStopping("val_loss", min_delta=9, patience=1)
    run = fit(net, SupportPruning(max_rules=5), stop, validate=True, max_epochs=30)
    assert (run.current_epoch, len(net.head.rules), run.callback_metrics["pruning/head/rules"]) == (2, 5, 5)


@pytest.mark.parametrize("compact", [False, True])
def test_an_edited_checkpoint_loads_into_a_fresh_model_and_trains_on(tmp_path, compact):
    net, path = Net(), tmp_path / "net.ckpt"
    run = fit(net, *three(every_n_epochs=1), max_epochs=2)
    if compact:
        net.head.compact()
    run.save_checkpoint(path)
    fresh = Net.load_from_checkpoint(path, weights_only=True, seed=1)
    assert len(fresh.head.rules) == len(net.head.rules) < 10
    torch.testing.assert_close(fresh.eval()(X), net.eval()(X))
    assert fit(Net(), *three(every_n_epochs=1), max_epochs=3, resume=path).global_step == 6


@pytest.mark.parametrize("kind", ["ema", "swa"])
def test_weight_averaging_works_alone_and_is_refused_with_edits(kind):
    def averaging():
        if kind == "ema":
            return pl.callbacks.EMAWeightAveraging(decay=0.5)
        return pl.callbacks.StochasticWeightAveraging(0.01, swa_epoch_start=1)

    plain, net = Net(), Net()
    for each, callbacks in ((plain, []), (net, [averaging()])):
        each.head.active = torch.arange(16) < 9
        torch.manual_seed(0)
        fit(each, *callbacks, max_epochs=3)
    fresh = Net(1)
    fresh.load_state_dict(net.state_dict())
    assert len(fresh.head.rules) == 9
    assert not torch.equal(net.head.input_terms, plain.head.input_terms)
    torch.testing.assert_close(fresh.eval()(X), net.eval()(X))
    with pytest.raises(fz.FuzzyError, match="average in a second"):
        fit(Net(), SupportPruning(), averaging())


def test_two_callbacks_of_one_class_keep_their_own_state_and_logs(tmp_path):
    def pair():
        return [SimulatedAnnealing(learn.Schedule(factor=0.3, draws=draws)) for draws in (1, 2)]

    first, second, net = pair(), pair(), Net()
    run = fit(net, *first)
    run.save_checkpoint(tmp_path / "net.ckpt")
    assert {"annealing/head/changes", "annealing_2/head/changes"} <= set(run.callback_metrics)
    fit(finished := Net(1), *second, resume=tmp_path / "net.ckpt")
    assert second[0].history == first[0].history != first[1].history == second[1].history
    assert_same(finished, net)


def test_the_extra_pass_leaves_no_trace():
    class Noisy(Net):
        def loss(self, batch):
            return super().loss(batch) * (1 + random.random() + np.random.rand() + torch.rand(()))

    def outcome(*callbacks):
        net = Noisy()
        random.seed(0)
        np.random.seed(0)
        net.body[0].eval()
        run = fit(net, *callbacks, rows=loader(X, Y, batch_size=25, shuffle=True), max_epochs=3)
        draws = random.random(), np.random.rand(), torch.rand(()).item()
        return net, (draws, [part.training for part in net.modules()], net.calls, run.callback_metrics["loss"])

    (plain, expected), (net, found) = outcome(), outcome(Watch(every_n_epochs=1))
    assert found == expected
    assert_same(net, plain)


@pytest.mark.parametrize("stop", [1, 2, 3])
@pytest.mark.parametrize("saved_by", ["trainer", "epoch end", "last batch"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, stop, saved_by):
    whole, resumed, path = three(every_n_epochs=2), three(every_n_epochs=2), tmp_path / "net.ckpt"
    fit(unbroken := Repeatable(), *whole, max_epochs=5)
    steps = 2 if saved_by == "last batch" else None
    saver = pl.callbacks.ModelCheckpoint(tmp_path, "net", every_n_train_steps=steps, enable_version_counter=False)
    run = fit(Repeatable(), *three(every_n_epochs=2), saver, max_epochs=stop, enable_checkpointing=True)
    if saved_by == "trainer":
        run.save_checkpoint(path)
    fit(net := Repeatable(1), *resumed, max_epochs=5, resume=path)
    assert [each.history for each in resumed] == [each.history for each in whole]
    assert_same(net, unbroken)
