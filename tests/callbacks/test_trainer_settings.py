"""The callbacks and the ready tasks under the less usual ways to use a trainer."""

from functools import partial

import pytest
import torch
from pytorch_lightning.utilities import CombinedLoader
from sklearn.metrics import r2_score
from torch import nn
from torch.utils.data import DataLoader

import torchfuzzy as fz
from tests.callbacks.test_lightning import QUICK, Net, Watch, X, Y, fit
from tests.lightning_tools import loader, trainer
from torchfuzzy.callbacks import RuleMerging, SimulatedAnnealing, SupportPruning
from torchfuzzy.task import ClassificationTask, RegressionTask


@pytest.mark.parametrize(
    "settings",
    [lambda n: {"data": [(X[:n], Y[:n])]}, lambda n: {"loss": lambda module, batch: n * module.loss(batch)}],
    ids=["data", "lambda"],
)
def test_twins_keep_their_own_state(tmp_path, settings):
    first, second = ([SimulatedAnnealing(QUICK, **settings(n)) for n in (9, 30)] for _ in range(2))
    fit(Net(), *first).save_checkpoint(tmp_path / "net.ckpt")
    fit(Net(), *second, resume=tmp_path / "net.ckpt")
    assert second[0].history == first[0].history != first[1].history == second[1].history


@pytest.mark.parametrize("frozen", [False, True])
def test_a_wide_hidden_layer_has_no_classes(frozen):
    net = Net()
    net.body = fz.MamdaniLayer(4, 24, rules=12).requires_grad_(not frozen)
    net.head = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(24, 3))
    fit(net, SupportPruning(max_rules=2))
    assert len(net.body.rules) == 2


@pytest.mark.parametrize(("logits", "rules"), [(None, 3), (False, 1)])
def test_a_head_beside_another_keeps_its_classes(logits, rules):
    class TwoHeads(Net):
        def loss(self, batch):
            return super().loss(batch) + self.other(batch[0]).square().mean()

    net = TwoHeads()
    net.other = nn.Linear(4, 1)
    fit(net, SupportPruning(max_rules=1, logits=logits))
    assert len(net.head.rules) == rules


def test_bad_settings_fail_before_training():
    for make in (lambda: SupportPruning(2.0), lambda: SupportPruning(measure="mas"), lambda: RuleMerging(5)):
        with pytest.raises(fz.FuzzyError):
            make()


def test_validating_a_checkpoint_keeps_its_closing_edit(tmp_path):
    fit(Net(), SupportPruning(max_rules=5)).save_checkpoint(tmp_path / "net.ckpt")
    run = trainer(SupportPruning(max_rules=5), max_epochs=9)
    run.validate(net := Net(), loader(X, Y), ckpt_path=tmp_path / "net.ckpt", verbose=False)
    assert len(net.head.rules) == 5


def test_an_interrupted_edit_is_undone():
    class Interrupted(Watch):
        def edit(self, layer, probe):
            layer.input_terms += 1
            layer.active = torch.arange(16) < 3
            raise KeyboardInterrupt

    net = Net()
    with pytest.raises(SystemExit):
        fit(net, Interrupted(start_epoch=0))
    assert net.head.system == Net().head.system


@pytest.mark.parametrize(("mode", "rows"), [("min_size", 15), ("max_size", 45), ("max_size_cycle", 45)])
def test_combined_loaders_keep_their_mode(mode, rows):
    class Nested(Net):
        def loss(self, batch):
            return super().loss(batch[0]["long"])

    loaders = [{"long": loader(X, Y, batch_size=15)}, loader(X[:5], Y[:5])]
    fit(Nested(), watch := Watch(), rows=CombinedLoader(loaders, mode))
    assert len(watch.inputs) == rows


@pytest.mark.parametrize(("shuffle", "rows"), [(False, 10), (True, 45)])
def test_rows_that_a_limit_keeps_from_training_stay_unseen(shuffle, rows):
    fit(Net(), watch := Watch(), rows=loader(X, Y, batch_size=5, shuffle=shuffle), limit_train_batches=2)
    assert len(watch.inputs) == rows


def test_skipped_batches_do_not_count_and_skipping_is_no_gain():
    class Skipping(Net):
        def training_step(self, batch, batch_idx, *, unused=None):
            loss = self.loss(batch)
            return loss if batch_idx and self.head.active.all() else None

    net, watch = Skipping(), Watch()
    fit(net, watch, SupportPruning(max_rules=4, tolerance=0.05))
    assert watch.seen_loss == pytest.approx([net.eval().loss((X[25:], Y[25:])).item()], rel=1e-5)
    assert len(net.head.rules) == 16


