"""Fuzzy c-means, against scikit-fuzzy and on awkward data."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from torchfuzzy.learn import cmeans

EXACT = {"tolerance": 1e-10, "max_iterations": 2000}


def blobs(seed=0, rows=90, dims=2):
    """Three overlapping clusters."""
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(rows, dims)) + 4 * (np.arange(rows) % 3)[:, None])


def shares(*shape, seed=1):
    return torch.from_numpy(np.random.default_rng(seed).dirichlet(np.ones(shape[-1]), shape[:-1]))


def assert_sound(result):
    assert result.centres.isfinite().all()
    assert (result.memberships >= 0).all()
    assert_close(result.memberships.sum(-1), torch.ones_like(result.memberships[..., 0]))


@pytest.mark.parametrize("m", [1.3, 2.0, 3.0])
@pytest.mark.parametrize("dims", [1, 4])
@pytest.mark.parametrize(("tolerance", "most"), [(0.0, 1), (0.0, 5), (1e-5, 300)])
def test_agrees_with_scikit_fuzzy(device, m, dims, tolerance, most):
    reference = pytest.importorskip("skfuzzy.cluster").cmeans
    x, start = blobs(dims=dims), shares(90, 3)
    centres, memberships, *_, iterations, _ = reference(x.numpy().T, 3, m, tolerance, most + 1, init=start.numpy().T)
    if not tolerance:  # its releases differ by one in how they count the limit
        most = iterations
    result = cmeans(x.to(device), 3, m=m, start=start.to(device), tolerance=tolerance, max_iterations=most)
    assert result.centres.device.type == result.memberships.device.type == device.type
    assert result.iterations == iterations
    np.testing.assert_allclose(result.centres.cpu(), centres, atol=1e-8)
    np.testing.assert_allclose(result.memberships.cpu(), memberships.T, atol=1e-8)


@pytest.mark.parametrize("settings", [EXACT, {"tolerance": 0.0, "max_iterations": 4}], ids=["converged", "cut short"])
def test_a_batch_equals_single_runs(device, settings):
    x = torch.stack([blobs(seed) for seed in range(6)]).reshape(2, 3, 90, 2).to(device)
    start = shares(2, 3, 90, 3).to(device)
    batch = cmeans(x, 3, start=start, **settings)
    assert (batch.centres.shape, batch.memberships.shape) == ((2, 3, 3, 2), (2, 3, 90, 3))
    for at in np.ndindex(2, 3):
        single = cmeans(x[at], 3, start=start[at], **settings)
        assert_close(batch.centres[at], single.centres)
        assert_close(batch.memberships[at], single.memberships)


def test_a_weight_counts_as_copies_of_the_row(device):
    x, start = blobs().to(device), shares(90, 3).to(device)
    copies = torch.from_numpy(np.random.default_rng(2).integers(0, 4, 90)).to(device)
    x[copies == 0] = 1e3
    weighted = cmeans(x, 3, weights=copies.double(), start=start, **EXACT)
    repeated = cmeans(x.repeat_interleave(copies, 0), 3, start=start.repeat_interleave(copies, 0), **EXACT)
    assert_close(weighted.centres, repeated.centres)
    assert_close(weighted.memberships.repeat_interleave(copies, 0), repeated.memberships)


def test_masks_give_a_batch_of_unequal_sizes():
    x, start, sizes = blobs(), shares(90, 2), [90, 40, 7]
    weights = (torch.arange(90) < torch.tensor(sizes)[:, None]).double()
    batch = cmeans(x.expand(3, -1, -1), 2, weights=weights, start=start.expand(3, -1, -1), **EXACT)
    for centres, size in zip(batch.centres, sizes, strict=True):
        assert_close(centres, cmeans(x[:size], 2, start=start[:size], **EXACT).centres)


def test_the_seed_alone_decides_the_start(device):
    x, state = blobs().to(device), torch.get_rng_state()
    first, again, other = (cmeans(x, 3, seed=seed, max_iterations=1) for seed in (5, 5, 6))
    assert torch.equal(first.memberships, again.memberships)
    assert not torch.equal(first.memberships, other.memberships)
    assert torch.equal(torch.get_rng_state(), state)


def test_finds_the_clusters_and_leaves_its_arguments_alone(device):
    x, start = blobs(rows=600).to(device), shares(600, 3).to(device)
    before = x.clone(), start.clone()
    for result in (cmeans(x, 3), cmeans(x, 3, start=start)):
        assert_sound(result)
        np.testing.assert_allclose(result.centres.cpu().sort(0).values, [[0, 0], [4, 4], [8, 8]], atol=0.3)
    assert_close((x, start), before, atol=0, rtol=0)


@pytest.mark.parametrize("m", [1.05, 2.0, 4.0])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_point_on_a_centre_belongs_to_it(device, m, dtype):
    x = torch.tensor([[0.0], [0.0], [4.0], [4.0]], dtype=dtype, device=device)
    start = torch.eye(2, dtype=dtype, device=device).repeat_interleave(2, 0)
    result = cmeans(x, 2, m=m, start=start)
    assert_close(result.centres, x[1:3])
    assert_close(result.memberships, start)


def test_a_constant_feature_changes_nothing():
    x, start = blobs(), shares(90, 3)
    plain, padded = (cmeans(data, 3, start=start) for data in (x, torch.cat([x, torch.full((90, 1), 7.0)], 1)))
    assert_close(padded.memberships, plain.memberships)
    assert_close(padded.centres, torch.cat([plain.centres, torch.full((3, 1), 7.0)], 1))


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_one_distinct_row_is_every_centre(device, rows, dtype):
    row = torch.tensor([0.1, -3.0], dtype=dtype, device=device)
    result = cmeans(row.repeat(rows, 1), 2)
    assert_sound(result)
    assert_close(result.centres, row.expand(2, 2))


def test_float32_far_from_zero(device):
    x, start = (blobs() + 1e5).float().to(device), shares(90, 3).to(device)
    result, expected = cmeans(x, 3, start=start.float()), cmeans(x.double() - 1e5, 3, start=start)
    assert result.centres.dtype == result.memberships.dtype == torch.float32
    assert_close(result.centres.double() - 1e5, expected.centres, atol=0.01, rtol=0)
    assert_close(result.memberships.double(), expected.memberships, atol=1e-3, rtol=0)
