"""A layer of short rules under PyTorch's tools, Lightning's and this library's."""

import copy
import io
import itertools
import json
import os
import pickle
import re
import subprocess
import sys
from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from matplotlib import pyplot
from torch.nn.functional import mse_loss
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.testing import assert_close

import torchfuzzy as fz
from tests.formats.tools import in_fuzzylite
from tests.lightning_tools import loader, trainer
from tests.nn.short_layer_worker import SHAPES
from torchfuzzy import learn, metrics, plot
from torchfuzzy.callbacks import RuleMerging, SimulatedAnnealing, SupportPruning
from torchfuzzy.report import page
from torchfuzzy.similarity import METHODS, RuleSimilarity, rule_similarity
from torchfuzzy.spec import Clause, Condition, Rule

NAMES = ["income", "rate", "age"]
UNIT = torch.rand(96, 3, generator=torch.Generator().manual_seed(0))
X = UNIT * torch.tensor([8000, 0.02, 60]) + torch.tensor([16000, 0, 20])
Y = torch.stack([4 * UNIT[:, 0] * UNIT[:, 1], 3 * (UNIT[:, 2] - 0.5).abs() - UNIT[:, 0]], 1)
TABLE = pd.DataFrame(X.double().numpy(), columns=NAMES)
QUICK = learn.Schedule(factor=0.3, draws=4)
CLOSE = {"atol": 1e-4, "rtol": 1e-4}


def fresh(shape, seed=0, rules=8, **settings):
    torch.manual_seed(seed)
    names = {"feature_names": NAMES, "output_names": ["risk", "cost"]}
    return fz.MamdaniLayer(3, 2, rules, max_conditions=2, shape=shape, **names, **settings)


def train(model, steps, optimizer=None, x=X):
    optimizer = optimizer or torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(steps):
        optimizer.zero_grad()
        mse_loss(model(x).float(), Y).backward()
        optimizer.step()
    return model


@cache
def trained(shape):
    return train(fresh(shape), 120).eval()


@torch.no_grad()
def error(model, x=X):
    return float(mse_loss(model(x).float(), Y))


def state(model):
    return copy.deepcopy(model.state_dict())


def assert_state(model, expected):
    assert_close(model.state_dict(), expected, atol=0, rtol=0)


def premises(model):
    return [rule.premise for rule in model.all_rules]


def written(shape, *rules):
    """A layer with these rules, each a condition ``(input, term, relation)`` and its two effects."""
    layer = fresh(shape, rules=len(rules)).eval()
    learn.start_from_data(layer, X)
    wanted = [Rule(Clause("and", (Condition(name, term, relation=run),)), ()) for (name, term, run), _ in rules]
    layer.rewire([*layer.runtime.system.rules[:2], *wanted])
    effects = torch.tensor([(0.0, 0.0), *(effects for _, effects in rules)]).T / 8
    layer.assign(layer.vectors._replace(outputs=effects.flatten()))
    return layer


@pytest.fixture(params=SHAPES)
def shape(request):
    return request.param


@pytest.fixture
def layer(shape):
    return copy.deepcopy(trained(shape))


WIDE = ("age", "medium", "at least")
NARROW = ("rate", "high", "")


def test_merging_adds_the_effects_on_every_output_and_leaves_idle_rules_free(shape):
    layer = written(shape, (WIDE, (1, -2)), (NARROW, (1, 1)), (WIDE, (3, 0.5)), (NARROW, (0.001, 0)))
    before = layer(X)
    report = learn.merge(layer, X)
    assert [(each.kept, each.absorbed) for each in report.rules] == [(2, (4,))]
    assert "add 4 to risk and subtract 1.5 from cost" in str(layer)
    assert_close(layer(X), before)
    assert layer.mask.tolist() == [1, 1, 1, 1, 0, 1]


def test_a_merge_that_costs_too_much_is_taken_back(shape):
    layer = written(shape, (WIDE, (1, -2)), (("age", "medium", ""), (3, 1)))
    before = state(layer)
    assert learn.merge(layer, X, 0.3).undone == 1
    assert_state(layer, before)


def test_pruning_takes_a_wide_faint_rule_before_a_narrow_strong_one(shape):
    rules = (WIDE, (0.2, 0.2)), (NARROW, (3, 3)), (("income", "low", ""), (2, 2))
    assert learn.prune(written(shape, *rules), X, max_rules=2) == [2]
    assert learn.prune(written(shape, *rules), X) == [2]


