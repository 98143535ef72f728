"""One variable's terms."""

from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani, memberships
from torchfuzzy.plot import reading, style
from torchfuzzy.spec import Effect, Factor, Linear, Variable

_MOST_NAMED_VALUES = 6
_MOST_CORNERS = 400
"""Beyond this many, corners are closer than the eye can tell, and curves keep to even steps."""


def curves(variable: Variable) -> tuple[Tensor, dict[str, Tensor]]:
    """Points over the range, and the memberships there of each term that has a shape."""
    shapes = reading.shapes_of(variable)
    low, high = variable.range
    corners = list({value for term in shapes.values() for value in term.parameters if low < value < high})
    if len(corners) > _MOST_CORNERS:
        corners = []
    x = torch.cat([reading.grid(variable, 401), torch.tensor(corners, dtype=torch.float64)]).unique()
    if not shapes:
        return x, {}
    values = memberships(Variable(variable.name, variable.range, shapes), x)
    return x, dict(zip(shapes, values.T, strict=True))


def _categories(variable: Variable, values: np.ndarray | None, ax: Axes | None) -> Axes:
    heights = [1 if values is None else int((values == term.middle).sum()) for term in variable.terms.values()]
    ax = style.canvas(ax)
    ax.bar(range(len(heights)), heights, 0.6, color=style.BLUE)
    style.name_categories(ax.xaxis, list(variable.terms))
    style.name_axes(ax, variable.name, "Membership" if values is None else "Rows")
    return ax


def terms(model: Mamdani, variable: str, data: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a variable's terms, over the histogram of its data.

    A single output value is an upright line, and categories are bars that count their rows.

    Args:
        model: The rule base.
        variable: The name of an input or an output.
        data: A DataFrame, an array or tensor in the model's order, or the variable's column alone.
        ax: Where to draw. By default, on a new figure.
    """
    system = reading.system_of(model)
    found = reading.find(system.inputs + system.outputs, variable, "variable")
    values = None if data is None else reading.column_of(system, found, data)
    if found.is_categorical:
        return _categories(found, values, ax)
    if any(isinstance(term, Effect | Factor) for term in found.terms.values()):
        raise FuzzyError(f"{found.name!r} is made of the rules' effects, and has no terms to draw. Use effects.")
    x, shapes = curves(found)
    if values is not None and len(values) and found.clamp and found in system.inputs:
        # Beyond its range, a clamped input keeps the degrees that it has at the end.
        x = torch.cat([x[:1].clamp_max(values.min()), x, x[-1:].clamp_min(values.max())])
        shapes = {name: torch.cat([heights[:1], heights, heights[-1:]]) for name, heights in shapes.items()}
    drawn = {name: term for name, term in found.terms.items() if not isinstance(term, Linear)}
    ax = style.canvas(ax)
    handles: list[Any] = []
    names: list[str] = []
    if values is not None and len(values):
        counts, edges = np.histogram(values, int(np.clip(np.sqrt(len(values)), 8, 40)))
        handles = [ax.stairs(0.9 * counts / counts.max(), edges, fill=True, color=style.GREY)]
        names = ["data"]
    # Many single values say more by where they stand than by a list of their names.
    is_comb = not shapes and len(drawn) > _MOST_NAMED_VALUES
    for place, name in enumerate(sorted(drawn, key=lambda name: drawn[name].middle)):
        across = x.numpy() if name in shapes else np.full(2, drawn[name].middle)
        up = shapes[name].numpy() if name in shapes else np.arange(2)
        look = {"color": style.BLUE, "linewidth": 1.2} if is_comb else style.stroke(place)
        (line,) = ax.plot(across, up, label=name, **look)
        if not is_comb or not place:
            handles.append(line)
            names.append("rules' values" if is_comb else name)
    if not drawn:
        note = "Its terms are linear functions of the inputs" if found.terms else "No rule uses this variable"
        ax.text(0.5, 0.95, note, transform=ax.transAxes, ha="center", va="center")
        ax.update_datalim([(end, 0) for end in found.range])
    if handles:
        style.legend(ax, handles, names)
    style.name_dates(ax.xaxis, found)
    ax.margins(x=0.01)
    ax.set_ylim(0, 1.05)
    style.name_axes(ax, found.name, "Membership")
    return ax
