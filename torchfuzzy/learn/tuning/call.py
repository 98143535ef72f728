"""``learn.tune``: its arguments, and the order of its stages."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.checks import tuning_rows
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.edit.editing import all_or_nothing
from torchfuzzy.learn.tuning import on_rows
from torchfuzzy.learn.tuning.cells import Cells
from torchfuzzy.learn.tuning.freezing import VECTORS, Bounds, frozen_bounds
from torchfuzzy.learn.tuning.on_cost import Cost, Search
from torchfuzzy.learn.tuning.progress import part_of, progress_bar
from torchfuzzy.learn.tuning.symmetry import Symmetry
from torchfuzzy.nn import Mamdani, ShortRuleLayer

METHODS = ("auto", "gradient", "annealing", "both")
MOVES = (*VECTORS, "conclusions")

_TERMS = VECTORS[:2]
_SHARE_OF_CELLS = 0.3


class _Plan(NamedTuple):
    """What may move, and how. ``moves`` names vectors alone, and ``annealed`` those of them that annealing takes."""

    method: str
    moves: list[str]
    annealed: list[str]
    cells: Cells | None
    bounds: Bounds
    steps: int
    seed: int

    @property
    def after_cells(self) -> float:
        """The share of the work that is done when the cells are."""
        return 0.0 if self.cells is None else _SHARE_OF_CELLS if self.moves else 1.0


def _needs_arguments(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind()
    except TypeError:
        return True
    except ValueError:  # A compiled function may have no signature.
        return False
    return False


def _check_aim(x: object, y: object, cost: object) -> None:
    if cost is None and (x is None or y is None):
        raise FuzzyError(
            "Give rows to fit, as tune(model, x, y), or a function to lower, as tune(model, cost=function)."
        )
    if cost is not None and (x is not None or y is not None):
        raise FuzzyError("Give either x and y, or cost. To use both, add learn.data_loss(model, x, y) to the cost.")
    if cost is not None and not callable(cost):
        raise FuzzyError("cost must be a function, so that it can score each candidate. Write lambda: in front of it.")
    if callable(cost) and _needs_arguments(cost):
        raise FuzzyError("cost is called with no arguments, but this one needs some. Write cost=lambda: score(model).")


def _checked_moves(model: Mamdani, moves: str | Iterable[str]) -> list[str]:
    """The named moves, less those that the model has no numbers for."""
    names = [moves] if isinstance(moves, str) else list(moves)
    for name in names or [""]:
        check_choice("move", name, MOVES)
    lacking = [name for name, vector in zip(VECTORS, model.vectors, strict=False) if vector is None]
    if set(names) <= set(lacking):
        raise FuzzyError(f"The model has no {' and no '.join(names)} that could move. Choose other moves.")
    return [name for name in names if name not in lacking]


def _cells(model: Mamdani, freeze_rules: list[int], symmetry: Symmetry | None) -> Cells:
    cells = Cells(model, model.active.nonzero()[freeze_rules, 0].tolist(), symmetry)
    if not cells.free:
        raise FuzzyError("No rule could conclude another term. Conclusions that are numbers move as 'output_terms'.")
    return cells


def _check_annealing(plan: _Plan) -> None:
    if not plan.annealed:
        raise FuzzyError("Annealing moves only terms. Add 'input_terms' or 'output_terms' to moves.")


def _on_rows(model: Mamdani, x: Tensor, y: Tensor, plan: _Plan, progress: Progress) -> list[float]:
    method = on_rows.chosen_method(model, plan.method)
    if plan.bounds.symmetry:  # An odd model has the same loss on these, and they pull alike on tied numbers.
        x = torch.cat([x, -x])
        y = torch.cat([y, -y])
    history = (
        plan.cells.search(lambda: on_rows.loss(model, x, y), part_of(progress, 0, plan.after_cells))
        if plan.cells
        else []
    )
    if not plan.moves:
        return history
    progress = part_of(progress, plan.after_cells, 1)
    half = 0.5 if method == "both" else 1.0
    if method == "auto":
        history += on_rows.by_least_squares(model, x, y, plan.bounds, plan.steps, plan.seed, progress)
    if method in ("annealing", "both"):
        _check_annealing(plan)
        history += on_rows.by_annealing(model, x, y, plan.bounds, plan.annealed, plan.seed, part_of(progress, 0, half))
    if method in ("gradient", "both"):
        history += on_rows.by_descent(model, x, y, plan.bounds, plan.steps, plan.seed, part_of(progress, 1 - half, 1))
    return history


def _on_cost(search: Search, plan: _Plan, progress: Progress) -> None:
    method = plan.method
    if search.history[0] == math.inf and method != "annealing":
        raise FuzzyError(
            "The cost is not finite at the start. Look for inputs that fire no rule, with model.validate(), and for "
            "an unstable loop. method='annealing' can search from here."
        )
    if method != "annealing" and plan.moves:
        has_gradient = search.has_gradient()
        if method != "auto" and not has_gradient:
            raise FuzzyError("The cost has no finite gradient that reaches the model. Use method='annealing'.")
        if method == "auto":
            method = "gradient" if has_gradient else "annealing"
    if plan.cells:
        search.reword(plan.cells, part_of(progress, 0, plan.after_cells))
    progress = part_of(progress, plan.after_cells, 1)
    half = 0.5 if method == "both" else 1.0
    if plan.moves and method in ("annealing", "both"):
        _check_annealing(plan)
        search.anneal(plan.annealed, plan.steps, plan.seed, part_of(progress, 0, half))
    if plan.moves and method in ("gradient", "both"):
        search.descend(plan.steps, part_of(progress, 1 - half, 1))
    if plan.steps > 0 and not search.has_varied:
        warnings.warn(
            "The cost never changed. Check that it calls this model, and not a copy or an earlier fz.compile of it, "
            "and that not all is frozen.",
            stacklevel=3,
        )


def tune(
    model: Mamdani,
    x: Tensor | None = None,
    y: Tensor | None = None,
    method: str = "auto",
    *,
    cost: Cost | None = None,
    symmetric: bool = False,
    moves: str | Iterable[str] | None = None,
    freeze: Iterable[str | tuple[str, str]] = (),
    freeze_rules: Iterable[int] = (),
    steps: int = 300,
    seed: int = 0,
    progress: Progress | bool | None = None,
) -> list[float]:
    """Tune any model in place, on rows or on a cost, and return the history of the loss. It never ends higher.

    On rows the loss is :func:`data_loss`. By default, linear conclusions are solved by least squares. Up to 200 other
    numbers move by Levenberg-Marquardt, and more by Adam. Classes take Adam, and outputs with no gradient take
    annealing. A layer of short rules in training mode also learns its conditions and its inputs' ranges, if nothing is
    frozen.

    A cost takes Adam if it has a gradient, and else annealing. Its history is the lowest cost after each call. The
    model ends in the state of that cost, also after an error or an interrupt.

    Args:
        model: Any model.
        x: Inputs, ``(rows, inputs)``. A row is left out if it has a gap that the model cannot fill.
        y: Targets, ``(rows, outputs)``, with a class as its number.
        method: ``"auto"``; ``"gradient"``, for Adam alone; ``"annealing"``; or ``"both"``: annealing, and then Adam.
        cost: In place of rows, a function with no arguments that scores the model as it stands. It returns a scalar
            tensor or a float, and the same one for the same model.
        symmetric: Keep ``f(-x) = -f(x)``. The model's terms and rules must be mirror images about 0 to begin with.
        moves: What may change, by one name or several: ``"input_terms"``, ``"output_terms"``, ``"rule_weights"``, and
            ``"conclusions"``, which are a table's cells. By default all but the conclusions; annealing on rows then
            moves only the input terms.
        freeze: Variables by name, or ``(variable, term)`` pairs, that stay as they are. So do points shared with them.
        freeze_rules: Places in ``model.rules`` of rules whose terms, weights and conclusions stay as they are.
        steps: Steps of Adam. Levenberg-Marquardt takes at most a fifth as many. Annealing calls a cost about three
            times as often.
        seed: The seed of the draws and of the batches.
        progress: A function, which is called with the share of the work that is done; or whether to show a bar on a
            terminal or in a notebook. By default a cost has a bar.
    """
    check_choice("method", method, METHODS)
    _check_aim(x, y, cost)
    if steps is not None and (not isinstance(steps, Integral) or steps < 0):
        raise FuzzyError(f"steps must be a whole number from 0 up, not {steps!r}.")
    rows = None if x is None or y is None else tuning_rows(model, x, y)
    if rows:
        on_rows.check_that_rules_fire(model, rows[0])
    names = list(VECTORS) if moves is None else _checked_moves(model, moves)
    annealed = ["input_terms"] if rows and moves is None else [name for name in names if name in _TERMS]
    freeze = [freeze] if isinstance(freeze, str) else list(freeze)
    freeze_rules = list(freeze_rules)
    symmetry = Symmetry(model) if symmetric else None
    bounds = frozen_bounds(model, freeze, freeze_rules, names, symmetry)
    cells = _cells(model, freeze_rules, symmetry) if "conclusions" in names else None
    plan = _Plan(method, [name for name in names if name in VECTORS], annealed, cells, bounds, steps, seed)
    is_all_free = not freeze and not freeze_rules and moves is None
    history: list[float] = []
    with ExitStack() as stack:
        report: Progress = progress if callable(progress) else lambda _: None
        if progress is True or (progress is None and cost is not None):
            report = stack.enter_context(progress_bar(history))
        stack.callback(model.train, model.training)
        model.train(isinstance(model, ShortRuleLayer) and model.training and is_all_free and cost is None)
        if rows:
            with all_or_nothing(model):
                history += _on_rows(model, *rows, plan, report)
        elif cost is not None:
            search = Search(model, cost, bounds, history)
            stack.callback(model.zero_grad)
            stack.callback(search.restore)
            _on_cost(search, plan, report)
        report(1.0)
    return history
