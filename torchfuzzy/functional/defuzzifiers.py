"""One value from an output set ``(nodes, batch)`` that is sampled at even ``nodes`` ``(nodes, 1)``.

Each function gives the value ``(1, batch)``, and a size of the same shape that is 0 where the set is empty.
"""

from collections.abc import Callable

import torch
from torch import Tensor

type Located = tuple[Tensor, Tensor]

BLOCK = 16
"""An interpolated bisector is found among blocks of this many nodes, and then within one."""


def _tops(heights: Tensor) -> Located:
    """1 where a row's set is highest, up to rounding, and 0 elsewhere; and that height."""
    top = heights.amax(0, True)
    return (heights - top + top * (8 * torch.finfo(heights.dtype).eps)).sign().relu(), top


def _mean_where(chosen: Tensor, nodes: Tensor) -> Tensor:
    return nodes.T @ chosen / chosen.sum(0).clamp_min(1)


def _halfway(heights: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The first node at which the running sum reaches ``wanted``, and how much is still wanted before that node."""
    short = wanted - heights.cumsum(0)
    first = short.detach().sign().relu().sum(0, True).clamp(max=heights.shape[0] - 1).long()
    return first, (heights + short).gather(0, first)


def _bisector(heights: Tensor, nodes: Tensor, sampling: str | None) -> Located:
    """MATLAB takes the first node past half the area, and fuzzylite the nearest ones; else it is interpolated."""
    if sampling == "midpoints":
        area = heights.detach().cumsum(0)
        return _mean_where(_tops(area[-1] - (area - area[-1] / 2).abs())[0], nodes) + heights[:1] * 0, area[-1:]
    if sampling == "ends":
        total = heights.sum(0, True)
        return nodes[:, 0][_halfway(heights, total / 2)[0]] + heights[:1] * 0, total
    blocks = heights.unflatten(0, (-1, BLOCK))
    total = (sums := blocks.sum(1)).sum(0, True)
    block, wanted = _halfway(sums, total / 2)
    inner = blocks.gather(0, block.expand(BLOCK, -1).unsqueeze(0))[0]
    first, wanted = _halfway(inner, wanted)
    place = block * BLOCK + first - 0.5 + wanted / inner.gather(0, first).clamp_min(1e-30)
    return nodes[0] + (nodes[1] - nodes[0]) * place, total


def defuzzified(heights: Tensor, nodes: Tensor, defuzzifier: str, sampling: str | None) -> Located:
    """The bisector, or the mean, smallest or largest of the maximum."""
    if defuzzifier == "bisector":
        return _bisector(heights, nodes, sampling)
    chosen, top = _tops(heights)
    if defuzzifier == "mean_of_maximum":
        return _mean_where(chosen, nodes), top
    if defuzzifier == "smallest_of_maximum":
        return nodes[-1] - (chosen * (nodes[-1] - nodes)).amax(0, True), top
    return nodes[0] + (chosen * (nodes - nodes[0])).amax(0, True), top


def _mean_of_runs(first: Tensor, last: Tensor) -> Tensor:
    """The mean of the whole numbers in a union of runs, each of which is empty or holds its own peak, in order."""
    first, last = first.flip(0).cummin(0).values.flip(0), last.cummax(0).values
    first = torch.cat([first[:1], first[1:].clamp_min(last[:-1] + 1)])
    counts = (last - first + 1).relu()
    return (counts * (first + last)).sum(0) / (2 * counts.sum(0))


def searched_maximum(
    curves: Tensor, nodes: Tensor, defuzzifier: str, *, clipped: bool
) -> Callable[[Tensor], Located] | None:
    """A maximum's defuzzifier under max aggregation, from strengths ``(terms, batch)``, by binary search.

    Each term that reaches the top does so along one run of nodes. A term with two humps does not, and then there is
    no such function for the mean.
    """
    ranked = curves.argmax(1).argsort()
    heights, order = curves[ranked].sort(dim=1, descending=True, stable=True)
    peaks, slack, every = heights[:, :1], 1 - 8 * torch.finfo(curves.dtype).eps, torch.arange(len(curves)).unsqueeze(1)
    first, last = order.cummin(1).values, order.cummax(1).values
    ends_a_level = torch.cat([heights[:, 1:] < heights[:, :-1] * slack, heights[:, -1:] > 0], 1)
    if defuzzifier == "mean_of_maximum" and ((last - first != torch.arange(len(nodes))) & ends_a_level).any():
        return None

    def key(term: Tensor, level: Tensor) -> Tensor:
        return term * 1000.0 - level.double().log().clamp_min(-999)

    keys, first, last = key(every, heights).flatten(), first.double().flatten(), last.double().flatten()
    step = (nodes[-1].double() - nodes[0]) / max(1, len(nodes) - 1)

    def place(terms: Tensor, top: Tensor, chosen: Tensor | None) -> Tensor:
        level = top if clipped else peaks[terms, 0]
        found = torch.searchsorted(keys, key(terms, level * slack), right=True) - 1
        low, high = first[found], last[found]
        if chosen is not None:
            low, high = low + len(nodes) * (1 - chosen), high - len(nodes) * (1 - chosen)
        if defuzzifier == "mean_of_maximum":
            return (low[0] + high[0]) / 2 if chosen is None else _mean_of_runs(low, high)
        return low.amin(0) if defuzzifier == "smallest_of_maximum" else high.amax(0)

    def search(w: Tensor) -> Located:
        tops = w[ranked].clamp_max(peaks) if clipped else w[ranked] * peaks
        chosen, top = _tops(tops)
        places = place((chosen * every).amax(0, True).long(), top, None)
        if (tied := chosen.sum(0) > 1).any():
            places[tied] = place(every, top[:, tied], chosen[:, tied])
        return (nodes[0] + step * places).to(w.dtype).unsqueeze(0), top

    return search
