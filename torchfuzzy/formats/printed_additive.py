"""Reads an additive system back from its printout."""

import math
import re
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.spec import Clause, Rule, System, Variable
from torchfuzzy.spec.additive_printing import EPOCH
from torchfuzzy.spec.effects import odds_effect, parse_start
from torchfuzzy.spec.names import NUMBER, named_value
from torchfuzzy.spec.partitions import partition_terms
from torchfuzzy.spec.rules import LISTED_NAME, QUOTED, listed_names, unquoted
from torchfuzzy.spec.terms import make_term

_ODDS = re.compile(rf"({LISTED_NAME}) starts at odds of (.*)")
_ODDS_PART = re.compile(rf"({NUMBER}) for ({LISTED_NAME})(?: to (?={NUMBER} for )|$)")
_FLOOR = re.compile(rf", and is never below ({NUMBER})$")
_INPUT = re.compile(rf"({LISTED_NAME}) ?: ?(.*)")
_PARTS = re.compile(rf'(?:{QUOTED}|[^";])+')
_TERM = re.compile(rf" ?({LISTED_NAME}) (?:(\w+) ?\(([^()]*)\)|([^\s,]+))(?:,|$)")
_EXTENT = re.compile(r"in \[([^,]+), ?([^,]+)\]( or beyond)?")
_DATE_PART = re.compile(rf"the (\w+) of ({LISTED_NAME})")
_FILL = re.compile(r"(.+) if (ever )?missing")


def is_start(line: str) -> bool:
    """Whether a line gives an output's start, as those of an additive printout do first."""
    return bool(_ODDS.fullmatch(line) or parse_start(_FLOOR.sub("", line)))


def _value(text: str) -> float:
    try:
        return float(text) if re.fullmatch(NUMBER, text) else (datetime.fromisoformat(text) - EPOCH) / timedelta(1)
    except ValueError, TypeError:
        raise FuzzyError(f"{text!r} is neither a number nor a date such as 2024-12-31.") from None


def _all_matches(pattern: re.Pattern[str], text: str, example: str) -> list[re.Match[str]]:
    """The matches that make up ``text``, one after the other."""
    matches = []
    position = 0
    while position < len(text):
        if not (match := pattern.match(text, position)):
            raise FuzzyError(f"Cannot read {text[position:][:60]!r}. Write it like {example!r}.")
        matches.append(match)
        position = match.end()
    return matches


def _output(line: str) -> tuple[Variable, list[Rule]]:
    """An output, and the rules of its start."""
    if match := _ODDS.fullmatch(line):
        name = unquoted(match[1])
        odds = [(unquoted(m[2]), float(m[1])) for m in _all_matches(_ODDS_PART, match[2], "1 for no to 0.2 for yes")]
        effects = [odds_effect(name, label, factor) for label, factor in odds]
        starts = [Rule(Clause("and", ()), (conclusion,), weight) for conclusion, weight in effects if weight]
        return Variable.categorical(name, [label for label, _ in odds]), starts
    floor = _FLOOR.search(line)
    start = parse_start(_FLOOR.sub("", line))
    assert start is not None
    output = Variable(start.conclusions[0].variable, (0, 1), floor=float(floor[1]) if floor else None)
    return output, [start]


def _numeric(name: str, listed: str, extent: re.Match[str] | None) -> Variable:
    if listed == "not used":
        return Variable(name, (0, 1))
    matches = _all_matches(_TERM, listed, "low 1, medium 36, high 180")
    if len({unquoted(match[1]) for match in matches}) < len(matches):
        raise FuzzyError(f"Two terms of {name!r} have the same name.")
    peaks = {unquoted(match[1]): _value(match[4]) for match in matches if match[4]}
    shapes = {unquoted(m[1]): make_term(m[2], [_value(n.strip()) for n in m[3].split(",")]) for m in matches if m[2]}
    if (shapes and peaks) or not (peaks or extent):
        raise FuzzyError("Give each term a number, or else give each a shape and add the range: '; in [0, 10]'.")
    terms = partition_terms(peaks) if peaks else shapes
    if extent is None:
        return Variable(name, (min(peaks.values()), max(peaks.values())), terms)
    ends = _value(extent[1]), _value(extent[2])
    return Variable(name, ends, partition_terms(peaks, ends) if peaks else terms, clamp=not extent[3])


def _input(line: str) -> Variable:
    match = _INPUT.fullmatch(line)
    if not match or not match[2].strip("; "):
        raise FuzzyError(
            "Write a rule ('if age is high then add 27'), or an input ('age: low 1, high 180' or 'sex: one of a, b')."
        )
    name = unquoted(match[1])
    listed, *parts = map(str.strip, _PARTS.findall(match[2]))
    extent = next(filter(None, map(_EXTENT.fullmatch, parts)), None)
    is_categorical = listed.startswith("one of ")
    variable = (
        Variable.categorical(name, listed_names(listed[7:])) if is_categorical else _numeric(name, listed, extent)
    )
    settings: dict[str, Any] = {}
    for part in parts:
        if fill := _FILL.fullmatch(part):
            if is_categorical:
                check_choice("category", unquoted(fill[1]), variable.terms)
            settings["default"] = variable.terms[unquoted(fill[1])].middle if is_categorical else _value(fill[1])
            settings["warn_if_missing"] = bool(fill[2])
        elif date := _DATE_PART.fullmatch(part):
            settings |= {"date_part": date[1], "column": unquoted(date[2])}
        elif not _EXTENT.fullmatch(part):
            raise FuzzyError(f"Cannot read {part!r}. After the terms may come '; 28 if missing'.")
    return replace(variable, **settings)


def _with_range(output: Variable, rules: tuple[Rule, ...]) -> Variable:
    """A numeric output with a range about its start, as long as its effects. That sets its steps in training."""
    if output.is_categorical:
        return output
    own = [(rule, c) for rule in rules for c in rule.conclusions if c.variable == output.name]
    start, *effects = [named_value(c.term) or 0.0 for _, c in own]
    reach = abs(start) if own[0][1].relation == "multiply" else math.hypot(*effects)
    reach = max(reach, 1e-9 * abs(start)) or 1.0
    return replace(output, range=(start - reach, start + reach))


def loads(lines: list[str]) -> System:
    """The system in ``lines``, which have single spaces and no comments."""
    inputs = []
    outputs = []
    starts = []
    rules = [line if re.match(r"(?i:if)[ (]", line) else "" for line in lines]
    for number, (line, rule) in enumerate(zip(lines, rules, strict=True), start=1):
        try:
            if line and not rule and is_start(line):
                output, own = _output(line)
                outputs.append(output)
                starts += own
            elif line and not rule:
                inputs.append(_input(line))
        except FuzzyError as error:
            raise FuzzyError(f"Line {number} ({line[:200]}): {error}") from None
    if not inputs:
        raise FuzzyError("The text needs a line for each input, such as 'age: low 1, high 180'.")
    are_classes = all(output.is_categorical for output in outputs)
    outputs = [v if are_classes or not v.is_categorical else replace(v, defuzzifier="softmax") for v in outputs]
    settings = {"conjunction": "product", "defuzzifier": "softmax" if are_classes else "additive"}
    # The starts go last at first, so that an error in a rule names its line in the text.
    system = System.build(inputs, outputs, [*rules, *starts], **settings, train_weights=are_classes)
    count = len(system.rules) - len(starts)
    ordered = system.rules[count:] + system.rules[:count]
    return replace(system, outputs=tuple(_with_range(output, ordered) for output in system.outputs), rules=ordered)
