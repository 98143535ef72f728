"""How the rules arrive at one prediction."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from torchfuzzy.analysis.explanation import ADDITIVE_DEFUZZIFIERS, Splitter, rest_name
from torchfuzzy.data import encoding
from torchfuzzy.errors import FuzzyError
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.inference.firing.hedging import Hedging
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import reading, style
from torchfuzzy.plot.variables import curves
from torchfuzzy.spec import Condition, Linear, System, Variable

_MOST_BARS = 24
_MOST_OUTPUTS = 4


def _strongest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the ``count`` largest values, in their own order."""
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _height(labels: Sequence[str]) -> float:
    return max(2.8, 1.1 + len(labels) * (0.36 if any("\n" in label for label in labels) else 0.26))


def _bars(ax: Axes, labels: Sequence[str], values: np.ndarray) -> None:
    """Level bars from the top down, each with its value."""
    bars = ax.barh(range(len(values)), values, 0.65, color=[style.RED if v < 0 else style.BLUE for v in values])
    ax.bar_label(bars, [f"{v:.3g}" if abs(v) < 1000 else f"{v:,.0f}" for v in values], padding=3, size="small")
    ax.set_yticks(range(len(labels)), labels, size="small", **style.PLAIN)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(max(1, len(labels)) - 0.4, -0.6)
    low = np.nanmin([0, *values])
    high = np.nanmax([0, *values])
    room = 0.25 * (high - low) or 1
    ax.set_xlim(low - room * (low < 0), high + room)


def _levels(system: System, output: Variable, firing: Tensor) -> tuple[list[Condition], Tensor]:
    """The conclusions about an output that fire, and how strongly after their hedges."""
    found = [
        (place, conclusion)
        for place in (firing > output.cutoff).nonzero()[:, 0].tolist()
        for conclusion in system.rules[place].conclusions
        if conclusion.variable == output.name
    ]
    hedging = Hedging([c.hedges for _, c in found]).to(firing.dtype, firing.device)
    return [c for _, c in found], hedging(firing[[place for place, _ in found]].unsqueeze(1))


