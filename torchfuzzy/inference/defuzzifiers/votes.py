"""A categorical output: one probability for each class."""

from typing import Any

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import least_firing, safe_log
from torchfuzzy.functional.votes import nearest_where_unmatched
from torchfuzzy.inference.constants import RowIndex, floats, inverse_order
from torchfuzzy.inference.defuzzifiers.base import Defuzzifier, Output, Prepared, State
from torchfuzzy.inference.firing.clauses import Clauses
from torchfuzzy.inference.firing.dense import Firing, Scaling
from torchfuzzy.inference.firing.reduction import GroupReduction
from torchfuzzy.inference.parameters.bank import TermBank


class Votes(Defuzzifier):
    """``votes / Σ votes`` or ``softmax(votes)`` ``(classes, batch)``, where a class's rules aggregate to its votes."""

    name = "votes"

    def __init__(self, output: Output, inputs: TermBank) -> None:
        system = output.system
        classes = list(output.variable.terms)
        self.variables = (output.variable,)
        self.is_softmax = output.method.defuzzifier == "softmax"
        members = [output.rules_of.get((output.variable.name, name), []) for name in classes]
        self.matrix = None
        if output.method.aggregation == "max":
            self.groups = members
        else:
            self.matrix = floats([0.0]).repeat(len(classes), len(system.rules))
            for rule, conclusion in output.conclusions:
                self.matrix[classes.index(conclusion.term), rule] += -1 if conclusion.negated else 1
        default = output.variable.default
        self.default = floats([[torch.nan if default is None else code == default] for code in range(len(classes))])
        self.fallback = None if self.is_softmax else system.fallback
        if self.fallback is not None:
            self.membership_sums = Clauses(inputs, system.rules, "sum", system.s_norm, logs=False)
            self.rules = RowIndex(self.membership_sums.order)
            row = inverse_order(self.membership_sums.order)
            self.nearest = GroupReduction([[row[rule] for rule in rules] or [len(row)] for rules in members], "max")
        if self.is_softmax or self.fallback is not None:
            self.scaling = Scaling.DEPENDENT

    def prepare(self, state: State) -> Prepared:
        if self.fallback is None:
            return Prepared(None, matrix=self.matrix)
        barred = 0.0 if state.active is None else safe_log(self.rules(state.active)).unsqueeze(1)
        return Prepared((self.membership_sums.prepare(state.inputs), barred), self.membership_sums.width, self.matrix)

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        votes = firing.maxima if self.matrix is None else firing.sums
        if self.is_softmax:
            return votes.softmax(0)
        total = votes.sum(0)
        shares = votes / total.clamp_min(least_firing(votes.dtype))
        if self.fallback is None:
            return torch.where(total > least_firing(votes.dtype), shares, self.default)
        terms, barred = tables
        sums = torch.cat([self.membership_sums(terms, x) + barred, torch.full_like(x[:1], -torch.inf)])
        return nearest_where_unmatched(shares, votes.amax(0), self.nearest(sums), self.fallback)
