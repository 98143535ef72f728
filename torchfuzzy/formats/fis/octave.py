"""What Octave's fuzzy-logic-toolkit 0.4.6 lacks, or computes otherwise than MATLAB."""

from collections.abc import Iterator

from torchfuzzy.spec.operators import Method
from torchfuzzy.spec.shapes import Bell, SigmoidDifference
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Term
from torchfuzzy.spec.variable import Variable

_UNUSABLE = ("nilpotent_min", "nilpotent_max", "drastic_product", "drastic_sum")


def used_operators(system: System, method: Method) -> list[str]:
    """The operators that a system of flat rules depends on."""
    connectives = {rule.premise.connective for rule in system.rules if len(rule.premise.parts) > 1}
    operators = [system.conjunction] * ("and" in connectives) + [system.s_norm] * ("or" in connectives)
    return [*operators, method.implication, method.aggregation]


def obstacles(system: System, method: Method) -> Iterator[str]:
    """Each reason why Octave would stop at the system, or give other numbers, however it is spelled."""
    if method.defuzzifier == "bisector":
        yield "Octave's bisector gives the index of a sample, and not its value."
    for operator in used_operators(system, method):
        if operator in _UNUSABLE:
            yield f"Octave lacks the operator {operator!r}, or defines it otherwise."
    for variable in system.inputs + system.outputs:
        for name, term in variable.terms.items():
            if isinstance(term, Bell) and not term.slope.is_integer():
                yield f"Octave needs a whole number for the slope of a Bell, such as {name!r} of {variable.name!r}."
            elif _is_negative(term, variable):
                yield f"Octave gives 0 where the second sigmoid of {name!r} of {variable.name!r} is the larger."


def _is_negative(term: Term, variable: Variable) -> bool:
    """Whether a difference of sigmoids is below 0 in the range. Their arguments are linear, so the ends tell."""
    if not isinstance(term, SigmoidDifference):
        return False
    return any(term.rising * (x - term.left) < term.falling * (x - term.right) for x in variable.range)
