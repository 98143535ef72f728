"""Every form on a CUDA device, against the CPU. ``tests/nn/test_export.py`` adds autocast and determinism."""

import copy
import warnings
from functools import cache

import pytest
import torch
from torch.testing import assert_close

from tests.examples import shake
from tests.forms import FORMS
from tests.inference.on_standin import gradients, rows_for
from torchfuzzy.inference import chunks

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.parametrize("name", FORMS),
]


@cache
def on_cpu(name):
    torch.manual_seed(0)
    return shake(FORMS[name](), 0.003)


def case(name, dtype=torch.float32):
    """The model on the CPU, its copy on the GPU, and rows on the CPU."""
    model = copy.deepcopy(on_cpu(name)).to(dtype)
    return model, copy.deepcopy(model).cuda(), rows_for(model, 3000).to(dtype)


def assert_same_values(actual, model, x, share):
    span = max(variable.span for variable in model.system.outputs)
    assert actual.is_cuda
    assert_close(actual.cpu(), model(x), atol=share * span, rtol=0, equal_nan=True)


def assert_same_gradients(moved, model, x, share):
    expected = gradients(model, x)
    assert_close(gradients(moved, x.cuda()), expected, atol=share * expected.abs().max().item(), rtol=0)


def count_waits(call):
    """How often ``call`` makes the host wait for the device."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            call()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing CUDA operation" in str(each.message) for each in caught)


@pytest.mark.parametrize(("dtype", "share"), [(torch.float32, 1e-5), (torch.float64, 1e-9)], ids=["float32", "float64"])
def test_values_and_gradients_are_the_cpus(name, dtype, share):
    model, moved, x = case(name, dtype)
    x[50, 0] = torch.nan
    x[51, 0] = torch.inf
    assert_same_values(moved(x.cuda()), model, x, share)
    assert_same_values(moved.frozen()(x.cuda()), model.frozen(), x, share)
    assert_same_gradients(moved, model, x, 10 * share)
    assert_close(moved.firing(x.cuda()).cpu(), model.firing(x), atol=share, rtol=0, equal_nan=True)


def test_recomputed_chunks_give_the_cpus_gradients(name, monkeypatch):
    model, moved, x = case(name, torch.float64)
    expected = gradients(model, x)
    monkeypatch.setattr(chunks, "MAX_KEPT", 0)
    monkeypatch.setattr(chunks, "_chunk_count", lambda function, rows: 2)
    assert_close(gradients(moved, x.cuda()), expected)


@pytest.fixture
def tf32():
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    yield
    torch.backends.cuda.matmul.fp32_precision = before


@pytest.mark.usefixtures("tf32")
def test_tf32_rounds_but_picks_no_other_rule(name):
    model, moved, x = case(name)
    assert_same_values(moved(x.cuda()), model, x, 0.01)
    assert_same_gradients(moved, model, x, 0.05)


def test_the_host_waits_no_more_than_the_manual_says(name):
    _, moved, x = case(name)
    x = x[:100].cuda()  # Few enough to keep the graph, and none is on a knot.
    for_parameters = 0 if "layer" in name else 1
    for_tables = int(moved.runtime.plan(x.dtype, x.device).reads_values)
    frozen = moved.frozen()
    assert count_waits(lambda: frozen(x)) == 0
    with torch.no_grad():
        assert count_waits(lambda: moved(x)) == for_parameters
        assert count_waits(lambda: moved(x)) == for_parameters
    # The gradient of tables that were made on the host goes there, and comes back.
    in_training = for_parameters + 2 * for_tables
    assert count_waits(lambda: moved(x).nansum().backward()) <= in_training
    x.requires_grad_()
    assert count_waits(lambda: moved(x).nansum().backward()) <= in_training + for_parameters


def test_a_cuda_graph_of_the_frozen_model_replays_on_new_rows(name):
    model, moved, x = case(name)
    frozen = moved.frozen()
    rows = x[:1500].cuda()
    frozen(rows)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = frozen(rows)
    rows.copy_(x[1500:])
    graph.replay()
    assert_same_values(result, model, x[1500:], 1e-5)


def test_the_compiled_frozen_model_gives_the_cpus_values(name):
    model, moved, x = case(name)
    torch.compiler.reset()
    compiled = torch.compile(moved.frozen(), fullgraph=True)
    assert_same_values(compiled(x.cuda()), model, x, 1e-4)
