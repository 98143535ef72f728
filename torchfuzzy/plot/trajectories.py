"""The path that two inputs took, drawn over a surface."""

from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from torch import Tensor

from torchfuzzy.errors import FuzzyError


def _array(values: Any) -> np.ndarray:
    """Numbers on the host, from a tensor with or without a gradient, or from lists of such tensors."""
    if isinstance(values, Tensor):
        return values.detach().to("cpu", torch.float64).numpy()
    if isinstance(values, list | tuple):
        return np.array([_array(value) for value in values], dtype=float)
    return np.asarray(values, dtype=float)


def points_of(trajectory: Any, x: str, y: str) -> np.ndarray:
    """``(steps, 2)``, from that shape or from a DataFrame with the columns ``x`` and ``y``."""
    advice = f"A trajectory is (steps, 2), with {x!r} and then {y!r} at each step"
    if hasattr(trajectory, "columns") and all(isinstance(name, str) for name in trajectory.columns):
        if not {x, y} <= set(trajectory.columns):
            raise FuzzyError(f"The trajectory needs the columns {x!r} and {y!r}.")
        trajectory = trajectory[[x, y]]
    try:
        points = _array(trajectory)
    except TypeError, ValueError:
        raise FuzzyError(f"{advice}, all numbers.") from None
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise FuzzyError(f"{advice}, not {points.shape}.")
    return points


def is_pair(trajectory: Any) -> bool:
    """Whether this is two trajectories, and not one with two steps."""
    if isinstance(trajectory, Tensor | np.ndarray):
        return trajectory.ndim == 3 and len(trajectory) == 2
    if not isinstance(trajectory, list | tuple) or len(trajectory) != 2:
        return False
    first = trajectory[0]
    if isinstance(first, list | tuple):
        return bool(first) and (isinstance(first[0], list | tuple) or getattr(first[0], "ndim", 0) > 0)
    return first is None or getattr(first, "ndim", 0) > 1


def draw(ax: Axes, points: np.ndarray) -> None:
    """A line from a circle to a square. The axes keep their limits, and a note counts the steps beyond them."""
    lows, highs = np.array([ax.get_xlim(), ax.get_ylim()]).T
    beyond = int((~((points >= lows) & (points <= highs)).all(1)).sum())
    points = np.clip(points, lows, highs)
    outline = [withStroke(linewidth=3.2, foreground="black")]
    free: dict[str, Any] = {"clip_on": False, "scalex": False, "scaley": False, "zorder": 3}
    ax.plot(*points.T, color="white", linewidth=1.6, path_effects=outline, label="trajectory", **free)
    known = points[~np.isnan(points).any(1)]
    look: dict[str, Any] = {"linestyle": "none", "markeredgecolor": "black", "markersize": 7} | free
    ends = ax.plot(*known[:1].T, marker="o", color="white", label="start", **look)
    ends += ax.plot(*known[-1:].T, marker="s", color="#D55E00", label="end", **look)
    note = f"{beyond:,} of {len(points):,} steps are out of range" if beyond else None
    ax.legend(handles=ends, loc="best", ncols=2, fontsize="small", title=note, title_fontsize="small")
