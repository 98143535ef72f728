"""Reading a firing strength for every rule, and combining them for the outputs."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from torchfuzzy.functional.memberships import Curve, exp
from torchfuzzy.functional.norms import safe_log
from torchfuzzy.nn.bank import TermBank
from torchfuzzy.nn.circuit import Circuit, Fold, joined
from torchfuzzy.nn.gaussians import GaussianProduct
from torchfuzzy.nn.static import Pick, Static, in_order
from torchfuzzy.spec import System

type Reader = Callable[[Tensor], tuple[Tensor | None, Tensor | None]]
"""From inputs to what outputs need: the strongest rule of each group, and a matrix times the strengths."""


class Dense(Static):
    """Some of a system's rules, each evaluated for every row."""

    def __init__(
        self,
        system: System,
        bank: TermBank,
        chosen: Sequence[int],
        groups: Sequence[list[int]],
        *,
        fast: bool,
    ) -> None:
        rules = [system.rules[index] for index in chosen]
        form = GaussianProduct if fast and GaussianProduct.suits(system, bank, rules) else Circuit
        self.form = form(system, bank, rules)
        order = [chosen[place] for place in self.form.order]
        self.rules, self.restore = Pick(order), Pick(in_order(order))
        row = {index: place for place, index in enumerate(order)}
        members = [[row[index] for index in group if index in row] for group in groups]
        self.needs_zero = not all(members)
        self.fold = Fold([group or [len(order)] for group in members], "max")
        self.regroup = Pick(in_order(self.fold.order))
        self.width = max(self.form.width, self.fold.width)

    def _strengths(self, values: Tensor, weights: Tensor | None, lift: float | None) -> Curve:
        """Weighted strengths. Taken as logarithms, a row is raised until its largest is at least ``lift``."""
        fire = self.form.bind(values)
        column = None if weights is None else self.rules(weights).unsqueeze(1)
        if not self.form.logs:
            return fire if column is None else lambda x: fire(x) * column
        bias = None if column is None else safe_log(column)

        def strengths(x: Tensor) -> Tensor:
            logs = fire(x) if bias is None else fire(x) + bias
            if lift is None:
                return exp(logs)
            top = logs.detach().amax(0).clamp_min(torch.finfo(logs.dtype).min)
            return exp(logs - (top if lift == 1 else (top - math.log(lift)).clamp(max=0)))

        return strengths

    def firing(self, values: Tensor, weights: Tensor | None, *, relative: bool) -> Curve:
        """Strengths ``(rules, batch)`` in the rules' order; up to a factor for each row if ``relative``."""
        strengths = self._strengths(values, weights, 1.0 if relative else None)
        return lambda x: self.restore(strengths(x))

    def bind(self, values: Tensor, weights: Tensor | None, matrix: Tensor | None, lift: float | None) -> Reader:
        strengths = self._strengths(values, weights, lift)
        columns = None if matrix is None else self.rules(matrix.T).T

        def read(x: Tensor) -> tuple[Tensor | None, Tensor | None]:
            strength, maxima = strengths(x), None
            if self.fold.order:
                table = torch.cat([strength, torch.zeros_like(x[:1])]) if self.needs_zero else strength
                maxima = self.regroup(joined(self.fold(table)))
            return maxima, None if columns is None else columns @ strength

        return read
