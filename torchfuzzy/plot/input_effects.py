"""Each input's effect in an additive model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.truth import truth
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import reading, style
from torchfuzzy.spec import Rule, System, Variable

_COLUMNS = 3
_POINTS = 101
_MARGIN = 0.08
_SPREAD_ROWS = 200
_LEGEND = (
    "A rule that names several inputs shows in the panel of each. Lines and bars average it over {}.\n"
    "Shading: how far such rules can reach, where their other conditions hold or fail."
)


class Curve(NamedTuple):
    """An input's effect at some points, in logarithms where the rules multiply.

    ``mean`` averages the rules that also name other inputs over some rows. ``low`` and ``high`` bound it on any row.
    """

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _spread_rows(system: System) -> Tensor:
    """Seeded rows in which each input is spread evenly over its range or categories, ``(rows, inputs)``."""
    generator = torch.Generator().manual_seed(0)
    columns = []
    for variable in system.inputs:
        values = reading.grid(variable, _SPREAD_ROWS)
        columns.append(values[torch.randperm(_SPREAD_ROWS, generator=generator) * len(values) // _SPREAD_ROWS])
    return torch.stack(columns, 1)


def _points(variable: Variable) -> Tensor:
    """The categories, or even steps and every corner, with a margin that shows what happens beyond the range."""
    steps = reading.grid(variable, _POINTS)
    if variable.is_categorical:
        return steps
    corners = steps.new_tensor([number for term in variable.terms.values() for number in term.parameters])
    margins = steps[[0, -1]] + steps.new_tensor([-_MARGIN, _MARGIN]) * variable.span
    return torch.cat([steps, corners.clamp(*variable.range), margins]).unique()


def _effects(system: System, output: Variable) -> dict[str, dict[int, float]]:
    """For each class, or for ``""`` with numbers: the effect of each rule, by its place. Factors are logarithms."""
    found: dict[str, dict[int, float]] = {}
    for place, rule in enumerate(system.rules):
        for conclusion in rule.conclusions if rule.conditions else ():
            if conclusion.variable == output.name:
                own = found.setdefault(conclusion.term if output.is_categorical else "", {})
                own[place] = own.get(place, 0.0) + reading.effect_size(rule, conclusion, output)
    return found


def _most_truth(rule: Rule, variable: Variable, x: Tensor) -> Tensor:
    """A bound on the rule's truth at each value of one input, whatever the others are."""
    if not rule.is_conjunction:
        return torch.ones_like(x)
    return truth([variable], [c for c in rule.conditions if c.variable == variable.name], x.unsqueeze(1)).prod(1)


@torch.no_grad()
def _mean_truth(model: Mamdani, system: System, variable: Variable, x: Tensor, rows: Tensor) -> Tensor:
    """Each rule's mean truth over ``rows`` with one input set to each value, ``(values, rules)``."""
    moved = rows.repeat(len(x), 1, 1)
    moved[:, :, system.inputs.index(variable)] = x.unsqueeze(1)
    firing = model.firing(reading.placed(model, moved)).cpu().double().nanmean(1)
    return firing / firing.new_tensor([rule.weight or 1.0 for rule in system.rules])


def _curves(model: Mamdani, output: Variable, variable: Variable, rows: Tensor) -> dict[str, Curve]:
    """A curve for each class that the input's rules speak of, or one for a number."""
    system = model.system
    x = _points(variable)
    truths = _mean_truth(model, system, variable, x, rows)
    curves = {}
    for label, sizes in _effects(system, output).items():
        mean, low, high = torch.zeros(3, len(x), dtype=torch.float64)
        named = {place: {c.variable for c in system.rules[place].conditions} for place in sizes}
        places = [place for place in sizes if variable.name in named[place]]
        for place in places:
            part = sizes[place] * truths[:, place]
            reach = sizes[place] * _most_truth(system.rules[place], variable, x)
            is_shared = len(named[place]) > 1
            mean += part
            low += reach.clamp_max(0) if is_shared else part
            high += reach.clamp_min(0) if is_shared else part
        if places:
            curves[label] = Curve(mean.numpy(), low.numpy(), high.numpy())
    return curves


def _shown(values: Any, multiplies: bool) -> Any:
    return np.exp(values) if multiplies else values


def _draw_line(ax: Axes, x: np.ndarray, curve: Curve, colour: str, multiplies: bool) -> Any:
    ax.fill_between(x, _shown(curve.low, multiplies), _shown(curve.high, multiplies), color=colour, alpha=0.18, lw=0)
    return ax.plot(x, _shown(curve.mean, multiplies), color=colour, linewidth=2, label="effect")[0]


def _draw_bars(ax: Axes, x: np.ndarray, width: float, curve: Curve, colour: str, multiplies: bool) -> Any:
    low = _shown(curve.low, multiplies)
    neutral = _shown(0.0, multiplies)
    ax.bar(x, _shown(curve.high, multiplies) - low, width, bottom=low, color=colour, alpha=0.18)
    heights = _shown(curve.mean, multiplies) - neutral
    return ax.bar(x, heights, 0.7 * width, bottom=neutral, color=colour, label="effect")


