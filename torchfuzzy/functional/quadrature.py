"""Gauss-Legendre quadrature."""

from functools import cache

import numpy as np
import torch
from torch import Tensor


@cache
@torch.inference_mode(False)
def gauss_legendre(order: int) -> Tensor:
    """Places and weights ``(2, order)`` on [0, 1], so that ``∫ f = Σ weight × f(place)`` below degree 2 × order.

    >>> gauss_legendre(2)
    tensor([[0.2113, 0.7887],
            [0.5000, 0.5000]], dtype=torch.float64)
    """
    places, weights = np.polynomial.legendre.leggauss(order)
    return torch.from_numpy(np.stack([places + 1, weights]) / 2)


def gauss_nodes(cuts: Tensor, rule: Tensor) -> tuple[Tensor, Tensor]:
    """``start + place × width`` and ``weight × width`` in each cell between sorted ``cuts`` ``(cells + 1, ...)``.

    ``rule`` is from :func:`gauss_legendre`. Nodes and weights are ``(order × cells, ...)``.

    >>> nodes, weights = gauss_nodes(torch.tensor([0.0, 1.0, 3.0]), gauss_legendre(2).float())
    >>> round((weights * nodes**2).sum().item(), 4)
    9.0
    """
    widths = cuts.diff(dim=0)
    places, weights = rule.view(2, -1, *[1] * cuts.dim()).unbind()
    nodes = torch.addcmul(cuts[:-1], places, widths)
    return nodes.flatten(0, 1), (weights * widths).flatten(0, 1)
