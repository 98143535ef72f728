"""The rule base as a matrix."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from torchfuzzy.inference.truth import truth
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import reading, style
from torchfuzzy.spec import Condition, Constant, Rule, System, Variable

_MOST_ROWS = 40
_MOST_COLUMNS = 24
"""Beyond these, cells have a colour and no text."""
SHADES = LinearSegmentedColormap.from_list("low to high", ("#6FB3E0", "#EFEBE4", "#F0A050"))
_CHARACTER = 0.075
"""The width of a character in a cell, in inches."""


def range_places(variable: Variable, conditions: list[Condition]) -> dict[Condition, float]:
    """The centroid of each condition, from 0 to 1 over the range. Categories and linear terms get 0.5."""
    middles = {c: term.middle for c in conditions if isinstance(term := variable.terms[c.term], Constant)}
    shapes = reading.shapes_of(variable)
    shaped = [c for c in dict.fromkeys(conditions) if c.term in shapes]
    if shaped and not variable.is_categorical:
        x = reading.grid(variable, 401)
        heights = truth([Variable(variable.name, variable.range, shapes)], shaped, x.unsqueeze(1))
        middles |= dict(zip(shaped, (x @ heights / heights.sum(0)).tolist(), strict=True))
    places = {c: (middle - variable.range[0]) / variable.span for c, middle in middles.items() if np.isfinite(middle)}
    return dict.fromkeys(conditions, 0.5) | places


def _effect_shades(system: System) -> dict[int, float]:
    """For each rule with an effect: 0.5 for none, and 0 or 1 for the largest fall or rise of its output."""
    shades: dict[int, float] = {}
    for output in system.outputs:
        sizes = {
            row: 0.0 if rule.is_start else reading.effect_size(rule, rule.conclusions[0], output)
            for row, rule in enumerate(system.rules)
            if _has_effect(rule) and rule.conclusions[0].variable == output.name
        }
        largest = max(map(abs, sizes.values()), default=0) or 1.0
        shades |= {row: 0.5 + size / largest / 2 for row, size in sizes.items()}
    return shades


def _has_effect(rule: Rule) -> bool:
    return len(rule.conclusions) == 1 and bool(rule.conclusions[0].relation)


def _row_label(number: int, rule: Rule) -> str:
    if rule.is_conjunction or not rule.conditions:
        return str(number)
    return f"{number} (or)" if rule.premise.depth == 1 else f"{number} (and, or)"


def rule_matrix(model: Mamdani, ax: Axes | None = None) -> Axes:
    """Draw a row for each active rule, and a column for each variable that the rules use.

    A cell names its term, and is blue for a term low in the range and orange for a high one. Conclusions are to
    the right of the line, followed by the weights if any is not 1. An effect is blue where it lowers its output
    and orange where it raises it, and is followed by its rule's rows and what was observed there.

    Args:
        model: The rule base.
        ax: Where to draw. By default, on a new figure whose size suits the rules.
    """
    system = reading.system_of(model, needs_rules=True)
    rules = system.rules
    used: dict[str, list[Condition]] = {}
    for rule in rules:
        for condition in rule.conditions + rule.conclusions:
            used.setdefault(condition.variable, []).append(condition)
    # An output that is also a condition has a column on each side of the line.
    asked = {c.variable for rule in rules for c in rule.conditions}
    concluded = {c.variable for rule in rules for c in rule.conclusions}
    inputs = [variable for variable in system.inputs + system.outputs if variable.name in asked]
    outputs = [variable for variable in system.outputs if variable.name in concluded]
    variables = inputs + outputs
    has_text = len(rules) <= _MOST_ROWS and len(variables) <= _MOST_COLUMNS
    has_weights = has_text and any(rule.weight != 1 and rule.conclusions[0].relation != "odds" for rule in rules)
    has_evidence = has_text and any(rule.evidence for rule in rules)
    names = [variable.name for variable in variables] + ["weight"] * has_weights + ["rows", "observed"] * has_evidence
    shades = np.full((len(rules), len(names)), np.nan)
    words = {}
    left = {variable.name: column for column, variable in enumerate(inputs)}
    right = {variable.name: column for column, variable in enumerate(outputs, len(inputs))}
    places = [range_places(variable, used[variable.name]) for variable in variables]
    effect_shades = _effect_shades(system)
    for row, rule in enumerate(rules):
        cells: dict[int, list[Condition]] = {}
        for side, conditions in ((left, rule.conditions), (right, rule.conclusions)):
            for condition in conditions:
                cells.setdefault(side[condition.variable], []).append(condition)
        for column, own in cells.items():
            shades[row, column] = sum([places[column][c] for c in own]) / len(own)
            if has_text:
                words[row, column] = ", ".join(map(style.term_label, own))
        if _has_effect(rule):
            column = right[rule.conclusions[0].variable]
            shades[row, column] = effect_shades[row]
            words |= {(row, column): style.effect_label(rule)} if has_text else {}
        if has_weights:
            words[row, len(variables)] = f"{rule.weight:.3g}"
        if has_evidence and rule.evidence:
            is_share = rule.conclusions[0].relation == "odds"
            words[row, len(names) - 2] = f"{rule.evidence.rows:,.0f}"
            words[row, len(names) - 1] = format(rule.evidence.observed, ".1%" if is_share else ",g")

    letters = 18 if len(names) <= 7 else 16 if len(names) <= 12 else 9
    most_lines = 4 if any(c.others for own in used.values() for c in own) else 2
    words = {cell: style.wrap(text, letters, most_lines) for cell, text in words.items()}
    heads = [style.wrap(name, letters, 3) if has_text else style.cut(name, 24) for name in names]
    widths = np.array([max(map(len, head.split("\n"))) if has_text else 1 for head in heads], dtype=float)
    for (_, column), text in words.items():
        widths[column] = max(widths[column], *map(len, text.split("\n")))
    edges = np.concatenate([[0], np.cumsum(widths + 2)])
    middles = (edges[1:] + edges[:-1]) / 2
    breaks = max((text.count("\n") for text in words.values()), default=0)
    pitch = max(0.27, 0.21 + 0.15 * breaks)
    size = (max(5, 1 + edges[-1] * _CHARACTER), 1.2 + pitch * len(rules)) if has_text else (8, 7)
    ax = style.canvas(ax, *size)

    lines: dict[str, Any] = {"edgecolors": "white", "linewidth": 1.5 * has_text, "rasterized": not has_text}
    rows = np.arange(len(rules) + 1) + 0.5
    ax.pcolormesh(edges, rows, np.ma.masked_invalid(shades), cmap=SHADES, vmin=0, vmax=1, **lines)
    for (row, column), text in words.items():
        ax.text(middles[column], row + 1, text, ha="center", va="center", size="small", color="black", **style.PLAIN)
    for row, rule in enumerate(rules, 1):
        if has_text and inputs and not rule.conditions:
            word = "start" if rule.is_start else "otherwise"
            ax.text(edges[len(inputs)] / 2, row, word, ha="center", va="center", size="small", style="italic")
    ax.axvline(edges[len(inputs)], color="black", linewidth=1.2)
    step = -(-len(names) // 40)
    ax.xaxis.tick_top()
    ax.set_xticks(middles[::step], heads[::step], size="small", rotation=0 if has_text else 90, **style.PLAIN)
    if len(rules) <= _MOST_ROWS:
        ax.set_yticks(rows[1:] - 0.5, [_row_label(*pair) for pair in enumerate(rules, 1)], size="small")
        ax.hlines(rows, 0, edges[-1], color=style.GREY, linewidth=0.6)
    else:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlim=(0, edges[-1]), ylim=(rows[-1], rows[0]), ylabel="Rule")
    effects = "\nA blue effect lowers, and an orange one raises" * bool(effect_shades)
    ax.set_xlabel(f"Blue is low in the range, and orange is high{effects}", size="small")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax
