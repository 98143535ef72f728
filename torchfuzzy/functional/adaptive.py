"""Defuzzifiers of any output set, from cuts that follow each row's own corners.

``height`` gives the set ``(nodes, batch)`` at places ``(nodes, batch)``. ``cuts`` ``(cuts, batch)`` are sorted, and
the set is smooth between them. A defuzzifier gives its value ``(1, batch)``, and a size that is 0 for an empty set.
"""

import torch
from torch import Tensor

from torchfuzzy.functional.defuzzifiers import Located, halfway
from torchfuzzy.functional.integrals import gauss_nodes
from torchfuzzy.functional.memberships import Curve
from torchfuzzy.functional.norms import as_divisor

_PARTS = 8


def _split(left: Tensor, right: Tensor, parts: int) -> Tensor:
    """The ends ``(parts + 1, cells, batch)`` of equal parts of each cell."""
    shares = torch.arange(parts + 1, dtype=left.dtype, device=left.device) / parts
    return left + (right - left) * shares.view(-1, 1, 1)


def _inside(places: Tensor) -> Tensor:
    """``places`` with the first and the last moved just into their cell, past any jump."""
    step = torch.minimum((places[1] - places[0]) / 2, 2 * torch.finfo(places.dtype).eps * places.abs().amax(0))
    return torch.cat([places[:1] + step, places[1:-1], places[-1:] - step])


def _roughness(samples: Tensor, width: Tensor) -> Tensor:
    """How far Simpson's rule moves when its step is halved, from five samples of each cell."""
    return (samples[0] - 4 * samples[1] + 6 * samples[2] - 4 * samples[3] + samples[4]).abs() * width


def _promise(samples: Tensor, width: Tensor) -> Tensor:
    """A bound on each cell's height. A level cell has nothing more to show."""
    high, low = samples.amax(0), samples.amin(0)
    return (high + (high - low) / 8) * (high > low) * (width > 0)


def refined(height: Curve, cuts: Tensor, count: int, rounds: int, *, for_maximum: bool) -> Tensor:
    """More cuts. Each round splits the ``count`` roughest cells of the last, or those likeliest to hold the maximum."""
    found, left, right = [cuts], cuts[:-1], cuts[1:]
    for _ in range(rounds):
        with torch.no_grad():
            places = _inside(_split(left, right, 4))
            samples = height(places.flatten(0, 1)).view_as(places)
            score = (_promise if for_maximum else _roughness)(samples, right - left)
            chosen = score.topk(min(count, score.shape[0]), 0, sorted=False).indices
        ends = _split(left.gather(0, chosen), right.gather(0, chosen), _PARTS)
        found.append(ends[1:-1].flatten(0, 1))
        left, right = ends[:-1].flatten(0, 1), ends[1:].flatten(0, 1)
    return torch.cat(found).sort(0).values if rounds else cuts


def area_and_moment(height: Curve, cuts: Tensor, order: int) -> Located:
    """``∫ height(y) dy`` and ``∫ y height(y) dy``, with ``order`` Gauss-Legendre nodes in each cell."""
    nodes, weights = gauss_nodes(cuts, order)
    mass = height(nodes) * weights
    return mass.sum(0, True), (mass * nodes).sum(0, True)


def _cell_areas(height: Curve, cuts: Tensor, order: int) -> tuple[Tensor, Tensor]:
    """Each cell's area, and the heights ``(order, cells, batch)`` at its nodes."""
    nodes, weights = gauss_nodes(cuts, order)
    heights = height(nodes).unflatten(0, (order, -1))
    return (heights * weights.view_as(heights)).sum(0), heights


