"""The layer's written-out backward pass, against autograd on the textbook formula."""

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad, grad
from torch.func import functional_call
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import torchfuzzy as fz
from tests.examples import shake
from tests.forms import pruned
from torchfuzzy.inference import chunks

BATCH = 20


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def plain(dtype=torch.float64):
    return shake(fz.MamdaniLayer(3, 2, 5, dtype=dtype), 0.1)


def rewired(**settings):
    """A layer's terms under rules that have weights, share a term and leave an input out."""
    system = fz.MamdaniLayer(2, 1, 3, feature_names=["p", "q"]).runtime.system
    a, b, c = (f'"{name}"' for name in system.inputs[0].terms)
    rules = [
        f"if p is {a} and q is {b} then y is {a} with 0.5",
        f"if p is {b} then y is {c}",
        f"if p is {a} and q is {c} then y is {b} with 0.8",
    ]
    settings |= {"conjunction": "product", "defuzzifier": "center_average", "dtype": torch.float64}
    return shake(fz.Mamdani(system.inputs, system.outputs, rules, **settings), 0.2)


MODELS = {
    "plain": plain,
    "masked": lambda: pruned(plain()),
    "shared terms, a short rule and weights": rewired,
    "masked, with trained weights": lambda: pruned(rewired(train_weights=True)),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def rows_for(model, batch=BATCH):
    return torch.randn(batch, model.in_features, dtype=model.dtype, device=model.device, requires_grad=True)


def is_one_node(y):
    return y.grad_fn.name() == "_OneNodeBackward"


def gradients(model, x, call=None):
    return grad((call or model)(x).sin().sum(), [x, *model.parameters()])


def textbook(x, terms, centers):
    """A ``MamdaniLayer(3, 2, 5)``, whose vectors count in lengths of the ranges, which are 4 and 8."""
    center, log_growth = terms.view(2, 3, 5)
    sigma = 3**0.25 * log_growth.clamp(-20, 20).exp()
    logs = -0.5 * ((x[:, :, None] - 4 * center) / sigma).square().sum(1)
    return logs.softmax(1) @ (8 * centers.view(2, 5)).T


def expected_gradients(layer, x):
    return gradients(layer, x, lambda x: textbook(x, *layer.parameters()))


def test_values_and_gradients_are_the_textbooks(device):
    layer = plain().to(device)
    x = rows_for(layer)
    with torch.no_grad():
        layer.input_terms[-1] = 25  # Past its bound, a width has no gradient.
    assert is_one_node(layer(x))
    assert_close(layer(x), textbook(x, *layer.parameters()))
    assert_close(gradients(layer, x), expected_gradients(layer, x))
    assert gradients(layer, x)[1][-1] == 0


@each_model
def test_gradients_are_the_general_forms(make):
    model = make()
    x = rows_for(model)
    assert is_one_node(model(x))
    with fz.nn.general_form():
        assert not is_one_node(model(x))
        expected = gradients(model, x)
    assert_close(gradients(model, x), expected)


@each_model
def test_first_and_second_derivatives_match_differences(make):
    model = make()
    names = dict(model.named_parameters())

    def call(x, *vectors):
        return functional_call(model, dict(zip(names, vectors, strict=True)), x)

    sources = rows_for(model), *model.parameters()
    assert is_one_node(call(*sources))
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(call, sources, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(call, sources, check_fwd_over_rev=True, **options)


def test_a_gradient_penalty_through_a_layer_that_is_used_twice():
    layer = plain()
    x = rows_for(layer)

    def penalty_gradients(call):
        y = call(torch.cat([call(x), x[:, :1]], 1))
        slopes = grad(y.square().sum(), [x, *layer.parameters()], create_graph=True)
        return grad(sum(slope.square().sum() for slope in slopes), [x, *layer.parameters()])

    assert_close(penalty_gradients(layer), penalty_gradients(lambda x: textbook(x, *layer.parameters())))


def test_a_tangent_or_a_batch_of_upstream_gradients_passes_through():
    layer = plain()
    x = rows_for(layer)
    y = layer(x)
    upstream = torch.randn(2, *y.shape, dtype=y.dtype)

    def pulled_back(vector):
        return grad(y, layer.input_terms, vector, retain_graph=True)[0]

    expected = torch.stack([pulled_back(vector) for vector in upstream])
    assert_close(torch.vmap(pulled_back)(upstream), expected)
    with forward_ad.dual_level():
        assert_close(forward_ad.unpack_dual(pulled_back(forward_ad.make_dual(*upstream))).tangent, expected[1])


@pytest.mark.parametrize("frozen", ["input_terms", "output_terms"])
def test_one_vector_trains_alone(frozen):
    layer = plain()
    x = rows_for(layer)
    expected = dict(zip(["input_terms", "output_terms"], expected_gradients(layer, x)[1:], strict=True))
    getattr(layer, frozen).requires_grad_(False)
    layer(x.detach()).sin().sum().backward()
    assert_close({name: vector.grad for name, vector in layer.named_parameters()}, expected | {frozen: None})


def test_tracers_and_transforms_get_the_same_gradients():
    layer = plain()
    x = rows_for(layer)
    expected = expected_gradients(layer, x)
    assert_close(gradients(layer, x, torch.compile(layer, fullgraph=True, backend="aot_eager")), expected)
    assert_close(gradients(layer, x, lambda x: torch.vmap(layer)(x[None])), expected)
    assert_close(gradients(layer, x, lambda x: checkpoint(layer, x, use_reentrant=False)), expected)
    assert_close(torch.func.grad(lambda x: layer(x).sin().sum())(x), expected[0])
    assert_close(torch.export.export(layer, (x.detach(),)).module()(x), layer(x))


def test_both_passes_keep_full_precision_under_autocast(device):
    layer = plain(torch.float32).to(device)
    x = rows_for(layer)
    expected = expected_gradients(layer, x)
    with torch.autocast(x.device.type, torch.bfloat16):
        assert is_one_node(layer(x))
        found = gradients(layer, x)
    assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rows_may_be_more_precise_than_the_layer(dtype):
    layer = plain(dtype)
    x = torch.randn(BATCH, 3, dtype=torch.float64, requires_grad=True)
    expected = gradients(layer, x, lambda x: textbook(x, *(vector.double() for vector in layer.parameters())))
    assert_close(gradients(layer, x), expected)


def test_inputs_and_outputs_may_be_overwritten_but_parameters_may_not():
    layer = plain()
    x = rows_for(layer)

    def overwriting(x):
        rows = x.clone()
        y = layer(rows)
        rows.zero_()
        return y.mul_(1)

    assert_close(gradients(layer, x, overwriting), expected_gradients(layer, x))
    y = layer(x)
    shake(layer)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_far_rows_have_finite_gradients_and_a_missing_value_stays_in_its_row():
    layer = plain(torch.float32)
    x = torch.randn(BATCH, 3)
    x[:3, 0] = torch.tensor([1e4, -1e30, torch.inf])
    assert all(gradient.isfinite().all() for gradient in gradients(layer, x.clone().requires_grad_()))
    x[3, 0] = torch.nan
    is_missing = torch.arange(BATCH) == 3
    assert layer(x).isnan().any(1).equal(is_missing)
    assert gradients(layer, x.requires_grad_())[0].isnan().any(1).equal(is_missing)


def test_gradients_keep_their_digits_far_from_zero():
    layer = plain(torch.float32)
    with torch.no_grad():
        layer.input_terms[:15] += 250
    x = (1000 + torch.randn(BATCH, 3)).requires_grad_()
    found = gradients(layer, x)
    expected = expected_gradients(layer.double(), x.double())
    assert_close(found, expected, atol=1e-3, rtol=1e-4, check_dtype=False)


def test_a_huge_batch_keeps_only_its_rows(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**12)
    monkeypatch.setattr(chunks, "MAX_KEPT", 2**10)
    layer = plain()
    x = rows_for(layer, 1000)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda kept: sizes.append(kept.numel()) or kept, nn.Identity()):
        layer(x)
    assert sum(sizes) < 1.1 * x.numel()
    assert_close(gradients(layer, x), expected_gradients(layer, x))
