"""A categorical output: one probability for each class."""

import torch
from torch import Tensor

from torchfuzzy.functional.norms import least_firing, safe_log
from torchfuzzy.functional.votes import nearest_where_unmatched
from torchfuzzy.nn.bank import TermBank
from torchfuzzy.nn.circuit import Circuit, Fold, joined
from torchfuzzy.nn.heads import BoundHead, Concluded, Head, State
from torchfuzzy.nn.static import Pick, Static, floats, in_order
from torchfuzzy.spec import System, Variable


class Nearness(Static):
    """For each class, the largest sum of memberships among its active rules."""

    def __init__(self, system: System, bank: TermBank, members: list[list[int]]) -> None:
        self.circuit = Circuit(system, bank, system.rules, conjunction="sum")
        self.rules, row = Pick(self.circuit.order), in_order(self.circuit.order)
        self.fold = Fold([[row[index] for index in group] or [len(row)] for group in members], "max")
        self.regroup = Pick(in_order(self.fold.order))

    def bind(self, state: State) -> BoundHead:
        sums = self.circuit.bind(state.inputs)
        barred = 0.0 if state.gate is None else safe_log(self.rules(state.gate)).unsqueeze(1)

        def finish(_: Tensor, __: Tensor, x: Tensor) -> Tensor:
            table = torch.cat([sums(x) + barred, torch.full_like(x[:1], -torch.inf)])
            return self.regroup(joined(self.fold(table)))

        return BoundHead(finish, None, self.circuit.width)


class Votes(Head):
    """Each class's share of the aggregated strengths, or the softmax of their sums."""

    def __init__(self, system: System, inputs: TermBank, variable: Variable, rules: Concluded) -> None:
        method, classes = system.method(variable), list(variable.terms)
        self.variables, self.softmax, self.match = (variable,), method.defuzzifier == "softmax", system.fallback
        members = [rules.get((variable.name, name), []) for name in classes]
        self.matrix = None
        if method.aggregation == "max":
            self.groups = members
        else:
            self.matrix = floats([0.0]).repeat(len(classes), len(system.rules))
            for index, rule in enumerate(system.rules):
                for c in rule.conclusions:
                    if c.variable == variable.name:
                        self.matrix[classes.index(c.term), index] += -1 if c.negated else 1
        self.default = floats(
            [[torch.nan if variable.default is None else code == variable.default] for code in range(len(classes))]
        )
        self.nearness = None if self.match is None or self.softmax else Nearness(system, inputs, members)
        self.scaling = "matters" if self.softmax or self.nearness else "none"

    def bind(self, state: State) -> BoundHead:
        nearness = None if self.nearness is None else self.nearness.bind(state)

        def finish(maxima: Tensor, sums: Tensor, x: Tensor) -> Tensor:
            votes = maxima if self.matrix is None else sums
            if self.softmax:
                return votes.softmax(0)
            total, least = votes.sum(0), least_firing(votes.dtype)
            shares = votes / total.clamp_min(least)
            if nearness is not None and self.match is not None:
                return nearest_where_unmatched(shares, votes.amax(0), nearness.finish(maxima, sums, x), self.match)
            return torch.where(total > least, shares, self.default)

        return BoundHead(finish, self.matrix, 0 if nearness is None else nearness.width)
