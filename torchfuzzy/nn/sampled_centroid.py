"""Area and moment of sampled terms, in the cheapest form that the operators allow."""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import threshold

from torchfuzzy.functional.aggregation import NEAR_SUMS, corrected, output_set
from torchfuzzy.functional.faces import Faces
from torchfuzzy.functional.memberships import Curve
from torchfuzzy.nn.batches import in_blocks
from torchfuzzy.nn.quadrature import Samples
from torchfuzzy.nn.static import Pick
from torchfuzzy.spec.operators import Method

type Sized = tuple[Curve, int]
"""A function of the strengths ``(groups, batch)``, and how many numbers it holds for each row."""

_ORDER, _SMOOTH_ORDER, _CORRECTED_ORDER = 20, 5, 6
"""Nodes in each cell: where rows have kinks of their own, under product implication, and beside a correction."""

_LOOKUP_COST, _SEARCH_COST = 30, 300
"""What a face costs by its table and by binary search, in operations on one sample."""

_BLOCKED_WIDTH = 512
"""The most that an output set in blocks counts for in sizing chunks, so that the steps around it keep long rows."""

_MAX_FACE_TERMS, _STRETCHES, _TAIL = 24, 4, 1e-5


def of_output_set(method: Method, curves: Tensor, finish: Curve, *, eager: bool) -> Sized:
    """``finish`` of the set that the groups' ``curves`` make. Without gradients it takes a block of rows at a time."""
    aggregate, width = output_set(curves, method.implication, method.aggregation, eager=eager)
    if not eager or torch.is_grad_enabled():
        return lambda levels: finish(aggregate(levels)), width
    return in_blocks(lambda levels: finish(aggregate(levels)), width), max(len(curves), min(width, _BLOCKED_WIDTH))


def _by_faces(samples: Samples, terms: Pick, *, of_sum: bool, is_even: bool) -> Sized | None:
    """Min implication by lookup, unless even nodes are so few that the output set is cheaper."""
    faces = Faces(samples.curves if of_sum else terms(samples.curves), samples.measure, terms.index if of_sum else None)
    is_exact = torch.is_grad_enabled() or (is_even and samples.curves.dtype == torch.float64)
    cost = faces.width + len(faces.faces) * (_SEARCH_COST if is_exact else _LOOKUP_COST)
    if is_even and cost > 2 * terms.count * len(samples.nodes):
        return None
    return faces.exact if is_exact else faces.tabulated(), faces.width


def _stretch(method: Method, curves: Tensor, measure: Tensor) -> Sized:
    """Some nodes' share, from the groups whose terms reach them."""
    live = Pick(curves.any(1).nonzero()[:, 0] if curves.any() else [0])
    integrate, width = of_output_set(method, live(curves), measure.matmul, eager=True)
    return lambda w: integrate(live(w)), width


def _corrected(method: Method, few: Samples, many: Samples, terms: Pick) -> Sized:
    """Min implication under an s-norm near the sum. The correction also makes up for the tails that are cut."""
    few = few._replace(curves=threshold(few.curves, _TAIL, 0.0))
    runs = few.nodes.argsort().chunk(_STRETCHES)
    parts = [_stretch(method, terms(few.curves[:, nodes]), few.measure[:, nodes]) for nodes in runs]
    faces = [Faces(samples.curves, samples.measure, terms.index) for samples in (few, many)]
    coarse_sum, fine_sum = (each.exact if torch.is_grad_enabled() else each.tabulated() for each in faces)

    def total(w: Tensor) -> Tensor:
        return corrected(reduce(torch.add, [integrate(w) for integrate, _ in parts]), coarse_sum(w), fine_sum(w))

    held = sum if torch.is_grad_enabled() else max
    return total, max(faces[1].width, held([width for _, width in parts]))


def integrals(method: Method, sample: Callable[[int], Samples], terms: Pick, *, is_even: bool, eager: bool) -> Sized:
    """Area and moment ``(2, batch)``.

    Args:
        method: The operators.
        sample: From the nodes in each cell to the samples of the distinct terms.
        terms: Picks each group's term.
        is_even: Whether the output has a resolution of its own, which fixes the nodes.
        eager: Whether the samples' values may be read.
    """
    implication, aggregation, _ = method
    is_smooth = implication == "product" and aggregation in ("max", "sum", *NEAR_SUMS)
    samples, found = sample(_SMOOTH_ORDER if is_smooth else _ORDER), None
    if eager and implication == "min":
        if aggregation == "sum" or (aggregation == "max" and terms.count <= _MAX_FACE_TERMS):
            found = _by_faces(samples, terms, of_sum=aggregation == "sum", is_even=is_even)
        elif aggregation in NEAR_SUMS and not is_even:
            found = _corrected(method, sample(_CORRECTED_ORDER), samples, terms)
    return found or of_output_set(method, terms(samples.curves), lambda y: samples.measure @ y, eager=eager)