def test_pruning_keeps_the_rule_that_raises_a_rare_class(shape):
    rules = (WIDE, (4, -4)), (NARROW, (0, 1)), (("income", "medium", "at most"), (3, -3))
    assert learn.prune(written(shape, *rules), X, max_rules=2) == [4]
    assert learn.prune(written(shape, *rules), X, max_rules=2, logits=False) == [3]


def test_pruning_keeps_the_main_rule_of_an_output_that_it_lowers(shape):
    rules = (WIDE, (0, -9)), (NARROW, (0, 1)), (("income", "low", ""), (3, 0)), (("income", "high", ""), (2.5, 0))
    assert 2 not in learn.prune(written(shape, *rules), X, max_rules=2)


def test_annealing_moves_the_terms_and_keeps_the_rules(shape):
    layer = written(shape, (("age", "medium", ""), (0, -1)))
    target = -(UNIT[:, 2] / 0.3).minimum((1 - UNIT[:, 2]) / 0.7)  # A peak at an age of 38.
    before = premises(layer)
    found = learn.anneal(layer, lambda: float(mse_loss(layer(X)[:, 1], target)), learn.Schedule(factor=0.7, draws=10))
    assert found.loss < found.history[0] / 2
    assert mse_loss(layer(X)[:, 1], target).item() == pytest.approx(found.loss, rel=1e-4)
    assert layer.inputs[2].terms["medium"].middle < 46
    assert premises(layer) == before


def test_tuning_holds_frozen_terms_and_rules_in_the_users_units(shape):
    layer = written(shape, (WIDE, (1, -2)), (NARROW, (1, 1)), (("income", "high", ""), (1, 1))).train()
    before = copy.deepcopy(layer)
    history = learn.tune(layer, X[:60], Y[:60], freeze=["income"], freeze_rules=[2], steps=30)
    assert min(history) < history[0] / 2
    for name, term in before.inputs[0].terms.items():
        assert layer.inputs[0].terms[name].parameters == pytest.approx(term.parameters)
    assert "then add 1 to risk and subtract 2 from cost" in str(layer)
    assert layer.inputs[1] != before.inputs[1]
    assert premises(layer) == premises(before)
    assert layer.training


def test_tuning_trains_a_fresh_layer(shape):
    layer = fresh(shape)
    learn.tune(layer, X, Y, steps=100)
    assert error(layer) < Y.var(0).mean() / 3


def test_starting_from_data_sets_the_ranges(layer, shape):
    learn.start_from_data(fresh_layer := fresh(shape), X.reshape(2, -1, 3))
    assert_close(torch.tensor([v.range for v in fresh_layer.inputs]).T, torch.stack(X.aminmax(dim=0)))
    learn.start_from_data(layer, X * 2)
    assert_close(layer(X * 2), trained(shape)(X), **CLOSE)
    with pytest.raises(fz.FuzzyError, match="at least 2 rows"):
        learn.start_from_data(layer, X[:1])


