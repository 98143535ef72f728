"""Partitions: ordered triangles whose feet are their neighbours' peaks, so that their degrees sum to 1."""

from collections.abc import Mapping
from itertools import pairwise

from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec.terms import Polygon, Term, Trapezoid, Triangle
from torchfuzzy.spec.variable import Variable


def partition_terms(peaks: Mapping[str, float], ends: tuple[float, float] | None = None) -> dict[str, Term]:
    """The partition with these peaks. The first and the last term are shoulders, which hold to the ``ends``."""
    points = list(peaks.values())
    if len(points) < 2 or any(left >= right for left, right in pairwise(points)):
        raise FuzzyError("An input needs at least two terms, with their numbers rising from left to right.")
    points = [points[0], *points, points[-1]]
    terms: dict[str, Term] = {name: Triangle(*points[rank : rank + 3]) for rank, name in enumerate(peaks)}
    first, *_, last = peaks
    if ends and ends[0] < points[0]:
        terms[first] = Trapezoid(ends[0], ends[0], *points[1:3])
    if ends and ends[1] > points[-1]:
        terms[last] = Trapezoid(points[-3], points[-2], ends[1], ends[1])
    return terms


def partition_peaks(variable: Variable) -> dict[str, float] | None:
    """The peaks of a variable's terms, if they are a partition whose outer terms hold to the ends of its range."""
    corners = [term.corners for term in variable.terms.values() if isinstance(term, Polygon)]
    if len(corners) < max(2, len(variable.terms)) or not variable.clamp:
        return None
    first, *inner, last = corners
    low, high = variable.range
    has_shoulders = first[0] == first[1] <= low and high <= last[2] == last[3]
    are_joined = all(left[2:] == right[:2] and left[2] < left[3] for left, right in pairwise(corners))
    if not has_shoulders or not are_joined or any(b != c for _, b, c, _ in inner):
        return None
    return dict(zip(variable.terms, [first[2], *(term[1] for term in corners[1:])], strict=True))
