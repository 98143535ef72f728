"""SSF: a grid of rules, pruned by support, on a partition tuned by annealing.

Tong, Chen, Huang and Lv, Computer Engineering and Applications 57(16), 2021.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.learn.edit.annealing import Progress, Schedule, anneal_centres, neighbours
from torchfuzzy.learn.edit.pruning import check_limits
from torchfuzzy.learn.grid.cells import best_cells, check_width, contributions
from torchfuzzy.learn.grid.extract import CellRules, as_targets, cell_sums, extract_rules, grid_model, rules_from_sums
from torchfuzzy.learn.partition import Partition, even_partition
from torchfuzzy.nn import Mamdani

SEARCH_ENTRIES = 2**19
"""Rows times corners that score one candidate. A larger table is searched on a seeded sample."""


@dataclass
class Scorer:
    """The training error of candidate centres, as a share of the targets' variance.

    Without ``rules``, they are extracted and pruned anew for each candidate.
    """

    partition: Partition
    x: Tensor
    y: Tensor
    conjunction: str = "einstein"
    support: str = "mass"
    threshold: float = 0.0
    max_rules: int | None = None
    rules: CellRules | None = None

    def __post_init__(self) -> None:
        self.columns = self.partition.columns(self.x)
        targets = as_targets(self.y, self.x)
        # From 0 to 1, the squares of the targets neither overflow nor vanish.
        low, high = targets.aminmax(dim=1, keepdim=True)
        span = (high - low).where(high > low, 1.0)
        self.targets = (targets - low) / span
        self.scaled_rules = self.rules and replace(self.rules, centres=(self.rules.centres - low) / span)
        self.mean = self.targets.mean(1, keepdim=True)
        self.variance = self.targets.var(1, correction=0).where((high > low)[:, 0], 1.0)

    def __call__(self, centres: Tensor) -> float:
        if (centres.diff() == 0).any():  # in a range only a few floats wide
            return math.inf
        given = contributions(replace(self.partition, centres=centres), self.columns, self.conjunction)
        rules = self.scaled_rules
        if rules is None:
            rules = rules_from_sums(given.cells, cell_sums(given, self.targets, self.support), len(self.x))
            rules = rules.pruned(self.threshold, self.max_rules)
        errors = rules.predict(given, self.mean) - self.targets
        return float((errors.square().mean(1) / self.variance).mean())


class Fitted(NamedTuple):
    """A model, and the loss that the search held at the start and after each draw."""

    model: Mamdani
    history: list[float]


def ssf(
    x: Tensor,
    y: Tensor,
    terms: int | None = None,
    *,
    conjunction: str = "einstein",
    reextract: bool = True,
    support: str = "mass",
    threshold: float | None = None,
    max_rules: int | None = None,
    schedule: Schedule | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Fitted:
    """Learn a pruned grid of rules from ``x`` ``(rows, inputs)`` and ``y``, in their own units.

    The paper's variants are the four settings of ``conjunction`` (``"einstein"`` or ``"product"``) and
    ``reextract``, which redoes extraction and pruning for each candidate partition.

    Rules with a support below ``threshold`` go, and at most ``max_rules`` stay. With neither given, half as
    many stay as there are cells that are some row's best match.
    """
    check_width(x.shape[-1])
    check_limits(threshold, max_rules)
    partition = even_partition(x, terms, input_names)
    y = as_targets(y, x).T
    if threshold is None and max_rules is None:
        max_rules = max(min(len(x), max(partition.sizes)), len(best_cells(partition, x)[0].unique()) // 2)

    def pruned_rules(partition: Partition) -> CellRules:
        return extract_rules(partition, x, y, conjunction, support=support).pruned(threshold or 0.0, max_rules)

    fixed = None if reextract else pruned_rules(partition)
    sample = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
    sample = sample[: max(1024, SEARCH_ENTRIES >> x.shape[1])].sort().values
    scorer = Scorer(partition, x[sample], y[sample], conjunction, support, threshold or 0.0, max_rules, fixed)
    ranges = partition.ranges
    found = anneal_centres(
        partition.centres,
        lambda centres: neighbours(centres, ranges),
        scorer,
        schedule,
        seed=seed,
        progress=progress,
    )
    partition = replace(partition, centres=found.centres).rounded()
    rules = pruned_rules(partition) if fixed is None else fixed
    return Fitted(grid_model(partition, rules, x, y, conjunction, names=output_names), found.history)
