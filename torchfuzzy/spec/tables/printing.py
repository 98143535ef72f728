"""A rule table as a printed model shows it."""

import json

from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec.rules import listed_name
from torchfuzzy.spec.system import System
from torchfuzzy.spec.tables.cells import BLANK
from torchfuzzy.spec.tables.layout import Table, cell_text, table_of

_LEAST_TERMS = 3


def _printable(system: System) -> Table | None:
    """The system's rules as a table, if that says all about them, their order included, and is worth it."""
    rules = system.rules
    if len(system.inputs) != 2 or len(system.outputs) != 1 or any(rule.weight != 1 for rule in rules):
        return None
    height, width = (len(variable.terms) for variable in system.inputs)
    if min(height, width) < _LEAST_TERMS or 2 * len(rules) <= height * width or BLANK in system.outputs[0].terms:
        return None
    try:
        table = table_of(system, system.outputs[0])
    except FuzzyError:
        return None
    return table.in_reading_order() if len({rule.conditions[0].variable for rule in rules}) == 1 else None


def _word(name: str) -> str:
    """A label or a cell, in quotes unless it is one plain word."""
    text = listed_name(name)
    is_clear = text.startswith('"') or (set(name).isdisjoint(" |*`") and name != BLANK)
    return text if is_clear else json.dumps(name, ensure_ascii=False)


def _numbers(places: list[int]) -> str:
    if not places:
        return ""
    return f"  # rule {places[0] + 1}" if len(places) == 1 else f"  # rules {places[0] + 1} to {places[-1] + 1}"


def table_lines(system: System) -> list[str] | None:
    """The rules as a matrix under a title, with each row's rule numbers; or ``None`` if they are no such table."""
    table = _printable(system)
    if table is None:
        return None
    (output,) = system.outputs
    # The title names the inputs in the order that the rules do.
    sides = {table.down.name: "down", table.across.name: "across"}
    first, second = (f"{listed_name(c.variable)} {sides[c.variable]}" for c in system.rules[0].conditions)
    words = {cell: _word(cell_text(system.rules[at].conclusions[0].term, output)) for cell, at in table.places.items()}
    grid = [["", *map(_word, table.columns)]]
    notes = [""]
    for row in table.rows:
        cells = [(row, column) for column in table.columns]
        grid.append([_word(row), *(words.get(cell, BLANK) for cell in cells)])
        notes.append(_numbers([table.places[cell] for cell in cells if cell in table.places]))
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = [f"table of {listed_name(output.name)}, with {first} and {second}"]
    for texts, note in zip(grid, notes, strict=True):
        label, *rest = map(str.ljust, texts, widths, strict=True)
        lines.append(f"{label} | {'  '.join(rest)}{note}".rstrip())
    return lines
