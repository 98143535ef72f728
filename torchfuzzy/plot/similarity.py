"""The heat map of rule similarity."""

import math

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from torch.nn.functional import max_pool2d

from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import reading
from torchfuzzy.similarity import rule_similarity
from torchfuzzy.spec import Rule

_MOST_DESCRIBED = 10
"""Up to this many rules, rows show their conditions and cells their values."""
_MOST_NUMBERED = 25
"""Up to this many rules, each has a tick."""
_MOST_CELLS = 1000
"""Beyond this many rules, a cell stands for a block of them and shows its most alike pair."""
_LINE = 32
"""Characters in a line of a row's label."""


def _label(rule: Rule) -> str:
    """A rule's conditions, one a line, cut to fit beside a row."""
    lines = [str(condition) for condition in rule.conditions] or ["start" if rule.is_start else "otherwise"]
    if len(lines) > 2:
        lines = [lines[0], f"and {len(lines) - 1} more"]
    elif len(lines) == 2:
        lines[1] = f"and {lines[1]}"
    half = _LINE // 2
    return "\n".join(line if len(line) <= _LINE else f"{line[: half - 1]}…{line[-half:]}" for line in lines)


def similarity_matrix(model: Mamdani, method: str = "geometric_mean", ax: Axes | None = None) -> Axes:
    """Draw how alike each two active rules are, on a fixed scale from 0 to 1.

    Rules are numbered from 1, in the order of ``model.rules``.

    Args:
        model: The rule base.
        method: One of :data:`torchfuzzy.similarity.METHODS`.
        ax: Where to draw. By default, on a new figure.
    """
    rules = reading.system_of(model, needs_rules=True).rules
    count = len(rules)
    with torch.no_grad():
        pairs = rule_similarity(model, method).unsqueeze(0)
    values = max_pool2d(pairs, math.ceil(count / _MOST_CELLS), ceil_mode=True)[0].cpu().double().numpy()
    described = count <= _MOST_DESCRIBED
    if ax is None:
        _, ax = plt.subplots(figsize=(8 if described else 6.8, 5.6), layout="compressed")

    image = ax.imshow(values, cmap="viridis", vmin=0, vmax=1, extent=(0.5, count + 0.5, count + 0.5, 0.5))
    # Smoothing would dim a single similar pair among hundreds of rules.
    image.set_interpolation("none")
    ax.figure.colorbar(image, ax=ax, label="Similarity")
    ax.set(title=f"Rule similarity ({method.replace('_', ' ')})", xlabel="Rule", ylabel="" if described else "Rule")
    ax.grid(False)

    ticks = list(range(1, count + 1))
    if count > _MOST_NUMBERED:
        steps = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(1, count)
        ticks = [1, *(int(step) for step in steps if 1 < step <= count)]
    ax.set_xticks(ticks)
    ax.set_yticks(ticks)
    ax.tick_params(labelsize="small")
    if described:
        labels = [f"{number}: {_label(rule)}" for number, rule in enumerate(rules, 1)]
        ax.set_yticklabels(labels, parse_math=False, usetex=False)
        for (row, column), value in np.ndenumerate(values):
            colour = "black" if value > 0.45 else "white"
            ax.text(column + 1, row + 1, f"{value:.2f}", color=colour, ha="center", va="center", size="small")
    return ax
