"""The input variables that some rows imply, with the values that stand in for gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from torchfuzzy.estimators.rows import Rows
from torchfuzzy.learn.growing.targets import mean_and_spread
from torchfuzzy.learn.partition import column_variable
from torchfuzzy.spec import Variable
from torchfuzzy.spec.names import rounded

_ROWS_FOR_DEFAULTS = 50_000
_CLASSES_FOR_DEFAULTS = 30


def _fill_value(column: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float | None:
    """The quantile whose rows resemble those with a gap, if their targets clearly differ from the median's."""
    gaps = np.flatnonzero(np.isnan(column))
    bins = min(9, (len(column) - len(gaps)) // 10)
    if len(gaps) < 5 or bins < 3:
        return None
    targets = y if y.ndim == 2 else y[:, None] == np.argsort(-np.bincount(y), kind="stable")[:_CLASSES_FOR_DEFAULTS]
    centre, spread = mean_and_spread(targets.astype(float), weights)
    targets = (targets - centre) / spread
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


def input_variables(names: Sequence[str], rows: Rows, settled: Mapping[str, Variable]) -> list[Variable]:
    """A variable for each column. If the table has any gap, every one has a default."""
    has_gaps = bool(np.isnan(rows.x).any())
    variables = []
    some = rows.sample(_ROWS_FOR_DEFAULTS, 0) if has_gaps else rows
    for place, name in enumerate(names):
        found, _ = column_variable(name, np.ascontiguousarray(rows.x[:, place]), fills=has_gaps)
        variable = settled.get(name, found)
        if has_gaps and (name not in settled or variable.default is None):
            value = _fill_value(some.x[:, place], some.y, some.weights)
            default = float(np.clip((found.default or 0.0) if value is None else value, *variable.range))
            variable = replace(variable, default=rounded(default, variable.span))
        variables.append(variable)
    return variables