class Net(pl.LightningModule):
    def __init__(self, shape, seed=0):
        super().__init__()
        self.head = fresh(shape, seed, rules=12)

    def training_step(self, batch):
        return mse_loss(self.head(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)


def fit(net, epochs, resume=None):
    shared = {"every_n_epochs": 2}
    callbacks = SupportPruning(max_rules=6, **shared), RuleMerging(**shared), SimulatedAnnealing(QUICK, **shared)
    run = trainer(*callbacks, max_epochs=epochs)
    run.fit(net, loader(X, Y, batch_size=12), ckpt_path=resume)
    return run, callbacks


def test_the_callbacks_edit_it_and_a_run_resumes_exactly(shape, tmp_path):
    _, (pruning, merging, annealing) = fit(whole := Net(shape), 5)
    assert pruning.history[0]["changes"] > 0
    assert len(whole.head.rules) <= 2 + 6
    assert len(merging.history) == 2
    assert annealing.history[0]["loss"] < annealing.history[0]["loss_before"]
    assert error(whole.head) < Y.var(0).mean()
    run, _ = fit(half := Net(shape), 3)
    run.save_checkpoint(tmp_path / "half.ckpt")
    fit(resumed := Net(shape, 1), 5, tmp_path / "half.ckpt")
    assert_state(resumed, whole.state_dict())
    half.head.compact()
    run.save_checkpoint(tmp_path / "compact.ckpt")
    fit(resumed := Net(shape, 1), 4, tmp_path / "compact.ckpt")
    assert len(resumed.head.all_rules) == len(half.head.all_rules) <= 2 + 6


def worker(*arguments, **environment):
    command = [sys.executable, "-m", "tests.nn.short_layer_worker", *arguments]
    return subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"} | environment, stdout=subprocess.PIPE)


def results(*workers):
    try:
        return [json.loads(each.communicate(timeout=120)[0].splitlines()[-1]) for each in workers]
    finally:
        for each in workers:
            each.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_print_the_same_rules(tmp_path):
    first, second = results(*(worker("ddp", tmp_path, LOCAL_RANK=rank, GLOO_SOCKET_IFNAME="lo") for rank in "01"))
    assert first == second
    assert all(0 < edited.count("\nif ") <= 4 < before.count("\nif ") for before, edited in first.values())


def test_the_host_never_waits_for_a_device(shared):
    (found,) = results(worker("standin", shared / "tools"))
    for shape in SHAPES:
        assert found[shape]["waits"] == 0
        assert found[shape]["gap"] < 1e-4
        assert found[shape]["rules"] <= 2 + 4


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_with_a_scaler_trains_as_float32_does(shape, dtype):
    layer = fresh(shape)
    optimizer = torch.optim.Adam(layer.parameters(), 0.02)
    scaler = torch.amp.GradScaler("cpu")
    for _ in range(15):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype):
            loss = mse_loss(layer(X), Y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert_close(layer(X), train(fresh(shape), 15)(X), **CLOSE)


@pytest.mark.parametrize(("dtype", "gap"), [(torch.float16, 0.02), (torch.bfloat16, 0.15), (torch.float64, 1e-5)])
def test_other_precisions_predict_train_and_print(layer, shape, dtype, gap):
    x = X.to(dtype)
    y = layer.to(dtype)(x)
    assert y.dtype == dtype
    assert_close(y.float(), trained(shape)(X), atol=gap, rtol=0)
    assert_close(fz.Mamdani.from_system(layer.system)(x.float()), layer(x.float()), **CLOSE)
    assert error(train(fresh(shape, dtype=dtype), 60, x=x), x) < Y.var(0).mean() / 3


def test_importing_the_layers_leaves_the_compiler_unloaded():
    code = "import sys, torchfuzzy.nn; print('torch._dynamo' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


def test_a_narrow_range_survives_bfloat16(shape):
    layer = fresh(shape).eval()
    x = 20_000 + 10 * UNIT
    learn.start_from_data(layer, x)
    before = layer(x)
    assert_close(layer.bfloat16()(x), before, atol=0.01, rtol=0)


def test_one_compiled_graph_trains_as_eager_code_does(shape):
    torch.compiler.reset()
    layer = fresh(shape)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    train(compiled, 1)
    with torch.compiler.set_stance("fail_on_recompile"):
        train(compiled, 30)
    eager = train(train(fresh(shape), 1), 30).eval()
    assert premises(layer) == premises(eager) != premises(fresh(shape))
    with torch.no_grad():
        assert_close(compiled.eval()(X), eager(X), atol=1e-3, rtol=0)


def test_export_and_onnx_take_any_batch(layer, tmp_path):
    learn.prune(layer, X, max_rules=3)
    x = X.clone()
    x[3, 0] = torch.nan
    expected = layer(x).detach()
    program = torch.export.export(layer, (x[:5],), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    assert_close(program.module()(x), expected, equal_nan=True)
    torch.onnx.export(program, f=tmp_path / "layer.onnx", verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "layer.onnx")
    for rows in (1, 33):
        np.testing.assert_allclose(session.run(None, {"x": x[:rows].numpy()})[0], expected[:rows], **CLOSE)


@pytest.mark.parametrize("training", [False, True])
def test_vmap_gives_each_rows_outputs_and_slopes(layer, training):
    x = X[:7].clone().requires_grad_()
    y = layer(x)
    (slopes,) = torch.autograd.grad(y[:, 0].sum(), x)
    layer.train(training)
    assert_close(torch.vmap(layer)(X[:7]), y)
    assert_close(torch.vmap(torch.func.jacrev(layer))(X[:7])[:, 0], slopes)


def through_a_file(value, **settings):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **settings)


def test_copies_predict_print_and_train_alike(layer):
    text = str(layer)
    copies = [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)), through_a_file(layer, weights_only=False)]
    expected = state(train(layer.train(), 3))
    for other in copies:
        assert type(other) is type(layer)
        assert str(other) == text
        assert_state(train(other.train(), 3), expected)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_state_loads_into_a_fresh_layer(layer, shape, compact, device):
    learn.prune(layer, X, max_rules=3)
    expected = layer(X)
    other = fresh(shape, 1, device=device).eval()
    other.load_state_dict(through_a_file((layer.compact() if compact else layer).state_dict()), assign=device == "meta")
    assert_close(other(X), expected)
    assert str(other) == str(layer)
    assert_state(train(other.train(), 3), state(train(layer.train(), 3)))


