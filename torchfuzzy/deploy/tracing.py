"""Runs a tensor formula of ``functional`` on expressions, so that no target needs its own copy of the formula."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.deploy.expressions import Expression, Value, fold, make
from torchfuzzy.functional.numerics import LOG2_E


def _clamp(x: Value, min: Value = -math.inf, max: Value = math.inf) -> Value:
    return make("min", make("max", x, min), max)


def _exp2(x: Value) -> Value:
    is_natural = isinstance(x, Expression) and x.operation == "multiply" and x.operands[1] == LOG2_E
    return make("exp", x.operands[0] if isinstance(x, Expression) and is_natural else x / LOG2_E)


def _negative(x: Value) -> Value:
    return 0.0 - x


def _log_sigmoid(x: Value) -> Value:
    return make("min", x, 0.0) - make("log1p", make("exp", _negative(make("abs", x))))


_ELEMENTWISE: dict[str, Callable[..., Value]] = {
    **{name: partial(make, name) for name in ("abs", "sign", "exp", "log", "log1p", "sqrt", "cos", "acos")},
    "add": lambda a, b, alpha=1.0: a + b * alpha,
    "sub": partial(make, "subtract"),
    "rsub": lambda a, b: make("subtract", b, a),
    "mul": partial(make, "multiply"),
    "div": partial(make, "divide"),
    "rdiv": lambda a, b: make("divide", b, a),
    "neg": _negative,
    "pow": lambda x, power: reduce(partial(make, "multiply"), [x] * int(power)),
    "square": lambda x: x * x,
    "reciprocal": lambda x: make("divide", 1.0, x),
    "exp2": _exp2,
    "lt": partial(make, "less"),
    "le": partial(make, "at_most"),
    "gt": lambda a, b: make("less", b, a),
    "ge": lambda a, b: make("at_most", b, a),
    "ne": lambda a, b: make("less", 0.0, make("abs", a - b)),
    "where": partial(make, "where"),
    "minimum": partial(make, "min"),
    "maximum": partial(make, "max"),
    "clamp_max": partial(make, "min"),
    "clamp_min": partial(make, "max"),
    "clamp": _clamp,
    "hardtanh": lambda x, min_val, max_val, inplace=False: _clamp(x, min_val, max_val),
    "relu": lambda x: make("max", x, 0.0),
    "threshold": lambda x, threshold, value, inplace=False: make("where", make("less", threshold, x), x, value),
    "sigmoid": lambda x: make("divide", 1.0, 1.0 + make("exp", _negative(x))),
    "log_sigmoid": _log_sigmoid,
    "lerp": lambda a, b, share: a + (b - a) * share,
    "masked_fill": lambda x, condition, value: make("where", condition, value, x),
    "ones_like": lambda x: 1.0,
    "addcmul": lambda a, b, c: a + b * c,
}
_REDUCTIONS = {"sum": "add", "amin": "min", "amax": "max"}
_OPERATORS = {"add": "add", "radd": "add", "mul": "mul", "rmul": "mul", "truediv": "div", "rtruediv": "rdiv"}
_OPERATORS |= {name: name for name in ("sub", "rsub", "neg", "pow", "lt", "le", "gt", "ge", "ne", "matmul")}


def _array(value: Any) -> np.ndarray:
    if isinstance(value, Symbols):
        return value.values
    if isinstance(value, list | tuple) and any(isinstance(each, Symbols) for each in value):
        return np.stack(list(map(_array, value)))
    return np.array(value.tolist() if isinstance(value, Tensor) else value, dtype=object)


class Symbols:
    """An array of values that passes for a tensor of ``dtype``, as far as the formulas go."""

    requires_grad = False

    def __init__(self, values: Any, dtype: torch.dtype) -> None:
        self.values = _array(values)
        self.shape = self.values.shape
        self.dtype = dtype

    @np.errstate(all="ignore")
    def _run(self, name: str, *arguments: Any, **options: Any) -> Symbols:
        """The tensor function called ``name``. One that works in place gives a new array too."""
        name = name.strip("_")
        first, *others = map(_array, arguments)
        if name in _ELEMENTWISE:
            result = np.frompyfunc(partial(_ELEMENTWISE[name], **options), len(arguments), 1)(first, *others)
        elif name in _REDUCTIONS:
            pair: Any = np.frompyfunc(partial(make, _REDUCTIONS[name]), 2, 1)
            result = fold(pair, list(first))
        elif name == "matmul":
            result = first @ others[0]
        elif name == "addmm":
            result = first + others[0] @ others[1]
        elif name in ("stack", "detach"):
            result = first
        else:
            raise NotImplementedError(f"{name} cannot be exported yet. Add it to {__name__}.")
        return Symbols(result, self.dtype)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, arguments: Any, options: Any = None) -> Symbols:
        flat = [each for argument in arguments for each in (argument if isinstance(argument, list) else [argument])]
        own = next(each for each in flat if isinstance(each, Symbols))
        return own._run(function.__name__, *arguments, **options or {})

    def __getattr__(self, name: str) -> Callable[..., Symbols]:
        if name.startswith("__"):
            raise AttributeError(name)
        return partial(self._run, name, self)

    def __getitem__(self, index: Any) -> Symbols:
        return Symbols(self.values[index], self.dtype)

    def __iter__(self) -> Iterator[Symbols]:
        return (self[place] for place in range(len(self.values)))

    # The formulas work along the first axis alone.

    def unbind(self) -> tuple[Symbols, ...]:
        return tuple(self)

    def chunk(self, count: int) -> list[Symbols]:
        return [Symbols(part, self.dtype) for part in np.split(self.values, count)]

    def flip(self, dim: int) -> Symbols:
        return self[::-1]

    def diff(self, dim: int) -> Symbols:
        return self._run("sub", self[1:], self[:-1])

    def mean(self, dim: int) -> Symbols:
        return self._run("div", self.sum(0), len(self.values))

    def softmax(self, dim: int) -> Symbols:
        powers = self._run("sub", self, self.amax(0)).exp()
        return powers.div(powers.sum(0))

    def where(self, condition: Symbols, other: Any) -> Symbols:
        return self._run("where", condition, self, other)

    def expand_as(self, other: Symbols) -> Symbols:
        return Symbols(np.broadcast_to(self.values, other.shape), self.dtype)

    def new_ones(self, shape: tuple[int, ...]) -> Symbols:
        return Symbols(np.ones(shape), self.dtype)


def _operator(name: str) -> Callable[..., Symbols]:
    return lambda self, *others: self._run(name, self, *others)


for _special, _name in _OPERATORS.items():
    setattr(Symbols, f"__{_special}__", _operator(_name))


def traced(formula: Callable[..., Any], dtype: torch.dtype, *arguments: Any) -> Any:
    """``formula`` of values, or of nested lists of them, as a value or a nested list.

    >>> from torchfuzzy.deploy.expressions import symbol
    >>> traced(torch.square, torch.float32, symbol("x")).operation
    'multiply'
    """
    return _array(formula(*(Symbols(argument, dtype) for argument in arguments))).tolist()
