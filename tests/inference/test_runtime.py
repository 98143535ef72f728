"""A call that uses kept tables gives what a fresh model gives."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from tests.examples import shake, tipper
from tests.forms import FORMS

EXACT = {"rtol": 0, "atol": 0, "equal_nan": True}


def batches(model, rows):
    low, high = torch.tensor([variable.range for variable in model.inputs]).T
    unit = torch.rand(4, rows, model.in_features, generator=torch.Generator().manual_seed(0))
    return low + (high - low) * (unit * 1.1 - 0.05)


def by_fresh_copies(model, xs):
    return [copy.deepcopy(model)(x) for x in xs]


@pytest.mark.parametrize("name", FORMS)
@torch.no_grad()
def test_calls_leave_their_inputs_and_earlier_results_alone(name):
    model = FORMS[name]()
    xs = batches(model, 5)
    xs[2, 0, 0] = torch.nan
    given = xs.clone()
    assert_close(list(map(model, xs)), by_fresh_copies(model, xs), **EXACT)
    assert_close(xs, given, **EXACT)


@pytest.mark.parametrize("tracked", [False, True])
def test_a_model_follows_edits_and_can_be_pickled(tracked):
    model = tipper()
    xs = batches(model, 1)
    with torch.set_grad_enabled(tracked):
        for edit in (lambda: shake(model, 0.02), lambda: setattr(model, "active", [True, True, False])):
            list(map(model, xs))
            edit()
            assert_close(list(map(model, xs)), by_fresh_copies(model, xs), **EXACT)
        assert_close(pickle.loads(pickle.dumps(model))(xs[0]), model(xs[0]), **EXACT)


def test_threads_may_share_a_model():
    model = FORMS["quadrature"]().requires_grad_(False)
    xs = list(batches(model, 200)) * 10
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(model, xs)), by_fresh_copies(model, xs), **EXACT)


@pytest.mark.parametrize("name", FORMS)
def test_a_repeated_small_call_has_the_gradients_of_the_first(name):
    model = FORMS[name]()
    x = batches(model, 3)[0].requires_grad_()
    sources = [x, *model.parameters()]
    first, *later = (torch.autograd.grad(model(x).nansum(), sources, materialize_grads=True) for _ in range(3))
    assert_close(later, [first, first])


@pytest.mark.parametrize("name", FORMS)
@torch.no_grad()
def test_a_frozen_copy_stays_as_it_was(name):
    model = FORMS[name]()
    x = batches(model, 9)[0]
    expected = model(x)
    frozen = model.frozen()
    shake(model)
    assert_close(frozen(x), expected, **EXACT)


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
