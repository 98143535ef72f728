"""Output sets at nodes, from terms sampled as ``curves`` ``(terms, nodes)`` and strengths ``(terms, batch)``."""

import torch
from torch import Tensor

from torchfuzzy.functional.memberships import Curve
from torchfuzzy.functional.norms import NORMS

NEAR_SUMS = ("probor", "einstein_sum", "hamacher_sum", "bounded_sum")
"""The s-norms that are continuous, and as good as the sum where degrees are small."""


def output_set(curves: Tensor, implication: str, aggregation: str, *, eager: bool) -> tuple[Curve, int]:
    """The function that gives ``(nodes, batch)``, and how many numbers it holds for each row.

    Where values may be read, it skips the terms that are 0 at a node, if few overlap.
    """
    imply, join = NORMS[implication].pair, NORMS[aggregation].reduce
    depth = max(1, int(curves.detach().sign().sum(0).max())) if eager else curves.shape[0]
    if 2 * depth > curves.shape[0]:
        return lambda w: join(imply(curves.unsqueeze(2), w.unsqueeze(1))), curves.numel()
    heights, owners = curves.topk(depth, 0, sorted=False)
    heights, order = heights.unsqueeze(2), owners.flatten()
    return lambda w: join(imply(heights, w.index_select(0, order).unflatten(0, owners.shape))), owners.numel()


def corrected(coarse: Tensor, coarse_sum: Tensor, fine_sum: Tensor) -> Tensor:
    """Area and moment ``(2, batch)`` under one of :data:`NEAR_SUMS`, from few nodes.

    The plain sum has the same kinks, and a lookup gives it at many nodes. Its error at the few is taken away,
    scaled down as far as the s-norm damps the sum.
    """
    least = torch.finfo(coarse.dtype).tiny ** 0.5
    damping = coarse[:1].clamp_min(least) / coarse_sum[:1].clamp_min(least)
    return torch.addcmul(coarse, damping, fine_sum - coarse_sum)
