"""An additive system as text for people: the start, the rules with their effects, and then the inputs' terms."""

import math
from datetime import datetime, timedelta

from torchfuzzy.spec.names import number_text, rounded
from torchfuzzy.spec.partitions import partition_peaks
from torchfuzzy.spec.rules import Rule, listed_name
from torchfuzzy.spec.system import System
from torchfuzzy.spec.variable import Variable
from torchfuzzy.spec.wording import digits_scale, term_text

EPOCH = datetime(1970, 1, 1)
"""Where a date's trend is 0. It counts days."""

_ALIGNED_WIDTH = 72
_FOOTNOTE = (
    "# A term is fully true at its number, and fades out at the next term's. A rule that is half true has half its "
    "effect{}."
)


def _evidence(rule: Rule, output: Variable) -> str:
    if rule.evidence is None:
        return ""
    rows, observed = rule.evidence
    if not output.is_categorical:
        return f"# {rows:,.0f} rows; their mean is {number_text(observed)}"
    digits = 3 if observed > 0.9 else 2
    return f"# {rows:,.0f} rows; {100 * observed:.{digits}g}% are {listed_name(rule.conclusions[0].term)}"


def _value(variable: Variable, value: float, scale: float) -> str:
    if variable.date_part != "trend":
        return number_text(rounded(value, scale))
    return (EPOCH + timedelta(seconds=round(value * 86400))).isoformat().removesuffix("T00:00:00")


def _input(variable: Variable) -> str:
    scale = digits_scale(variable)
    low, high = (_value(variable, end, scale) for end in variable.range)
    extent = f"in [{low}, {high}]{' or beyond' * (not variable.clamp)}"
    if variable.is_categorical:
        parts = [f"one of {', '.join(map(listed_name, variable.terms))}"]
    elif peaks := partition_peaks(variable):
        parts = [", ".join(f"{listed_name(name)} {_value(variable, peak, scale)}" for name, peak in peaks.items())]
        parts += [extent] * (min(peaks.values()) < variable.range[0] or variable.range[1] < max(peaks.values()))
    else:
        terms = [f"{listed_name(name)} {term_text(term, scale)}" for name, term in variable.terms.items()]
        parts = [", ".join(terms), extent] if terms else ["not used"]
    if variable.date_part:
        parts.append(f"the {variable.date_part} of {listed_name(variable.column or variable.name)}")
    if variable.default is not None:
        names = [name for name, term in variable.terms.items() if term.middle == variable.default]
        fill = listed_name(names[0]) if variable.is_categorical else _value(variable, variable.default, scale)
        parts.append(f"{fill} if {'ever ' * variable.warn_if_missing}missing")
    return "; ".join(parts)


def _start(output: Variable, rules: list[Rule]) -> tuple[str, str]:
    """The line of an output's start, and its comment."""
    if not output.is_categorical:
        floor = "" if output.floor is None else f", and is never below {number_text(output.floor)}"
        return rules[0].text(is_printed=True) + floor, _evidence(rules[0], output)
    odds = dict.fromkeys(output.terms, 1.0)
    for rule in rules:
        odds[rule.conclusions[0].term] *= math.exp(-rule.weight if rule.conclusions[0].negated else rule.weight)
    listed = " to ".join(f"{number_text(float(f'{n:.6g}'))} for {listed_name(name)}" for name, n in odds.items())
    comment = _evidence(rules[0], output) if len(rules) == 1 else ""
    return f"{listed_name(output.name)} starts at odds of {listed}", comment


def _starts_and_rules(system: System) -> list[str]:
    outputs = {output.name: output for output in system.outputs}
    lines = []
    for output in system.outputs:
        starts = [r for r in system.rules if not r.conditions and r.conclusions[0].variable == output.name]
        lines.append("  ".join(_start(output, starts)))
    rules = [rule for rule in system.rules if rule.conditions]
    premises = [f"if {rule.premise}" for rule in rules]
    effects = [rule.conclusion_text(is_printed=True, names_output=len(outputs) > 1) for rule in rules]
    width = max((len(premise) for premise in premises if len(premise) <= _ALIGNED_WIDTH), default=0)
    effect_width = max(map(len, effects), default=0)
    for rule, premise, effect in zip(rules, premises, effects, strict=True):
        evidence = _evidence(rule, outputs[rule.conclusions[0].variable])
        lines.append(f"{premise:{width}} then {effect:{effect_width}}  {evidence}")
    return [line.rstrip() for line in lines]


def describe_additive(system: System) -> str:
    """The printout of a system that :attr:`~torchfuzzy.spec.System.is_additive`."""
    names = [f"{listed_name(variable.name)}:" for variable in system.inputs]
    width = min(max(map(len, names)), _ALIGNED_WIDTH)
    inputs = [f"{name:{width}} {_input(variable)}" for name, variable in zip(names, system.inputs, strict=True)]
    multiplies = any(rule.conclusions[0].relation != "add" for rule in system.rules)
    footnote = [_FOOTNOTE.format(": the square root of its factor" * multiplies)]
    has_terms = any(partition_peaks(variable) for variable in system.inputs)
    return "\n".join([*_starts_and_rules(system), "", *inputs, *footnote * has_terms])
