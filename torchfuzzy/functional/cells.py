"""Product implication and max aggregation of any straight-edged terms, exactly.

Between two neighbouring corners each term is one line. Finding these cells reads the corners' values, so this form
cannot be traced. Every function here gives ``(2, batch)``: area, then moment.
"""

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, one_hot

from torchfuzzy.functional.memberships import Curve, polygon
from torchfuzzy.functional.norms import as_divisor

_SLIGHT = 1e-25
"""A height that counts for nothing beside the strongest term's."""


def _gains(ends: Tensor, of_area: Tensor, of_moment: Tensor) -> Curve:
    """The part above 0 of a line in each cell, whose ``ends`` ``(2, cells, terms)`` are linear in the strengths."""
    matrix = ends.flatten(0, 1)
    linear = torch.cat([of_area, of_area + of_moment], 1) / 2
    curved = torch.cat([of_moment, -of_moment], 1) / 6

    def integrals(w: Tensor) -> Tensor:
        both = (matrix @ w).unflatten(0, (2, -1))
        (start, end), (high_start, high_end) = both.abs(), (high := both.relu())
        share = (high_start + high_end) / as_divisor(start + end)
        once = high * share
        return torch.addmm(linear @ once.flatten(0, 1), curved, (once * share).flatten(0, 1))

    return integrals


def _envelope(lines: Tensor, terms: Tensor, of_area: Tensor, of_moment: Tensor) -> Curve:
    """The highest of ``lines`` ``(2, depth, cells)``: each is so from its last crossing up to its first one down."""
    # Of two equal lines the later is put ahead, or both would count.
    rank, lines = torch.arange(len(terms), dtype=lines.dtype), lines.unsqueeze(3)
    edge = ((rank.unsqueeze(1) - rank) * (2 * _SLIGHT))[..., None, None]

    def integrals(w: Tensor) -> Tensor:
        top = as_divisor(w.detach().amax(0))
        ends = lines * (w / top).index_select(0, terms.flatten()).view(*terms.shape, -1)
        ahead = (ends.unsqueeze(2) - ends.unsqueeze(1) + edge).relu()
        behind = ahead.transpose(1, 2)
        start, rest = (behind / (behind + ahead.flip(0)).clamp_min(_SLIGHT)).amax(2)
        size = (1 - start - rest).relu()
        middle = torch.add(start, size, alpha=0.5)
        mass = torch.lerp(ends[0], ends[1], middle) * size
        turn = torch.addcmul(mass * middle, ends[1] - ends[0], size * size * size, value=1 / 12)
        return torch.addmm(of_area @ mass.sum(0), of_moment, turn.sum(0)) * top

    return integrals


def scaled_cells(corners: Tensor, low: float, high: float) -> tuple[Curve, int]:
    """The function of the strengths, and how many numbers it holds for each row.

    A cell under one line is linear in the strengths, and a second line adds what it gains over the first. Only
    cells under more lines need their envelope.
    """
    cuts = torch.cat([hardtanh(corners.flatten(), low, high), corners.new_tensor([low, high])]).sort().values
    wide = cuts.diff() > 0
    left, width = cuts[:-1][wide], cuts.diff()[wide]
    near, far = polygon(corners[..., None, None])(left + width * corners.new_tensor([[0.25], [0.75]])).unbind(1)
    lines, depths = torch.stack([3 * near - far, 3 * far - near]) / 2, (near + far > 0).sum(0)
    ranked = (near + far).detach().topk(max(1, int(depths.max())), 0).indices
    of_area, of_moment = torch.stack([width, width * left]), torch.stack([width * 0, width * width])

    def rank(place: int) -> Tensor:
        return lines.transpose(1, 2) * one_hot(ranked[place], len(near))

    (start, end), shallow = rank(0), depths <= 2
    whole = (of_area * shallow) @ (start + end) / 2 + (of_moment * shallow) @ (start + 2 * end) / 6
    parts, size = [], len(near)
    if (pairs := depths == 2).any():
        parts.append(_gains((rank(1) - rank(0))[:, pairs], of_area[:, pairs], of_moment[:, pairs]))
        size += 4 * int(pairs.sum())
    if (deep := ~shallow).any():
        terms = ranked[:, deep]
        own = lines[:, :, deep].gather(1, terms.expand(2, -1, -1))
        parts.append(_envelope(own, terms, of_area[:, deep], of_moment[:, deep]))
        size += 2 * len(terms) * terms.numel()
    return lambda w: sum((part(w) for part in parts), whole @ w), size
