"""Terms as a printout shows them."""

from itertools import pairwise

from torchfuzzy.spec.names import number_text, rounded
from torchfuzzy.spec.terms import POINT, WIDTH, Term
from torchfuzzy.spec.variable import Variable


def digits_scale(variable: Variable) -> float:
    """The length that printed digits must resolve: the range, or less where a term has a narrow side."""
    lengths = [variable.span / 100]
    for term in variable.terms.values():
        numbers = list(zip(term.parameters, term.roles, strict=True))
        points = sorted({value for value, role in numbers if role == POINT})
        lengths += [right - left for left, right in pairwise(points)]
        lengths += [value for value, role in numbers if role == WIDTH]
    return min(variable.span, 100 * min(lengths) * (1 + 1e-9))


def term_text(term: Term, span: float) -> str:
    """A term's shape and numbers, with the digits that resolve ``span``."""
    numbers = (
        rounded(value, span if role == POINT else min(span, 10 * value) if role == WIDTH else abs(value) or 1.0)
        for value, role in zip(term.parameters, term.roles, strict=True)
    )
    return f"{type(term).__name__}({', '.join(map(number_text, numbers))})"