def test_a_step_that_reads_the_loader_itself_needs_a_loss():
    class Reading(Net):
        def training_step(self, dataloader_iter):
            return self.loss(next(dataloader_iter)[0])

    with pytest.raises(fz.FuzzyError, match="loss=lambda"):
        fit(Reading(), SupportPruning())
    fit(net := Reading(), SupportPruning(max_rules=5, loss=Net.loss))
    assert len(net.head.rules) == 5


def test_a_layer_that_training_never_calls_is_skipped():
    net = Net()
    net.spare = fz.MamdaniLayer(2, 2, rules=8)
    with pytest.warns(UserWarning, match="never calls 'spare'"):
        fit(net, SupportPruning(max_rules=5))
    assert (len(net.head.rules), len(net.spare.rules)) == (5, 8)


def test_an_optimiser_without_a_rate():
    class Own(torch.optim.Optimizer):
        def step(self, closure):
            return closure()

    net = Net()
    net.configure_optimizers = lambda: Own(net.parameters(), {"lr": None})
    fit(net, SupportPruning(max_rules=5))
    assert len(net.head.rules) == 5


@pytest.mark.parametrize("whole", [False, True], ids=["model", "task"])
def test_a_layer_inside_compiled_code(whole):
    model, compiled = nn.Sequential(fz.MamdaniLayer(4, 1, rules=8)), partial(torch.compile, backend="eager")
    task = compiled(RegressionTask(model)) if whole else RegressionTask(compiled(model))
    trainer(watch := Watch(every_n_epochs=1), max_epochs=3).fit(task, loader(X, X[:, 0]), loader(X, X[:, 0]))
    torch.testing.assert_close(watch.inputs, X)


def test_reextraction_behind_a_backbone_is_refused():
    with pytest.raises(fz.FuzzyError, match="straight into the fuzzy layer"):
        fit(Net(), SimulatedAnnealing(QUICK, reextract=True))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (3, 101_325)])
def test_r2_of_each_loader_at_any_scale(scale, offset):
    x, targets = X[:, :2] * scale + offset, [(X[:, :2] + noise * X[:, 2:]) * scale + offset for noise in (0.3, 1)]
    task, run = RegressionTask(nn.Identity()), trainer()
    found = run.validate(task, [loader(x, y, batch_size=11) for y in targets], verbose=False)
    for index, y in enumerate(targets):
        expected = r2_score(y.double().numpy(), x.double().numpy())
        assert found[index][f"val_r2/dataloader_idx_{index}"] == pytest.approx(expected, abs=2e-3)


def test_a_task_takes_one_row_and_a_flat_prediction():
    task = RegressionTask(nn.Sequential(fz.MamdaniLayer(4, 1, rules=4), nn.Flatten(0)))
    expected = (task(X[:1]) - X[0, 0]).square().item()
    (run := trainer(fast_dev_run=True)).fit(task, loader(X, X[:, 0], batch_size=1))
    assert run.callback_metrics["train_mse"].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [(loader(X, X[:, 0] / 0), "infinite"), (DataLoader([{"x": X[0]}]), r"\(x, y\)"), (DataLoader(X, 9), r"\(x, y\)")],
)
def test_a_task_refuses_batches_that_it_cannot_learn_from(rows, message):
    with pytest.raises(fz.FuzzyError, match=message):
        trainer().fit(RegressionTask(fz.MamdaniLayer(4, 1, rules=4)), rows)


def test_probabilities_at_the_end_of_a_network_are_not_taken_for_logits():
    x = fz.Variable("x", (0, 1), {"low": fz.Triangle(0, 0, 1), "high": fz.Triangle(0, 1, 1)})
    y = fz.Variable.categorical("y", ["a", "b"])
    model = fz.Mamdani([x], [y], ["if x is low then y is a", "if x is high then y is b"])
    task = ClassificationTask(nn.Sequential(nn.Identity(), model), classes=2)
    task.log_dict = lambda *args, **kwargs: None
    loss = task.training_step((torch.tensor([[0.25]]), torch.tensor([0])), 0)
    assert loss.item() == pytest.approx(-torch.tensor(0.75).log().item(), abs=1e-3)
