"""Output sets at nodes, from terms sampled as ``curves`` ``(terms, nodes)`` and strengths ``(terms, batch)``."""

from functools import reduce

import torch
from torch import Tensor

from torchfuzzy.functional.memberships import Curve
from torchfuzzy.functional.norms import NORMS

NEAR_SUMS = ("probor", "einstein_sum", "hamacher_sum", "bounded_sum")
"""The s-norms that are continuous, and as good as the sum where degrees are small."""

_MAX_IN_TURN = 12
"""Up to this many sets are joined one at a time, which keeps two in the cache and not all."""


def output_set(curves: Tensor, implication: str, aggregation: str, *, eager: bool) -> tuple[Curve, int]:
    """The function that gives ``(nodes, batch)``, and how many numbers it holds for each row.

    Where values may be read, it skips the terms that are 0 at a node, if few overlap.
    """
    imply, join, (count, nodes) = NORMS[implication].pair, NORMS[aggregation], curves.shape
    depth, owners = max(1, int(curves.detach().sign().sum(0).max())) if eager else count, None
    if 2 * depth <= count:
        curves, owners = curves.topk(depth, 0, sorted=False)
    layers = curves.contiguous().unsqueeze(2)

    def at_once(w: Tensor) -> Tensor:
        levels = w.unsqueeze(1) if owners is None else w.index_select(0, owners.flatten()).unflatten(0, owners.shape)
        return join.reduce(imply(layers, levels))

    def in_turn(w: Tensor) -> Tensor:
        levels = w.unbind() if owners is None else (w.index_select(0, own) for own in owners.contiguous())
        return reduce(join.pair, map(imply, layers, levels, strict=False))

    if eager and len(layers) <= _MAX_IN_TURN:
        return in_turn, layers.numel() if torch.is_grad_enabled() else 2 * nodes
    return at_once, layers.numel()


def corrected(coarse: Tensor, coarse_sum: Tensor, fine_sum: Tensor) -> Tensor:
    """Area and moment ``(2, batch)`` under one of :data:`NEAR_SUMS`, from few nodes.

    The plain sum has the same kinks, and a lookup gives it at many nodes. Its error at the few is taken away,
    scaled down as far as the s-norm damps the sum.
    """
    least = torch.finfo(coarse.dtype).tiny ** 0.5
    damping = coarse[:1].clamp_min(least) / coarse_sum[:1].clamp_min(least)
    return torch.addcmul(coarse, damping, fine_sum - coarse_sum)
