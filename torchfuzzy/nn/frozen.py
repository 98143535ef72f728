"""A model whose tables are worked out once."""

import torch
from torch import Tensor, nn

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference import chunks
from torchfuzzy.inference.tracing import can_read_values
from torchfuzzy.nn.rows import by_rows
from torchfuzzy.nn.rule_base import RuleBase


class Frozen(nn.Module):
    """What :meth:`torchfuzzy.Mamdani.frozen` gives: the model as it was then, on its device and in its precision.

    A call has no gradients, never waits for the host, and runs the same operations for every batch of one shape.
    """

    @torch.inference_mode(False)
    @torch.no_grad()
    def __init__(self, model: RuleBase) -> None:
        super().__init__()
        self.system = model.runtime.system
        self.dtype = torch.promote_types(model.dtype, torch.float32)
        self.device = model.device
        parameters = model.vectors.detached()
        self.function = model.runtime.function(self.dtype, parameters, parameters.on_host())

    def _infer(self, rows: Tensor) -> Tensor:
        if rows.device != self.device:
            raise FuzzyError(f"This model was frozen on {self.device}. Move the model first, and then call frozen().")
        if rows.dtype == torch.float64 != self.dtype:
            raise FuzzyError("This model was frozen in float32. For float64 inputs, use model.double().frozen().")
        run = chunks.without_gradients if can_read_values([rows]) else chunks.in_chunks
        return run(self.function, rows.detach().to(self.dtype))

    def forward(self, x: Tensor) -> Tensor:
        """The outputs ``(*, outputs)`` for ``x`` ``(*, inputs)``."""
        return by_rows(self._infer, x, self.system, self.dtype)
