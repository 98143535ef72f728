"""Tuning a model on data: the choice among least squares, gradient descent and annealing."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.tracing import has_float64
from torchfuzzy.learn.checks import tuning_rows
from torchfuzzy.learn.conclusions import fit_conclusions
from torchfuzzy.learn.descent import data_loss, descend
from torchfuzzy.learn.edit.annealing import Progress, anneal
from torchfuzzy.learn.edit.editing import all_or_nothing
from torchfuzzy.learn.freezing import Bounds, frozen_bounds
from torchfuzzy.learn.marquardt import MAX_ERRORS, Problem, marquardt
from torchfuzzy.nn import Mamdani, ShortRuleLayer

METHODS = ("auto", "gradient", "annealing", "both")

_FAINTEST = 1e-6
_STEPS_OF_DESCENT = 5
"""A step of Levenberg-Marquardt counts as this many of ``steps``."""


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


def _has_gradient(model: Mamdani) -> bool:
    system = model.runtime.system
    return not all(v.resolution and system.method(v).defuzzifier.endswith("maximum") for v in system.outputs)


def _sample(x: Tensor, count: int, seed: int) -> Tensor:
    return torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))[:count]


@torch.no_grad()
def _loss(model: Mamdani, x: Tensor, y: Tensor) -> float:
    return float(data_loss(model, x, y))


def _by_annealing(model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds, seed: int, progress: Progress) -> list[float]:
    rows = _sample(x, 4096, seed)
    undo = model.bookmark()
    before = _loss(model, x, y)

    def loss() -> float:
        bounds.hold(model)
        return _loss(model, x[rows], y[rows])

    history = anneal(model, loss, seed=seed, progress=progress).history
    bounds.hold(model)
    if _loss(model, x, y) > before:
        undo()
    return history


def _solve(model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds) -> None:
    """Set the linear conclusions by least squares, if that lowers the loss. The ridge is worth about one row."""
    if bounds.low.outputs is None or bounds.high.outputs is None:
        return
    undo = model.bookmark()
    before = _loss(model, x, y)
    is_solved = fit_conclusions(
        model, x, y, ridge=before / len(x) + 1e-12, free=bounds.low.outputs < bounds.high.outputs
    )
    if is_solved and not _loss(model, x, y) < before:
        undo()


def _by_least_squares(
    model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds, steps: int, seed: int, progress: Progress
) -> list[float]:
    """By Levenberg-Marquardt if the problem is small. Else by Adam, with the conclusions solved before and after."""
    history = [_loss(model, x, y)]
    undo = model.bookmark()
    rows = _sample(x, max(1, MAX_ERRORS // model.out_features), seed)
    problem = Problem(model, x[rows], y[rows], bounds)
    if problem.is_small:
        history += marquardt(model, problem, -(-steps // _STEPS_OF_DESCENT), progress)[:-1]
    else:
        _solve(model, x, y, bounds)
        history += descend(model, x, y, steps, seed=seed, hold=partial(bounds.hold, model), progress=progress)
    if steps and (len(rows) < len(x) or not problem.is_small):
        _solve(model, x, y, bounds)
    if not _loss(model, x, y) <= history[0]:
        undo()
    return [*history, _loss(model, x, y)]


def tune(
    model: Mamdani,
    x: Tensor,
    y: Tensor,
    method: str = "auto",
    *,
    freeze: Iterable[str | tuple[str, str]] = (),
    freeze_rules: Iterable[int] = (),
    steps: int = 300,
    seed: int = 0,
    progress: Progress | None = None,
) -> list[float]:
    """Fit any model's terms to data, in place, and return the history of :func:`data_loss`. It never ends higher.

    By default, linear conclusions are solved by least squares. Up to 200 other numbers move by Levenberg-Marquardt,
    and more by Adam. Classes take Adam, and outputs with no gradient take annealing.

    A layer of short rules in training mode also learns its conditions and its inputs' ranges, if nothing is frozen.

    Args:
        model: Any model.
        x: Inputs, ``(rows, inputs)``. A row is left out if it has a gap that the model cannot fill.
        y: Targets, ``(rows, outputs)``, with a class as its number.
        method: ``"auto"``; ``"gradient"``, for Adam alone; ``"annealing"`` of the input terms; or ``"both"``:
            annealing, and then Adam.
        freeze: Variables by name, or ``(variable, term)`` pairs, that stay as they are. So do points shared with them.
        freeze_rules: Places in ``model.rules`` of rules whose terms and weights stay as they are.
        steps: Steps of Adam. Levenberg-Marquardt takes at most a fifth as many.
        seed: The seed of the draws and of the batches.
        progress: Called with the share of the work that is done.
    """
    check_choice("method", method, METHODS)
    x, y = tuning_rows(model, x, y)
    _check_that_rules_fire(model, x)
    if method in ("gradient", "both") and not _has_gradient(model):
        raise FuzzyError("This model's outputs have no gradient. Tune it with method='annealing'.")
    freeze = [freeze] if isinstance(freeze, str) else list(freeze)
    freeze_rules = list(freeze_rules)
    bounds = frozen_bounds(model, freeze, freeze_rules)
    was_training = model.training
    chooses = isinstance(model, ShortRuleLayer) and was_training and not freeze and not freeze_rules
    if method == "auto" and not _has_gradient(model):
        method = "annealing"
    elif method == "auto" and (chooses or any(output.is_categorical for output in model.runtime.system.outputs)):
        method = "gradient"
    report = progress or (lambda _: None)
    part = 0.5 if method == "both" else 1.0
    history: list[float] = []
    try:
        model.train(chooses)
        with all_or_nothing(model):
            if method == "auto":
                history += _by_least_squares(model, x, y, bounds, steps, seed, report)
            if method in ("annealing", "both"):
                history += _by_annealing(model, x, y, bounds, seed, lambda done: report(done * part))
            if method in ("gradient", "both"):
                hold = partial(bounds.hold, model)
                history += descend(
                    model, x, y, steps, seed=seed, hold=hold, progress=lambda done: report(1 - part + done * part)
                )
    finally:
        model.train(was_training)
    report(1.0)
    return history
