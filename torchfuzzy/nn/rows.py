"""From a caller's tensor, of any shape and dtype, to rows that inference takes, and back."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.tracing import has_float64
from torchfuzzy.spec import System


def by_rows(function: Callable[[Tensor], Tensor], x: Tensor, system: System, own_dtype: torch.dtype) -> Tensor:
    """``function`` of ``(batch, inputs)`` in float32 or float64, for ``x`` of shape ``(*, inputs)``.

    The result has the dtype of ``x``, or ``own_dtype`` for whole numbers. Under autocast it stays float32.
    """
    count = len(system.inputs)
    if not isinstance(x, Tensor):
        raise FuzzyError(f"A model takes a tensor, not {type(x).__name__}. For a table, call predict.")
    shape = x.shape
    if not shape or shape[-1] != count:
        names = ", ".join([variable.name for variable in system.inputs[:8]]) + ", ..." * (count > 8)
        raise FuzzyError(
            f"The input has shape {tuple(shape)}, but its last axis must hold the {count} "
            f"input{'s' * (count > 1)}: {names}."
        )
    rows = x if len(shape) == 2 else x.reshape(-1, count)
    if x.dtype not in (torch.float32, torch.float64):
        rows = rows.float() if x.is_floating_point() or not has_float64(x.device) else rows.double()
    device = "cpu" if x.is_cpu or x.is_meta else x.device.type
    if torch.is_autocast_enabled(device):
        with torch.autocast(device, enabled=False):
            result = function(rows)
    else:
        result = function(rows)
        dtype = x.dtype if x.is_floating_point() else own_dtype
        result = result if result.dtype == dtype else result.to(dtype)
    return result if len(shape) == 2 else result.reshape(*shape[:-1], result.shape[1])
