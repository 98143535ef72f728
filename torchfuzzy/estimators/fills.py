"""The values that stand in for gaps."""

import math
from dataclasses import replace

import numpy as np

from torchfuzzy.data.column_types import MIN_SHARED_ROWS
from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators.rows import Rows
from torchfuzzy.learn.partition import check_scale
from torchfuzzy.spec import Variable

_MOST_ROWS = 50_000
_MOST_CLASSES = 30


def _standardised(y: np.ndarray) -> np.ndarray:
    """Targets, or an indicator for each of the commonest classes, with mean 0 and spread 1: ``(rows, columns)``."""
    targets = y if y.ndim == 2 else y[:, None] == np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES]
    targets = targets.astype(float)
    extent = np.ptp(targets, axis=0)
    targets = (targets - targets.min(0)) / np.where(extent > 0, extent, 1)  # so that no square overflows
    spread = targets.std(0)
    return (targets - targets.mean(0)) / np.where(spread > 0, spread, 1)


def _resembling_value(column: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float | None:
    """The quantile whose rows resemble those with a gap, if their targets clearly differ from the median's."""
    gaps = np.flatnonzero(np.isnan(column))
    bins = min(9, (len(column) - len(gaps)) // 10)
    if len(gaps) < 5 or bins < 3:
        return None
    targets = _standardised(y)
    known = np.flatnonzero(~np.isnan(column))
    known = known[np.argsort(column[known], kind="stable")]
    values = column[known]
    groups = []
    for part in np.array_split(values, bins - 1 + bins % 2):
        # Ties belong together, or the order of the rows would shape the groups.
        rows = known[np.searchsorted(values, part[0]) : np.searchsorted(values, part[-1], side="right")]
        groups.append((float(part[len(part) // 2]), rows))
    means = [np.average(targets[rows], 0, weights[rows]) for _, rows in groups]
    wanted = np.average(targets[gaps], 0, weights[gaps])
    middle = len(groups) // 2
    middle_rows = groups[middle][1]
    error = np.sqrt(targets[gaps].var(0) / len(gaps) + targets[middle_rows].var(0) / len(middle_rows))
    if (np.abs(wanted - means[middle]) <= 3 * error + 1e-9).all():
        return None
    nearest = np.square(np.array(means) - wanted).sum(1).argmin()
    return groups[nearest][0]


def _number_fill(name: str, column: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The median or :func:`_resembling_value`. Unless many rows share it, it keeps two digits of the spread."""
    known = column[~np.isnan(column)]
    if not len(known):
        return 0.0
    low, median, high = np.quantile(known, [0.05, 0.5, 0.95], method="nearest").tolist()
    check_scale(name, low, high)
    resembling = _resembling_value(column, y, weights)
    value = median if resembling is None else resembling
    if (known == value).sum() >= MIN_SHARED_ROWS and float(f"{value:.6g}") == value:
        return value
    spread = high - low or abs(value) or 1.0
    return round(value, 1 - math.floor(math.log10(spread))) + 0.0


def _category_fill(variable: Variable, column: np.ndarray, weights: np.ndarray, *, is_ordered: bool) -> float:
    """The commonest category, or the middle one of those that have an order."""
    codes = [term.middle for term in variable.terms.values()]
    places = np.searchsorted(np.sort(codes), column)
    is_known = np.isin(column, codes)
    totals = np.bincount(places[is_known], weights[is_known], len(codes))
    place = np.searchsorted(totals.cumsum(), totals.sum() / 2) if is_ordered else totals.argmax()
    return sorted(codes)[place]


def with_fills(inputs: list[Variable], rows: Rows, ordered: list[str]) -> list[Variable]:
    """``inputs``, each with a default. One that has no gap in ``rows`` warns of a later one."""
    some = np.arange(len(rows.x))
    if len(some) > _MOST_ROWS:
        some = np.random.default_rng(0).choice(some, _MOST_ROWS, replace=False)
    y = rows.y[some]
    weights = rows.weights[some]
    filled = []
    for variable, column in zip(inputs, rows.x.T, strict=True):
        if np.isinf(column).any():
            raise FuzzyError(f"Column {variable.name!r} holds an infinity. Replace it with a number or leave it empty.")
        if variable.default is not None:
            filled.append(variable)
            continue
        if variable.is_categorical:
            default = _category_fill(variable, column[some], weights, is_ordered=variable.name in ordered)
        else:
            default = _number_fill(variable.name, column[some], y, weights)
        filled.append(replace(variable, default=default, warn_if_missing=not np.isnan(column).any()))
    return filled
