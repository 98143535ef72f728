"""Linguistic terms: a shape and its numbers, in the variable's own units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from numbers import Real
from typing import ClassVar

from torchfuzzy.errors import FuzzyError, check_choice

POINT = "point"
WIDTH = "width"
RATE = "rate"
POWER = "power"
GAIN = "gain"
SHIFT = "shift"
FIXED = "fixed"


@dataclass(frozen=True)
class Term:
    """Base of all shapes.

    ``roles`` says how training treats each number: a *point* is a place on the variable's axis, a *width*
    stays positive, a *rate* (for each unit of the axis) and a *power* keep their signs, a *gain* multiplies an
    input, a *shift* is a signed length on the axis, and a *fixed* number never moves.
    """

    roles: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        for (name, value), role in zip(vars(self).items(), self.roles, strict=True):
            object.__setattr__(self, name, self._number(name, value, role))

    def _number(self, name: str, value: float, role: str) -> float:
        if type(value) is not float and not isinstance(value, Real) and not hasattr(value, "item"):
            raise FuzzyError(f"{type(self).__name__}'s {name} must be a number, not {value!r}.")
        if not math.isfinite(value) or (role == WIDTH and value <= 0):
            raise FuzzyError(
                f"{type(self).__name__}'s {name} must be finite{' and above zero' * (role == WIDTH)}, not {value}."
            )
        return float(value)

    @property
    def parameters(self) -> tuple[float, ...]:
        """The numbers, in the constructor's order."""
        return tuple(vars(self).values())

    @property
    def middle(self) -> float:
        """Where the term is highest."""
        return self.parameters[0]


@dataclass(frozen=True)
class Polygon(Term):
    """Base of the shapes with two straight edges and a flat top."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(left > right for left, right in pairwise(self.parameters)):
            raise FuzzyError(f"{self}: the points must be in order, from left to right.")

    @property
    def corners(self) -> tuple[float, float, float, float]:
        """Left foot, the two ends of the top, and right foot."""
        points = self.parameters
        return points[0], points[1], points[-2], points[-1]

    @property
    def middle(self) -> float:
        return (self.corners[1] + self.corners[2]) / 2


@dataclass(frozen=True)
class Triangle(Polygon):
    """Rises from 0 at ``left`` to 1 at ``peak`` and falls to 0 at ``right``. Two equal points make a shoulder."""

    left: float
    peak: float
    right: float
    roles = (POINT, POINT, POINT)


@dataclass(frozen=True)
class Trapezoid(Polygon):
    """Rises from ``a`` to ``b``, is 1 up to ``c``, and falls to 0 at ``d``."""

    a: float
    b: float
    c: float
    d: float
    roles = (POINT, POINT, POINT, POINT)


@dataclass(frozen=True)
class Gaussian(Term):
    """``exp(-(x - center)² / (2 sigma²))``."""

    center: float
    sigma: float
    roles = (POINT, WIDTH)


@dataclass(frozen=True)
class Constant(Term):
    """A single output value, for the centre average."""

    value: float
    roles = (POINT,)


@dataclass(frozen=True)
class Effect(Term):
    """What a rule adds to an additive output, times its firing."""

    value: float
    roles = (SHIFT,)


@dataclass(frozen=True)
class Factor(Term):
    """What a rule multiplies an additive output by, to the power of its firing."""

    value: float
    roles = (POWER,)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.value <= 0:
            raise FuzzyError(f"A rule can only multiply by a number above 0, not {self.value}.")


@dataclass(frozen=True)
class Category(Term):
    """One value of a categorical variable, which a tensor holds as ``code``. See :meth:`Variable.categorical`."""

    code: float
    roles = (FIXED,)


@cache
def _known_shapes() -> dict[str, type[Term]]:
    """Every shape, by name."""
    found = {}
    waiting = [Term]
    while waiting:
        waiting += (children := (shape := waiting.pop()).__subclasses__())
        if not children and shape.__module__.startswith(__package__):
            found[shape.__name__] = shape
    return found


def make_term(shape: str, numbers: Sequence[float]) -> Term:
    """The term of a shape's name and its parameters."""
    known = _known_shapes()
    check_choice("shape", shape, known)
    if len(numbers) != len(roles := getattr(known[shape], "roles", numbers)):
        raise FuzzyError(f"{shape} needs {len(roles)} parameter{'s' * (len(roles) > 1)}, not {len(numbers)}.")
    return known[shape](*numbers)
