"""Checks of the rows and targets that the learning functions are given."""

import warnings

import torch
from torch import Tensor

from torchfuzzy.analysis.support import complete_rows
from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani

_UNBOUNDED = ("center_average", "singleton_centroid", "weighted_sum", "additive")
"""The defuzzifiers whose results may leave the output's range."""


def check_tensors(**given: object) -> None:
    """Refuse an array, a table or a list, by its argument's name."""
    for name, value in given.items():
        if not isinstance(value, Tensor):
            raise FuzzyError(
                f"{name} must be a tensor, not {type(value).__name__}. Give torch.tensor(numpy.asarray({name}))."
            )


def target_columns(y: Tensor, rows: int, outputs: int) -> Tensor:
    """``y`` as ``(rows, outputs)``. One that has the outputs first is refused, since reshaping would mix its rows."""
    is_transposed = min(rows, outputs) > 1 and rows != outputs and y.shape == (outputs, rows)
    if y.numel() != rows * outputs or is_transposed:
        raise FuzzyError(f"{rows} rows need {rows} × {outputs} targets, not {tuple(y.shape)}.")
    return y.reshape(rows, outputs)


def _check_reach(model: Mamdani, y: Tensor) -> None:
    """Refuse what is no class number, and warn if most targets are where the output cannot go."""
    system = model.runtime.system
    for output, target in zip(system.outputs, y.T.cpu().double(), strict=True):
        if output.is_categorical:
            wrong = target[(target != target.round()) | (target < 0) | (target >= output.columns)]
            if len(wrong):
                raise FuzzyError(
                    f"The targets of {output.name!r} must be class numbers from 0 to {output.columns - 1}, "
                    f"not {wrong[0]:g}."
                )
        elif system.method(output).defuzzifier not in _UNBOUNDED:
            low, high = output.range
            if ((target < low) | (target > high)).sum() > len(target) / 2:
                warnings.warn(
                    f"Most targets of {output.name!r} lie outside its range, {low:g} to {high:g}, which tuning does "
                    "not change. Check their units, or widen the range.",
                    stacklevel=5,
                )


@torch.no_grad()
def tuning_rows(model: Mamdani, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """``x`` and ``y`` ``(rows, outputs)``, checked and detached, without the rows that a gap leaves with no result."""
    check_tensors(x=x, y=y)
    if x.dim() != 2:
        raise FuzzyError(f"x must have shape (rows, {model.in_features}), not {tuple(x.shape)}.")
    if not len(x) or not y.isfinite().all():
        raise FuzzyError("Tuning needs rows, each with a finite target. Leave the other rows out.")
    x = x.detach()
    y = target_columns(y.detach(), len(x), len(model.runtime.system.outputs))
    _check_reach(model, y)
    is_complete = complete_rows(model, x)
    if is_complete.all():
        return x, y
    is_usable = is_complete | model(x).isfinite().any(1)
    if not is_usable.any():
        raise FuzzyError("Every row has a gap that the model cannot fill. Fill the gaps, or give the inputs a default.")
    return x[is_usable], y[is_usable]
