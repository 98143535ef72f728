"""A model's loss on data, and gradient descent on it."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.checks import check_tensors, target_columns
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.nn import Mamdani


def data_loss(model: Mamdani, x: Tensor, y: Tensor) -> Tensor:
    """The mean over outputs of log loss for classes, and of squared error in lengths of range for numbers.

    ``y`` has one column for each output, with a class as its number. A row that fires no rule, and so gives NaN,
    costs as much as an error of the whole range.
    """
    outputs = model.written.system.outputs
    check_tensors(x=x, y=y)
    y = target_columns(y, len(x), len(outputs))
    results = model(x).split([output.columns for output in outputs], 1)
    losses = []
    for output, result, target in zip(outputs, results, y.T.unsqueeze(2), strict=True):
        if output.is_categorical:
            losses.append(-(result.nan_to_num(0.0).gather(1, target.long()) + 1e-4).log().mean())
        else:
            losses.append(((result - target) / output.span).nan_to_num(1.0).square().mean())
    return torch.stack(losses).mean()


def descend(
    model: Mamdani,
    x: Tensor,
    y: Tensor,
    steps: int = 200,
    *,
    lr: float = 0.01,
    batch_size: int = 1024,
    seed: int = 0,
    hold: Callable[[], None] | None = None,
    progress: Progress | None = None,
) -> list[float]:
    """Lower :func:`data_loss` by Adam, in place, and keep the best state seen.

    Returns the loss on all rows at the start and after every tenth of the steps. ``hold`` runs after each step.
    """
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise FuzzyError("None of the model's parameters requires a gradient. Call model.requires_grad_() first.")
    optimizer = torch.optim.Adam(model.parameters(), lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, max(1, steps))
    generator = torch.Generator().manual_seed(seed)
    history: list[float] = []
    undo = model.bookmark()
    system = model.runtime.system
    can_give_nan = not system.is_additive and any(v.default is None and not v.is_categorical for v in system.outputs)

    @torch.no_grad()
    def count_uncovered(rows: Tensor) -> int:
        return int((model.coverage(rows) == 0).sum())

    can_give_nan = can_give_nan and model.vectors.inputs is not None
    optimizer.zero_grad()
    for step in range(steps + 1):
        if step % max(1, steps // 10) == 0 or step == steps:
            with torch.no_grad():
                history.append(float(data_loss(model, x, y)))
            undo = model.bookmark() if history[-1] <= min(history) else undo
        if step < steps:
            rows = torch.randint(len(x), (batch_size,), generator=generator) if len(x) > batch_size else slice(None)
            with torch.enable_grad():
                data_loss(model, x[rows], y[rows]).backward()
            if can_give_nan:
                terms_before = model.vectors.detached()._replace(outputs=None, weights=None)
                uncovered_before = count_uncovered(x[rows])
            optimizer.step()
            schedule.step()
            if hold:
                hold()
            if can_give_nan and count_uncovered(x[rows]) > uncovered_before:
                model.assign(terms_before)  # No gradient leads back out of a gap, so never step into one.
            optimizer.zero_grad()
            if progress:
                progress((step + 1) / steps)
    undo()
    return history
