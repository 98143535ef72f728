"""``FUNCTION`` terms that are linear in the inputs. They are read as coefficients, and never run."""

from collections import defaultdict
from collections.abc import Sequence

from torchfuzzy.formats.fcl.tokens import Tokens, is_name
from torchfuzzy.formats.fcl.words import FUNCTIONS
from torchfuzzy.formats.reading import error_at
from torchfuzzy.limits import MAX_NESTING

type Formula = dict[str, float]
"""The coefficient of each variable. That of the empty name is the constant."""


class NotLinearError(Exception):
    """Says what keeps a formula from being linear."""


def read_formula(tokens: Tokens, depth: int = 0) -> Formula:
    """Pass a sum of products."""
    total = defaultdict[str, float](float)
    while not total or tokens.text in ("+", "-"):
        for name, value in _product(tokens, depth).items():
            total[name] += value
    return total


def _product(tokens: Tokens, depth: int) -> Formula:
    """Numbers that multiply or divide at most one factor with variables."""
    scale = 1.0
    varying: Formula | None = None
    operator = "*"
    while operator:
        while tokens.text in ("+", "-"):
            scale *= -1 if tokens.take() == "-" else 1
        factor = _factor(tokens, depth)
        if tokens.text in ("^", "%"):
            raise NotLinearError(f"uses {tokens.text!r}")
        if not any(factor.keys()):
            if operator == "/" and not factor[""]:
                raise NotLinearError("divides by zero")
            scale = scale * factor[""] if operator == "*" else scale / factor[""]
        elif varying or operator == "/":
            raise NotLinearError("divides by a variable" if operator == "/" else "multiplies two variables")
        else:
            varying = factor
        operator = tokens.take() if tokens.text in ("*", "/") else ""
    return {name: value * scale for name, value in (varying or {"": 1.0}).items()}


def _factor(tokens: Tokens, depth: int) -> Formula:
    if tokens.accept("("):
        if depth >= MAX_NESTING:
            raise error_at(tokens.line, f"Parentheses nest more than {MAX_NESTING} deep. Simplify the formula.")
        inner = read_formula(tokens, depth + 1)
        tokens.expect(")")
        return inner
    if not is_name(tokens.text):
        return {"": tokens.number()}
    name = tokens.take()
    if tokens.text == "(" and name.upper() in FUNCTIONS:
        raise NotLinearError(f"calls {name.upper()}")
    return {name: 1.0}


def coefficients(formula: Formula, inputs: Sequence[str]) -> list[float]:
    """One number for each input, and then the constant."""
    return [formula.get(name, 0.0) for name in (*inputs, "")]
