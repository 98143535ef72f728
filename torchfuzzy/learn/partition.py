"""Triangular partitions of a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.checks import check_tensors
from torchfuzzy.limits import MAX_SPAN, MIN_SPAN
from torchfuzzy.spec import Term, Trapezoid, Triangle, Variable
from torchfuzzy.spec.names import default_names, ordered_names, rounded, rounded_range

MOST_DEFAULT_TERMS = 9
_TAIL_ROWS = 10
_TAIL_SHARE = 0.03


def check_scale(name: str, low: float, high: float) -> None:
    """Refuse a column whose values are too large, or too close together, to compute with in float64."""
    if max(-low, high) > MAX_SPAN or 0 < high - low < MIN_SPAN:
        raise FuzzyError(
            f"Column {name!r} runs from {low:.3g} to {high:.3g}. Rescale it, so that its values are within "
            f"{MAX_SPAN:g} of zero and span at least {MIN_SPAN:g}."
        )


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The smallest and largest value, leaving out those so far away that they would squeeze the rest."""
    low, high = np.quantile(values, [0.05, 0.95], method="nearest").tolist()
    if high > low:
        values = values[(values >= low - 1.5 * (high - low)) & (values <= high + 1.5 * (high - low))]
    return float(values.min()), float(values.max())


def _real_range(values: np.ndarray) -> tuple[float, float]:
    """:func:`usual_range`, and the far values too on a side where they are too many to be mistakes."""
    low, high = usual_range(values)
    fewest = max(_TAIL_ROWS, _TAIL_SHARE * len(values))
    below = values[values < low]
    above = values[values > high]
    if len(below) >= fewest:
        low = usual_range(below)[0]
    if len(above) >= fewest:
        high = usual_range(above)[1]
    return low, high


def column_variable(
    name: str, column: np.ndarray, *, fills: bool, classes: np.ndarray | None = None
) -> tuple[Variable, np.ndarray]:
    """A column's variable, still with no terms, and the values that it has.

    Its median stands in for gaps if it ``fills`` them, as every column of a table with any gap does. The range
    reaches the median of each of the rows' ``classes``, however rare.
    """
    if np.isinf(column).any():
        raise FuzzyError(f"Column {name!r} holds an infinity. Replace it with a number or leave it empty.")
    known = column[~np.isnan(column)]
    values = known if len(known) else np.zeros(1)
    low, high = _real_range(values)
    for label in np.unique(classes[~np.isnan(column)]) if classes is not None else ():
        middle = float(np.nanmedian(column[classes == label]))
        low = min(low, middle)
        high = max(high, middle)
    check_scale(name, low, high)
    if low == high:
        margin = max(0.5, abs(low) * 1e-6)
        low -= margin
        high += margin
    span = high - low
    fill_value = rounded(float(np.median(values)), span) if fills else None
    return Variable(name, rounded_range(low, high), default=fill_value), values


def with_partition(variable: Variable, centres: Sequence[float]) -> Variable:
    """``variable`` with one triangle on each centre, whose feet are its neighbours. The ends are shoulders."""
    points = sorted(set(centres))
    if len(points) < 2:
        return replace(variable, terms={})
    low = min(variable.range[0], points[0])
    high = max(variable.range[1], points[-1])
    first: Term = Trapezoid(low, low, *points[:2]) if low < points[0] else Triangle(low, *points[:2])
    last: Term = Trapezoid(points[-2], points[-1], high, high)
    last = last if points[-1] < high else Triangle(points[-2], high, high)
    shapes = [first, *(Triangle(*points[i : i + 3]) for i in range(len(points) - 2)), last]
    return replace(variable, terms=dict(zip(ordered_names(len(points)), shapes, strict=True)))


def default_terms(rows: int, inputs: int) -> int:
    """Terms for each input of a grid: about a dozen rows for each cell, within 3 to 9."""
    return min(MOST_DEFAULT_TERMS, max(3, round((rows / 12) ** (1 / max(1, inputs)))))


