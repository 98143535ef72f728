"""Gaussian conditions joined by the product: log firing as two matrix products."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchfuzzy.functional.memberships import NARROWEST, Curve
from torchfuzzy.nn.bank import TermBank
from torchfuzzy.nn.static import Pick, Static, floats, ints
from torchfuzzy.spec import Gaussian, Rule, System

_FARTHEST = 12.0
"""Sigmas between two centres of one input, past which the expanded square would cancel in float32."""


class GaussianProduct(Static):
    """Log firing strengths ``(rules, batch)``, with no tensor of batch by rules by inputs."""

    logs = True

    @staticmethod
    def suits(system: System, bank: TermBank, rules: Sequence[Rule]) -> bool:
        """Whether every rule joins plain Gaussian conditions, each on its own input, by the product."""
        if system.conjunction != "product" or not any(rule.conditions for rule in rules):
            return False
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
        return all(
            max(t.center for t in terms) - min(t.center for t in terms) <= 2 * _FARTHEST * min(t.sigma for t in terms)
            for terms in used.values()
        )

    def __init__(self, system: System, bank: TermBank, rules: Sequence[Rule]) -> None:
        columns = {name: column for column, name in enumerate(bank.variables)}
        some = rules[[bool(rule.conditions) for rule in rules].index(True)].conditions[0]
        table = [[bank.places((some.variable, some.term))] * len(rules) for _ in columns]
        named = [[0.0] * len(rules) for _ in columns]
        for index, rule in enumerate(rules):
            for condition in rule.conditions:
                table[columns[condition.variable]][index] = bank.places((condition.variable, condition.term))
                named[columns[condition.variable]][index] = 1.0
        self.numbers = Pick(ints(table).permute(2, 0, 1))
        self.named = None if all(map(all, named)) else floats(named)
        self.share = floats(named) / floats(named).sum(1, keepdim=True).clamp_min(1)
        self.order = list(range(len(rules)))
        self.width = max(len(rules), len(columns))

    def expanded(self, center: Tensor, precision: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """An origin among the centres, and a, b and c such that -2 log firing = c + a·x² - 2b·x about it."""
        origin = (center.detach() * self.share).sum(1, keepdim=True)
        center, precision = center - origin, precision if self.named is None else precision * self.named
        pull = center * precision
        return origin, precision, pull, (center * pull).sum(0)

    def bind(self, values: Tensor) -> Curve:
        center, sigma = self.numbers(values).unbind()
        origin, precision, pull, constant = self.expanded(center, sigma.clamp_min(NARROWEST).pow(-2))

        def fire(x: Tensor) -> Tensor:
            x = x - origin
            return torch.addmm(torch.addmm(constant.unsqueeze(1), precision.T, x * x), pull.T, x, beta=-0.5)

        return fire