def _sets(ax: Axes, system: System, output: Variable, firing: Tensor) -> None:
    """The implied sets of the strongest rules, over the aggregate of all."""
    (x, shapes) = curves(output)
    method = system.method(output)
    conclusions, levels = _levels(system, output, firing)
    outlines = np.ravel([np.append(heights.numpy(), np.nan) for heights in shapes.values()])  # one line, with gaps
    ax.plot(np.tile(np.append(x.numpy(), np.nan), len(shapes)), outlines, color="#BBBBBB", linewidth=0.8)
    if conclusions:
        whole = torch.stack([1 - shapes[c.term] if c.negated else shapes[c.term] for c in conclusions])
        implied = NORMS[method.implication].pair(whole, levels)
        ax.fill_between(x.numpy(), NORMS[method.aggregation].reduce(implied).numpy(), color=style.BLUE, alpha=0.25)
        ax.plot(
            x.numpy(),
            implied[_strongest(levels[:, 0].numpy(), _MOST_BARS)].T.numpy(),
            color=style.BLUE,
            linewidth=1.2,
            label="implied",
        )
    if len(shapes) <= 9:
        peaks = [float(x[heights == heights.max()].mean()) for heights in shapes.values()]
        names = [style.wrap(name, max(6, 40 // max(1, len(shapes)))) for name in shapes]
        top = ax.secondary_xaxis("top")
        top.set_xticks(peaks, names, size="small", **style.PLAIN)
        top.spines[:].set_visible(False)


def _values(ax: Axes, system: System, output: Variable, firing: Tensor, row: Tensor) -> None:
    """A stem at each rule's value, as tall as its strength."""
    conclusions, levels = _levels(system, output, firing)
    ends = torch.tensor([variable.range for variable in system.inputs], dtype=row.dtype)
    defaults = row.new_tensor([np.nan if v.default is None else v.default for v in system.inputs])
    row = row.where(~row.isnan(), defaults)
    row = row.clamp(*ends.T).where(torch.tensor([variable.clamp for variable in system.inputs]), row)
    x, shapes = curves(output)
    values = []
    for conclusion, level in zip(conclusions, levels[:, 0], strict=True):
        term = output.terms[conclusion.term]
        if isinstance(term, Linear):
            values.append(float(row @ row.new_tensor(term.numbers[:-1])) + term.middle)
        elif system.method(output).defuzzifier == "tsukamoto" and conclusion.term in shapes:
            values.append(float(x[(shapes[conclusion.term] - level).abs().argmin()]))
        else:
            values.append(term.middle)
    ax.vlines(values, 0, levels[:, 0].numpy(), color=style.BLUE)
    ax.plot(values, levels[:, 0].numpy(), "o", color=style.BLUE, label="values")
    ax.update_datalim([(end, 0) for end in output.range])
    ax.autoscale_view()


def _steps(ax: Axes, parts: np.ndarray, system: System, output: Variable) -> None:
    """A waterfall from the start to the result, with a step for each rule that has a part."""
    places = np.flatnonzero(np.nan_to_num(parts))
    steps = parts[places]
    ends = steps.cumsum()
    ax.use_sticky_edges = False
    ax.barh(range(len(steps)), steps, 0.65, ends - steps, color=[style.RED if s < 0 else style.BLUE for s in steps])
    labels = [str(place + 1) if place < len(system.rules) else rest_name(output) for place in places]
    ax.set_yticks(range(len(labels)), labels, size="small")
    ax.set_ylim(max(1, len(labels)) - 0.4, -0.6)
    ax.axvline(parts.sum(), color="black", linestyle="--", linewidth=1.5, label="result")


def _result(ax: Axes, model: Mamdani, output: Variable, firing: Tensor, row: Tensor, result: np.ndarray) -> None:
    system = model.system
    name = style.cut(output.name, 30)
    is_missing = np.isnan(result[0])
    if output.is_categorical:
        classes = list(output.terms)
        shown = _strongest(result, 12)
        _bars(ax, [style.wrap(classes[place], 16) for place in shown], result[shown].round(3))
        ax.set_xlim(0, 1.2)
        ax.set_xticks([0, 0.5, 1])
        answer = style.cut(classes[int(result.argmax())], 24)
        style.name_axes(ax, "Probability", title=f"{name}: {'no result' if is_missing else answer}")
        return
    if system.method(output).defuzzifier == "additive":
        _steps(ax, Splitter(model, output.name, None)(row.unsqueeze(0))[0][0], system, output)
        style.name_axes(ax, output.name, "Rule", f"{name}: no result" if is_missing else f"{name} = {result[0]:,.6g}")
        return
    if system.method(output).integrates:
        _sets(ax, system, output, firing)
    else:
        _values(ax, system, output, firing, row)
    if not is_missing:
        ax.axvline(result[0], color=style.RED, linestyle="--", linewidth=2, label="result")
    ax.set_ylim(bottom=0)
    style.name_axes(ax, output.name, "Strength", f"{name}: no result" if is_missing else f"{name} = {result[0]:.5g}")


def rule_viewer(model: Mamdani, row: Any, ax: Sequence[Axes] | None = None, *, output: str | None = None) -> list[Axes]:
    """Draw each rule's firing for one row and, beside it, how that gives each output.

    An output shows the clipped or scaled terms and their aggregate, or else the rules' values at their strengths,
    with the result as a dashed line. An additive output shows the steps from its start to the result, and a
    categorical one its probabilities. Of more than 24 rules, the strongest are listed.

    Args:
        model: The rule base.
        row: A dict, a Series, a DataFrame of one row, or a tensor.
        ax: One axes for the firing, and then one for each output. By default, a new figure.
        output: The one output to show. By default the first four.

    Returns:
        The axes, in the order of ``ax``.
    """
    system = reading.system_of(model, needs_rules=True)
    outputs = system.outputs[:_MOST_OUTPUTS] if output is None else (reading.find(system.outputs, output, "output"),)
    x = reading.row_of(system, row)
    with torch.no_grad():
        firing = model.firing(reading.placed(model, x))[0].cpu().double()
    result = reading.evaluate(model, x)[0]
    listed = np.arange(len(firing))
    if system.is_additive:  # The weight of a rule for classes is its effect, and a start always holds.
        firing = firing / firing.new_tensor([rule.weight or 1.0 for rule in system.rules])
        listed = np.flatnonzero([not rule.is_start for rule in system.rules])
    shown = listed[_strongest(firing.numpy()[listed], _MOST_BARS)]
    labels = [style.rule_label(p + 1, system.rules[p], names_output=len(system.outputs) > 1) for p in shown]
    if ax is None:
        height = max(_height(labels), 2.2 * len(outputs))
        # A long list of rules would stretch the outputs, so spare height stays empty.
        spare = height - 3.6 * len(outputs)
        figure = plt.figure(figsize=(11.5, height), layout="constrained")
        heights = [3.6] * len(outputs) + [spare] * (spare > 1)
        cells = figure.add_gridspec(len(heights), 2, height_ratios=heights)
        ax = [figure.add_subplot(cells[:, 0]), *(figure.add_subplot(cells[place, 1]) for place in range(len(outputs)))]
    axes = style.listed_axes(ax)
    if len(axes) != len(outputs) + 1:
        raise FuzzyError(f"rule_viewer needs {len(outputs) + 1} axes: one for the firing, and one for each output.")
    _bars(style.canvas(axes[0]), labels, firing.numpy()[shown])
    title = f"The strongest {len(shown)} of {len(listed)} rules" if len(shown) < len(listed) else "Rules"
    style.name_axes(axes[0], "Firing strength", title=title)
    for panel, variable in zip(axes[1:], outputs, strict=True):
        _result(style.canvas(panel), model, variable, firing, x[0], result[reading.columns_of(system, variable)])
    return axes


def contributions(
    model: Mamdani, row: Any, ax: Axes | None = None, *, output: str | None = None, label: Any = None
) -> Axes:
    """Draw each rule's part of one prediction, largest first. The bars sum to the prediction.

    The parts are those of :meth:`~torchfuzzy.Mamdani.explain`, so the output must be additive, a centre
    average or a softmax. Rules with no part are left out, and beyond 24 bars the smallest share one.

    Args:
        model: The rule base.
        row: A dict, a Series, a DataFrame of one row, or a tensor.
        ax: Where to draw. By default, on a new figure.
        output: Which output. By default the first.
        label: The class to explain. By default the likeliest.
    """
    system = reading.system_of(model, needs_rules=True)
    found = system.outputs[0] if output is None else reading.find(system.outputs, output, "output")
    if (defuzzifier := system.method(found).defuzzifier) not in ADDITIVE_DEFUZZIFIERS:
        raise FuzzyError(f"A result by {defuzzifier!r} is not a sum of the rules' parts. Use rule_viewer.")
    x = reading.row_of(system, row)
    parts = Splitter(model, found.name, label)(x)[0][0]
    if np.isnan(parts).any():
        raise FuzzyError("The model has no prediction for this row: an input is missing, or no rule fires.")
    order = [int(place) for place in np.argsort(-np.abs(parts), kind="stable") if parts[place]]
    shown = order if len(order) <= _MOST_BARS else order[: _MOST_BARS - 1]
    labels = [style.rule_label(p + 1, system.rules[p]) if p < len(system.rules) else rest_name(found) for p in shown]
    if found.is_categorical:  # One start holds the probability that all of them give together.
        starts = {place for place, rule in enumerate(system.rules) if rule.is_start}
        labels = ["at the start" if place in starts else text for place, text in zip(shown, labels, strict=True)]
    values = parts[shown]
    if rest := order[len(shown) :]:
        labels = [*labels, f"{len(rest)} other rules"]
        values = np.append(values, parts[rest].sum())
    quantity = found.name
    if found.is_categorical:
        best = list(found.terms)[int(reading.evaluate(model, x)[0, reading.columns_of(system, found)].argmax())]
        quantity = f"Probability of {best if label is None else encoding.label(label)}"
    ax = style.canvas(ax, 9, _height(labels))
    _bars(ax, labels, values)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.spines["left"].set_visible(False)
    style.name_axes(ax, "Part of the prediction", title=f"{style.cut(quantity, 40)} = {parts.sum():.5g}")
    return ax
