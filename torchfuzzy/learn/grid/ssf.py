"""SSF: a grid of rules, pruned by support, on a partition tuned by annealing.

Tong, Chen, Huang and Lv, Computer Engineering and Applications 57(16), 2021.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.conclusions import MAX_UNKNOWNS
from torchfuzzy.learn.edit.annealing import Progress, Schedule, anneal_centres, neighbours
from torchfuzzy.learn.edit.pruning import check_limits
from torchfuzzy.learn.grid.cells import best_cells, check_width
from torchfuzzy.learn.grid.extract import CellRules, as_targets, chunks, extract_rules, grid_model
from torchfuzzy.learn.grid.refit import refitted
from torchfuzzy.learn.grid.scoring import Scorer
from torchfuzzy.learn.grid.sizing import SIZING_ROWS, choose_sizes
from torchfuzzy.learn.partition import Partition, even_partition
from torchfuzzy.nn import Mamdani

SEARCH_ENTRIES = 2**19
"""Rows times corners that score one candidate. A larger table is searched on a seeded sample."""

DEFAULT_MAX_RULES = 200
MAX_SOLVED_RULES = 256
"""The most rules that a search solves for in each candidate. With more, it scores the cells' means."""

SOLVED_ROWS = 4096


class Fitted(NamedTuple):
    """A model, and the loss that the search held at the start and after each draw."""

    model: Mamdani
    history: list[float]


def _half_of_wang_mendel(partition: Partition, x: Tensor) -> int:
    """Half the cells that are some row's best match, and at least one input's terms."""
    return max(min(len(x), max(partition.sizes)), len(best_cells(partition, x)[0].unique()) // 2)


def ssf(
    x: Tensor,
    y: Tensor,
    terms: int | Sequence[int] | None = None,
    *,
    conjunction: str = "einstein",
    reextract: bool = True,
    support: str = "mass",
    threshold: float | None = None,
    max_rules: int | None = None,
    refit: bool = False,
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
    many stay as there are cells that are some row's best match. ``refit`` solves the conclusions by least
    squares, where the paper takes each cell's mean.

    Without ``terms``, a grid that has a cap is made to suit it: held-out rows choose each input's terms, and
    leave some inputs out. The cap is ``max_rules``, or 200 with ``refit`` or where more would stay by default.
    """
    check_width(x.shape[-1])
    check_limits(threshold, max_rules)
    partition = even_partition(x, terms, input_names)
    y = as_targets(y, x).T
    shuffled = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
    is_capped = max_rules is not None
    if threshold is None and max_rules is None:
        max_rules = _half_of_wang_mendel(partition, x)
        if terms is None and (refit or max_rules > DEFAULT_MAX_RULES):
            max_rules = DEFAULT_MAX_RULES
            is_capped = True

    def scorer_on(partition: Partition, rows: Tensor, fixed: CellRules | None, solves: bool) -> Scorer:
        return Scorer(partition, x[rows], y[rows], conjunction, support, threshold or 0.0, max_rules, fixed, solves)

    def pruned_rules(partition: Partition) -> CellRules:
        rules = extract_rules(partition, x, y, conjunction, support=support).pruned(threshold or 0.0, max_rules)
        if refit and len(rules) > MAX_UNKNOWNS:
            raise FuzzyError(f"refit solves for at most {MAX_UNKNOWNS:,} rules, not {len(rules):,}. Lower max_rules.")
        return rules

    def concluded(partition: Partition, rules: CellRules) -> CellRules:
        return refitted(rules, chunks(partition, x, y, conjunction, len(rules))) if refit else rules

    if terms is None and is_capped:
        sizes = choose_sizes(scorer_on(partition, shuffled[:SIZING_ROWS], None, refit))
        partition = even_partition(x, sizes, input_names)
    fixed = None if reextract else concluded(partition, pruned_rules(partition))
    solves = refit and reextract and len(pruned_rules(partition)) <= MAX_SOLVED_RULES
    searched = max(1024, SEARCH_ENTRIES // partition.corners)
    sample = shuffled[: min(searched, SOLVED_ROWS) if solves else searched].sort().values
    scorer = scorer_on(partition, sample, fixed, solves)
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
    rules = concluded(partition, pruned_rules(partition) if fixed is None else fixed)
    return Fitted(grid_model(partition, rules, x, y, conjunction, names=output_names), found.history)
