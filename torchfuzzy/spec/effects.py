"""Conclusions that are effects, from their text: ``add 27``, ``multiply price by 1.2``, ``y starts at 21``."""

import math
import re

from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec.names import NUMBER, number_text
from torchfuzzy.spec.rules import QUOTED, Clause, Condition, Rule, unquoted

_NAME = rf'{QUOTED}|[^"]+?'
_AMOUNT = rf"({NUMBER})( \[\d+\])?"
_SHIFT = re.compile(rf"(?i:(add|subtract)) {_AMOUNT}(?: (?i:to|from) ({_NAME}))?")
_FACTOR = re.compile(rf"(?i:multiply) (?:({_NAME}) )?(?i:by) {_AMOUNT}")
_ODDS = re.compile(rf"(?i:multiply the odds) (?:(?i:that) ({_NAME}) (?i:is)|(?i:of)) ({_NAME}) (?i:by) ({NUMBER})")
_START = re.compile(rf"({_NAME}) (?i:starts at( a base of)?) {_AMOUNT}")
_START_ODDS = re.compile(rf"(?i:the odds that) ({_NAME}) (?i:is) ({_NAME}) (?i:start at) ({NUMBER})")


def odds_effect(variable: str, label: str, factor: float) -> tuple[Condition, float]:
    """The conclusion and the rule's weight that multiply a class's odds by ``factor``: ``weight = |ln factor|``."""
    if not 0 < factor < math.inf:
        raise FuzzyError(f"Odds can only be multiplied by a number above 0, not {factor}.")
    return Condition(variable, label, factor < 1, relation="odds"), abs(math.log(factor))


def _by_value(variable: str | None, value: float, counter: str | None, relation: str) -> Condition:
    return Condition(unquoted(variable or ""), f"about {number_text(value + 0.0)}{counter or ''}", relation=relation)


def parse_effect(phrase: str) -> tuple[Condition, float | None] | None:
    """The conclusion that ``phrase`` spells, if it is an effect, and any weight that it implies.

    An effect that names no output has the variable ``""``.
    """
    if match := _ODDS.fullmatch(phrase):
        return odds_effect(unquoted(match[1] or ""), unquoted(match[2]), float(match[3]))
    if " is " in re.sub(QUOTED, "", phrase).lower():
        return None
    if match := _SHIFT.fullmatch(phrase):
        sign = 1 if match[1].lower() == "add" else -1
        return _by_value(match[4], sign * float(match[2]), match[3], "add"), None
    if match := _FACTOR.fullmatch(phrase):
        return _by_value(match[1], float(match[2]), match[3], "multiply"), None
    return None


def parse_start(text: str) -> Rule | None:
    """The rule with no conditions that ``text`` spells, if it gives a start."""
    if match := _START_ODDS.fullmatch(text):
        conclusion, weight = odds_effect(unquoted(match[1]), unquoted(match[2]), float(match[3]))
        return Rule(Clause("and", ()), (conclusion,), weight)
    if match := _START.fullmatch(text):
        conclusion = _by_value(match[1], float(match[3]), match[4], "multiply" if match[2] else "add")
        return Rule(Clause("and", ()), (conclusion,))
    return None
