"""Fuzzy c-means."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError


class Clusters(NamedTuple):
    """Centres ``(*, clusters, dims)``, memberships ``(*, rows, clusters)``, and the iterations that it took."""

    centres: Tensor
    memberships: Tensor
    iterations: int


def _squared_distances(columns: Tensor, centres: Tensor, lengths: Tensor) -> Tensor:
    """From each centre to each point, ``(*, clusters, rows)``."""
    if columns.shape[-2] == 1:
        return (columns - centres).square_()
    return (-2 * centres @ columns).add_(lengths).add_(centres.square().sum(-1, keepdim=True))


@torch.no_grad()
def cmeans(
    x: Tensor,
    clusters: int,
    *,
    m: float = 2.0,
    weights: Tensor | None = None,
    start: Tensor | None = None,
    tolerance: float = 1e-5,
    max_iterations: int = 300,
    seed: int = 0,
) -> Clusters:
    """Minimise Σ uᵐ ‖x − centre‖² over centres and memberships u, for each data set in a batch.

    Args:
        x: Points, ``(*, rows, dims)``.
        clusters: The number of centres.
        m: The fuzzifier, above 1.
        weights: Each row's weight, ``(*, rows)``. A weight of 0 leaves a row out, so data sets may differ in size.
        start: The first memberships, ``(*, rows, clusters)``. By default they are drawn from ``seed``.
        tolerance: A data set is done when its memberships change by less than this, in the Frobenius norm.
        max_iterations: The most iterations.
        seed: See ``start``.

    >>> cmeans(torch.tensor([[0.0], [0.0], [8.0], [8.0]]), 2).centres.sort(0).values.round().abs()
    tensor([[0.],
            [8.]])
    """
    if x.dim() < 2 or 0 in x.shape[-2:]:
        raise FuzzyError(f"c-means needs points of shape (*, rows, dims), not {tuple(x.shape)}.")
    if not x.isfinite().all():
        raise FuzzyError("c-means needs finite points, and these hold NaN or an infinity. Leave those rows out.")
    if clusters < 1 or m <= 1 or max_iterations < 1:
        raise FuzzyError("c-means needs at least one cluster and one iteration, and m above 1.")
    columns = x.mT.to(torch.promote_types(x.dtype, torch.float32)).contiguous()
    row_weights = torch.ones_like(columns[..., :1, :]) if weights is None else weights.unsqueeze(-2).to(columns)
    if (row_weights < 0).any() or not (row_weights.sum(-1) > 0).all():
        raise FuzzyError("Weights must not be negative, and each data set needs a row of positive weight.")
    origin = (columns * row_weights).sum(-1, keepdim=True) / row_weights.sum(-1, keepdim=True)
    columns = (columns - origin) * row_weights.sign()
    scale = columns.abs().amax((-2, -1), keepdim=True)
    columns = columns / scale.where(scale > 0, 1.0)
    lengths = columns.square().sum(-2, keepdim=True)
    info = torch.finfo(columns.dtype)
    if start is None:
        start = torch.rand(x.shape[-2], clusters, generator=torch.Generator().manual_seed(seed)).square() + 1e-3
    u = start.mT.to(columns).contiguous()
    u = (u / u.sum(-2, keepdim=True)).expand(*columns.shape[:-2], -1, -1)
    centres = columns.new_zeros(*u.shape[:-1], x.shape[-1])
    done = torch.zeros_like(scale, dtype=torch.bool)
    floor = max(tolerance, 4 * info.eps * x.shape[-2] ** 0.5) if tolerance else 0.0
    iterations = 0
    while iterations < max_iterations and not done.all():
        iterations += 1
        powered = u.pow(m) if weights is None else u.pow(m).mul_(row_weights)
        moved = powered @ columns.mT / powered.sum(-1, keepdim=True).clamp_min(info.tiny)
        distances = _squared_distances(columns, moved, lengths).clamp_min_(info.tiny * 1e4)
        closeness = distances.reciprocal_() if m == 2 else (distances.amin(-2, True) / distances).pow_(1 / (m - 1))
        new = closeness.div_(closeness.sum(-2, keepdim=True))
        change = new - u if weights is None else (new - u).mul_(row_weights.sign())
        if done.any():
            moved = moved.where(~done, centres)
            new = new.where(~done, u)
        centres = moved
        u = new
        done |= torch.linalg.vector_norm(change, dim=(-2, -1), keepdim=True) < floor
    return Clusters(centres * scale + origin.mT, u.mT, iterations)
