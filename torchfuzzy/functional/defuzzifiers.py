"""One value from an output set ``(nodes, batch)`` that is sampled at even ``nodes`` ``(nodes, 1)``.

Each function gives the value ``(1, batch)``, and a size of the same shape that is 0 where the set is empty.
"""

import torch
from torch import Tensor

type Located = tuple[Tensor, Tensor]


def _tops(heights: Tensor) -> Located:
    """1 where a row's set is highest, up to rounding, and 0 elsewhere; and that height."""
    top = heights.amax(0, True)
    return (heights - top + top * (8 * torch.finfo(heights.dtype).eps)).sign().relu(), top


def _mean_where(chosen: Tensor, nodes: Tensor) -> Tensor:
    return nodes.T @ chosen / chosen.sum(0).clamp_min(1)


def halfway(heights: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The first node at which the running sum reaches ``wanted``, and how much is still wanted before that node."""
    short = wanted - heights.cumsum(0)
    first = short.detach().sign().relu().sum(0, True).clamp(max=heights.shape[0] - 1).long()
    return first, (heights + short).gather(0, first)


def _bisector(heights: Tensor, nodes: Tensor, sampling: str) -> Located:
    """MATLAB takes the first node past half the area, and fuzzylite the nearest ones."""
    if sampling == "midpoints":
        area = heights.detach().cumsum(0)
        return _mean_where(_tops(area[-1] - (area - area[-1] / 2).abs())[0], nodes) + heights[:1] * 0, area[-1:]
    total = heights.sum(0, True)
    return nodes[:, 0][halfway(heights, total / 2)[0]] + heights[:1] * 0, total


def defuzzified(heights: Tensor, nodes: Tensor, defuzzifier: str, sampling: str) -> Located:
    """The bisector, or the mean, smallest or largest of the maximum."""
    if defuzzifier == "bisector":
        return _bisector(heights, nodes, sampling)
    chosen, top = _tops(heights)
    if defuzzifier == "mean_of_maximum":
        return _mean_where(chosen, nodes), top
    if defuzzifier == "smallest_of_maximum":
        return nodes[-1] - (chosen * (nodes[-1] - nodes)).amax(0, True), top
    return nodes[0] + (chosen * (nodes - nodes[0])).amax(0, True), top
