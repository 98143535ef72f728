"""The gradient for rows that lie exactly on a knot.

There each straight edge gives its slope to the right. That is not enough where a minimum or a maximum follows: several
rules tie at 0 or 1, and which of them counts depends on the input that moves. So the gradient by such an input is
taken just right of the knot, with the other inputs where they are.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from torchfuzzy.nn.bank import TermBank, axis, inner_range
from torchfuzzy.nn.static import Pick, Static, floats
from torchfuzzy.spec import Discrete, Polygon, Ramp, Spike, System
from torchfuzzy.spec.terms import POINT

_MAX_TRACED_INPUTS = 8
"""Traced code cannot pick out the rows on knots, and evaluates all rows once more for each input, up to this many."""


class Knots(Static):
    """The corners of the input terms."""

    def __init__(self, system: System, bank: TermBank) -> None:
        found: dict[tuple[int, int], None] = {}
        for column, variable in enumerate(system.inputs):
            for name, term in variable.terms.items():
                if isinstance(term, Polygon | Ramp | Discrete | Spike):
                    places = bank.places((variable.name, name))
                    roles = (POINT,) * 4 if isinstance(term, Polygon) else term.roles
                    found |= {(column, p): None for p, role in zip(places, roles, strict=True) if role == POINT}
        self.columns = Pick([column for column, _ in found])
        self.places = Pick([place for _, place in found])
        self.origin, self.scale = floats([axis(variable) for variable in system.inputs]).T.contiguous()
        self.high = floats([inner_range(v)[1] if v.clamp else torch.inf for v in system.inputs])

    def with_gradients(
        self,
        rows: Tensor,
        values: Tensor,
        infer: Callable[[Tensor], Tensor],
        frozen: Callable[[Tensor], Tensor],
        *,
        eager: bool,
    ) -> Tensor:
        """``infer(rows)``. ``frozen`` is the same function, with no gradient to the terms' ``values``."""
        if not eager and rows.shape[1] > _MAX_TRACED_INPUTS:
            return infer(rows)
        x = (rows.detach() - self.origin) / self.scale
        step = torch.finfo(x.dtype).eps ** (2 / 3)
        hits = (self.columns(x.T) - self.places(values).unsqueeze(1)).abs() <= step / 16
        on_knot = torch.zeros_like(x.T).index_add(0, self.columns.index, hits.to(x.dtype)).T > 0
        if eager and not on_knot.any():
            return infer(rows)
        result = infer(torch.where(on_knot, rows.detach(), rows))
        # At the upper end of a clamped range, the only side with a slope is the left one.
        beside = rows + torch.where(x < self.high - step, step, -step) * (x <= self.high).to(x.dtype) * self.scale
        moves = torch.eye(rows.shape[1], dtype=torch.bool, device=rows.device)
        if eager:
            row, column = on_knot.nonzero().unbind(1)
            nearby = frozen(torch.where(moves[column], beside[row], rows.detach()[row]))
            return result.index_add(0, row, (nearby - nearby.detach()).nan_to_num(0.0))
        nearby = frozen(torch.where(moves.unsqueeze(1) & on_knot, beside, rows.detach()).flatten(0, 1))
        return result + (nearby - nearby.detach()).nan_to_num(0.0).unflatten(0, (rows.shape[1], -1)).sum(0)