def _place_of(height: Curve, cuts: Tensor, areas: Tensor, wanted: Tensor) -> Tensor:
    """Where the area from the left reaches ``wanted``: in which cell, in which part of it, and then on a line."""
    cell, wanted = halfway(areas, wanted)
    cuts = _split(cuts.gather(0, cell), cuts.gather(0, cell + 1), _PARTS)[:, 0]
    areas, heights = _cell_areas(height, cuts, 2)
    part, wanted = halfway(areas, wanted)
    left, width = cuts.gather(0, part), cuts[1:2] - cuts[:1]
    first, second = heights[0].gather(0, part), heights[1].gather(0, part)
    # With u from 0 to 1 across the part, the share of its area is (1 - tilt) u + tilt u².
    tilt = (3**0.5 * (second - first) / as_divisor(first + second)).clamp(-1, 1)
    share = (wanted / as_divisor(areas.gather(0, part))).clamp(0, 1)
    root = ((1 - tilt).square() + 4 * tilt * share).clamp_min(1e-20).sqrt()
    return left + width * 2 * share / (1 - tilt + root)


def bisector(height: Curve, cuts: Tensor, order: int) -> Located:
    """The place with half the area on each side. Between two equal halves, it is the middle of the gap."""
    areas, _ = _cell_areas(height, cuts, order)
    total = areas.sum(0, True)
    place = _place_of(height, cuts, areas, total / 2)
    with torch.no_grad():
        slack = 16 * torch.finfo(total.dtype).eps * total
        is_tied = (areas.cumsum(0) - total / 2).abs() <= slack
        is_gap = is_tied & (areas <= slack)
    lengths = (cuts[1:] - cuts[:-1]) * is_gap
    length = lengths.sum(0, True)
    middle = (lengths * (cuts[1:] + cuts[:-1])).sum(0, True) / (2 * length.clamp_min(1e-12))
    return torch.where(length > 1e-5, middle, place), total


def mean_of_runs(left: Tensor, right: Tensor, chosen: Tensor, least: float) -> Tensor:
    """The mean of the union of the ``chosen`` intervals ``(intervals, batch)``, given in order of their left ends.

    Stretches count by their length. Where the union is shorter than ``least``, each separate point counts once.
    """
    reach = torch.where(chosen, right, -1e9)
    step = 1
    while step < reach.shape[0]:  # The running maximum, which ONNX lacks.
        reach = torch.cat([reach[:step], torch.maximum(reach[step:], reach[:-step])])
        step *= 2
    before = torch.cat([torch.full_like(reach[:1], -1e9), reach[:-1]])
    start = torch.maximum(left, before)
    lengths = (right - start).relu() * chosen
    length = lengths.sum(0, True)
    by_length = (lengths * (start + right)).sum(0, True) / (2 * length.clamp_min(1e-12))
    is_new = chosen & (left > before + least)
    count = is_new.sum(0, True).clamp_min(1)
    by_point = ((left * is_new).sum(0, True) + length / 2) / count
    return torch.where(length > least * count, by_length, by_point)


def of_maximum(defuzzifier: str, left: Tensor, right: Tensor, heights: Tensor, least: float) -> Located:
    """The smallest, largest or mean place of the highest intervals. Heights that differ by rounding alone tie."""
    top = heights.detach().amax(0, True)
    chosen = heights >= top * (1 - 8 * torch.finfo(heights.dtype).eps)
    if defuzzifier == "smallest_of_maximum":
        return torch.where(chosen, left, 1e9).amin(0, True), top
    if defuzzifier == "largest_of_maximum":
        return torch.where(chosen, right, -1e9).amax(0, True), top
    left, order = left.sort(0)
    return mean_of_runs(left, right.gather(0, order), chosen.gather(0, order), least), top


def maximum(height: Curve, cuts: Tensor, defuzzifier: str) -> Located:
    """:func:`of_maximum` among the cuts, and the cells that are level at the top."""
    places = _inside(_split(cuts[:-1], cuts[1:], 2)).detach()
    samples = height(places.flatten(0, 1)).view_as(places)
    at_cuts = height(cuts.detach())
    left = torch.cat([cuts, cuts[:-1]])
    right = torch.cat([cuts, cuts[1:]])
    # A smooth peak is level, up to rounding, for about the root of the precision.
    least = torch.finfo(cuts.dtype).eps ** 0.5
    return of_maximum(defuzzifier, left, right, torch.cat([at_cuts, samples.amin(0)]), least)
