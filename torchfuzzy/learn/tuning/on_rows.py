"""Tuning on rows: by least squares, gradient descent or annealing."""

from collections.abc import Collection
from functools import partial

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.tracing import has_float64
from torchfuzzy.learn.conclusions import fit_conclusions
from torchfuzzy.learn.descent import data_loss, descend
from torchfuzzy.learn.edit.annealing import Progress, anneal
from torchfuzzy.learn.tuning.freezing import Bounds
from torchfuzzy.learn.tuning.marquardt import MAX_ERRORS, Problem, marquardt
from torchfuzzy.nn import Mamdani, ShortRuleLayer

_FAINTEST = 1e-6
_STEPS_OF_DESCENT = 5
"""A step of Levenberg-Marquardt counts as this many of ``steps``."""


@torch.no_grad()
def check_that_rules_fire(model: Mamdani, x: Tensor) -> None:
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
def loss(model: Mamdani, x: Tensor, y: Tensor) -> float:
    """:func:`data_loss` as a number."""
    return float(data_loss(model, x, y))


def by_annealing(
    model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds, moves: Collection[str], seed: int, progress: Progress
) -> list[float]:
    """By annealing the terms that ``moves`` names, on a sample of the rows."""
    rows = _sample(x, 4096, seed)
    undo = model.bookmark()
    before = loss(model, x, y)

    def held_loss() -> float:
        bounds.hold(model)
        return loss(model, x[rows], y[rows])

    history = anneal(model, held_loss, moves=moves, seed=seed, progress=progress).history
    bounds.hold(model)
    if loss(model, x, y) > before:
        undo()
    return history


def _solve(model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds) -> None:
    """Set the linear conclusions by least squares, if that lowers the loss. The ridge is worth about one row."""
    if bounds.low.outputs is None or bounds.high.outputs is None:
        return
    undo = model.bookmark()
    before = loss(model, x, y)
    is_solved = fit_conclusions(
        model, x, y, ridge=before / len(x) + 1e-12, free=bounds.low.outputs < bounds.high.outputs
    )
    if bounds.symmetry:
        bounds.hold(model)
    if is_solved and not loss(model, x, y) < before:
        undo()


def by_least_squares(
    model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds, steps: int, seed: int, progress: Progress
) -> list[float]:
    """By Levenberg-Marquardt if the problem is small. Else by Adam, with the conclusions solved before and after."""
    history = [loss(model, x, y)]
    undo = model.bookmark()
    rows = _sample(x, max(1, MAX_ERRORS // model.out_features), seed)
    problem = Problem(model, x[rows], y[rows], bounds)
    if problem.is_small:
        history += marquardt(model, problem, -(-steps // _STEPS_OF_DESCENT), progress)[:-1]
    else:
        _solve(model, x, y, bounds)
        history += by_descent(model, x, y, bounds, steps, seed, progress)
    if steps and (len(rows) < len(x) or not problem.is_small):
        _solve(model, x, y, bounds)
    if not loss(model, x, y) <= history[0]:
        undo()
    return [*history, loss(model, x, y)]


def by_descent(
    model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds, steps: int, seed: int, progress: Progress
) -> list[float]:
    """By Adam alone."""
    return descend(model, x, y, steps, seed=seed, hold=partial(bounds.hold, model), progress=progress)


def chosen_method(model: Mamdani, method: str) -> str:
    """``method``, or what stands in for ``"auto"`` where least squares does not suit the model."""
    if method in ("gradient", "both") and not _has_gradient(model):
        raise FuzzyError("This model's outputs have no gradient. Tune it with method='annealing'.")
    if method != "auto":
        return method
    if not _has_gradient(model):
        return "annealing"
    chooses = isinstance(model, ShortRuleLayer) and model.training
    return "gradient" if chooses or any(output.is_categorical for output in model.runtime.system.outputs) else method
