"""Gaussian conditions joined by the product: log firing as two matrix products."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import NARROWEST
from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats, ints
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.spec import Gaussian, Rule

_FARTHEST = 12.0
"""Sigmas between two centres of one input, past which the expanded square would cancel in float32."""


class Quadratic(NamedTuple):
    """``-2 ln firing = constant + square · u² - 2 linear · u``, where ``u = x - origin``.

    ``origin`` is ``(inputs, 1)`` and ``constant`` is ``(rules,)``. ``square``, ``linear`` and ``center``, which is
    measured from the origin, are ``(inputs, rules)``.
    """

    origin: Tensor
    center: Tensor
    square: Tensor
    linear: Tensor
    constant: Tensor


class GaussianRules(ConstantTables):
    """Log firing strengths ``(rules, batch)``, with no tensor of batch by rules by inputs."""

    name = "gaussians"
    logs = True

    @staticmethod
    def suits(bank: TermBank, rules: Sequence[Rule]) -> bool:
        """Whether every rule joins plain Gaussian conditions, each on its own input, by ``and``."""
        used: dict[str, list[Gaussian]] = {}
        for rule in rules:
            conditions = rule.conditions
            if not rule.is_conjunction or len({c.variable for c in conditions}) < len(conditions):
                return False
            for condition in conditions:
                term = bank.term((condition.variable, condition.term))
                if not isinstance(term, Gaussian) or not condition.is_plain:
                    return False
                used.setdefault(condition.variable, []).append(term)
        return bool(used) and all(
            max(t.center for t in terms) - min(t.center for t in terms) <= 2 * _FARTHEST * min(t.sigma for t in terms)
            for terms in used.values()
        )

    def __init__(self, bank: TermBank, rules: Sequence[Rule]) -> None:
        columns = {name: column for column, name in enumerate(bank.variables)}
        filler = next(condition for rule in rules for condition in rule.conditions)
        places = [[bank.places((filler.variable, filler.term))] * len(rules) for _ in columns]
        named = [[0.0] * len(rules) for _ in columns]
        for index, rule in enumerate(rules):
            for condition in rule.conditions:
                places[columns[condition.variable]][index] = bank.places((condition.variable, condition.term))
                named[columns[condition.variable]][index] = 1.0
        self.numbers = RowIndex(ints(places).permute(2, 0, 1))
        self.named = None if all(map(all, named)) else floats(named)
        self.shares = floats(named) / floats(named).sum(1, keepdim=True).clamp_min(1)
        self.even_shares = floats([[1 / len(rules)]] * len(rules))
        self.order = list(range(len(rules)))
        self.width = max(len(rules), len(columns))

    def expanded(self, center: Tensor, precision: Tensor) -> Quadratic:
        """``Σ precision × (x - center)²``, multiplied out about the mean centre so that little cancels."""
        if self.named is None:
            origin = center.detach().mm(self.even_shares)
            square = precision
        else:
            origin = (center.detach() * self.shares).sum(1, keepdim=True)
            square = precision * self.named
        center = center - origin
        linear = center * square
        return Quadratic(origin, center, square, linear, (center * linear).sum(0))

    def prepare(self, values: Tensor) -> Quadratic:
        center, sigma = self.numbers(values).unbind()
        return self.expanded(center, sigma.clamp_min(NARROWEST).pow(-2))

    def __call__(self, tables: Quadratic, x: Tensor) -> Tensor:
        u = x - tables.origin
        even_part = torch.addmm(tables.constant.unsqueeze(1), tables.square.T, u * u)
        return torch.addmm(even_part, tables.linear.T, u, beta=-0.5)
