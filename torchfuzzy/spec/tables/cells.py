"""From a table's labels and cells to terms and rules."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

from torchfuzzy.errors import FuzzyError, shown, suggest
from torchfuzzy.spec.names import NUMBER, named_value, number_text
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.variable import Variable

BLANK = "-"
_BLANKS = ("", BLANK, "–", "—", "−", "nan", "none", "<na>")


def _text(cell: Any) -> str:
    """A label or a cell as text. One that is missing is empty."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return "" if math.isnan(cell) else number_text(float(cell) + 0.0)
    return "" if cell is None else str(cell)


def _term(text: str, variable: Variable) -> str | None:
    """The term that ``text`` spells, in any letter case if only one does."""
    if text in variable.terms:
        return text
    text = text.strip()
    if text in variable.terms:
        return text
    if text in ("", BLANK):
        return None
    matches = [name for name in variable.terms if name.casefold() == text.casefold()]
    if len(matches) > 1:
        raise FuzzyError(f"{shown(text)} could be {' or '.join(map(repr, matches))}. Write it in the term's own case.")
    return matches[0] if matches else None


def _no_term(text: str, variable: Variable) -> FuzzyError:
    hint = suggest(text, variable.terms) or " Write a number, or give it terms."
    return FuzzyError(f"{variable.name!r} has no term {shown(text)}.{hint}")


def add_label(numbers: dict[str, int], label: Any, variable: Variable, side: str) -> str:
    """The term of the next ``"row"`` or ``"column"``, which is added to the ``numbers`` of those before it."""
    number = len(numbers) + 1
    try:
        name = _term(_text(label), variable)
        if name is None:
            raise _no_term(_text(label), variable)
    except FuzzyError as error:
        raise FuzzyError(f"The label of {side} {number}: {error}") from None
    if numbers.setdefault(name, number) != number:
        raise FuzzyError(f"The table has {name!r} as the label of {side}s {numbers[name]} and {number}. Keep one.")
    return name


def labelled_terms(labels: Sequence[Any], variable: Variable, side: str) -> list[str]:
    """The terms that the labels of one ``side`` name."""
    numbers: dict[str, int] = {}
    return [add_label(numbers, label, variable, side) for label in labels]


def _conclusion(cell: Any, output: Variable) -> str | None:
    """A cell's term, or its number as text, or ``None`` if it is blank."""
    text = _text(cell)
    if (name := _term(text, output)) is not None:
        return name
    text = text.strip()
    if text.casefold() in _BLANKS:
        return None
    number = text.replace("−", "-")
    if not output.is_categorical and re.fullmatch(NUMBER, number) and math.isfinite(float(number)):
        return number_text(float(number) + 0.0)
    if not output.is_categorical and named_value(text) is not None:
        return text
    if not output.is_categorical and re.fullmatch(NUMBER, number.replace(",", ".")):
        raise FuzzyError(f"{shown(text)} has a comma. Write numbers with a decimal point, and no other separator.")
    raise _no_term(text, output)


def cell_rule(row: Condition, column: Condition, output: Variable, cell: Any) -> Rule | None:
    """The rule in one cell, or ``None`` if it is blank."""
    try:
        term = _conclusion(cell, output)
    except FuzzyError as error:
        raise FuzzyError(f"In the cell where {row} and {column}: {error}") from None
    return None if term is None else Rule(Clause("and", (row, column)), (Condition(output.name, term),))
