"""``MamdaniLayer``, and the metrics of rule bases."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torchmetrics import MetricCollection

import torchfuzzy as fz
from tests.examples import RULES, assert_same, shake, tipper
from torchfuzzy import learn, metrics


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def train(model, x, y, loss, steps=300):
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        loss(model(x), y).backward()
        optimizer.step()
    return model(x).detach()


@pytest.mark.parametrize("merged", [False, True])
def test_agrees_with_the_textbook_and_the_general_form(merged, device):
    layer = shake(fz.MamdaniLayer(3, 2, 12, dtype=torch.float64), 0.1).to(device)
    x = 3 * torch.randn(20, 3, dtype=torch.float64, device=device)
    if merged:
        assert learn.merge(layer, x, 0.3, term_threshold=0.7, agreement=1, tolerance=1e9).terms
    system = layer.system
    terms = {variable.name: variable.terms for variable in system.inputs + system.outputs}
    centres, sigmas = x.new_tensor(
        [[terms[c.variable][c.term].parameters for c in r.conditions] for r in system.rules]
    ).unbind(2)
    values = x.new_tensor([[terms[c.variable][c.term].value for c in r.conclusions] for r in system.rules])
    firing = (-0.5 * ((x[:, None] - centres) / sigmas) ** 2).exp().prod(2) * x.new_tensor(
        [r.weight for r in system.rules]
    )
    assert_close(layer(x), firing @ values / firing.sum(1, keepdim=True))
    fast = torch.autograd.grad(layer(x).square().sum(), list(layer.parameters()))
    with fz.nn.general_form():
        assert_close(torch.autograd.grad(layer(x).square().sum(), list(layer.parameters())), fast)


@pytest.mark.parametrize("inputs", [2, 32, 1024])
@pytest.mark.parametrize("classes", [0, 3])
def test_trains_with_plain_adam_and_does_not_collapse(inputs, classes, device):
    x, layer = torch.randn(256, inputs, device=device), fz.MamdaniLayer(inputs, classes or 1, device=device)
    signal = x @ torch.randn(inputs, classes or 1, device=device) / inputs**0.5
    if classes:
        predicted = train(layer, x, signal.argmax(1), nn.functional.cross_entropy)
        assert (predicted.argmax(1) == signal.argmax(1)).float().mean() > 0.9
    else:
        assert (train(layer, x, signal, nn.functional.mse_loss) - signal).var() < 0.05 * signal.var()
    assert learn.support(layer, x).max() < 0.5


def test_layers_stack():
    x = torch.randn(256, 4)
    y = (x[:, :1] * x[:, 1:2]).tanh()
    model = nn.Sequential(fz.MamdaniLayer(4, 6), fz.MamdaniLayer(6, 6), fz.MamdaniLayer(6, 1))
    assert (train(model, x, y, nn.functional.mse_loss) - y).var() < 0.1 * y.var()


def test_far_and_missing_inputs_stay_in_their_row():
    y = fz.MamdaniLayer(2, 1)(torch.tensor([[1e4, -1e4], [torch.inf, 0], [torch.nan, 0], [0, 0]]))
    assert y[:, 0].isfinite().tolist() == [True, True, False, True]


@pytest.mark.parametrize("inputs", [2, 200])
def test_starting_from_data_finds_the_clusters(inputs):
    centres = 1000 + 30 * torch.randn(3, inputs)
    x, layer = centres.repeat(50, 1) + torch.randn(150, inputs), fz.MamdaniLayer(inputs, 1, 12)
    learn.start_from_data(layer, x)
    found = torch.tensor([[term.center for term in variable.terms.values()] for variable in layer.inputs]).T
    distances = torch.cdist(found.double(), centres.double()) / inputs**0.5
    assert max(distances.amin(0).max(), distances.amin(1).max()) < 3
    with fz.nn.general_form():
        expected = layer(x.double()).float()
    assert_close(layer(x), expected, atol=1e-3, rtol=0)


def test_names_printing_and_saving(tmp_path):
    layer, x = fz.MamdaniLayer(2, 1, 4, feature_names=["age", "dose"], output_names=["risk"]), torch.randn(9, 2)
    age, risk = next(iter(layer.inputs[0].terms.values())), next(iter(layer.outputs[0].terms.values()))
    assert str(layer.rules[0]).startswith(f"if age is about {round(age.center, 4)} and dose is about ")
    assert str(layer.rules[0]).endswith(f"then risk is about {round(risk.value, 4)}")
    layer.active = [True, False, True, True]
    expected = layer(x)
    fz.save(layer.compact(), tmp_path / "layer.json")
    assert_close(layer(x), expected)
    assert_same(fz.load(tmp_path / "layer.json")(x), layer(x))


def test_metrics_by_hand():
    model = tipper(RULES + "if service is good then tip is high\notherwise tip is mid with 0.1")
    scores = MetricCollection([metrics.RuleCount(), metrics.MeanRuleLength(), metrics.Coverage(), metrics.Redundancy()])
    scores.update(model, torch.tensor([[5.0, 5], [0, 7], [0, 0]]))
    scores.update(model, torch.tensor([[9.0, 9]]))
    expected = {"RuleCount": 5, "MeanRuleLength": 1.5, "Coverage": 0.75, "Redundancy": 0.4}
    # The fourth rule repeats the second, and "otherwise" shares half its area with it on one input of two.
    assert {name: value.item() for name, value in scores.compute().items()} == pytest.approx(expected)


def test_metrics_that_start_equal_stay_apart():
    scores = MetricCollection({"any": metrics.Coverage(), "strong": metrics.Coverage(0.9)})
    scores.update(tipper(), torch.tensor([[5.0, 5]]))
    scores.update(tipper(), torch.tensor([[2.5, 5]]))
    assert {name: value.item() for name, value in scores.compute().items()} == {"any": 1, "strong": 0.5}
