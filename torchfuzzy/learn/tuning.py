"""Tuning a model on data by gradient descent."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.tracing import has_float64
from torchfuzzy.learn.edit.annealing import Progress, anneal
from torchfuzzy.learn.freezing import freezing_projection
from torchfuzzy.nn import Mamdani

_FAINTEST = 1e-6


def data_loss(model: Mamdani, x: Tensor, y: Tensor) -> Tensor:
    """The mean over outputs of log loss for classes, and of squared error in lengths of range for numbers.

    ``y`` has one column for each output, with a class as its number. A row that fires no rule, and so gives NaN,
    costs as much as an error of the whole range.
    """
    outputs = model.written.system.outputs
    if y.numel() != len(x) * len(outputs):
        raise FuzzyError(f"{len(x)} rows need {len(x)} × {len(outputs)} targets, not {tuple(y.shape)}.")
    results = model(x).split([output.columns for output in outputs], 1)
    losses = []
    for output, result, target in zip(outputs, results, y.reshape(len(x), -1).T.unsqueeze(2), strict=True):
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


@torch.no_grad()
def _check_that_rules_fire(model: Mamdani, x: Tensor) -> None:
    """Refuse rows that are far from every rule. A long rule fires faintly, so its conditions count one by one."""
    longest = max((len(rule.conditions) for rule in model.runtime.system.rules), default=0)
    if not longest or model.runtime.system.is_additive:
        return
    strongest = model.coverage(x.double() if has_float64(x.device) else x).nan_to_num(0.0).max()
    if strongest ** (1 / longest) < _FAINTEST:
        raise FuzzyError(
            "No rule fires on these rows, so there is nothing to tune. Check the columns' order and units, and "
            "that the terms lie where the rows do."
        )


def tune(
    model: Mamdani,
    x: Tensor,
    y: Tensor,
    method: str = "gradient",
    *,
    freeze: Iterable[str | tuple[str, str]] = (),
    freeze_rules: Iterable[int] = (),
    steps: int = 300,
    seed: int = 0,
    progress: Progress | None = None,
) -> list[float]:
    """Fit any model's terms to data, in place, and return the history of :func:`data_loss`. It never ends higher.

    A layer of short rules in training mode also learns its conditions and its inputs' ranges, if nothing is frozen.

    Args:
        model: Any model.
        x: Inputs, ``(rows, inputs)``.
        y: Targets, ``(rows, outputs)``.
        method: ``"gradient"``, ``"annealing"`` of the input terms, or ``"both"``: annealing first.
        freeze: Variables by name, or ``(variable, term)`` pairs, that stay as they are. So do points shared with them.
        freeze_rules: Places in ``model.rules`` of rules whose terms and weights stay as they are.
        steps: Gradient steps.
        seed: The seed of the draws and of the batches.
        progress: Called with the share of the work that is done.
    """
    check_choice("method", method, ("gradient", "annealing", "both"))
    if not len(x) or not y.isfinite().all():
        raise FuzzyError("Tuning needs rows, each with a finite target.")
    _check_that_rules_fire(model, x)
    freeze = [freeze] if isinstance(freeze, str) else list(freeze)
    freeze_rules = list(freeze_rules)
    hold = freezing_projection(model, freeze, freeze_rules)
    history: list[float] = []
    part = 0.5 if method == "both" else 1.0
    report = progress or (lambda _: None)
    if method != "gradient":
        rows = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))[:4096]
        undo = model.bookmark()

        @torch.no_grad()
        def loss(rows: Tensor | slice = rows) -> float:
            hold()
            return float(data_loss(model, x[rows], y[rows]))

        before = loss(slice(None))
        history += anneal(model, loss, seed=seed, progress=lambda done: report(done * part)).history
        if loss(slice(None)) > before:
            undo()
    if method != "annealing":
        system = model.runtime.system
        if all(v.resolution and system.method(v).defuzzifier.endswith("maximum") for v in system.outputs):
            raise FuzzyError("This model's outputs have no gradient. Tune it with method='annealing'.")
        was_training = model.training
        model.train(was_training and not freeze and not freeze_rules)
        try:
            history += descend(
                model, x, y, steps, seed=seed, hold=hold, progress=lambda done: report(1 - part + done * part)
            )
        finally:
            model.train(was_training)
    return history
