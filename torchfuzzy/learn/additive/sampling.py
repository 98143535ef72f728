"""How much each row counts, and which rows a large table is searched on."""

import numpy as np

_MOST_REPEATS = 10


def are_repeats(weights: np.ndarray) -> bool:
    """Whether weights count rows. Small whole ones do, and any others only say which rows matter more."""
    return bool((weights == weights.round()).all() and weights.mean() <= _MOST_REPEATS)


def row_counts(weights: np.ndarray) -> np.ndarray:
    """How many rows each stands for."""
    return weights if are_repeats(weights) else 1.0 * (weights > 0)


def sample(y: np.ndarray, size: int, seed: int, *, are_classes: bool) -> tuple[np.ndarray, np.ndarray]:
    """About ``size`` rows, and how many rows each stands for. Rare classes and extreme targets are all kept.

    ``y`` is ``(rows,)``. Each stratum gives the same number of rows, or all that it has.
    """
    if len(y) <= size:
        return np.arange(len(y)), np.ones(len(y))
    if are_classes:
        strata = y.astype(int)
        quotas = np.ones(strata.max() + 1)
    else:
        low, high = np.quantile(y, [0.01, 0.99])
        strata = np.where(y < low, 1, np.where(y > high, 2, 0))
        quotas = np.array([1.0, 0.03, 0.03])
    totals = np.bincount(strata, minlength=len(quotas))
    levels = np.geomspace(1, len(y), 400)[:, None] * quotas
    taken = np.minimum(totals, np.ceil(levels)).astype(int)
    taken = taken[np.searchsorted(taken.sum(1), size).clip(max=len(taken) - 1)]
    generator = np.random.default_rng(seed)
    parts = [generator.choice(np.flatnonzero(strata == own), count, replace=False) for own, count in enumerate(taken)]
    rows = generator.permutation(np.concatenate(parts))
    return rows, (totals / taken.clip(1))[strata[rows]]
