"""Straight terms as the trapezoids that every reader of ``.fis`` files takes."""

import math

from torchfuzzy.spec.shapes import Binary, Ramp, Rectangle
from torchfuzzy.spec.terms import Polygon, Term, Trapezoid, Triangle
from torchfuzzy.spec.variable import Variable

type Edge = tuple[float, float]
_FAR = 1000  # how many ranges a shoulder reaches past the range's end
_STEEP = 1e-12  # the share of the range that a vertical edge takes once it is slanted


def far_edges(variable: Variable, *points: float) -> tuple[Edge, Edge]:
    """A rising and a falling edge, far beyond the range and the ``points``."""
    reach = _FAR * variable.span
    left = min((variable.range[0], *points)) - reach
    right = max((variable.range[1], *points)) + reach
    return (left - reach, left), (right, right + reach)


def as_polygon(term: Term, variable: Variable) -> Term:
    """A trapezoid for each straight shape that not every MATLAB has."""
    if isinstance(term, Rectangle):
        return Trapezoid(*sorted(term.parameters * 2))
    if isinstance(term, Binary):
        start = term.start
        end = term.start
        rises = term.direction > 0
    elif isinstance(term, Ramp) and term.start != term.end:
        start = term.start
        end = term.end
        rises = term.start < term.end
    else:
        return term
    rise, fall = far_edges(variable, start, end)
    return Trapezoid(start, end, *fall) if rises else Trapezoid(*rise, end, start)


def slanted(term: Term, variable: Variable) -> Term:
    """The term with the foot of each vertical edge a hair further out, since Octave refuses such an edge."""
    if not isinstance(term, Polygon):
        return term
    a, b, c, d = term.corners
    offset = _STEEP * variable.span
    if a == b:
        a -= max(offset, math.ulp(a))
    if c == d:
        d += max(offset, math.ulp(d))
    return Triangle(a, b, d) if isinstance(term, Triangle) else Trapezoid(a, b, c, d)
