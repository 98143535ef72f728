"""Outputs that are weighted averages over the rules: one matrix serves them all."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchfuzzy.inference.constants import RowIndex, floats, ints
from torchfuzzy.inference.defuzzifiers.base import Defuzzifier, Output, Prepared, State
from torchfuzzy.inference.defuzzifiers.quadrature import Quadrature
from torchfuzzy.inference.firing.dense import Firing
from torchfuzzy.inference.parameters.axes import OutputScaler


class Averages(Defuzzifier):
    """``Σ w × moment / Σ w × area`` over the rules, for several outputs at once.

    Under the centre average a term's area is 1 and its moment is its centre. ``by_area`` gives the centroid under
    product implication and sum aggregation.
    """

    name = "average"

    def __init__(self, outputs: Sequence[Output], *, by_area: bool) -> None:
        self.variables = tuple(output.variable for output in outputs)
        self.scaler = OutputScaler(self.variables)
        self.shape = len(outputs), len(outputs[0].system.rules)
        self.quadratures = [Quadrature(output, 8) for output in outputs if by_area]
        self.reads_values = by_area
        keys = [key for output in outputs for key in output.rules_of]
        rank = {key: place for place, key in enumerate(keys)}
        entries = sorted(
            (column * self.shape[1] + rule, rank[key])
            for column, output in enumerate(outputs)
            for key, rules in output.rules_of.items()
            for rule in rules
        )
        self.places, terms = ints(entries).reshape(-1, 2).T.contiguous()
        self.is_full = [place for place, _ in entries] == list(range(self.shape[0] * self.shape[1]))
        self.terms = RowIndex(terms)
        middles = outputs[0].bank.middles(keys)[:, terms]
        self.are_points = torch.equal(middles[0], middles[1])
        self.middles = RowIndex(middles[0] if self.are_points else middles)
        counts = self._as_matrix(floats([1.0] * len(entries)))
        self.counts = counts[:1] if (counts == counts[:1]).all() else counts

    def _as_matrix(self, entries: Tensor) -> Tensor:
        """From one number for each conclusion to ``(outputs, rules)``."""
        if not self.is_full:
            entries = entries.new_zeros(self.shape[0] * self.shape[1]).index_add(0, self.places, entries)
        return entries.view(self.shape)

    def centers(self, values: Tensor) -> Tensor:
        """The centre that each rule concludes, ``(outputs, rules)``."""
        return self._as_matrix(self.middles(values) if self.are_points else self.middles(values).mean(0))

    def prepare(self, state: State) -> Prepared:
        if not self.quadratures:
            return Prepared(None, matrix=torch.cat([self.centers(state.outputs), self.counts]))
        sampled = [quadrature(state.outputs) for quadrature in self.quadratures]
        areas, moments = self.terms(torch.cat([samples.curves @ samples.measure.T for samples in sampled])).T
        return Prepared(None, matrix=torch.cat([self._as_matrix(moments), self._as_matrix(areas)]))

    def __call__(self, tables: None, firing: Firing, x: Tensor) -> Tensor:
        return self.scaler(firing.sums[: self.shape[0]], firing.sums[self.shape[0] :])
