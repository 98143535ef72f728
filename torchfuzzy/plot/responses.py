"""How an output changes with one input or two."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from torchfuzzy.data import encoding
from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import reading, style, trajectories
from torchfuzzy.spec import System, Variable


def _chosen(system: System, name: Any) -> tuple[Variable, slice, list[str]]:
    """The output that ``name`` or its class belongs to, its columns in the result, and the classes among them."""
    output = system.outputs[0]
    if name is not None:
        name = encoding.label(name)
        owners = [other for other in system.outputs if other.is_categorical and name in other.terms]
        if owners and all(other.name != name for other in system.outputs):
            place = reading.columns_of(system, owners[0]).start + list(owners[0].terms).index(name)
            return owners[0], slice(place, place + 1), [name]
        output = reading.find(system.outputs, name, "output or class")
    return output, reading.columns_of(system, output), list(output.terms) if output.is_categorical else []


def _means(model: Mamdani, rows: Tensor, moved: Sequence[Variable], points: Tensor, columns: slice) -> np.ndarray:
    """The mean result over ``rows`` with the moved inputs set to each point. Rows that give NaN are left out."""
    places = [model.input_names.index(variable.name) for variable in moved]
    means = []
    for part in points.split(max(1, 8192 // len(rows))):
        x = rows.repeat(len(part), 1, 1)
        x[:, :, places] = part.unsqueeze(1)
        values = reading.evaluate(model, x.flatten(0, 1))[:, columns]
        means.append(torch.from_numpy(values).unflatten(0, (len(part), -1)).nanmean(1))
    return torch.cat(means).numpy()


def _note(system: System, moved: int, data: Any) -> str:
    if len(system.inputs) == moved:
        return ""
    return "Other inputs at their default or midpoint" if data is None else "Other inputs averaged over the data"


def _quantity(output: Variable, classes: list[str]) -> str:
    return f"Probability of {classes[0] if len(classes) == 1 else output.name}" if classes else output.name


def response(model: Mamdani, variable: str, data: Any = None, output: Any = None, ax: Axes | None = None) -> Axes:
    """Draw an output against one input. A categorical output has a line for each class.

    Args:
        model: The rule base.
        variable: The input to move over its range.
        data: Rows for the other inputs. The curve is the mean over up to 100 of them, the partial dependence.
            Without data, each other input is at its default, or else its midpoint or first category.
        output: An output's name, or a class for its probability alone. By default the first output.
        ax: Where to draw. By default, on a new figure.
    """
    system = reading.system_of(model)
    moved = reading.find(system.inputs, variable, "input")
    found, columns, classes = _chosen(system, output)
    x = reading.grid(moved, 201)
    values = _means(model, reading.background(system, data), [moved], x.unsqueeze(1), columns)
    ax = style.canvas(ax)
    lines = []
    for place, y in enumerate(values.T):
        if moved.is_categorical:
            look = style.stroke(place) | {"linestyle": "none", "marker": "os^Dv"[place % 5], "markersize": 8}
            lines += ax.plot(range(len(y)), y, **look)
        else:
            lines += ax.plot(x.numpy(), y, **style.stroke(place))
    if moved.is_categorical:
        style.name_categories(ax.xaxis, list(moved.terms))
    style.name_dates(ax.xaxis, moved)
    ax.set_xlim((-0.5, len(x) - 0.5) if moved.is_categorical else moved.range)
    if classes:
        ax.set_ylim(-0.02, 1.02)
    if len(classes) > 1:
        style.legend(ax, lines, classes)
    ax.grid(color=style.GREY, linewidth=0.5)
    style.name_axes(ax, moved.name, _quantity(found, classes), _note(system, 1, data))
    return ax


def _likeliest(ax: Axes, x: np.ndarray, y: np.ndarray, values: np.ndarray, classes: list[str]) -> None:
    """Regions by class, each with its name written inside it."""
    best = np.ma.masked_array(values.argmax(2), np.isnan(values[..., 0]))
    colours = ListedColormap([to_rgba(style.stroke(place)["color"], 0.5) for place in range(len(classes))])
    ax.pcolormesh(x, y, best, cmap=colours, vmin=-0.5, vmax=len(classes) - 0.5, rasterized=True)
    for place in np.unique(best.compressed()):
        inside = (best == place).filled(False)
        if min(inside.shape) > 12 and not inside.all():
            ax.contour(x, y, inside.astype(float), [0.5], colors="black", linewidths=0.6)
        # Peeling the region's edge away leaves its roomiest part.
        while (core := sliding_window_view(np.pad(inside, 1), (3, 3)).all((2, 3))).any():
            inside = core
        cells = np.argwhere(inside)
        row, column = cells[len(cells) // 2]
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 2}
        name = style.wrap(classes[place], 16)
        ax.text(x[column], y[row], name, ha="center", va="center", size="small", bbox=box, **style.PLAIN)


def surface(
    model: Mamdani,
    x: str,
    y: str,
    data: Any = None,
    output: Any = None,
    ax: Axes | None = None,
    *,
    trajectory: Any = None,
) -> Axes:
    """Draw an output over two inputs as a heat map, which is blank where the model gives NaN.

    Args:
        model: The rule base.
        x: The input along the bottom.
        y: The input up the side.
        data: Rows for the other inputs, as in :func:`response`.
        output: An output's name, or a class for its probability. By default the first output.
            A categorical output shows its likeliest class.
        ax: Where to draw. By default, on a new figure.
        trajectory: A path to draw on the surface: ``(steps, 2)`` values of ``x`` and ``y``, or a DataFrame with those
            columns. A step beyond a range is drawn at its edge.
    """
    system = reading.system_of(model)
    moved = [reading.find(system.inputs, name, "input") for name in (x, y)]
    if x == y:
        raise FuzzyError(f"A surface needs two different inputs. For {x!r} alone, use response.")
    found, columns, classes = _chosen(system, output)
    path = None if trajectory is None else trajectories.points_of(trajectory, x, y)
    rows = reading.background(system, data)[: None if len(system.inputs) > 2 else 1]
    grids = [reading.grid(variable, 101 if len(rows) == 1 else 51) for variable in moved]
    values = _means(model, rows, moved, torch.cartesian_prod(*grids), columns)
    values = values.reshape(len(grids[0]), len(grids[1]), -1).swapaxes(0, 1)
    across, up = (np.arange(len(g)) if v.is_categorical else g.numpy() for v, g in zip(moved, grids, strict=True))
    ax = style.canvas(ax, 6, 4.4)
    if len(classes) > 1:
        _likeliest(ax, across, up, values, classes)
    else:
        heights = np.ma.masked_invalid(values[..., 0])
        mesh = ax.pcolormesh(across, up, heights, cmap="viridis", rasterized=True)
        if classes:
            mesh.set_clim(0, 1)
        ax.figure.colorbar(mesh, ax=ax).set_label(style.wrap(_quantity(found, classes), 40), **style.PLAIN)
    for axis, variable in zip((ax.xaxis, ax.yaxis), moved, strict=True):
        if variable.is_categorical:
            style.name_categories(axis, list(variable.terms))
        style.name_dates(axis, variable)
    if path is not None:
        trajectories.draw(ax, path)
    ax.grid(False)
    style.name_axes(ax, x, y, _note(system, 2, data))
    return ax
