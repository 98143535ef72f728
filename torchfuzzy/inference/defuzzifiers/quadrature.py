"""The nodes at which an output's terms are sampled."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.quadrature import gauss_legendre, gauss_nodes
from torchfuzzy.inference.constants import ConstantTables, concatenated, floats
from torchfuzzy.inference.defuzzifiers.base import Output
from torchfuzzy.inference.parameters.axes import inner_range
from torchfuzzy.inference.parameters.groups import term_groups

_MAX_FOLLOWED = 32
"""Terms past which quadrature uses a fine even grid, and only a few landmarks of each term."""


class Samples(NamedTuple):
    """The terms at rising nodes ``(terms, nodes)``, the weights ``(2, nodes)`` of area and moment, and the nodes."""

    curves: Tensor
    measure: Tensor
    nodes: Tensor


class Quadrature(ConstantTables):
    """Samples the concluded terms at ``order`` Gauss-Legendre nodes in each cell between their landmarks.

    With a resolution the nodes are even: the midpoints of that many cells, or that many with both ends.
    """

    def __init__(self, output: Output, order: int) -> None:
        self.terms = term_groups(output.bank, list(output.rules_of))
        self.low, self.high = inner_range(output.variable)
        follows_terms = len(output.rules_of) <= _MAX_FOLLOWED
        self.stride = 1 if follows_terms else 3
        self.rule = gauss_legendre(order if follows_terms else min(order, 8))
        # The odd offset keeps the even cuts off round numbers, where a tie would blur a corner's gradient.
        count = 12 if follows_terms else 512
        shares = floats([0.0, *((step + 0.4142) / count for step in range(count)), 1.0])
        self.cuts = self.low + (self.high - self.low) * shares
        self.even_nodes = None
        if count := output.variable.resolution or 0:
            steps = floats(range(count))
            sampling = output.variable.sampling
            shares = (steps + 0.5 * (sampling == "midpoints")) / (count - (sampling == "ends"))
            self.even_nodes = self.low + (self.high - self.low) * shares

    def __call__(self, values: Tensor, *, skip_empty: bool = False) -> Samples:
        """The samples. To skip the empty cells, it reads the values."""
        families = [(family_named(group.family), group(values)) for group in self.terms]
        if self.even_nodes is None:
            marks = [kind.landmarks(numbers)[:: self.stride].flatten() for kind, numbers in families]
            cuts = hardtanh(torch.cat([self.cuts, *marks]), self.low, self.high).sort().values
            by_cell = torch.stack(gauss_nodes(cuts, self.rule)).view(2, self.rule.shape[1], -1).transpose(1, 2)
            nodes, weights = (by_cell[:, cuts.diff() > 0] if skip_empty else by_cell).flatten(1).unbind()
        else:
            nodes = self.even_nodes
            weights = torch.ones_like(nodes)
        curves = concatenated([kind.membership(nodes, numbers.unsqueeze(2)) for kind, numbers in families])
        return Samples(curves, torch.stack([weights, weights * nodes]), nodes)
