"""Tuning on any cost: by Adam where it has a gradient, and else by annealing."""

import math
from collections.abc import Callable, Collection
from typing import SupportsFloat

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.edit.annealing import Progress, Schedule, anneal
from torchfuzzy.learn.tuning.cells import LEAST_GAIN, Cells, is_gain
from torchfuzzy.learn.tuning.freezing import Bounds
from torchfuzzy.nn import Mamdani

type Cost = Callable[[], SupportsFloat]
"""Scores a model as it stands, with one number; lower is better."""

_RATE = 0.01
"""Adam's first steps, in lengths of range."""

_EXPLODED = 2.0
"""A run has diverged when its cost is above the best by this many times the size of the first."""

_PATIENCE = 8
"""A run is lost after this many steps with no gain, or after a tenth of all the steps if that is more."""

_STEPS_FOR_A_DRAW = 15
"""Annealing has 44 temperatures, so with one draw at each for this many ``steps``, it makes 3 calls for a step."""


def _number(result: object) -> float:
    """What a cost returned, as a float. One that is not finite counts as the worst."""
    if isinstance(result, Tensor | np.ndarray):
        if math.prod(result.shape) != 1:
            raise FuzzyError(f"cost must return one number, not shape {tuple(result.shape)}. Take the mean.")
        result = result.item()
    if not isinstance(result, SupportsFloat):
        raise FuzzyError(f"cost must return a number or a scalar tensor, not {type(result).__name__}.")
    return float(result) if math.isfinite(result) else math.inf


class Search:
    """Searches for a model of lower cost, which share one record of the best state.

    Attributes:
        history: The lowest cost after each call of it.
        has_varied: Whether any call gave another cost than the first.
    """

    def __init__(self, model: Mamdani, cost: Cost, bounds: Bounds, history: list[float]) -> None:
        self._model = model
        self._cost = cost
        self._bounds = bounds
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.history = history
        self.has_varied = False
        self._best = model.bookmark()
        with torch.no_grad():
            first = cost()
        self._gives_tensors = isinstance(first, Tensor)
        history.append(_number(first))

    def restore(self) -> None:
        """Put the model in the state of the lowest cost."""
        self._best()

    def _record(self, result: object, least_gain: float = 0.0) -> float:
        value = _number(result)
        self.has_varied |= value != self.history[0]
        is_best = is_gain(value, self.history[-1], least_gain)
        if is_best:
            self._best = self._model.bookmark()
        self.history.append(value if is_best else self.history[-1])
        return value

    @torch.no_grad()
    def _value(self, least_gain: float = 0.0) -> float:
        """The cost of the model, once it is back within its bounds."""
        self._bounds.hold(self._model)
        return self._record(self._cost(), least_gain)

    @torch.enable_grad()
    def _value_and_slope(self) -> tuple[float, float]:
        """The cost, and the length of its gradient. That is left in the model's parameters, and in no others."""
        self._model.zero_grad()
        result = self._cost()
        value = self._record(result)
        if not isinstance(result, Tensor) or not result.requires_grad or value == math.inf:
            return value, 0.0
        result.backward(inputs=self._parameters)  # type: ignore[no-untyped-call]
        if self._bounds.symmetry:
            self._bounds.symmetry.average([None if v is None else v.grad for v in self._model.vectors[:3]])
        return value, math.hypot(*(float(gradient.cpu().double().norm()) for gradient in self._gradients()))

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self._parameters if parameter.grad is not None]

    def has_gradient(self) -> bool:
        """Whether the cost has a finite gradient here that is not 0."""
        if not self._gives_tensors or not self._parameters:
            return False
        try:
            return 0 < self._value_and_slope()[1] < math.inf
        except RuntimeError as error:
            if "numpy()" in str(error):  # It ran without gradients, and so goes through NumPy.
                return False
            raise

    def descend(self, steps: int, progress: Progress) -> None:
        """Adam, at a rate that falls along a cosine.

        A gradient is measured in the length of recent ones, and cut to twice that, so that one spike cannot stall
        Adam. Where the cost explodes, or it or its gradient is not finite, the search goes back to the best state that
        had a gradient. It halves its rate, which then recovers slowly. So it does when the cost stops falling, as in a
        loop that chatters, where the gradient is mostly noise.
        """
        optimizer = torch.optim.Adam(self._parameters)
        go_back = self._model.bookmark()
        first = best = self.history[-1]
        caution = 1.0
        usual = 0.0
        idle = 0
        for step in range(steps):
            value, slope = self._value_and_slope()
            idle = 0 if value < best else idle + 1
            has_exploded = not math.isfinite(slope) or value > best + _EXPLODED * max(abs(first), abs(best))
            if has_exploded or idle > max(_PATIENCE, steps // 10):
                go_back()
                optimizer.state.clear()
                caution /= 2
                idle = 0
            elif slope:
                if value <= best:
                    best = value
                    go_back = self._model.bookmark()
                usual = 0.9 * usual + 0.1 * min(slope, 2 * usual) if usual else slope
                for gradient in self._gradients():
                    gradient.div_(max(usual, slope / 2))
                optimizer.param_groups[0]["lr"] = _RATE * caution * (1 + math.cos(math.pi * step / steps)) / 2
                optimizer.step()
                self._bounds.hold(self._model)
                caution = min(1.0, 1.05 * caution)
            progress((step + 1) / steps)
        self._value()
        self.restore()

    def reword(self, cells: Cells, progress: Progress) -> None:
        """Search the table's cells."""
        cells.search(lambda: self._value(LEAST_GAIN), progress)
        self.restore()

    def anneal(self, moves: Collection[str], steps: int, seed: int, progress: Progress) -> None:
        """Anneal the points of the terms that ``moves`` names."""
        schedule = Schedule(draws=math.ceil(steps / _STEPS_FOR_A_DRAW))
        anneal(self._model, self._value, schedule, moves=moves, seed=seed, progress=progress)
        self.restore()
