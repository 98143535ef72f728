"""A firing strength for every rule, and what the defuzzifiers need of them."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import exp, safe_log
from torchfuzzy.inference.constants import ConstantTables, RowIndex, inverse_order
from torchfuzzy.inference.firing.clauses import Clauses
from torchfuzzy.inference.firing.gaussians import GaussianRules
from torchfuzzy.inference.firing.reduction import GroupReduction


class Scaling(Enum):
    """What a common factor on a row's strengths does to an output. Where little, a row that underflows is scaled up."""

    INVARIANT = "nothing"
    INVARIANT_WHEN_FAINT = "less and less as the strengths get tiny"
    DEPENDENT = "it changes the output"


class Firing(NamedTuple):
    """Each group's strongest rule ``(groups, batch)``, and a matrix times the strengths ``(sums, batch)``."""

    maxima: Tensor
    sums: Tensor


class DenseFiring(ConstantTables):
    """The ``chosen`` rules of a system, each evaluated for every row by ``form``."""

    def __init__(
        self, form: Clauses | GaussianRules, chosen: Sequence[int], groups: Sequence[list[int]], scaling: Scaling
    ) -> None:
        self.form = form
        self.name = form.name
        self.scaling = scaling
        order = [chosen[place] for place in form.order]
        self.rules = RowIndex(order)
        self.restore = RowIndex(inverse_order(order))
        row = {index: place for place, index in enumerate(order)}
        members = [[row[index] for index in group if index in row] for group in groups]
        self.needs_zero_row = not all(members)
        self.maxima = GroupReduction([group or [len(order)] for group in members], "max")
        self.width = max(form.width, self.maxima.width)

    def prepare(self, values: Tensor, weights: Tensor | None, matrix: Tensor | None) -> Any:
        if weights is not None:
            weights = self.rules(weights).unsqueeze(1)
            weights = safe_log(weights) if self.form.logs else weights
        return self.form.prepare(values), weights, None if matrix is None else self.rules(matrix.T).T

    def strengths(self, tables: Any, x: Tensor, scaling: Scaling) -> Tensor:
        """``weight × firing`` ``(rules, batch)``, in the form's order and up to a factor that ``scaling`` allows."""
        terms, weights, _ = tables
        firing = self.form(terms, x)
        if not self.form.logs:
            return firing if weights is None else firing * weights
        logs = firing if weights is None else firing + weights
        if scaling is Scaling.DEPENDENT:
            return exp(logs)
        shift = logs.detach().amax(0).clamp_min(torch.finfo(logs.dtype).min)
        if scaling is Scaling.INVARIANT_WHEN_FAINT:
            shift = (shift - 0.8 * math.log(torch.finfo(logs.dtype).tiny)).clamp(max=0)
        return exp(logs - shift)

    def __call__(self, tables: Any, x: Tensor) -> Firing:
        matrix = tables[2]
        strengths = self.strengths(tables, x, self.scaling)
        sums = x[:0] if matrix is None else matrix @ strengths
        if not self.maxima.order:
            return Firing(x[:0], sums)
        if self.needs_zero_row:
            strengths = torch.cat([strengths, torch.zeros_like(x[:1])])
        return Firing(self.maxima(strengths), sums)
