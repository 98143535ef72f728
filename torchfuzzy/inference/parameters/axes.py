"""The inner axes, on which each variable's range is about 1 long, and the way to and from them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import threshold

from torchfuzzy.functional.numerics import least_firing
from torchfuzzy.inference.constants import ConstantTables, floats
from torchfuzzy.spec import Variable

FAR = 1e12
"""Where an input that is not clamped to its range stops, in lengths of that range. Its square stays finite."""


def axis(variable: Variable) -> tuple[float, float]:
    """Origin and scale of a variable's inner axis: ``inner = (value - origin) / scale``.

    The scale is a power of two, and the origin is 0 unless the range is far from it, so the change of axis
    is exact: a value that equals a corner in the user's units still equals it inside.
    """
    if variable.is_categorical:
        return 0.0, 1.0
    scale = 2.0 ** round(math.log2(variable.span))
    steps = round((variable.range[0] + variable.span / 2) / scale)
    return (steps * scale if abs(steps) > 2 else 0.0), scale


def inner_range(variable: Variable) -> tuple[float, float]:
    """The range on the variable's inner axis."""
    origin, scale = axis(variable)
    return (variable.range[0] - origin) / scale, (variable.range[1] - origin) / scale


def _columns(pairs: Sequence[tuple[float, float]]) -> Tensor:
    return floats(pairs).T.unsqueeze(2).contiguous()


def _defaults(variables: Sequence[Variable]) -> Tensor:
    return floats([[math.nan if variable.default is None else variable.default] for variable in variables])


class InputScaler(ConstantTables):
    """From rows ``(batch, inputs)`` in the user's units to clamped columns ``(inputs, batch)`` on the inner axes."""

    def __init__(self, inputs: Sequence[Variable]) -> None:
        self.origin, self.scale = _columns([axis(variable) for variable in inputs])
        self.is_shifted = bool(self.origin.any())
        self.low, self.high = _columns([inner_range(v) if v.clamp else (-FAR, FAR) for v in inputs])
        has_defaults = any(variable.default is not None for variable in inputs)
        self.defaults = _defaults(inputs) if has_defaults else None

    def __call__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The columns, with 0 for a missing value; and a row ``(1, batch)`` that is NaN where one is, else 0."""
        x = rows.T.unsqueeze(0).contiguous().squeeze(0)  # torch copies a narrow 2-D transpose slowly.
        if self.defaults is not None:
            x = torch.where(x.isnan(), self.defaults, x)
        if self.is_shifted:
            x = x - self.origin
        clamped = (x / self.scale).clamp_min(self.low).clamp_max(self.high)
        if torch.compiler.is_exporting():  # ONNX does not promise that clamping keeps NaN.
            clamped = clamped.masked_fill(x.isnan(), math.nan)
        return clamped.nan_to_num(0.0), clamped.detach().sum(0, True) * 0.0


class OutputScaler(ConstantTables):
    """``origin + scale × numerator / denominator`` ``(outputs, batch)``, or the default where nothing fires."""

    def __init__(self, outputs: Sequence[Variable]) -> None:
        self.origin, self.scale = _columns([axis(variable) for variable in outputs])
        ends = [variable.range if variable.lock else (-math.inf, math.inf) for variable in outputs]
        self.ends = _columns(ends) if any(variable.lock for variable in outputs) else None
        self.has_defaults = any(variable.default is not None for variable in outputs)
        self.defaults = _defaults(outputs)

    def __call__(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        least = least_firing(numerator.dtype)
        if self.has_defaults or torch.is_grad_enabled():
            value = torch.addcmul(self.origin, numerator / denominator.clamp_min(least), self.scale)
            value = torch.where(denominator > least, value, self.defaults)
        else:  # Dividing by NaN is the quick way to mark no firing, but it would spoil gradients.
            value = (numerator / threshold(denominator, least, math.nan)) * self.scale + self.origin
        return value if self.ends is None else value.clamp(self.ends[0], self.ends[1])
