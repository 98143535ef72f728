"""Formulas on single numbers, as graphs that C and SQL can print.

A :type:`Value` is a float or an :class:`Expression`. Constants are folded as a graph is built. Each node knows bounds
of its value, so a clamp that can never act is left out.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

type Value = float | Expression

OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": np.divide,
    "min": min,
    "max": max,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "where": lambda condition, a, b: a if condition else b,
    "abs": abs,
    "sign": np.sign,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "cos": np.cos,
    "acos": np.arccos,
}
COMPARISONS = ("less", "at_most", "equal")
"""These are only ever the first operand of ``where``."""

_RISING = ("add", "min", "max", "sign", "exp", "log", "log1p", "sqrt")


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """One of :data:`OPERATIONS` on its ``operands``; a ``"symbol"``; or a ``"call"`` of a function.

    ``label`` is whatever a printer needs to name a symbol or a function. A node that is used twice is one object.
    """

    operation: str
    operands: tuple[Value, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    label: Any = None

    def __add__(self, other: Value) -> Value:
        return make("add", self, other)

    def __radd__(self, other: Value) -> Value:
        return make("add", other, self)

    def __sub__(self, other: Value) -> Value:
        return make("subtract", self, other)

    def __rsub__(self, other: Value) -> Value:
        return make("subtract", other, self)

    def __mul__(self, other: Value) -> Value:
        return make("multiply", self, other)

    def __rmul__(self, other: Value) -> Value:
        return make("multiply", other, self)

    def __truediv__(self, other: Value) -> Value:
        return make("divide", self, other)

    def __rtruediv__(self, other: Value) -> Value:
        return make("divide", other, self)


def symbol(label: Any, low: float = -math.inf, high: float = math.inf) -> Expression:
    """A value from outside, known to lie from ``low`` to ``high``."""
    return Expression("symbol", (), low, high, label)


def bounds(value: Value) -> tuple[float, float]:
    """The least and the most that ``value`` can be."""
    return (value.low, value.high) if isinstance(value, Expression) else (value, value)


def _bounds_of(operation: str, operands: Sequence[Value]) -> tuple[float, float]:
    ends = [bounds(operand) for operand in operands]
    function = OPERATIONS[operation]
    if operation in _RISING:
        found = [function(*side) for side in zip(*ends, strict=True)]
    elif operation in ("subtract", "multiply") or (operation == "divide" and (ends[1][0] > 0 or ends[1][1] < 0)):
        found = [function(a, b) for a in ends[0] for b in ends[1]]
        found += [0.0] * (operands[0] is operands[1] and operation == "multiply" and min(found) < 0)
        found = [abs(value) for value in found] if operands[0] is operands[1] else found
    elif operation == "where":
        found = [*ends[1], *ends[2]]
    elif operation == "abs":
        found = [*map(abs, ends[0]), max(0.0, ends[0][0], -ends[0][1])]
    else:
        found = [math.nan]
    return (-math.inf, math.inf) if any(map(math.isnan, found)) else (float(min(found)), float(max(found)))


def _is_condition(value: Value) -> bool:
    return isinstance(value, Expression) and value.operation in COMPARISONS


def _shortcut(operation: str, a: Value, b: Value) -> Value | None:
    """The result, where one operand decides it."""
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    match operation:
        case "add" if a == 0:
            return b
        case "add" | "subtract" if b == 0:
            return a
        case "add" | "subtract" if isinstance(b, float) and b < 0:
            return make("subtract" if operation == "add" else "add", a, -b)
        case "multiply" if 0 in (a, b):
            return 0.0
        case "multiply" if a == 1:
            return b
        case "multiply" | "divide" if b == 1:
            return a
        case "multiply" if _is_condition(b):
            return make("where", b, a, 0.0)
        case "min" | "max" if a_high <= b_low:
            return a if operation == "min" else b
        case "min" | "max" if b_high <= a_low:
            return b if operation == "min" else a
        case "less" | "at_most" if a_high < b_low or b_high < a_low:
            return float(a_high < b_low)
    return None


def make(operation: str, *operands: Value) -> Value:
    """``operation`` on ``operands``, as simple as their bounds allow.

    >>> x = symbol("x", 0.0, 1.0)
    >>> make("min", x * 1.0, 2.0) is x
    True
    """
    operands = tuple(operand if isinstance(operand, Expression) else float(operand) for operand in operands)
    with np.errstate(all="ignore"):
        if not any(isinstance(operand, Expression) for operand in operands):
            return float(OPERATIONS[operation](*operands))
        if operation == "where" and not isinstance(operands[0], Expression):
            return operands[1] if operands[0] else operands[2]
        if len(operands) == 2 and (shortcut := _shortcut(operation, *operands)) is not None:
            return shortcut
        return Expression(operation, operands, *_bounds_of(operation, operands))


def fold(pair: Callable[[Value, Value], Value], values: Sequence[Value]) -> Value:
    """``v₁ ∘ v₂ ∘ …`` for an associative ``pair``. Many are joined by halves, which keeps the graph shallow."""
    if len(values) <= 32:
        return reduce(pair, values)
    half = len(values) // 2
    return pair(fold(pair, values[:half]), fold(pair, values[half:]))


def total(values: Sequence[Value]) -> Value:
    """Their sum."""
    return fold(operator.add, values or [0.0])


def largest(values: Sequence[Value]) -> Value:
    """Their maximum."""
    return fold(lambda a, b: make("max", a, b), values)


def clamped(value: Value, low: float, high: float) -> Value:
    """``value``, brought within ``low`` to ``high``."""
    return make("min", make("max", value, low), high)