@dataclass(frozen=True)
class Partition:
    """Centres ``(inputs, terms)`` in the data's units, each row sorted and padded with infinity.

    An input with one centre is constant or left out, and no rule names it.
    """

    axes: tuple[Variable, ...]
    centres: Tensor

    @property
    def sizes(self) -> list[int]:
        """The number of terms of each input."""
        return self.centres.isfinite().sum(1).tolist()

    @property
    def corners(self) -> int:
        """The number of cells around a row."""
        return 1 << sum(size > 1 for size in self.sizes)

    @property
    def ranges(self) -> Tensor:
        """Each input's range, ``(inputs, 2)``."""
        return self.centres.new_tensor([variable.range for variable in self.axes])

    def variables(self) -> list[Variable]:
        """The input variables, with their terms."""
        rows = zip(self.axes, self.centres.tolist(), self.sizes, strict=True)
        return [with_partition(variable, centres[:size]) for variable, centres, size in rows]

    def rounded(self) -> Partition:
        """The same partition with the digits that print, as long as that keeps its centres apart."""
        rows = []
        for variable, row, size in zip(self.axes, self.centres.tolist(), self.sizes, strict=True):
            short = [rounded(centre, variable.span) for centre in row[:size]]
            rows.append(short + row[size:] if len(set(short)) == size else row)
        return replace(self, centres=self.centres.new_tensor(rows))

    def columns(self, x: Tensor) -> Tensor:
        """``x`` as ``(inputs, rows)``, with gaps filled."""
        fills = self.centres.new_tensor([[variable.default or 0.0] for variable in self.axes])
        columns = x.detach().T.to(self.centres).contiguous()
        return torch.where(columns.isnan(), fills, columns)

    def locate(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        """For each value, the term just below it and its membership in the next; both ``(inputs, rows)``."""
        inner = self.centres[:, 1:-1].where(self.centres[:, 2:].isfinite(), torch.inf)
        lower = torch.searchsorted(inner.contiguous(), columns, right=True)
        widths = self.centres.diff().nan_to_num(torch.inf, torch.inf).clamp_min(torch.finfo(columns.dtype).tiny)
        return lower, ((columns - self.centres.gather(1, lower)) / widths.gather(1, lower)).clamp_(0, 1)


def _term_counts(terms: int | Sequence[int], inputs: int) -> list[int]:
    """The terms of each input."""
    if isinstance(terms, int | np.integer) and 2 <= terms <= 64:
        return [int(terms)] * inputs
    counts = list(terms) if isinstance(terms, list | tuple | np.ndarray) else []
    if len(counts) != inputs or not all(isinstance(count, int | np.integer) and 1 <= count <= 64 for count in counts):
        raise FuzzyError(
            f"terms must be a whole number from 2 to 64, or one from 1 to 64 for each of the {inputs} inputs, "
            f"not {terms!r}."
        )
    return counts


def even_partition(
    x: Tensor, terms: int | Sequence[int] | None = None, names: Sequence[str] | None = None
) -> Partition:
    """Split each column of ``x`` evenly into ``terms`` triangles, by default :func:`default_terms`.

    ``terms`` may give a number for each column, where 1 leaves it out. A column with fewer distinct values gets one
    term on each.

    >>> even_partition(torch.tensor([[0.0, 0.0], [3.0, 1.0], [10.0, 1.0]]), 3).centres.tolist()
    [[0.0, 5.0, 10.0], [0.0, 1.0, inf]]
    """
    check_tensors(x=x)
    if x.dim() != 2 or not x.numel():
        raise FuzzyError(f"The table is empty: it has shape {tuple(x.shape)}, and needs rows and columns.")
    counts = _term_counts(default_terms(*x.shape) if terms is None else terms, x.shape[1])
    names = names or default_names("x", x.shape[1])
    if len(names) != x.shape[1]:
        raise FuzzyError(f"There are {len(names)} names for {x.shape[1]} columns.")
    axes = []
    centres = torch.full((x.shape[1], max(2, *counts)), torch.inf, dtype=torch.float64)
    has_gaps = bool(x.isnan().any())
    for index, (name, count) in enumerate(zip(names, counts, strict=True)):
        variable, values = column_variable(name, x[:, index].double().numpy(force=True), fills=has_gaps)
        distinct = np.unique(values if np.ptp(values) == 0 else values.clip(*variable.range))
        points = distinct if len(distinct) < count else np.linspace(*variable.range, count)
        centres[index, : len(points)] = torch.from_numpy(points)
        axes.append(variable)
    return Partition(tuple(axes), centres.to(x.device)).rounded()