def _panel(ax: Axes, variable: Variable, curves: dict[str, Curve], labels: list[str], multiplies: bool) -> None:
    x = _points(variable).numpy()
    handles = []
    for rank, (label, curve) in enumerate(curves.items()):
        colour = style.stroke(labels.index(label) if len(labels) <= len(style.COLOURS) else rank)["color"]
        if variable.is_categorical:
            width = 0.85 / len(curves)
            places = np.arange(len(x)) + (rank - (len(curves) - 1) / 2) * width
            handles.append(_draw_bars(ax, places, width, curve, colour, multiplies))
        else:
            handles.append(_draw_line(ax, x, curve, colour, multiplies))
    if variable.is_categorical:
        style.name_categories(ax.xaxis, list(variable.terms), room=36)
    else:
        ax.set_xlim(x[0], x[-1])
        style.name_dates(ax.xaxis, variable)
        style.name_peaks(ax, {name: term.middle for name, term in variable.terms.items()})
    if len(labels) > 1:
        style.legend(ax, handles, list(curves))
    ax.axhline(_shown(0.0, multiplies), color="black", linewidth=0.6, zorder=1)


def _scale(ax: Axes, low: float, high: float, multiplies: bool) -> None:
    """One scale for all panels. Factors are on a logarithmic one, where ×2 is as far up as ×0.5 is down."""
    room = 0.06 * (high - low) or 1.0
    if multiplies:
        ax.set_yscale("log")
        ticks = MaxNLocator(5) if high - low < 2 else LogLocator(subs=(1, 2, 5) if high - low < 6 else (1,))
        ax.yaxis.set_major_locator(ticks)
        ax.yaxis.set_minor_locator(NullLocator())
    text = "×{:g}" if multiplies else "{:+,g}"
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: text.format(value) if value else "0"))
    ax.set_ylim(_shown(low - room, multiplies), _shown(high + room, multiplies))


def _new_axes(variables: Sequence[Variable], has_data: bool, has_legends: bool) -> list[Axes]:
    columns = min(_COLUMNS, len(variables))
    rows = math.ceil(len(variables) / columns)
    height = 3.6 if any(len(variable.terms) > 5 for variable in variables) else 2.7
    figure = plt.figure(figsize=(max(8.5, (4 + has_legends) * columns), 0.6 + height * rows), layout="constrained")
    figure.supxlabel(_LEGEND.format("the data" if has_data else "the others' ranges"), size="small")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(len(variables))]


def effects(
    model: Mamdani,
    data: Any = None,
    ax: Sequence[Axes] | Axes | None = None,
    *,
    inputs: Sequence[str] | None = None,
    output: str | None = None,
) -> list[Axes]:
    """Draw what each input of an additive model adds or multiplies by, in panels that share one scale.

    A line, or a bar for each category, sums the rules that name the input. A rule that also names other inputs is an
    interaction, and shows in the panel of each: it counts by how true its other conditions are on average, and the
    shading is as far as such rules can reach. For classes, the effect is on the odds, with a colour for each class.

    Args:
        model: An additive model, such as a fitted estimator's ``model_``.
        data: Rows, up to 100 of which give that average. By default, each input is spread evenly over its range.
        ax: One axes for each input. By default, a new figure.
        inputs: The inputs to draw. By default, all that the rules name, with the widest effect first.
        output: Which output. By default the first.

    Returns:
        The axes, one for each input.
    """
    system = reading.system_of(model, needs_rules=True)
    if not system.is_additive:
        raise FuzzyError("Only an additive model has an effect for each input. For this one, use response.")
    system.check_unchained("A plot of effects")
    found = system.outputs[0] if output is None else reading.find(system.outputs, output, "output")
    rows = _spread_rows(system) if data is None else reading.background(system, data)
    chosen = [variable for variable in system.inputs if variable.terms]
    if inputs is not None:
        chosen = [reading.find(chosen, name, "input") for name in ([inputs] if isinstance(inputs, str) else inputs)]
    curves = {variable.name: _curves(model, found, variable, rows) for variable in chosen}
    lows = {name: min([0.0, *(curve.low.min() for curve in own.values())]) for name, own in curves.items()}
    highs = {name: max([0.0, *(curve.high.max() for curve in own.values())]) for name, own in curves.items()}
    if inputs is None:
        widths = {name: max(np.ptp(curve.mean) for curve in own.values()) for name, own in curves.items() if own}
        chosen = sorted((v for v in chosen if v.name in widths), key=lambda v: -widths[v.name])
    if not chosen:
        raise FuzzyError(f"No rule for {found.name!r} names an input, so there is nothing to draw.")
    labels = list(_effects(system, found))
    axes = _new_axes(chosen, data is not None, len(labels) > 1) if ax is None else style.listed_axes(ax)
    if len(axes) != len(chosen):
        raise FuzzyError(f"effects needs {len(chosen)} axes: one for each input. Choose fewer with inputs=.")
    multiplies = reading.multiplies(found)
    quantity = f"Effect on {found.name}"
    if found.is_categorical:
        quantity = f"Effect on the odds of {labels[0]}" if len(labels) == 1 else "Effect on a class's odds"
    for panel, variable in zip(axes, chosen, strict=True):
        _panel(style.canvas(panel), variable, curves[variable.name], labels, multiplies)
        _scale(panel, min(lows.values()), max(highs.values()), multiplies)
        style.name_axes(panel, variable.name, quantity)
    return axes
