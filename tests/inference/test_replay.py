"""A call that is recorded and replayed gives what the plain call gives."""

import copy
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from tests.examples import shake, tipper
from tests.forms import FORMS
from torchfuzzy.nn.replay import CALLS_BEFORE_RECORDING, Replayed

CALLS = CALLS_BEFORE_RECORDING + 8
EXACT = {"rtol": 0, "atol": 0, "equal_nan": True}


def batches(model, rows, dtype=torch.float32):
    low, high = torch.tensor([variable.range for variable in model.inputs]).T
    unit = torch.rand(CALLS, rows, model.in_features, generator=torch.Generator().manual_seed(0))
    return (low + (high - low) * (unit * 1.1 - 0.05)).to(dtype)


def never_replayed(model, xs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("torchfuzzy.nn.replay.CALLS_BEFORE_RECORDING", len(xs))
        return list(map(copy.deepcopy(model), xs))


@pytest.mark.parametrize(("rows", "dtype"), [(1, torch.float32), (5, torch.float64), (300, torch.float32)])
@pytest.mark.parametrize("gaps", [[], [CALLS - 3], [CALLS_BEFORE_RECORDING]], ids=["none", "replayed", "recorded"])
@pytest.mark.parametrize("name", FORMS)
@torch.no_grad()
def test_every_form_is_replayed_exactly_and_results_stay(name, gaps, rows, dtype, monkeypatch):
    model = FORMS[name]()
    xs = batches(model, rows, dtype)
    xs[gaps, 0, 0] = torch.nan
    given = xs.clone()
    assert_close(list(map(model, xs)), never_replayed(model, xs, monkeypatch), **EXACT)
    assert_close(xs, given, **EXACT)


@torch.inference_mode()
def test_python_runs_again_only_for_another_branch_or_shape():
    calls = []

    def function(x):
        calls.append(x.shape)
        return x * 2 if x.sum() > 0 else -x

    replayed = Replayed(function)
    for _ in range(CALLS):
        replayed(torch.ones(2))
    calls.clear()
    assert replayed(torch.tensor([1.0, 4.0])).tolist() == [2, 8]
    assert not calls
    assert replayed(torch.tensor([1.0, -4.0])).tolist() == [-1, 4]
    assert replayed(torch.ones(3)).tolist() == [2, 2, 2]


@pytest.mark.parametrize("function", [lambda x: x[x > 2], lambda x: x.nonzero()[:, 0], lambda x: (x + 1).mul_(x)])
@torch.inference_mode()
def test_sizes_that_depend_on_values_and_writes_are_not_replayed(function):
    replayed, x = Replayed(function), torch.tensor([0.0, 0.0, 5.0])
    for _ in range(CALLS):
        replayed(torch.tensor([3.0, 4.0, 5.0]))
    assert_close(replayed(x), function(x))


@torch.no_grad()
def test_a_replayed_model_follows_edits_and_can_be_pickled(monkeypatch):
    model = tipper()
    xs = batches(model, 1)
    for edit in (lambda: shake(model, 0.02), lambda: setattr(model, "active", [True, True, False])):
        list(map(model, xs))
        edit()
        assert_close(list(map(model, xs)), never_replayed(model, xs, monkeypatch), **EXACT)
    assert_close(pickle.loads(pickle.dumps(model))(xs[0]), model(xs[0]), **EXACT)


def test_threads_do_not_share_memory(monkeypatch):
    model = FORMS["quadrature"]().requires_grad_(False)
    xs = list(batches(model, 200)) * 10
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(model, xs)), never_replayed(model, xs, monkeypatch), **EXACT)


@pytest.mark.parametrize("name", FORMS)
def test_frozen_terms_still_pass_gradients_to_the_inputs(name):
    model = FORMS[name]()
    x = batches(model, 9)[0].requires_grad_()
    expected = torch.autograd.grad(model(x).nansum(), x)
    model.requires_grad_(False)
    with torch.inference_mode():
        model(x)
    for _ in range(2):
        assert_close(torch.autograd.grad(model(x).nansum(), x), expected)
    assert not model(x.detach()).requires_grad


@torch.inference_mode()
def test_recording_holds_no_more_than_the_plain_call():
    made = []

    def function(x):
        for _ in range(5):
            x = x + 1
            made.append(weakref.ref(x))
        assert [tensor() is None for tensor in made[-5:]] == [True] * 4 + [False]
        return x

    replayed = Replayed(function)
    assert [replayed(torch.full((100,), float(call)))[0].item() for call in range(CALLS)] == [*range(5, CALLS + 5)]
    assert replayed.bytes == 400


@pytest.mark.parametrize("name", ["quadrature", "breakpoints", "maximum"])
@torch.no_grad()
def test_tables_of_the_outputs_are_kept_only_while_their_terms_stay(name):
    model = FORMS[name]()
    x = batches(model, 20)[0]
    for step, vector in enumerate([model.input_terms, model.output_terms] * 2):
        model(x), model(x.double())
        vector.mul_(1.02)
        model.active = torch.arange(len(model.active)) != step
        for rows in (x, x.double()):
            assert_close(model(rows), copy.deepcopy(model)(rows), **EXACT)


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_diverged_parameters_give_nan(name, tracked):
    model = FORMS[name]()
    x = batches(model, 3)[0]
    model.input_terms.detach().fill_(torch.nan)
    with torch.set_grad_enabled(tracked):
        assert model(x).isnan().all()
