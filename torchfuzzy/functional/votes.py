"""From the support for each class, ``(classes, batch)``, to probabilities."""

import torch
from torch import Tensor

_SHARPNESS = 4.0


def nearest_where_unmatched(shares: Tensor, strongest: Tensor, nearness: Tensor, match: float) -> Tensor:
    """``shares`` where the ``strongest`` rule ``(batch,)`` reaches ``match``, and else ``softmax(4 × nearness)``.

    ``nearness`` is the largest sum of memberships among each class's rules, and minus infinity without a rule. It and
    ``shares`` are ``(classes, batch)``.

    >>> nearest_where_unmatched(torch.tensor([[1.0], [0.0]]), torch.tensor([0.1]), torch.tensor([[0.5], [1.0]]), 0.5).T
    tensor([[0.1192, 0.8808]])
    """
    return torch.where(strongest >= match, shares, (nearness.clamp_min(-1e4) * _SHARPNESS).softmax(0))
