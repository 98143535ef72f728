"""What annealing and pruning did in training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from torchfuzzy.errors import FuzzyError
from torchfuzzy.plot import style


def _entries(source: Any) -> list[Any]:
    history = getattr(source, "history_", getattr(source, "history", source))
    try:
        entries = list(history)
    except TypeError:
        raise FuzzyError(f"{type(source).__name__} has no history. Pass a callback or a history, after fit.") from None
    if not entries:
        raise FuzzyError("The history is empty, so there is nothing to draw. Train first.")
    return entries


def _by_layer(records: list[Any], key: str, callback: str) -> dict[str, list[Any]]:
    layers: dict[str, list[Any]] = {}
    for record in records:
        if not isinstance(record, Mapping) or key not in record:
            raise FuzzyError(f"This is not the history of a {callback} callback.")
        layers.setdefault(record["layer"], []).append(record)
    return layers


def annealing_history(history: Any, ax: Axes | None = None) -> Axes:
    """Draw the loss that annealing held after each draw, and the best so far.

    A callback's searches lie end to end, with a gap between two where gradient steps were taken.

    Args:
        history: An estimator's ``history_``, a ``SimulatedAnnealing`` callback, or that callback's ``history``.
        ax: Where to draw. By default, on a new figure.
    """
    entries = _entries(history)
    searches = {"": [entries]}
    if isinstance(entries[0], Mapping):
        layers = _by_layer(entries, "search", "SimulatedAnnealing")
        searches = {name: [record["search"] for record in records] for name, records in layers.items()}
    ax = style.canvas(ax)
    lines = []
    names = []
    for place, (layer, runs) in enumerate(searches.items()):
        losses = [np.array([*map(float, run), np.nan]) for run in runs]
        held = np.concatenate(losses)[:-1]
        best = np.concatenate([np.minimum.accumulate(run) for run in losses])[:-1]
        draws = np.cumsum(~np.isnan(held)) - 1
        lines += ax.plot(draws, held, **style.stroke(place) | {"linewidth": 1, "alpha": 0.55})
        lines += ax.plot(draws, best, **style.stroke(place))
        names += [f"{layer}: {kind}" if len(searches) > 1 else kind for kind in ("held", "best so far")]
    style.legend(ax, lines, names)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    style.name_axes(ax, "Draw", "Loss", "Annealing")
    return ax


def pruning_history(history: Any, ax: Axes | None = None) -> Axes:
    """Draw the number of active rules by epoch, before and after each edit, with a line for each layer.

    Args:
        history: A ``SupportPruning`` or ``RuleMerging`` callback, or its ``history``.
        ax: Where to draw. By default, on a new figure.
    """
    layers = _by_layer(_entries(history), "rules_before", "SupportPruning")
    ax = style.canvas(ax)
    lines = []
    for place, records in enumerate(layers.values()):
        epochs = [0, *(record["epoch"] for record in records for _ in range(2))]
        counts = [records[0]["rules_before"], *(record[key] for record in records for key in ("rules_before", "rules"))]
        lines += ax.plot(epochs, counts, drawstyle="steps-post", marker="o", markevery=(2, 2), **style.stroke(place))
    if len(layers) > 1:
        style.legend(ax, lines, list(layers))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set_ylim(0, 1.08 * ax.dataLim.ymax)
    style.name_axes(ax, "Epoch", "Active rules", "Pruning")
    return ax
