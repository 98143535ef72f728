"""The nodes at which an output's terms are sampled."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.functional.curves import family_named
from torchfuzzy.functional.integrals import gauss_nodes
from torchfuzzy.nn.bank import Key, Shapes, TermBank, family, inner_range
from torchfuzzy.nn.circuit import joined
from torchfuzzy.nn.static import Static, floats

_MAX_FOLLOWED = 32
"""Terms past which quadrature uses a fine even grid, and only a few landmarks of each term."""


class Samples(NamedTuple):
    """The terms at the nodes ``(terms, nodes)``, the weights ``(2, nodes)`` of area and moment, and the nodes."""

    curves: Tensor
    measure: Tensor
    nodes: Tensor


class Quadrature(Static):
    """Samples an output's terms at Gauss-Legendre nodes, in cells that are cut at each term's landmarks.

    With a ``resolution`` the nodes are even: the midpoints of that many cells, or that many with both ``ends``.
    """

    def __init__(self, bank: TermBank, keys: Sequence[Key], resolution: int | None = None, ends: bool = False) -> None:
        by_family: dict[str, list[Key]] = {}
        for key in keys:
            by_family.setdefault(family(bank.term(key)), []).append(key)
        self.shapes = [Shapes(bank, members) for members in by_family.values()]
        self.row = {key: row for row, key in enumerate(key for members in by_family.values() for key in members)}
        self.low, self.high = inner_range(bank.variables[keys[0][0]])
        self.follows_terms = len(keys) <= _MAX_FOLLOWED
        # The odd offset keeps the even cuts off round numbers, where a tie would blur a corner's gradient.
        count = 12 if self.follows_terms else 512
        shares = [0.0, *((step + 0.4142) / count for step in range(count)), 1.0]
        self.cuts = floats([self.low + share * (self.high - self.low) for share in shares])
        self.even = None
        if resolution:
            steps = floats(range(resolution))
            self.even = self.low + (self.high - self.low) * (
                steps / (resolution - 1) if ends else (steps + 0.5) / resolution
            )

    def __call__(self, values: Tensor, order: int, *, eager: bool = False) -> Samples:
        """The samples, with ``order`` nodes in each cell. Where values may be read, empty cells are left out."""
        families = [(family_named(shapes.family), shapes(values)) for shapes in self.shapes]
        if self.even is None:
            stride, order = (1, order) if self.follows_terms else (3, min(order, 8))
            marks = torch.cat([self.cuts, *(kind.landmarks(table)[::stride].flatten() for kind, table in families)])
            cuts = torch.nn.functional.hardtanh(marks, self.low, self.high).sort().values
            nodes, weights = gauss_nodes(cuts, order, skip_empty=eager)
        else:
            nodes, weights = self.even, torch.ones_like(self.even)
        curves = joined([kind.curve(numbers.unsqueeze(2))(nodes) for kind, numbers in families])
        return Samples(curves, torch.stack([weights, weights * nodes]), nodes)
