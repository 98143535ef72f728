"""Scaling every firing strength up in a file, since fuzzylite 6 ignores a rule that fires below 1e-6.

A common factor on the weights cancels in a weighted average. It cancels in a centroid and its kin if the output's
terms are as much taller, and in a weighted sum if they are as much smaller. The readers take it out again.
"""

from dataclasses import replace
from decimal import Decimal

from torchfuzzy.spec.rules import Rule
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Term

DIGITS = 100
HEIGHT = float(f"1e{DIGITS}")
NOTE = f"Weights are 1e{DIGITS} times the model's, so that fuzzylite 6 counts faint rules. The outputs make up for it."
"""The comment by which a reader knows a scaled file."""


def _shifted(value: float, digits: int) -> float:
    return float(Decimal(repr(value)).scaleb(digits))


def shifted_rule(rule: Rule, digits: int) -> Rule:
    """The rule with its weight multiplied by ``10 ** digits``."""
    return replace(rule, weight=_shifted(rule.weight, digits))


def shifted_terms(terms: dict[str, Term], digits: int) -> dict[str, Term]:
    """Constant or linear terms, multiplied by ``10 ** digits``."""
    return {name: type(term)(*(_shifted(n, digits) for n in term.parameters)) for name, term in terms.items()}


def can_scale(system: System) -> bool:
    """Whether the factor cancels in every output."""
    for output in system.outputs:
        method = system.method(output)
        scales = method.implication in ("min", "product") and method.aggregation in ("max", "sum")
        if output.cutoff or method.defuzzifier == "tsukamoto" or (method.integrates and not scales):
            return False
    return not any(conclusion.hedges for rule in system.rules for conclusion in rule.conclusions)


def scaled_up(system: System) -> System:
    """The system to write. The writer gives the terms of its integrating outputs the height ``HEIGHT``."""
    outputs = []
    for output in system.outputs:
        if system.method(output).defuzzifier == "weighted_sum":
            output = replace(output, terms=shifted_terms(dict(output.terms), -DIGITS))
        outputs.append(output)
    rules = [shifted_rule(rule, DIGITS) for rule in system.rules]
    return replace(system, outputs=tuple(outputs), rules=tuple(rules))
