"""Product implication and max aggregation of any straight-edged terms, exactly.

In a *cell* between two neighbouring corners, each term is one line. With u from 0 to 1 across a cell that starts at
``left``, a height h(u) has the area ``width ∫ h`` and the moment ``width × left ∫ h + width² ∫ u h``. So ``of_mass``
and ``of_moment``, each ``(2, cells)``, take ``∫ h`` and ``∫ u h`` to area and moment ``(2, batch)``.
"""

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, one_hot

from torchfuzzy.functional.memberships import trapezoid
from torchfuzzy.functional.numerics import as_divisor, is_untracked
from torchfuzzy.inference.constants import ConstantTables, RowIndex
from torchfuzzy.inference.defuzzifiers.base import Prepared
from torchfuzzy.inference.defuzzifiers.straight.breakpoints import Breakpoints

_SLIGHT = 1e-25
"""A height that counts for nothing beside the strongest term's."""


class _Excess(ConstantTables):
    """The part above 0 of a line in each cell, whose ``ends`` ``(2, cells, terms)`` are linear in the strengths."""

    def __init__(self, ends: Tensor, of_mass: Tensor, of_moment: Tensor) -> None:
        self.matrix = ends.flatten(0, 1)
        self.linear = torch.cat([of_mass, of_mass + of_moment], 1) / 2
        self.curved = torch.cat([of_moment, -of_moment], 1) / 6
        self.width = 2 * len(self.matrix)

    def __call__(self, w: Tensor) -> Tensor:
        ends = (self.matrix @ w).view(2, self.matrix.shape[0] // 2, w.shape[1])
        above = ends.relu()
        share = torch.add(*above.unbind()) / as_divisor(torch.add(*ends.abs().unbind()))
        mass = above * share
        return torch.addmm(self.linear @ mass.flatten(0, 1), self.curved, (mass * share).flatten(0, 1))


class _Envelope(ConstantTables):
    """The highest of ``lines`` ``(2, depth, cells)``: each is so from its last crossing up to its first one down."""

    def __init__(self, lines: Tensor, terms: Tensor, of_mass: Tensor, of_moment: Tensor) -> None:
        self.lines = lines.unsqueeze(3)
        self.terms = RowIndex(terms)
        self.of_mass = of_mass
        self.of_moment = of_moment
        rank = torch.arange(len(terms), dtype=lines.dtype)
        # Of two equal lines the later is put ahead, or both would count.
        self.head_start = ((rank.unsqueeze(1) - rank) * (2 * _SLIGHT))[..., None, None]
        self.width = 2 * len(terms) * terms.numel()

    def __call__(self, w: Tensor) -> Tensor:
        top = as_divisor(w.detach().amax(0))
        ends = self.lines * self.terms(w / top)
        ahead = (ends.unsqueeze(2) - ends.unsqueeze(1)).add_(self.head_start).relu_()
        behind = ahead.transpose(1, 2)
        gaps = ahead.flip(0).add_(behind).clamp_min_(_SLIGHT)
        crossings = torch.div(behind, gaps, out=gaps) if is_untracked() else behind / gaps
        before, after = crossings.amax(2).unbind()
        length = (1 - before - after).relu()
        middle = torch.add(before, length, alpha=0.5)
        mass = torch.lerp(ends[0], ends[1], middle) * length
        moment = torch.addcmul(mass * middle, ends[1] - ends[0], length * length * length, value=1 / 12)
        return torch.addmm(self.of_mass @ mass.sum(0), self.of_moment, moment.sum(0)) * top


class _CellIntegrals(ConstantTables):
    def __init__(self, corners: Tensor, ends: Tensor) -> None:
        cuts = torch.cat([hardtanh(corners.flatten(), *ends.tolist()), ends]).sort().values
        is_wide = cuts.diff() > 0
        left = cuts[:-1][is_wide]
        width = cuts.diff()[is_wide]
        quarters = left + width * corners.new_tensor([[0.25], [0.75]])
        near, far = trapezoid(quarters, corners[..., None, None]).unbind(1)
        lines = torch.stack([3 * near - far, 3 * far - near]) / 2  # (2 ends, terms, cells)
        depths = (near + far > 0).sum(0)
        ranked = (near + far).detach().topk(max(1, int(depths.max())), 0).indices
        by_rank = [lines.transpose(1, 2) * one_hot(terms, len(near)) for terms in ranked[:2]]
        of_mass = torch.stack([width, width * left])
        of_moment = torch.stack([width * 0, width * width])
        start, end = by_rank[0] * (depths <= 2).unsqueeze(1)
        self.first_lines = of_mass @ (start + end) / 2 + of_moment @ (start + 2 * end) / 6
        self.parts: list[_Excess | _Envelope] = []
        if (pairs := depths == 2).any():
            self.parts.append(_Excess((by_rank[1] - by_rank[0])[:, pairs], of_mass[:, pairs], of_moment[:, pairs]))
        if (deep := depths > 2).any():
            own = lines[:, :, deep].gather(1, ranked[:, deep].expand(2, -1, -1))
            self.parts.append(_Envelope(own, ranked[:, deep], of_mass[:, deep], of_moment[:, deep]))

    def __call__(self, w: Tensor) -> Tensor:
        return sum([part(w) for part in self.parts], self.first_lines @ w)


class Cells(Breakpoints):
    """A cell under one line is linear in the strengths, a second line adds its excess, and more need their envelope."""

    name = "cells"
    reads_values = True

    def prepare_on_host(self, values: Tensor) -> Prepared:
        integrals = _CellIntegrals(self.corners(values), self.ends)
        return Prepared(integrals, len(self.groups) + sum(part.width for part in integrals.parts))
