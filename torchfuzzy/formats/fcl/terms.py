"""Reading terms, and the range that they span."""

import math
from collections.abc import Iterable
from itertools import pairwise

from torchfuzzy.errors import FuzzyError, shown, suggest
from torchfuzzy.formats.fcl.formulas import Formula, NotLinearError, read_formula
from torchfuzzy.formats.fcl.tokens import Tokens, is_name
from torchfuzzy.formats.fcl.words import SHAPES, stays_positive
from torchfuzzy.formats.reading import at, read_term
from torchfuzzy.spec.shapes import Bell, Cosine, Discrete, GaussianProduct, Ramp, Sigmoid, SigmoidDifference
from torchfuzzy.spec.terms import POINT, Constant, Gaussian, Term, Trapezoid, Triangle


def read_shape(tokens: Tokens, name: str) -> Term | Formula | str:
    """Pass what follows ``TERM name :=``. Text is the reason why a well-formed term cannot be represented."""
    with at(tokens.line):
        if tokens.accept("FUNCTION"):
            try:
                return read_formula(tokens)
            except NotLinearError as error:
                while tokens.text not in (";", ""):
                    tokens.take()
                return f"is a FUNCTION that {error}, and only those that are linear in the inputs are read"
        if tokens.accept("SINGLETONS"):
            _points(tokens, name)
            return "is a list of SINGLETONS, which is not supported. Give each value a term"
        if tokens.text == "(":
            return _point_list(_points(tokens, name))
        if tokens.word in SHAPES:
            return _named_shape(tokens, name)
        if is_name(tokens.text):
            raise FuzzyError(
                f"The term {name!r} is {shown(tokens.text)}, which is no shape or number. Variables as parameters "
                f"are not supported.{suggest(tokens.word, SHAPES)}"
            )
        return Constant(tokens.number())


def _parameter(tokens: Tokens, name: str) -> float:
    if is_name(tokens.text) and tokens.word not in ("TERM", "END_FUZZIFY", "END_DEFUZZIFY"):
        raise FuzzyError(
            f"The term {name!r} has the variable {shown(tokens.text)} as a parameter, which is not supported. "
            "Write a number."
        )
    return tokens.number()


def _points(tokens: Tokens, name: str) -> list[float]:
    """``x1, y1, x2, y2, ...``"""
    numbers = []
    while tokens.accept("("):
        numbers.append(_parameter(tokens, name))
        tokens.expect(",")
        numbers.append(_parameter(tokens, name))
        tokens.expect(")")
        tokens.accept(",")
    return numbers


def _point_list(numbers: list[float]) -> Discrete:
    try:
        return Discrete(*numbers)
    except FuzzyError:
        raise FuzzyError("A term's points (x, degree) go from left to right, with degrees from 0 to 1.") from None


def _named_shape(tokens: Tokens, name: str) -> Term | str:
    shape = SHAPES[tokens.take().upper()]
    written = [_parameter(tokens, name) for _ in shape.order or ()]
    term = read_term(shape, written, 0, fuzzylite=False)
    if isinstance(term, Cosine):
        return Cosine(term.center, 2 * term.width)
    if isinstance(term, SigmoidDifference) and not stays_positive(term):
        return "is a DSIGM whose second sigmoid rises above the first, which is not supported"
    return term


def _landmarks(term: Term) -> list[float]:
    """Places whose lowest and highest are the ends of the term, as jFuzzyLogic estimates them."""
    match term:
        case Gaussian(center, sigma):
            reaches = [(center, 4 * sigma)]
        case GaussianProduct(left, left_sigma, right, right_sigma):
            return [left - 4 * left_sigma, right + 4 * right_sigma]
        case Bell(center, width, slope):
            reaches = [(center, width * 999 ** (1 / max(2 * slope, 0.1)))]  # where the degree is 0.001
        case Cosine(center, width):
            reaches = [(center, width / 2)]
        case Sigmoid(center, slope):
            reaches = [(center, 9 / abs(slope or 1))]
        case SigmoidDifference(left, rising, falling, right):
            reaches = [(left, 9 / abs(rising)), (right, 9 / abs(falling))]
        case _:
            return [value for value, role in zip(term.parameters, term.roles, strict=True) if role == POINT]
    return [center + side * reach for center, reach in reaches for side in (-1, 1)]


def extent(terms: Iterable[Term]) -> tuple[float, float]:
    """The range of a variable that states none. It is never empty."""
    places = [place for term in terms for place in _landmarks(term)]
    low = min(places, default=0.0)
    high = max(places, default=0.0)
    margin = max(1.0, abs(low)) if low == high else 0.0
    return low - margin, high + margin


def is_level_outside(term: Term, low: float, high: float) -> bool:
    """Whether the term is a list of points that clamping to this range does not change."""
    if not isinstance(term, Discrete):
        return False
    points = zip(term.numbers[::2], term.numbers[1::2], strict=True)
    edges = [(left, right) for (left, before), (right, after) in pairwise(points) if before != after]
    return all(low <= left < high and low < right <= high for left, right in edges)


def simplest(term: Discrete, ends: tuple[float, float] = (-math.inf, math.inf)) -> Term:
    """The triangle, trapezoid or ramp that equals a list of points between ``ends``, or else the list."""
    xs, ys = list(term.numbers[::2]), list(term.numbers[1::2])
    if set(ys) != {0, 1}:
        return term
    first = ys.index(1)
    last = len(ys) - 1 - ys[::-1].index(1)
    if 0 in ys[first:last]:
        return term
    is_left = first == 0
    is_right = last == len(ys) - 1
    rise = [min(ends[0], xs[0])] * 2 if is_left else xs[first - 1 : first + 1]
    fall = [max(ends[1], xs[-1])] * 2 if is_right else xs[last : last + 2]
    if math.isinf(rise[0]) or math.isinf(fall[1]):
        foot, top = fall[::-1] if is_left else rise
        return Ramp(foot, top) if foot != top else term
    return Triangle(rise[0], rise[1], fall[1]) if rise[1] == fall[0] else Trapezoid(*rise, *fall)