@pytest.mark.parametrize("use_buffers", [False, True])
def test_a_moving_average_is_a_layer_that_computes_what_it_prints(shape, use_buffers):
    layer = fresh(shape)
    average = AveragedModel(layer, multi_avg_fn=get_ema_multi_avg_fn(0.8), use_buffers=use_buffers)
    optimizer = torch.optim.Adam(layer.parameters(), 0.02)
    for _ in range(80):
        average.update_parameters(train(layer, 1, optimizer))
    assert error(average.eval()) < Y.var(0).mean() / 3
    assert_close(fz.Mamdani.from_system(average.module.system)(X), average(X), **CLOSE)


def test_a_layer_made_on_meta_starts_as_any_other(shape):
    with torch.device("meta"):
        layer = fresh(shape)
    layer(X.to("meta")).sum().backward()
    assert layer.choices.grad.shape == layer.choices.shape
    assert "inputs=3" in str(layer)
    layer.to_empty(device="cpu")
    torch.manual_seed(0)
    layer.reset_parameters()
    assert_state(train(layer, 2), state(train(fresh(shape), 2)))


def test_runs_of_gaussians_go_to_fuzzylite_and_a_fis_file_says_so(tmp_path):
    layer = written("gaussian", (WIDE, (1, -2)), (NARROW, (1, 1)))
    with pytest.raises(fz.FuzzyError, match=r"no sum of terms.*\.fll file"):
        fz.save(layer, tmp_path / "layer.fis")
    fz.save(layer, tmp_path / "layer.fll")
    np.testing.assert_allclose(in_fuzzylite(tmp_path / "layer.fll", TABLE.to_numpy()), layer(X).detach(), **CLOSE)
    layer.active = [True, True, False, True]
    with pytest.warns(UserWarning, match="cannot clamp"):
        fz.save(layer, tmp_path / "layer.fis")
    assert_close(fz.load(tmp_path / "layer.fis")(X), layer(X), **CLOSE)


@pytest.mark.parametrize(("shape", "suffix"), [*itertools.product(SHAPES, ["json", "fll"]), ("triangle", "fis")])
def test_files_give_the_layers_numbers(layer, suffix, tmp_path):
    fz.save(layer, tmp_path / f"layer.{suffix}")
    x = torch.cat([X, X * 1.5, X / 2])
    assert_close(fz.load(tmp_path / f"layer.{suffix}")(x), layer(x), **CLOSE)


def test_the_printout_is_the_model(layer):
    assert_close(fz.from_text(str(layer))(X), layer(X), atol=0.02, rtol=0)


def test_looking_agrees_with_the_plain_model_and_changes_nothing(layer):
    plain = fz.Mamdani.from_system(layer.system)
    expected = layer(X).detach().double()
    before = state(layer.train())
    assert_close(torch.tensor(layer.predict(TABLE[NAMES[::-1]]).to_numpy()), expected, **CLOSE)
    for by in ("rule", "input"):
        parts = layer.explain(TABLE, by=by, output="cost")
        np.testing.assert_allclose(parts.sum(axis=1), expected[:, 1], **CLOSE)
        pd.testing.assert_frame_equal(parts, plain.explain(TABLE, by=by, output="cost"), atol=1e-4)
    assert layer.validate() == plain.validate()
    assert_close(layer.firing(X), plain.firing(X), **CLOSE)
    assert_close(layer.coverage(X), plain.coverage(X), **CLOSE)
    assert_close(layer.frozen()(X).double(), expected, **CLOSE)
    for metric in (metrics.RuleCount, metrics.MeanRuleLength, metrics.Coverage):
        assert metric()(layer, X) == metric()(plain, X)
    assert_state(layer, before)


