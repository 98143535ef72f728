"""Conditions on outputs. Each is as true as the earlier rules' aggregated strengths for that term, up to 1.

The forms of firing know inputs alone. So each such term becomes one more input, a *link*, whose value is its degree.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from torchfuzzy.functional.norms import NORMS
from torchfuzzy.inference.constants import ConstantTables, RowIndex
from torchfuzzy.inference.firing.dense import DenseFiring, Scaling
from torchfuzzy.inference.firing.hedging import Hedging
from torchfuzzy.spec import Condition, System, Term, Variable
from torchfuzzy.spec.terms import FIXED


@dataclass(frozen=True)
class Degree(Term):
    """A link's one term, whose membership is the link's value."""

    unused: float = 0.0
    roles = (FIXED,)


def with_links(system: System) -> System:
    """``system`` with a link, after its inputs, in the place of each output term that is a condition."""
    names = {key: f"\0{place}" for place, key in enumerate(system.chained)}

    def linked(c: Condition) -> Condition:
        return replace(c, variable=names[c.variable, c.term], term="true") if (c.variable, c.term) in names else c

    links = tuple(Variable(name, (0, 1), {"true": Degree()}) for name in names.values())
    rules = tuple(replace(rule, premise=rule.premise.map(linked)) for rule in system.rules)
    return replace(system, inputs=system.inputs + links, rules=rules)


class _Link(ConstantTables):
    def __init__(self, aggregation: str, concluding: list[tuple[int, Condition]]) -> None:
        self.aggregation = aggregation
        self.rules = RowIndex([rule for rule, _ in concluding])
        self.hedging = Hedging([conclusion.hedges for _, conclusion in concluding])

    def __call__(self, strengths: Tensor) -> Tensor:
        if not self.rules.count:
            return torch.zeros_like(strengths[0])
        return NORMS[self.aggregation].reduce(self.hedging(self.rules(strengths))).clamp_max(1.0)


class Links(ConstantTables):
    """From inputs ``(inputs, batch)`` to those and the links. Each round of firing settles one more step."""

    def __init__(self, system: System) -> None:
        methods = {output.name: system.method(output) for output in system.outputs}
        self.links = [_Link(methods[name].aggregation, own) for (name, _), own in system.chained.items()]
        self.rounds = max(system.chain_depths())

    def __call__(self, every_rule: DenseFiring, tables: Any, x: Tensor) -> Tensor:
        linked = torch.cat([x, x.new_zeros(len(self.links), x.shape[1])])
        for _ in range(self.rounds):
            strengths = every_rule.restore(every_rule.strengths(tables, linked, Scaling.DEPENDENT))
            linked = torch.cat([x, torch.stack([link(strengths) for link in self.links])])
        return linked
