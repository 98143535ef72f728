"""Colours, labels and axes that the plots share."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from torchfuzzy.spec import Condition, Rule, Variable
from torchfuzzy.spec.names import number_text
from torchfuzzy.spec.rules import RUNS

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""
BLUE = COLOURS[0]
RED = COLOURS[1]
GREY = "#DDDDDD"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keeps a user's text from being read as mathematics."""
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MOST_LISTED = 12


def stroke(place: int) -> dict[str, Any]:
    """A colour and a dash, so that colour never has to tell lines apart alone."""
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": _DASHES[place % len(_DASHES)], "linewidth": 2}


def cut(text: str, width: int) -> str:
    """One line of at most ``width`` characters. It keeps both ends, where long names tend to differ."""
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: (width - 1) // 2]}…{text[-(width // 2) :]}"


def wrap(text: str, width: int, lines: int = 2) -> str:
    """Text broken at spaces and underscores, with the last line cut to fit."""
    words = textwrap.wrap(text.replace("_", "_\t"), width + 1, expand_tabs=False, replace_whitespace=False)
    parts = [part.replace("\t", "") for part in words]
    if len(parts) > lines:
        rest = "".join(part if part.endswith("_") else f"{part} " for part in parts[lines - 1 :])
        parts[lines - 1 :] = [cut(rest, width)]
    return "\n".join(parts)


def rule_label(number: int, rule: Rule, width: int = 64, *, names_output: bool = False) -> str:
    """A rule's number and text, on at most two lines."""
    premise = str(rule.premise) if rule.conditions else "otherwise"
    words = term_label if len({c.variable for c in rule.conclusions}) == 1 else str
    text = f"{number}: {premise} → {', '.join(map(words, rule.conclusions))}"
    if rule.is_start:
        text = f"{number}: {rule.text(is_printed=True)}"
    elif rule.conclusions[0].relation:
        text = f"{number}: {premise} → {rule.conclusion_text(is_printed=True, names_output=names_output)}"
    first, *rest = textwrap.wrap(cut(text, 10 * width), width)
    return "\n".join([first, cut(" ".join(rest), width)] if rest else [first])


def term_label(condition: Condition) -> str:
    """A condition without its variable."""
    words = condition.hedges if condition.relation not in RUNS else (condition.relation,)
    return " ".join((*["not"] * condition.negated, *words, ", ".join((condition.term, *condition.others))))


def effect_label(rule: Rule) -> str:
    """A rule's effect in short: ``+27``, or ``× 1.2`` with any class before it."""
    effect = rule.conclusions[0]
    amount = number_text(float(f"{rule.effect:.5g}"))
    if effect.relation == "add":
        return amount if rule.is_start or amount.startswith("-") else f"+{amount}"
    return f"{effect.term}: " * (effect.relation == "odds") + "× " * (not rule.is_start) + amount


def listed_axes(ax: Sequence[Axes] | Axes) -> list[Axes]:
    """One axes, or a sequence or a grid of them, as a list."""
    return [ax] if isinstance(ax, Axes) else list(np.ravel(np.array(ax, dtype=object)))


def canvas(ax: Axes | None, width: float = 6.4, height: float = 3.4) -> Axes:
    """The given axes or new ones, with no frame at the top and right."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def name_axes(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Label the axes with text that may be long."""
    ax.set_xlabel(wrap(x, 50), **PLAIN)
    ax.set_ylabel(wrap(y, 32), **PLAIN)
    ax.set_title(wrap(title, 60), size="medium", **PLAIN)


def name_categories(axis: Any, names: Sequence[str], room: int = 56) -> None:
    """Put a name at each of 0, 1, ... on an axis, upright where they would take over ``room`` characters."""
    labels = [cut(name, 22) for name in names]
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels), default=0) > room
    axis.set_ticks(range(len(labels)), labels, size="small", rotation=90 * crowded, **PLAIN)


def name_dates(axis: Any, variable: Variable) -> None:
    """Mark an axis with dates, if the variable is a trend. Matplotlib also counts days since 1970."""
    if variable.date_part == "trend":
        ticks = AutoDateLocator(minticks=3, maxticks=7)
        axis.set_major_locator(ticks)
        axis.set_major_formatter(ConciseDateFormatter(ticks))


def name_peaks(ax: Axes, peaks: Mapping[str, float]) -> None:
    """Put each term's name above the axes at its peak. One that would touch its neighbour goes a line higher."""
    low, high = ax.get_xlim()
    places = np.clip(list(peaks.values()), low, high)
    ends = [-np.inf] * len(peaks)
    labels = []
    for name, place in zip(peaks, (places - low) / (high - low), strict=True):
        label = cut(name, 16)
        reach = 0.012 * (len(label) + 1)
        line = next(line for line, end in enumerate(ends) if end <= place - reach)
        ends[line] = place + reach
        labels.append(label + "\n" * line)
    top = ax.secondary_xaxis("top")
    top.set_xticks(places, labels, size="small", **PLAIN)
    top.spines[:].set_visible(False)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """A legend beside the axes, where it hides nothing."""
    labels = [wrap(name, 24) for name in names]
    if len(labels) > _MOST_LISTED:
        blank = plt.Line2D([], [], linestyle="none")
        shown = _MOST_LISTED - 1
        handles = [*handles[:shown], blank]
        labels = [*labels[:shown], f"and {len(labels) - shown} more"]
    # Matplotlib drops a label that starts with an underscore, so the texts go in afterwards.
    box = ax.legend(handles, ["-"] * len(labels), loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    box.set_frame_on(False)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
