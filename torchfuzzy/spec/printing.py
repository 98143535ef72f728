"""A system as text for people."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from torchfuzzy.spec.names import named_value, number_text, rounded
from torchfuzzy.spec.rules import Rule, quoted
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import POINT, WIDTH, Constant, Term
from torchfuzzy.spec.variable import OWN_SETTINGS, Variable


def _name(name: str) -> str:
    """A name in a declaration, where punctuation needs quotes too."""
    return quoted(name) if set(name).isdisjoint(",;:") else json.dumps(name, ensure_ascii=not name.isprintable())


def rule_text(rule: Rule) -> str:
    """A rule as a printed model shows it."""
    return str(replace(rule, weight=float(f"{rule.weight:.5g}")))


def _scale(variable: Variable) -> float:
    """The length that printed digits must resolve: the range, or less where a term has a narrow side."""
    lengths = [variable.span / 100]
    for term in variable.terms.values():
        numbers = list(zip(term.parameters, term.roles, strict=True))
        points = sorted({value for value, role in numbers if role == POINT})
        lengths += [right - left for left, right in pairwise(points)]
        lengths += [value for value, role in numbers if role == WIDTH]
    return min(variable.span, 100 * min(lengths) * (1 + 1e-9))


def _term(term: Term, span: float) -> str:
    numbers = (
        rounded(value, span if role == POINT else min(span, 10 * value) if role == WIDTH else abs(value) or 1.0)
        for value, role in zip(term.parameters, term.roles, strict=True)
    )
    return f"{type(term).__name__}({', '.join(map(number_text, numbers))})"


def _variable(variable: Variable, system: System, *, is_input: bool) -> list[str]:
    scale = _scale(variable)

    def number(value: float) -> str:
        return number_text(rounded(value, scale))

    when = "if missing" if is_input else "if no rule fires"
    head = f"{'input' if is_input else 'output'} {_name(variable.name)}"
    if variable.is_categorical:
        head += f" is one of {', '.join(map(_name, variable.terms))}"
        usual = [_name(name) for name, term in variable.terms.items() if term.middle == variable.default]
        return [head + "".join(f"; {name} {when}" for name in usual)]
    head += f" in [{number(variable.range[0])}, {number(variable.range[1])}]{' or beyond' * (not variable.clamp)}"
    if variable.default is not None:
        head += f", {number(variable.default)} {when}"
    lines = [head]
    if own := [f"{key}={value}" for key, usual in OWN_SETTINGS.items() if (value := getattr(variable, key)) != usual]:
        lines.append(f"  using {', '.join(own)}")
    for name, term in variable.terms.items():
        value = named_value(name)
        centre_alone_counts = isinstance(term, Constant) or not (is_input or system.method(variable).integrates)
        if (
            value is None
            or not centre_alone_counts
            or rounded(value, variable.span) != rounded(term.middle, variable.span)
        ):
            lines.append(f"  {_name(name)}: {_term(term, scale)}")
    return lines


def describe(system: System, notes: Sequence[str] = ()) -> str:
    """The operators, the variables with their terms, and the rules.

    An output term such as ``about 14.2`` is not listed where its name says all that matters.
    ``notes`` holds a comment for each rule.
    """
    used = ["implication"] * system.integrates + ["aggregation"] * (
        system.integrates or system.defuzzifier in ("centroid", "vote")
    )
    used = ["disjunction"] * (system.disjunction is not None) + used
    settings = ["conjunction", *used, "defuzzifier"]
    lines = [", ".join(f"{setting}: {getattr(system, setting)}" for setting in settings)]
    for variable in system.inputs:
        lines += _variable(variable, system, is_input=True)
    for variable in system.outputs:
        lines += _variable(variable, system, is_input=False)
    lines.append(f"{len(system.rules)} rule{'s' * (len(system.rules) != 1)}")
    comments = [f"  # {note}" for note in notes] or [""] * len(system.rules)
    lines += [f"  {rule_text(rule)}{comment}" for rule, comment in zip(system.rules, comments, strict=True)]
    if system.fallback is not None:
        lines.append(f"Where no rule fires at {system.fallback:g} or more, the largest sum of memberships wins.")
    return "\n".join(lines)
