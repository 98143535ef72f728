"""The rules of two inputs as their table."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import reading, style
from torchfuzzy.plot.matrix import SHADES, range_places
from torchfuzzy.spec import Variable
from torchfuzzy.spec.names import named_value, number_text
from torchfuzzy.spec.tables.layout import cell_text, table_of

_MOST_TERMS = 15
"""Beyond this many on a side, cells have a colour and no text."""


def _label(term: str, output: Variable) -> str:
    """A cell's term, or its number in four digits."""
    if cell_text(term, output) == term:
        return style.wrap(term, 12)
    return number_text(float(f"{named_value(term):.4g}"))


def rule_table(model: Mamdani, output: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the rules of two inputs as a matrix, with a row for each term of one and a column for each of the other.

    A cell names its conclusion, with its rule's number and any weight. It is blue for a term low in the output's range,
    orange for a high one, and white where there is no rule.

    Args:
        model: A rule base in which each rule joins a term of each of two inputs by ``and``.
        output: The output whose rules to draw. By default the first.
        ax: Where to draw. By default, on a new figure whose size suits the table.
    """
    system = reading.system_of(model, needs_rules=True)
    found = system.outputs[0] if output is None else reading.find(system.outputs, output, "output")
    try:
        table = table_of(system, found)
    except FuzzyError as error:
        raise FuzzyError(f"{error} Use rule_matrix, which draws any rules.") from None
    table = table.in_reading_order() or table
    conclusions = {
        cell: next(c for c in system.rules[place].conclusions if c.variable == found.name)
        for cell, place in table.places.items()
    }
    words = {cell: _label(c.term, found) for cell, c in conclusions.items()}
    heads = [style.wrap(name, 12) for name in table.columns]
    height, width = len(table.rows), len(table.columns)
    has_text = max(height, width) <= _MOST_TERMS
    letters = max(len(line) for text in (*words.values(), *heads) for line in text.split("\n"))
    size = (max(4.4, 1.4 + width * max(0.6, 0.2 + 0.075 * letters)), 1.3 + 0.52 * height) if has_text else (8, 7)
    ax = style.canvas(ax, *size)

    places = range_places(found, list(conclusions.values()))
    if found.is_categorical:
        places = {c: found.terms[c.term].middle / max(1, len(found.terms) - 1) for c in places}
    shades = np.full((height, width), np.nan)
    for (y, row), (x, column) in product(enumerate(table.rows), enumerate(table.columns)):
        if (place := table.places.get((row, column))) is None:
            continue
        shades[y, x] = places[conclusions[row, column]]
        if has_text:
            weight = system.rules[place].weight
            text = words[row, column] + f"\nwith {weight:.3g}" * (weight != 1)
            ax.text(x, y + 0.06, text, ha="center", va="center", size="small", color="black", **style.PLAIN)
            ax.text(x - 0.45, y - 0.43, str(place + 1), ha="left", va="top", size="xx-small", color="#555555")
    edges = np.arange(width + 1) - 0.5, np.arange(height + 1) - 0.5
    ax.pcolormesh(*edges, np.ma.masked_invalid(shades), cmap=SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=1)

    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    step = -(-max(height, width) // 40)
    ax.set_xticks(range(0, width, step), heads[::step], size="small", rotation=90 * (not has_text), **style.PLAIN)
    ax.set_yticks(range(0, height, step), [style.cut(n, 22) for n in table.rows[::step]], size="small", **style.PLAIN)
    ax.set_ylim(height - 0.5, -0.5)
    style.name_axes(ax, table.across.name, table.down.name)
    caption = f"Cells give {style.cut(found.name, 24)}" + ": blue is low, and orange is high" * (
        not found.is_categorical
    )
    caption += "\nRule numbers are in the corners" * has_text
    ax.annotate(
        caption, (0.5, 0), (0, -6), "axes fraction", "offset points", ha="center", va="top", size="small", **style.PLAIN
    )
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax
