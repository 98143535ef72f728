"""Gauss-Legendre nodes, and the general form of area and moment ``(2, batch)`` for straight-edged terms."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.functional.memberships import NARROWEST, Curve, edges, polygon
from torchfuzzy.functional.norms import NORMS, as_divisor, as_rows

_GAUSS = {order: [part.tolist() for part in np.polynomial.legendre.leggauss(order)] for order in (2, 3, 5, 6, 8, 20)}


def gauss_nodes(cuts: Tensor, order: int, *, skip_empty: bool = False) -> tuple[Tensor, Tensor]:
    """Gauss-Legendre nodes and weights between sorted ``cuts``, along the first axis."""
    starts, half = cuts[:-1], cuts.diff(dim=0) / 2
    if skip_empty:
        wide = half.nonzero()[:, 0]
        starts, half = starts.index_select(0, wide), half.index_select(0, wide)
    places, weights = cuts.new_tensor(_GAUSS[order]).view(2, order, *[1] * cuts.dim())
    merged = as_rows if cuts.dim() > 1 else torch.flatten
    return merged(starts + half + places * half), merged(weights * half)


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    return top / bottom.where(bottom.abs() > NARROWEST, 1.0)


def between_breakpoints(corners: Tensor, pairs: Tensor, low: float, high: float, *, clipped: bool) -> Curve:
    """Max aggregation of straight-edged terms, exactly: find each row's corners, and integrate between them.

    ``pairs`` is ``(2, pairs)`` and lists the terms that may overlap.
    """
    curve = polygon(corners[..., None, None])
    feet, slopes = (part.unsqueeze(2) for part in edges(corners))
    fixed = torch.cat([corners.flatten(), corners.new_tensor([low, high])]).unsqueeze(1)
    i, j = pairs.unbind()
    cut, level = torch.cat([i, j]), torch.cat([j, i])

    def integrals(w: Tensor) -> Tensor:
        if clipped:
            heights = torch.ones_like(w)
            tops = torch.cat([feet + slopes * w, feet[:, cut] + slopes[:, cut] * w[level]], 1)
        else:
            heights = w / as_divisor(w.detach().amax(0))
            tops = feet[:, cut] + slopes[:, cut] * _ratio(heights[level], heights[cut])
        first, second = heights[i] * slopes[None, :, j], heights[j] * slopes[:, None, i]
        crossings = _ratio(first * feet[:, None, i] - second * feet[None, :, j], first - second)
        cuts = torch.cat([fixed.expand(-1, w.shape[1]), as_rows(tops), as_rows(crossings)])
        nodes, weights = gauss_nodes(hardtanh(cuts, low, high).sort(0).values, 2)
        mass = NORMS["min" if clipped else "product"].pair(curve(nodes), w.unsqueeze(1)).amax(0) * weights
        return torch.stack([mass.sum(0), (mass * nodes).sum(0)])

    return integrals
