"""How a classifier's answers compare with the true classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from torchfuzzy.plot.style import BLUE, canvas, cut, name_axes, name_categories

MAX_GROUPS = 10
_ROWS_A_GROUP = 20


def calibration_points(probability: np.ndarray, happened: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group the rows by quantiles of ``probability``. Gives each group's mean of both arguments, and its rows."""
    groups = int(np.clip(len(probability) // _ROWS_A_GROUP, 2, MAX_GROUPS))
    edges = np.quantile(probability, np.linspace(0, 1, groups + 1)[1:-1])
    _, group = np.unique(np.searchsorted(edges, probability), return_inverse=True)
    rows = np.bincount(group)
    return np.bincount(group, probability) / rows, np.bincount(group, happened) / rows, rows


def calibration(probability: np.ndarray, happened: np.ndarray, event: str, ax: Axes | None = None) -> Axes:
    """How often ``event`` happened against its probability, with Wilson's 95% intervals. Both are ``(rows,)``."""
    ax = canvas(ax, 4.6, 4)
    predicted, observed, rows = calibration_points(probability, happened)
    z = 1.96
    middle = (observed + z**2 / (2 * rows)) / (1 + z**2 / rows)
    reach = z * np.sqrt(observed * (1 - observed) / rows + (z / (2 * rows)) ** 2) / (1 + z**2 / rows)
    low = min(predicted.min(), (middle - reach).min())
    high = max(predicted.max(), (middle + reach).max())
    ax.plot([low, high], [low, high], color="grey", linestyle="--", linewidth=1)
    ax.vlines(predicted, middle - reach, middle + reach, color=BLUE, alpha=0.4, linewidth=2)
    ax.plot(predicted, observed, color=BLUE, marker="o", linewidth=1.5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1))
    name_axes(ax, f"Predicted probability of {cut(event, 24)}", "Observed share")
    return ax


def confusion(counts: np.ndarray, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """``counts[actual, predicted]``, shaded by its share of the actual class."""
    ax = canvas(ax, 7, 7)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    ax.pcolormesh(range(len(names)), range(len(names)), shares, cmap="Blues", vmin=0, vmax=1, shading="nearest")
    ax.invert_yaxis()
    ax.set_aspect("equal")
    for actual, predicted in np.argwhere(counts).tolist():
        colour = "white" if shares[actual, predicted] > 0.6 else "black"
        text = str(counts[actual, predicted])
        size = min(10, 600 / len(names) / max(len(text), 2))
        ax.text(predicted, actual, text, color=colour, size=size, ha="center", va="center")
    name_categories(ax.xaxis, names)
    name_categories(ax.yaxis, names)
    name_axes(ax, "Predicted", "Actual")
    return ax
