"""Every form under autocast, compile, vmap, export and ONNX, and on the meta device."""

import copy
from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import shake
from tests.forms import FORMS


@cache
def case(name):
    torch.manual_seed(0)
    model = FORMS[name]().eval()
    low, high = torch.tensor([variable.range for variable in model.inputs]).T
    x = low + (high - low) * (torch.rand(33, model.in_features) * 1.1 - 0.05)
    x[3, 0] = torch.nan
    tolerance = 1e-4 * max(variable.span for variable in model.outputs)
    return model, x, model(x).detach(), {"atol": tolerance, "rtol": 0, "equal_nan": True}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", FORMS)
def test_autocast_keeps_full_precision(name, dtype, device):
    model, x, expected, close = case(name)
    model, x = copy.deepcopy(model).to(device), x.to(device)
    with torch.autocast(x.device.type, dtype):
        assert_close(model(x).cpu(), expected, **close)
        y = model(x[4:].to(dtype))
    assert_close(y, model(x[4:].to(dtype).float()), **close)
    y.nansum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_compiles_to_one_graph(name, frozen):
    model, x, expected, close = case(name)
    model = model.frozen() if frozen else model
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager" if name == "layer" else "eager", dynamic=True)
    # The compiler ties a batch size to any table of the same size, so the first batch is larger than those.
    assert_close(compiled(x.repeat(31, 1))[:33], expected, **close)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(compiled(x[:9].clone()), expected[:9], **close)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_call_follows_its_own_model(backend):
    torch.compiler.reset()
    first, x, _, _ = case("quadrature")
    call = torch.compile(lambda model, x: model(x * 1), fullgraph=True, backend=backend)
    x, second = x[4:].clone().requires_grad_(), shake(copy.deepcopy(first), 0.01)
    second.active = [True, False] * 4
    for model in (first, second):
        sources = [x, *model.parameters()]
        assert_close(
            *(torch.autograd.grad(y.nansum(), sources) for y in (call(model, x), model(x))), rtol=1e-4, atol=1e-4
        )
        with torch.no_grad():
            assert_close(call(model, x), model(x), equal_nan=True, rtol=1e-5, atol=1e-4)


def test_a_compiled_layer_trains_and_follows_pruning():
    torch.compiler.reset()
    model, x = fz.MamdaniLayer(3, 2, 8), torch.randn(16, 3)
    compiled = torch.compile(model, fullgraph=True)
    model.active = [True, False] * 4
    slopes = [torch.autograd.grad(each(x).square().sum(), list(model.parameters())) for each in (compiled, model)]
    assert_close(*slopes, atol=1e-4, rtol=1e-4)
    model.active = [False, True] * 4
    assert_close(compiled(x), model(x), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", FORMS)
def test_vmap_over_rows_and_over_parameters(name):
    model, x, expected, close = case(name)
    assert_close(torch.vmap(model)(x), expected, **close)
    stacked = {key: value.detach().expand(2, -1) for key, value in model.named_parameters()}
    assert_close(torch.vmap(lambda p: torch.func.functional_call(model, p, (x,)))(stacked)[1], expected, **close)
    assert_close(torch.func.jacfwd(model)(x[0]), torch.func.jacrev(model)(x[0]), atol=1e-3, rtol=1e-3, equal_nan=True)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_needs_nothing_of_this_package(strict):
    model, x, expected, close = case("quadrature")
    with torch.no_grad():
        program = torch.export.export(model, (x,), strict=strict)
    assert "ops.torchfuzzy" not in program.graph_module.code
    assert_close(program.module()(x), expected, **close)


@pytest.mark.parametrize("name", FORMS)
def test_export_and_onnx_with_any_batch_size(name, tmp_path):
    model, x, expected, close = case(name)
    program = torch.export.export(model, (x[:5],), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    assert_close(program.module()(x), expected, **close)
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for rows in (1, 33):
        (y,) = session.run(None, {"x": x[:rows].numpy()})
        np.testing.assert_allclose(y, expected[:rows], **close)


@pytest.mark.parametrize("name", FORMS)
def test_nothing_stays_on_the_cpu_or_reads_a_value(name):
    model, x, expected, _ = case(name)
    model, x = copy.deepcopy(model).to("meta"), x.to("meta")
    assert model(x).shape == expected.shape
    assert {model(x).device.type, model.firing(x).device.type, model.coverage(x).device.type} == {"meta"}
    model(x).sum().backward()


@pytest.mark.parametrize("name", FORMS)
def test_deterministic_algorithms_suffice(name, device):
    model, x, _, _ = case(name)
    model, x = copy.deepcopy(model).to(device), x[4:].to(device)
    torch.use_deterministic_algorithms(True)
    try:
        first, second = (torch.autograd.grad(model(x).nansum(), list(model.parameters())) for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(first, second, rtol=0, atol=0)
