"""The gradient for rows that lie exactly on a knot.

There each straight edge gives its slope to the right. That is not enough where a minimum or a maximum follows: several
rules tie at 0 or 1, and which of them counts depends on the input that moves. So the gradient by such an input is
taken just right of the knot, with the other inputs where they are.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats
from torchfuzzy.inference.parameters.axes import axis, inner_range
from torchfuzzy.inference.parameters.bank import TermBank, numbers_and_roles
from torchfuzzy.spec import Discrete, Polygon, Ramp, Spike, System
from torchfuzzy.spec.terms import POINT

type Function = Callable[[Tensor], Tensor]

MAX_TRACED_INPUTS = 8
"""Traced code cannot pick out the rows on knots, and evaluates all rows once more for each input, up to this many."""


class Knots(ConstantTables):
    """The corners of the input terms."""

    def __init__(self, system: System, bank: TermBank) -> None:
        found: dict[tuple[int, int], None] = {}
        for column, variable in enumerate(system.inputs):
            for name, term in variable.terms.items():
                if isinstance(term, Polygon | Ramp | Discrete | Spike):
                    numbers = zip(bank.places((variable.name, name)), numbers_and_roles(term)[1], strict=True)
                    found |= {(column, place): None for place, role in numbers if role == POINT}
        self.columns = RowIndex([column for column, _ in found])
        self.places = RowIndex([place for _, place in found])
        self.origin, self.scale = floats([axis(variable) for variable in system.inputs]).T.contiguous()
        self.high = floats([inner_range(v)[1] if v.clamp else torch.inf for v in system.inputs])

    def find(self, rows: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Which entries of ``rows`` ``(batch, inputs)`` are on a knot, and the step from each to just beside it."""
        x = (rows.detach() - self.origin) / self.scale
        step = torch.finfo(x.dtype).eps ** (2 / 3)
        hits = (self.columns(x.T) - self.places(values).unsqueeze(1)).abs() <= step / 16
        on_knot = torch.zeros_like(x.T).index_add(0, self.columns.index, hits.to(x.dtype)).T > 0
        # At the upper end of a clamped range, the only side with a slope is the left one.
        direction = (x <= self.high).to(x.dtype) - 2 * ((self.high - step <= x) & (x <= self.high))
        return on_knot, direction * step * self.scale

    def traced(self, rows: Tensor, values: Tensor, function: Function, frozen: Function) -> Tensor:
        """``function(rows)``, without reading a value. ``frozen`` is the same with no gradient to the terms."""
        on_knot, steps = self.find(rows, values)
        result = function(torch.where(on_knot, rows.detach(), rows))
        moves = torch.eye(rows.shape[1], dtype=torch.bool, device=rows.device).unsqueeze(1) & on_knot
        beside = frozen(torch.where(moves, rows + steps, rows.detach()).flatten(0, 1))
        return result + (beside - beside.detach()).nan_to_num(0.0).unflatten(0, (rows.shape[1], -1)).sum(0)


class OneSidedOnKnots(torch.autograd.Function):
    """Passes ``result`` on. The backward pass corrects the gradient by each entry of ``rows`` that is on a knot."""

    @staticmethod
    def forward(ctx: Any, result: Tensor, rows: Tensor, find: Callable[[Tensor], Any], frozen: Function) -> Tensor:
        ctx.find = find
        ctx.frozen = frozen
        ctx.save_for_backward(rows)
        return result.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        rows = ctx.saved_tensors[0].detach()
        on_knot, steps = ctx.find(rows)
        row, column = on_knot.nonzero().unbind(1)
        if not len(row):
            return upstream, None, None, None
        moves = column.unsqueeze(1) == torch.arange(rows.shape[1], device=rows.device)
        both = torch.cat([rows[row] + steps[row] * moves, rows[row]]).requires_grad_()
        is_higher_order = torch.is_grad_enabled()
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(ctx.frozen(both), both, upstream[row].repeat(2, 1), None, is_higher_order)
        beside, on_it = gradient.chunk(2)
        return upstream, torch.zeros_like(rows).index_add(0, row, (beside - on_it) * moves), None, None
