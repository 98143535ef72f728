"""The conclusions of a grid's rules by least squares.

The centre average is ``y = Σ shareᵣ × centreᵣ``, which is linear in the centres. A cell's mean target is a blurred
estimate of its centre, since the rows around it also fire its neighbours.
"""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from torchfuzzy.learn.grid.cells import Contributions
from torchfuzzy.learn.grid.extract import CellRules

RIDGE = 0.1
"""How many rows' worth of pull keeps a centre where it was. It holds the rules that few rows fire."""


def _shares(rules: CellRules, given: Contributions) -> Tensor:
    """``(rules, rows)``: each rule's share of each row's firing. All are 0 in a row that fires none."""
    ranks = torch.arange(1, len(rules) + 1, device=rules.cells.device)
    places = given.gather_corners(rules.at_cells(ranks[None], given.cells)[0])  # 0 for a cell with no rule
    firing = given.degree.new_zeros(len(rules) + 1, places.shape[1]).scatter_add_(0, places, given.degree)[1:]
    weight = firing.sum(0)
    return firing.div_(weight.where(weight > 0, 1.0))


def refitted(rules: CellRules, chunks: Iterable[tuple[Contributions, Tensor]]) -> CellRules:
    """``rules`` with the centres that minimise ``Σ error² + RIDGE × Σ change²``.

    Each of the ``chunks`` holds some rows' contributions, and their targets ``(outputs, rows)``.
    """
    gram = torch.eye(len(rules), dtype=rules.centres.dtype, device=rules.centres.device) * RIDGE
    moments = torch.zeros_like(rules.centres)
    for given, targets in chunks:
        shares = _shares(rules, given)
        gram.addmm_(shares, shares.T)
        moments.addmm_(targets - rules.centres @ shares, shares.T)
    change = torch.cholesky_solve(moments.T, torch.linalg.cholesky(gram))
    return replace(rules, centres=rules.centres + change.T)