def test_similarity_is_that_of_the_printed_terms(layer):
    with torch.no_grad():  # The outer knots stay at the ends of the measured ranges, over which the layer compares.
        layer.input_terms.copy_(torch.tensor([0.0, 0.6, 0.0]).repeat(len(layer.input_terms) // 3))
    plain = fz.Mamdani.from_system(layer.system)
    assert metrics.Redundancy(0.45)(layer) == metrics.Redundancy(0.45)(plain) > 0
    for method in METHODS:
        assert_close(rule_similarity(layer, method), rule_similarity(plain, method), atol=2e-3, rtol=0)
    layer.zero_grad()
    RuleSimilarity().penalty(layer, 0.0).backward()
    assert layer.input_terms.grad.abs().sum() > 0


def test_plots_and_the_report_are_in_the_users_units_and_change_nothing(layer):
    before = state(layer.train())
    for ax in (
        plot.terms(layer, "income", TABLE),
        plot.response(layer, "income", TABLE),
        plot.surface(layer, "income", "age"),
        *plot.effects(layer, TABLE, inputs=["income"], output="risk"),
    ):
        assert 14_000 < ax.get_xlim()[0] < ax.get_xlim()[1] < 26_000
    bars = plot.contributions(layer, X[0], output="risk").patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(layer.predict(TABLE)["risk"][0], abs=1e-4)
    plot.rule_viewer(layer, X[0])
    plot.rule_matrix(layer)
    plot.similarity_matrix(layer)
    pyplot.close("all")
    target = pd.Series(Y[:, 0].numpy(), name="risk")
    models = layer, fz.Mamdani.from_system(layer.system)
    pages = [page.render(m, m.outputs[0], TABLE, target, 96, source="loans", model_name=None) for m in models]
    own, plain = (re.search(r'(?s)<section id="rules">.*?</section>', each)[0] for each in pages)
    assert own == plain
    assert "income" in own
    assert_state(layer, before)


@pytest.mark.parametrize("training", [False, True])
def test_odd_batches(layer, shape, training):
    x = X[:4].clone()
    x[0, 0] = torch.nan
    x[1, 1] = torch.inf
    x[2, 2] = -torch.inf
    y = layer.train(training)(x)
    assert y[0].isnan().all()
    assert_close(y[1:], trained(shape)(x[1:].nan_to_num(posinf=1e6, neginf=-1e6)))
    for rows in (X[:0], X[:1], X[0], x[1:]):
        layer.zero_grad()
        y = layer(rows)
        assert y.shape == (*rows.shape[:-1], 2)
        y.sum().backward()
        assert all(p.grad.isfinite().all() for p in layer.parameters() if p.grad is not None)
    assert layer.ranges.ends.isfinite().all()


def test_training_on_one_row_at_a_time_finds_the_ranges(shape):
    layer = fresh(shape)
    for row in X:
        assert layer(row).isfinite().all()
    assert 16_000 <= layer.inputs[0].range[0] < 17_000 < 23_000 < layer.inputs[0].range[1] <= 24_000


def test_a_needed_condition_is_not_lost_to_a_second_one_on_the_same_input():
    """The error asks for "income is medium" too, but a slot that chose it would only drop "rate is high"."""
    layer = fresh("triangle", rules=1)
    learn.start_from_data(layer, X)
    premise = Clause("and", (Condition("income", "medium", relation="at least"), Condition("rate", "high")))
    *starts, rule = layer.runtime.system.rules
    layer.rewire([*starts, Rule(premise, rule.conclusions)])
    with torch.no_grad():
        layer.output_terms.fill_(0.3)
        layer.choices.clamp_(min=-0.01)
        income = (X[:, :1] - X[:, 0].min()) / 8000
        wanted = layer(X) - (income - 0.5).relu()
    mse_loss(layer(X), wanted).backward()
    second_slot = layer.choices.grad[1, 0]
    on_income, on_nothing = second_slot[:-1:3], second_slot[-1]
    assert on_nothing >= 0
    assert (on_income >= 0).all()
