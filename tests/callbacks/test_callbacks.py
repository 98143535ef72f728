"""The ready task with annealing and pruning."""

import lightning
import pytest
import pytorch_lightning
import torch

import torchfuzzy as fz
from tests.examples import bumpy, tipper
from tests.lightning_tools import loader, trainer
from torchfuzzy import learn
from torchfuzzy.callbacks import SimulatedAnnealing, SupportPruning
from torchfuzzy.task import RegressionTask

QUICK = learn.Schedule(draws=2)
X, Y = bumpy()


def even_grid():
    partition = learn.even_partition(X, 5)
    return learn.grid_model(partition, learn.extract_rules(partition, X, Y), X, Y)


def error(model):
    return (model(X)[:, 0] - Y).square().mean().item()


@pytest.mark.parametrize("package", [pytorch_lightning, lightning])
@pytest.mark.parametrize("reextract", [False, True])
def test_callbacks_alone_improve_and_shrink(package, reextract):
    model, pruned = even_grid(), even_grid()
    learn.prune(pruned, X, max_rules=20)
    before = error(pruned)
    run = trainer(SupportPruning(max_rules=20), SimulatedAnnealing(QUICK, reextract=reextract), package=package)
    run.fit(RegressionTask(model, lr=0), loader(X, Y), loader(X, Y))
    assert error(model) < 0.8 * before
    logged = {key: value.item() for key, value in run.callback_metrics.items()}
    assert logged["rules"] == logged["pruning/model/rules"] == len(model.rules) == 20
    assert logged["pruning/model/changes"] == 5
    assert logged["train_mse"] == pytest.approx(error(model), rel=1e-4)
    assert logged["val_r2"] == pytest.approx(1 - error(model) / Y.var(correction=0).item(), rel=1e-4)


def test_gradient_training_goes_on_after_an_edit():
    model, annealing = even_grid(), SimulatedAnnealing(QUICK, every_n_epochs=3)
    trainer(SupportPruning(max_rules=20, every_n_epochs=3), annealing, max_epochs=6).fit(
        RegressionTask(model, lr=0.003), loader(X, Y)
    )
    (record,) = annealing.history
    assert (record["epoch"], len(model.rules)) == (3, 20)
    assert error(model) < record["loss"] < record["loss_before"]


def test_a_run_of_one_epoch_is_pruned_at_its_end():
    model = even_grid()
    trainer(SupportPruning(max_rules=10)).fit(RegressionTask(model), loader(X, Y))
    assert len(model.rules) == 10


def test_reextraction_never_undoes_better_training():
    model = even_grid()
    trainer(max_epochs=40).fit(RegressionTask(model), loader(X, Y))
    before = error(model)
    trainer(SimulatedAnnealing(QUICK, reextract=True)).fit(RegressionTask(model, lr=0), loader(X, Y))
    assert error(model) <= before


def test_a_gap_stops_training_before_it_harms_the_weights():
    model = tipper()
    with pytest.raises(fz.FuzzyError, match="fires no rule"):
        trainer().fit(RegressionTask(model), loader(torch.tensor([[0.0, 7], [4, 4]]), torch.ones(2)))
    assert model.system == tipper().system
