"""Writing terms: as points or a singleton where the standard can say them, and else in jFuzzyLogic's words."""

import re

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats import lowering
from torchfuzzy.formats.fcl.terms import is_level_outside
from torchfuzzy.formats.fcl.words import SHAPES, stays_positive
from torchfuzzy.spec.shapes import Binary, Cosine, Discrete, GaussianProduct, Linear, Ramp, Rectangle, SigmoidDifference
from torchfuzzy.spec.terms import Constant, Polygon, Term, Trapezoid
from torchfuzzy.spec.variable import Variable

type Points = list[tuple[float, float]]

USE_FLL = "Write an .fll file instead."
_WORDS = {shape.name: word for word, shape in SHAPES.items()}
_SLANT = 1e-9  # the share of the range that a vertical edge takes, since points must go from left to right


def number(value: float) -> str:
    """The number as a PLC reads it, with a decimal point before any exponent."""
    return re.sub(r"^(-?\d+)e", r"\1.0e", lowering.number(value))


def is_straight(term: Term) -> bool:
    """Whether the term can be written as points."""
    return isinstance(term, Polygon | Rectangle | Ramp | Binary | Discrete)


def term_text(variable: Variable, name: str, inputs: list[str], *, is_output: bool) -> str:
    """What follows ``TERM name :=``. Points are cut to the range for a clamped input, and for an output's shoulder."""
    term = variable.terms[name]
    if isinstance(term, Rectangle):
        term = Trapezoid(*sorted(term.parameters * 2))
    if isinstance(term, Constant):
        return number(term.value)
    if isinstance(term, Linear):
        products = [f"({given} * {number(gain)})" for given, gain in zip(inputs, term.numbers, strict=False) if gain]
        return "FUNCTION " + " + ".join([*products, number(term.numbers[-1])])
    is_bounded = _has_vertical_edge(term) if is_output else variable.clamp
    if is_straight(term) and (is_bounded or not _has_vertical_edge(term)):
        points = _points(term, variable.span * _SLANT)
        points = _within(points, *variable.range) if is_bounded else points
        return " ".join(f"({number(x)}, {number(y)})" for x, y in points)
    if problem := _obstacle(term):
        raise FuzzyError(f"FCL cannot hold {name!r} of {variable.name!r}, {problem}. {USE_FLL}")
    word = _WORDS[type(term).__name__]
    values = (term.center, term.width / 2) if isinstance(term, Cosine) else term.parameters
    written = sorted(zip(SHAPES[word].order or (), values, strict=True))
    return " ".join([word, *(number(value) for _, value in written)])


def _obstacle(term: Term) -> str | None:
    if isinstance(term, SigmoidDifference) and not stays_positive(term):
        return "a SigmoidDifference whose second sigmoid rises above the first"
    if isinstance(term, GaussianProduct) and term.left_center > term.right_center:
        return "a GaussianProduct whose centres have crossed"
    return None if type(term).__name__ in _WORDS else f"since it has no shape like {type(term).__name__}"


def _has_vertical_edge(term: Term) -> bool:
    return isinstance(term, Polygon) and (term.corners[0] == term.corners[1] or term.corners[2] == term.corners[3])


def _points(term: Term, slant: float) -> Points:
    """A straight term's corners. A vertical edge keeps its top, and its foot moves out by ``slant``."""
    match term:
        case Polygon():
            a, b, c, d = term.corners
            points = [(a - slant * (a == b), 0.0), (b, 1.0), (c, 1.0), (d + slant * (c == d), 0.0)]
        case Ramp(start, end):
            points = [(start, 0.0), (end, float(start != end))]
        case Binary(start, direction):
            points = [(start - slant if direction > 0 else start + slant, 0.0), (start, 1.0)]
        case _:
            return list(zip(term.parameters[::2], term.parameters[1::2], strict=True))
    return sorted(set(points))


def _within(points: Points, low: float, high: float) -> Points:
    """Points that give the same degrees within the range, and keep those of its ends outside it."""
    line = Discrete(*(value for point in points for value in point))
    if is_level_outside(line, low, high):
        return points
    given = dict(points)
    first, last = (
        given.get(end, degree) for end, degree in zip((low, high), lowering.degrees(line, (low, high)), strict=True)
    )
    inner = [(x, y) for x, y in points if low < x < high]
    if not inner:
        return [(low, first), (high, last)]
    return [(low, first)] * (points[0][0] <= low) + inner + [(high, last)] * (points[-1][0] >= high)
