"""Differentiable Mamdani fuzzy systems for PyTorch.

Names that need torch load on first use, so the command line can answer ``--help`` without it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import (
    Arc,
    Bell,
    Binary,
    Clause,
    Concave,
    Condition,
    Constant,
    Cosine,
    Discrete,
    Effect,
    Factor,
    Gaussian,
    GaussianProduct,
    Linear,
    PiShape,
    Ramp,
    Rectangle,
    Rule,
    SemiEllipse,
    Sigmoid,
    SigmoidDifference,
    SigmoidProduct,
    Spike,
    SShape,
    Trapezoid,
    Triangle,
    Variable,
    ZShape,
    rule_table,
)

if TYPE_CHECKING:
    from torchfuzzy.io import compile as compile  # Not in __all__, where it would hide Python's own.
    from torchfuzzy.io import from_text, load, save
    from torchfuzzy.nn import Mamdani, MamdaniLayer

__version__ = "0.1.0"
__all__ = [
    "Arc",
    "Bell",
    "Binary",
    "Clause",
    "Concave",
    "Condition",
    "Constant",
    "Cosine",
    "Discrete",
    "Effect",
    "Factor",
    "FuzzyError",
    "Gaussian",
    "GaussianProduct",
    "Linear",
    "Mamdani",
    "MamdaniLayer",
    "PiShape",
    "Ramp",
    "Rectangle",
    "Rule",
    "SShape",
    "SemiEllipse",
    "Sigmoid",
    "SigmoidDifference",
    "SigmoidProduct",
    "Spike",
    "Trapezoid",
    "Triangle",
    "Variable",
    "ZShape",
    "from_text",
    "load",
    "rule_table",
    "save",
]

_HOMES = {
    "Mamdani": "nn",
    "MamdaniLayer": "nn",
} | dict.fromkeys(["compile", "from_text", "load", "save"], "io")
_MODULES = ("callbacks", "estimators", "functional", "learn", "metrics", "nn", "plot", "similarity", "task")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "compile", "__version__"]
