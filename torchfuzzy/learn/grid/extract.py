"""Rules from the cells of a partition that rows occupy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.checks import check_tensors
from torchfuzzy.learn.grid.cells import Contributions, contributions, strides
from torchfuzzy.learn.partition import Partition, check_scale
from torchfuzzy.learn.ranks import gathered
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Clause, Condition, Rule, Term, Triangle, Variable
from torchfuzzy.spec.names import default_names, rounded, rounded_range, value_name

CHUNK_ENTRIES = 2**21
"""Rows times corners that are worked on at once."""


@dataclass(frozen=True)
class CellRules:
    """One rule for each of some cells.

    Attributes:
        cells: The cells' numbers, sorted.
        support: Each rule's share of the rows.
        centres: ``(outputs, rules)``, the mean target of the rows in each cell, weighted by contribution.
    """

    cells: Tensor
    support: Tensor
    centres: Tensor

    def __len__(self) -> int:
        return len(self.cells)

    def pruned(self, threshold: float = 0.0, max_rules: int | None = None) -> CellRules:
        """The at most ``max_rules`` best supported rules that reach ``threshold``, and always the best one."""
        count = max(1, min(int((self.support >= threshold).sum()), max_rules or len(self)))
        kept = self.support.topk(count, sorted=False).indices.sort().values
        return CellRules(self.cells[kept], self.support[kept], self.centres[:, kept])

    def at_cells(self, values: Tensor, cells: Tensor) -> Tensor:
        """``values`` ``(count, rules)`` at each of the sorted ``cells``, with 0 for a cell that has no rule."""
        place = torch.searchsorted(cells, self.cells).clamp(max=len(cells) - 1)
        return values.new_zeros(len(values), len(cells)).index_add_(1, place, values * (cells[place] == self.cells))

    def predict(self, given: Contributions, default: Tensor) -> Tensor:
        """The centre average ``(outputs, rows)``, with ``default`` where no rule fires."""
        by_cell = self.at_cells(torch.cat([torch.ones_like(self.centres[:1]), self.centres]), given.cells)
        weight, *sums = (given.gather_corners(row).mul_(given.degree).sum(0) for row in by_cell)
        return torch.where(weight > 0, torch.stack(sums) / weight, default)


def cell_sums(given: Contributions, targets: Tensor, support: str) -> Tensor:
    """For each cell: its support times the rows, its total contribution, and that times each target."""
    check_choice("support", support, ("mass", "rows"))
    mass = given.sum_by_cell(given.degree)
    counted = mass if support == "mass" else given.sum_by_cell(given.degree.sign())
    return torch.stack([counted, mass, *(given.sum_by_cell(given.degree * target) for target in targets)])


def rules_from_sums(cells: Tensor, sums: Tensor, rows: int) -> CellRules:
    """The rules of the occupied cells."""
    occupied = sums[1].nonzero()[:, 0]
    sums = sums.gather(1, occupied.expand(len(sums), -1))
    return CellRules(cells.index_select(0, occupied), sums[0] / rows, sums[2:] / sums[1])


def as_targets(y: Tensor, x: Tensor) -> Tensor:
    """``y`` as ``(outputs, rows)`` in float64, on the device of ``x``."""
    check_tensors(y=y)
    if len(y) != len(x):
        raise FuzzyError(f"There are {len(x)} rows of inputs but {len(y)} targets.")
    if not y.isfinite().all():
        raise FuzzyError("The target has empty or infinite values. Leave those rows out.")
    return (y.flatten(1).T if y.dim() > 1 else y[None]).detach().to(x.device, torch.float64).contiguous()


def chunks(
    partition: Partition, x: Tensor, y: Tensor, conjunction: str, width: int = 1
) -> Iterator[tuple[Contributions, Tensor]]:
    """The rows' contributions and targets, as many at once as leave room for ``width`` numbers a row."""
    size = max(1, CHUNK_ENTRIES // max(partition.corners, width, x.shape[1]))
    for rows, targets in zip(x.split(size), as_targets(y, x).split(size, 1), strict=True):
        yield contributions(partition, partition.columns(rows), conjunction), targets


def _merged(parts: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    cells, slot = torch.cat([cells for cells, _ in parts]).unique(return_inverse=True)
    sums = torch.cat([sums for _, sums in parts], 1)
    return cells, sums.new_zeros(len(sums), len(cells)).index_add_(1, slot, sums)


def extract_rules(
    partition: Partition,
    x: Tensor,
    y: Tensor,
    conjunction: str = "einstein",
    *,
    support: str = "mass",
    distributed: bool = False,
) -> CellRules:
    """One rule for each occupied cell.

    Args:
        partition: The inputs' terms.
        x: Inputs, ``(rows, inputs)``.
        y: Targets, ``(rows,)`` or ``(rows, outputs)``.
        conjunction: The t-norm that gives a row's contribution to a cell.
        support: ``"mass"`` is a rule's mean contribution, and ``"rows"`` the share of rows that contribute.
        distributed: Whether each rank of ``torch.distributed`` holds some of the rows.
    """
    parts: list[tuple[Tensor, Tensor]] = []
    for given, targets in chunks(partition, x, y, conjunction):
        parts.append((given.cells.cpu(), cell_sums(given, targets, support).cpu()))
        # Merging only when the cells have doubled keeps the sorting linear in the rows.
        if sum(len(cells) for cells, _ in parts) > 2 * len(parts[0][0]):
            parts = [_merged(parts)]
    cells, sums = _merged(gathered(_merged(parts), distributed))
    return rules_from_sums(cells.to(x.device), sums.to(x.device), sum(gathered(len(x), distributed)))


def output_variable(name: str, target: Tensor) -> Variable:
    """A target's variable, still with no terms. Its mean is the default."""
    low = float(target.min())
    high = float(target.max())
    check_scale(name, low, high)
    span = high - low or abs(low) * 1e-6 or 1.0
    ends = (low, high) if low < high else (low - span / 2, high + span / 2)
    return Variable(name, rounded_range(*ends), default=rounded(float(target.mean()), span))


def output_variables(targets: Tensor, names: Sequence[str] | None) -> list[Variable]:
    """An :func:`output_variable` for each row of ``targets``."""
    names = names or default_names("y", len(targets))
    if len(names) != len(targets):
        raise FuzzyError(f"There are {len(names)} names for {len(targets)} targets.")
    return list(map(output_variable, names, targets, strict=False))


def _with_triangles(variable: Variable, centres: Sequence[float], half_widths: Sequence[float]) -> Variable:
    """``variable`` with a triangle on each centre, named by its value."""
    terms: dict[str, Term] = {}
    taken: Counter[str] = Counter()
    for centre, half_width in zip(centres, half_widths, strict=True):
        name = value_name(centre, variable.span)
        taken[name] += 1
        points = (rounded(centre + side * half_width, variable.span) for side in (-1, 0, 1))
        terms[name if taken[name] == 1 else f"{name} [{taken[name]}]"] = Triangle(*points)
    return replace(variable, terms=terms)


def premises(partition: Partition, cells: Tensor) -> list[Clause]:
    """The conditions of each numbered cell."""
    scales = [
        ([Condition(variable.name, term) for term in variable.terms], stride)
        for variable, stride in zip(partition.variables(), strides(partition), strict=True)
        if variable.terms
    ]
    return [
        Clause("and", tuple(scale[cell // stride % len(scale)] for scale, stride in scales)) for cell in cells.tolist()
    ]


def grid_model(
    partition: Partition,
    rules: CellRules,
    x: Tensor,
    y: Tensor,
    conjunction: str = "einstein",
    *,
    names: Sequence[str] | None = None,
) -> Mamdani:
    """The model of ``rules``, best supported first.

    Each conclusion is a triangle on the rule's centre, as wide as the mean deviation of its rows' targets.
    """
    sums = rules.centres.new_zeros(len(rules.centres) + 1, len(rules))
    for given, targets in chunks(partition, x, y, conjunction):
        centres = rules.at_cells(rules.centres, given.cells)
        gaps = torch.stack(
            [(target - given.gather_corners(row)).abs() for target, row in zip(targets, centres, strict=True)]
        )
        found = torch.stack([given.sum_by_cell(given.degree * gap) for gap in (1, *gaps)])
        sums += CellRules(given.cells, found[0], found).at_cells(found, rules.cells)
    order = rules.support.argsort(descending=True, stable=True)
    half_widths = (sums[1:] / sums[0]).nan_to_num(0.0)[:, order].tolist()
    parts = zip(output_variables(as_targets(y, x), names), rules.centres[:, order].tolist(), half_widths, strict=True)
    outputs = [_with_triangles(*part) for part in parts]
    conclusions = zip(*([Condition(v.name, term) for term in v.terms] for v in outputs), strict=True)
    built = list(map(Rule, premises(partition, rules.cells[order]), conclusions, strict=False))
    return Mamdani(
        partition.variables(), outputs, built, conjunction, defuzzifier="center_average", dtype=torch.float64
    )
