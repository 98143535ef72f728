"""Fuzzy systems as frozen values, with no tensors."""

from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.shapes import (
    Arc,
    Bell,
    Binary,
    Concave,
    Cosine,
    Discrete,
    GaussianProduct,
    Linear,
    PiShape,
    Ramp,
    Rectangle,
    SemiEllipse,
    Sigmoid,
    SigmoidDifference,
    SigmoidProduct,
    Spike,
    SShape,
    ZShape,
)
from torchfuzzy.spec.system import System
from torchfuzzy.spec.tables.reading import rule_table
from torchfuzzy.spec.terms import Category, Constant, Effect, Factor, Gaussian, Polygon, Term, Trapezoid, Triangle
from torchfuzzy.spec.variable import Variable

__all__ = [
    "Arc",
    "Bell",
    "Binary",
    "Category",
    "Clause",
    "Concave",
    "Condition",
    "Constant",
    "Cosine",
    "Discrete",
    "Effect",
    "Factor",
    "Gaussian",
    "GaussianProduct",
    "Linear",
    "PiShape",
    "Polygon",
    "Ramp",
    "Rectangle",
    "Rule",
    "SShape",
    "SemiEllipse",
    "Sigmoid",
    "SigmoidDifference",
    "SigmoidProduct",
    "Spike",
    "System",
    "Term",
    "Trapezoid",
    "Triangle",
    "Variable",
    "ZShape",
    "rule_table",
]
