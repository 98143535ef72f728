"""The annealing callback's default moves, its score, and what it does to the optimiser."""

import pytest
from torch.testing import assert_close
from torchmetrics.functional.classification import multiclass_f1_score

import torchfuzzy as fz
from tests.callbacks.test_lightning import QUICK, Net, Repeatable, Watch, assert_same, fit
from tests.examples import FOOD, SERVICE, uniform
from tests.learn.test_annealing import bump_and_layer
from tests.lightning_tools import loader, trainer
from torchfuzzy import learn
from torchfuzzy.callbacks import SimulatedAnnealing
from torchfuzzy.task import ClassificationTask, RegressionTask


def test_a_squared_errors_gradient_gives_back_its_targets():
    class Wanted(Watch):
        def edit(self, layer, probe):
            self.rows = probe.wanted_outputs()
            return {"changes": 0}

    x, y, layer = bump_and_layer(2)
    trainer(wanted := Wanted()).fit(RegressionTask(layer, lr=0), loader(x, y + 3, batch_size=150))
    assert_close(wanted.rows, (x.double(), y.double() + 3), rtol=1e-5, atol=1e-5)


def test_the_default_beats_twice_the_steps_where_a_rule_is_lost():
    def error(*callbacks, epochs):
        x, y, layer = bump_and_layer()
        trainer(*callbacks, max_epochs=epochs).fit(RegressionTask(layer), loader(x, y, batch_size=200))
        return (layer(x) - y).square().mean()

    assert error(annealing := SimulatedAnnealing(), epochs=12) < 0.7 * error(epochs=24)
    assert [(record["epoch"], record["closing"]) for record in annealing.history] == [(10, False), (12, True)]
    assert 3 in annealing.history[0]["relocated"]


def test_adam_takes_no_long_steps_with_a_relocated_rule():
    x, y, layer = bump_and_layer()
    place = layer.runtime.inputs.places(("x0", "about 0 [4]"))[0]

    class Moments(Watch):
        def on_train_epoch_start(self, trainer, module):
            if trainer.current_epoch == 2:
                self.state = {
                    key: value.clone() for key, value in trainer.optimizers[0].state[layer.input_terms].items()
                }

    trainer(before := Moments(), SimulatedAnnealing(start_epoch=2), after := Moments(layer="model"), max_epochs=3).fit(
        RegressionTask(layer), loader(x, y)
    )
    assert before.state["exp_avg_sq"][place] < 1e-20
    assert after.state["exp_avg_sq"][place] == before.state["exp_avg_sq"].mean()
    assert after.state["exp_avg"][place] == 0


@pytest.mark.parametrize("moves", [None, ["conditions", "switches"]])
def test_a_run_resumes_exactly_behind_a_backbone(tmp_path, moves):
    def annealing():
        return SimulatedAnnealing(moves and learn.Schedule(factor=0.3, draws=3), moves=moves, every_n_epochs=2)

    fit(whole := Repeatable(), unbroken := annealing(), max_epochs=5)
    assert unbroken.history[0]["loss"] < unbroken.history[0]["loss_before"]
    fit(Repeatable(), annealing(), max_epochs=3).save_checkpoint(tmp_path / "net.ckpt")
    fit(resumed := Repeatable(1), again := annealing(), max_epochs=5, resume=tmp_path / "net.ckpt")
    assert_same(whole, resumed)
    assert again.history == unbroken.history


def test_a_score_is_taken_on_all_rows_and_the_wording_stays():
    rules = [f"if service is {term} then sick is {'yes' if term == 'excellent' else 'no'}" for term in SERVICE.terms]
    model = fz.Mamdani([SERVICE, FOOD], [fz.Variable.categorical("sick", ["no", "yes"])], rules)
    x = uniform(200, 2)
    y = (x[:, 0] > 8.5).long()

    def f1(prediction, target):
        return multiclass_f1_score(prediction, target, 2, average=None)[1]

    before = f1(model(x), y).item()
    annealing = SimulatedAnnealing(learn.Schedule(factor=0.8, draws=3), score=f1)
    trainer(annealing).fit(ClassificationTask(model, 2, lr=0), loader(x, y, batch_size=70))
    assert annealing.history[0]["loss_before"] == -before
    assert -annealing.history[0]["loss"] == f1(model(x), y).item() > before + 0.1
    assert list(map(str, model.rules)) == rules


def test_a_loss_with_no_gradient_moves_terms_in_place_of_relocating():
    def mistakes(module, batch):
        return (module(batch[0]).argmax(1) != batch[1]).float().mean()

    fit(Net(), annealing := SimulatedAnnealing(QUICK, loss=mistakes))
    assert annealing.history[0]["moves"] == ["input_terms"]
    with pytest.raises(fz.FuzzyError, match="gradient, and there is none"):
        fit(Net(), SimulatedAnnealing(moves="relocation", loss=mistakes))


def test_the_console_log_tells_what_an_edit_did(monkeypatch):
    monkeypatch.setattr("torchfuzzy.callbacks.base.rank_zero_info", (lines := []).append)
    x, y, layer = bump_and_layer(2)
    before = (layer(x) - y).square().mean().item()
    trainer(annealing := SimulatedAnnealing(start_epoch=0)).fit(RegressionTask(layer, lr=0), loader(x, y))
    after = (layer(x) - y).square().mean().item()
    assert lines[0].startswith("Epoch 0, model: Annealed, and relocated")
    assert lines[0].endswith(f"The loss went from {before:.4g} to {after:.4g}.")
    scored = annealing.history[0] | {"loss_before": -0.5, "loss": -0.75, "relocated": []}
    assert SimulatedAnnealing(score=max).summary(scored) == "Annealed. The score went from 0.5 to 0.75."
