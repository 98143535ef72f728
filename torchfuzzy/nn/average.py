"""Outputs that are weighted averages over the rules: one matrix serves them all."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchfuzzy.nn.bank import TermBank
from torchfuzzy.nn.heads import BoundHead, Concluded, Head, Quotient, State
from torchfuzzy.nn.quadrature import Quadrature
from torchfuzzy.nn.static import Pick, floats, ints
from torchfuzzy.spec import Variable


class Averages(Head):
    """Builds the matrix whose product with the firing strengths gives numerators, then denominators.

    That covers the centre average, and the centroid under product implication and sum aggregation, where a
    rule counts by the area of its term.
    """

    def __init__(
        self,
        bank: TermBank,
        variables: Sequence[Variable],
        concluded: dict[str, Concluded],
        rule_count: int,
        *,
        by_area: bool,
    ) -> None:
        self.variables, self.quotient = tuple(variables), Quotient(variables)
        outputs = [concluded[variable.name] for variable in variables]
        self.count, self.rule_count = len(outputs), rule_count
        self.quadratures = [Quadrature(bank, list(rules)) for rules in outputs if by_area]
        keys = [key for q in self.quadratures for key in q.row] or [key for rules in outputs for key in rules]
        rank = {key: place for place, key in enumerate(keys)}
        entries = sorted(
            (column * self.rule_count + index, rank[key])
            for column, rules in enumerate(outputs)
            for key, indices in rules.items()
            for index in indices
        )
        self.places, terms = ints(entries).reshape(-1, 2).T.contiguous()
        self.is_full = [place for place, _ in entries] == list(range(self.count * self.rule_count))
        self.terms = Pick(terms)
        middles = bank.middles(keys)[:, terms]
        self.are_points = torch.equal(middles[0], middles[1])
        self.middles = Pick(middles[0] if self.are_points else middles)
        votes = self._spread(floats([1.0] * len(entries)))
        self.votes = votes[:1] if (votes == votes[:1]).all() else votes

    def _spread(self, entries: Tensor) -> Tensor:
        if not self.is_full:
            entries = entries.new_zeros(self.count * self.rule_count).index_add(0, self.places, entries)
        return entries.view(self.count, self.rule_count)

    def matrix(self, values: Tensor) -> Tensor:
        if self.quadratures:
            sampled = [quadrature(values, 8) for quadrature in self.quadratures]
            areas, moments = self.terms(torch.cat([curves @ measure.T for curves, measure, _ in sampled])).T
            return torch.cat([self._spread(moments), self._spread(areas)])
        middles = self.middles(values) if self.are_points else self.middles(values).mean(0)
        return torch.cat([self._spread(middles), self.votes])

    def bind(self, state: State) -> BoundHead:
        sizes = [self.count, self.count if self.quadratures else self.votes.shape[0]]
        return BoundHead(lambda _, sums, __: self.quotient(*sums.split(sizes)), self.matrix(state.outputs))
