"""Choices made on some of the rows: a sample of a large table, and the style that suits a small one."""

from collections.abc import Callable

import numpy as np

from torchfuzzy.learn.growing.fitting import Fit, Problem
from torchfuzzy.learn.growing.styles import FLEXIBLE, GENTLE, Style

SMALL_ROWS, FOLDS = 1000, 4


def sample(weights: np.ndarray, classes: np.ndarray | None, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """About ``size`` rows, in which heavy rows and rare classes are kept, and weights that undo that choice."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    chance = weights / weights.sum()
    if classes is not None:
        totals = np.bincount(classes, weights)
        chance = 0.75 * chance + 0.25 * weights / totals[classes] / np.count_nonzero(totals)
    chance = np.minimum(1, chance * size)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
    kept = weights[rows] / chance[rows]
    return rows, kept * (min(len(rows), weights.sum()) / kept.sum())


def choose_style(
    pose: Callable[[Style, np.ndarray, np.ndarray], Problem],
    search: Callable[[Problem], Fit],
    weights: np.ndarray,
    target: np.ndarray,
    seed: int,
) -> Style:
    """On a small table, the gentle style unless the flexible one does better in cross-validation."""
    if not 4 * FOLDS <= len(weights) <= SMALL_ROWS:
        return FLEXIBLE if len(weights) > SMALL_ROWS else GENTLE
    order = np.lexsort((np.random.default_rng(seed).random(len(target)), target))
    lead = 0.0
    for fold in range(FOLDS):
        held = order[fold::FOLDS]
        rest = np.setdiff1d(order, held)
        for sign, style in ((1, GENTLE), (-1, FLEXIBLE)):
            found, problem = search(pose(style, rest, weights[rest])), pose(style, held, weights[held])
            lead += sign * problem.head.loss(Fit(problem, found.premises, found.table, found.knots).predicted)
        if abs(lead) > 10 + 0.1 * weights[held].sum() * (fold + 1):
            break
    return FLEXIBLE if lead > 0 else GENTLE
