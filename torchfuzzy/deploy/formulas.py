"""The shapes, norms and hedges of ``functional``, on values."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from torchfuzzy.deploy.expressions import Value, fold
from torchfuzzy.deploy.tracing import traced
from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.hedges import HEDGES
from torchfuzzy.functional.memberships import between_edges, sloped_edges
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.functional.numerics import safe_log
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.inference.parameters.bank import FEET_FIRST, family, numbers_and_roles
from torchfuzzy.spec import Polygon, Term, Variable
from torchfuzzy.spec.terms import POINT, RATE, WIDTH


def frame(variable: Variable) -> tuple[float, float]:
    """Origin and scale of the axis that a target works on: the user's own, unless floats would suit it badly."""
    origin, scale = axis(variable)
    is_near = abs(origin) < 32 * scale and 2**-10 <= scale <= 2**20
    return (0.0, 1.0) if is_near else (origin, scale)


def framed_range(variable: Variable) -> tuple[float, float]:
    """A variable's range in its :func:`frame`."""
    origin, scale = frame(variable)
    return (variable.range[0] - origin) / scale, (variable.range[1] - origin) / scale


def numbers_of(term: Term, variable: Variable) -> list[float]:
    """A term's numbers in its variable's :func:`frame`, in the order of its family's formulas."""
    origin, scale = frame(variable)
    units = {POINT: lambda x: (x - origin) / scale, WIDTH: lambda x: x / scale, RATE: lambda x: x * scale}
    numbers = [units.get(role, float)(number) for number, role in zip(*numbers_and_roles(term), strict=True)]
    return [numbers[place] for place in FEET_FIRST] if isinstance(term, Polygon) else numbers


def _polygon(x: Any, p: Any) -> Any:
    return between_edges(x, (*p.chunk(2), p))


class Formulas:
    """Writes each formula out where it is used. A target that has functions overrides :meth:`apply`."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def apply(self, name: str, formula: Callable[..., Any], *arguments: Any) -> Value:
        """``formula`` of values, or of rows of numbers."""
        return traced(formula, self.dtype, *arguments)

    def row(self, term: Term, variable: Variable) -> list[float]:
        """The numbers that :meth:`membership` takes. A polygon's are its two feet, and its edges' signed widths."""
        numbers = numbers_of(term, variable)
        if not isinstance(term, Polygon):
            return numbers
        feet, widths, _ = sloped_edges(torch.tensor(numbers, dtype=self.dtype))
        return feet.tolist() + widths.tolist()

    def membership(self, term: Term, x: Value, row: Sequence[Value], *, logs: bool = False) -> Value:
        """The degree of ``x`` in a term of this family with these numbers; or its logarithm, if it has a tail."""
        name = family(term)
        formulas = family_named(name)
        if logs and formulas.log_formula:
            return self.apply(f"log {name}", formulas.log_formula, x, row)
        return self.apply(name, _polygon if isinstance(term, Polygon) else formulas.formula, x, row)

    def log(self, value: Value) -> Value:
        """The logarithm, which is minus infinity at 0."""
        return self.apply("log", safe_log, value)

    def hedged(self, hedges: Sequence[str], value: Value) -> Value:
        """``value`` after the hedges, from right to left."""
        for hedge in reversed(hedges):
            value = self.apply(hedge, HEDGES[hedge], value)
        return value

    def joined(self, norm: str, values: Sequence[Value], *, logs: bool = False) -> Value:
        """``values`` joined by a t-norm or an s-norm. With ``logs``, they and the result are logarithms."""
        operator = NORMS[norm]

        def pair(a: Value, b: Value) -> Value:
            if logs and not operator.logs:
                return self.apply(f"log {norm}", lambda a, b: operator.reduce_logs(torch.stack([a, b])), a, b)
            formula = operator.logs if logs and operator.logs else operator.pair
            if norm in ("min", "max", "product", "sum"):
                return traced(formula, self.dtype, a, b)
            return self.apply(f"log {norm}" if logs else norm, formula, a, b)

        if not values:
            return self.log(operator.identity) if logs else operator.identity
        return fold(pair, values)
