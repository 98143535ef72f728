"""Two models side by side."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import reading, style, trajectories
from torchfuzzy.plot.responses import surface
from torchfuzzy.plot.variables import terms
from torchfuzzy.spec import Effect, Factor, System

_TITLES = ("Before", "After")


def _shown(systems: list[System], x: str | None, y: str | None, output: str | None) -> tuple[str, str, str]:
    """The names of the two inputs and of the output, which both models must have."""
    names = [variable.name for variable in systems[0].inputs]
    if len(names) < 2:
        raise FuzzyError("A comparison draws a surface over two inputs. For a model with one, use response and terms.")
    x = next(name for name in names if name != y) if x is None else x
    y = next(name for name in names if name != x) if y is None else y
    output = systems[0].outputs[0].name if output is None else output
    if x == y:
        raise FuzzyError(f"A comparison needs two different inputs, not {x!r} twice.")
    for system, title in zip(systems, _TITLES, strict=True):
        try:
            for name in (x, y):
                reading.find(system.inputs, name, "input")
            reading.find(system.outputs, output, "output")
        except FuzzyError as error:
            raise FuzzyError(f"{title}: {error}") from None
    return x, y, output


def _grid(ax: Sequence[Axes] | None, rows: int) -> np.ndarray:
    """``(rows, 2)`` axes."""
    if ax is None:
        heights = [3.0] + [1.0] * (rows - 1)
        return plt.subplots(rows, 2, figsize=(10.5, 2.7 + 1.6 * rows), height_ratios=heights, layout="constrained")[1]
    listed = style.listed_axes(ax)
    if len(listed) != 2 * rows:
        raise FuzzyError(f"This comparison needs {rows} rows of 2 axes, but got {len(listed)} axes.")
    return np.array(listed, dtype=object).reshape(rows, 2)


def comparison(
    before: Mamdani,
    after: Mamdani,
    trajectory: Any = None,
    *,
    x: str | None = None,
    y: str | None = None,
    output: str | None = None,
    ax: Sequence[Axes] | None = None,
) -> np.ndarray:
    """Draw two models side by side: their surfaces on one colour scale, over the terms of both inputs and the output.

    Args:
        before: The model on the left. Tuning changes a model in place, so take a ``copy.deepcopy`` of it first.
        after: The model on the right.
        trajectory: The inputs' path, ``(steps, 2)``, to draw on both surfaces; or a pair of paths, one for each.
        x: The input along the bottom. By default the first.
        y: The input up the side. By default the second. Any others are at their default or midpoint.
        output: The output's name. By default the first.
        ax: Where to draw: 4 rows of 2 axes, or 3 for an additive output, which has no terms. By default, a new figure.

    Returns:
        The axes, with a column for each model.
    """
    systems = [reading.system_of(model) for model in (before, after)]
    if before is after:
        raise FuzzyError("Both are the same model, since tuning changes it in place. Take a copy.deepcopy of it first.")
    x, y, output = _shown(systems, x, y, output)
    paths = list(trajectory) if trajectories.is_pair(trajectory) else [trajectory] * 2
    paths = [None if path is None else trajectories.points_of(path, x, y) for path in paths]
    results = [term for system in systems for term in reading.find(system.outputs, output, "output").terms.values()]
    names = [x, y] + [output] * (not any(isinstance(term, Effect | Factor) for term in results))
    grid = _grid(ax, 1 + len(names))
    for model, path, title, (top, *rest) in zip((before, after), paths, _TITLES, grid.T, strict=True):
        surface(model, x, y, output=output, ax=top, trajectory=path)
        top.set_title(f"{title}\n{top.get_title()}".strip())
        for name, own in zip(names, rest, strict=True):
            terms(model, name, ax=own)
            _name_terms(own)
    _share_colours(grid[0])
    for left, right in grid[1:]:
        ends = [*left.get_xlim(), *right.get_xlim()]
        for own in (left, right):
            own.set_xlim(min(ends), max(ends))
    return grid


def _name_terms(ax: Axes) -> None:
    """Names over the terms' peaks, in place of a legend, which is taller than these axes."""
    legend = ax.get_legend()
    if legend is None:
        return
    legend.remove()
    if len(legend.get_texts()) < len(ax.lines):
        return
    peaks = {}
    for line in ax.lines:
        across, up = np.asarray(line.get_xydata()).T
        top = across[up == up.max()]
        peaks[str(line.get_label())] = (top[0] + top[-1]) / 2
    style.name_peaks(ax, peaks)


def _share_colours(pair: Sequence[Axes]) -> None:
    meshes = [ax.collections[0] for ax in pair if ax.collections[0].colorbar]
    ends = [end for mesh in meshes if np.ma.count(mesh.get_array()) for end in mesh.get_clim()]  # type: ignore[arg-type]
    for mesh in meshes if ends else ():
        mesh.set_clim(min(ends), max(ends))
