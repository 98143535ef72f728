"""Levenberg-Marquardt on all of a small model's numbers, with linear conclusions solved exactly at each step.

With ``e`` the errors in lengths of range, and ``w`` the changes from where tuning began, it lowers::

    E = mean e² + Σ ridge × w²

A step solves ``(JᵀJ + ridge + damping) Δ = Jᵀe - ridge × w``. Conclusions are not damped, and are solved again for each
candidate, so this is variable projection (Golub and Pereyra, 1973). Their columns of the Jacobian ``J`` are the design
matrix. The other columns are forward differences in float64, which let each model keep its fast form.

An exact optimum on noisy rows predicts badly, so each step first takes its ridges from the rows; see ``ridges.py``.
"""

import copy

import torch
from torch import Tensor

from torchfuzzy.inference.parameters.vectors import Parameters
from torchfuzzy.learn.conclusions import LinearForm, fit_conclusions, linear_form
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.tuning.freezing import Bounds
from torchfuzzy.learn.tuning.ridges import choose_ridges
from torchfuzzy.nn import Mamdani

MAX_DIFFERENCES = 200
"""The most numbers, besides linear conclusions, that this method suits. Each costs one call of the model a step."""

MAX_NUMBERS = 1200
MAX_ERRORS = 8192
"""The steps look at this many errors: rows times outputs."""

_NUDGE = 1e-6
_STALL = 3e-3
"""The search ends when three steps together lower the objective by less than this share."""


def _flat(vectors: Parameters) -> Tensor:
    return torch.cat([vector.detach().cpu().double() for vector in vectors[:3] if vector is not None])


def _assign(model: Mamdani, numbers: Tensor) -> None:
    vectors = model.vectors
    parts = iter(numbers.split([len(vector) for vector in vectors[:3] if vector is not None]))
    inputs, outputs, weights = (None if vector is None else next(parts).to(vector) for vector in vectors[:3])
    model.assign(Parameters(inputs, outputs, weights, vectors.mask))


class Problem:
    """A float64 copy of a model on the CPU, with its numbers as one vector, and the rows to fit."""

    def __init__(self, model: Mamdani, x: Tensor, y: Tensor, bounds: Bounds) -> None:
        self.model = copy.deepcopy(model).cpu().double().eval()
        self.x = x.detach().cpu().double()
        self.y = y.detach().cpu().double().reshape(len(x), -1)
        self.spans = self.y.new_tensor([output.span for output in model.runtime.system.outputs])
        self._symmetry = bounds.symmetry
        self.start = _flat(model.vectors)
        self.low = _flat(bounds.low)
        self.high = _flat(bounds.high)
        is_free = self.low < self.high
        inputs, outputs, _, _ = model.vectors
        first = 0 if inputs is None else len(inputs)
        self.outputs = slice(first, first + (0 if outputs is None else len(outputs)))
        self.free_outputs = is_free[self.outputs]
        self.is_linear = torch.zeros_like(is_free)
        self.blocks = self._form(self.x[:1])
        for block in self.blocks:
            self.is_linear[self.outputs][block.places] = True
        self.nonlinear = (is_free & ~self.is_linear).nonzero()[:, 0]
        self.places = torch.cat([self.nonlinear, self.is_linear.nonzero()[:, 0]])

    def _form(self, x: Tensor) -> LinearForm:
        return linear_form(self.model, x, self.free_outputs) or []

    @property
    def is_small(self) -> bool:
        """Whether Levenberg-Marquardt suits it."""
        return len(self.nonlinear) <= MAX_DIFFERENCES and len(self.places) <= MAX_NUMBERS

    def centring(self) -> Tensor:
        """``(places, places)``: from the changes that the ridges weigh to those of the numbers; see ``Block``."""
        matrix = torch.eye(len(self.places), dtype=torch.float64)
        ranks = torch.zeros(len(self.start), dtype=torch.long).index_copy_(0, self.places, torch.arange(len(matrix)))
        for block in self.blocks:
            for own in ranks[self.outputs][block.places]:
                if block.centring is not None:
                    matrix[own.unsqueeze(1), own] = block.centring
        return matrix

    def errors(self, numbers: Tensor) -> Tensor:
        """``(rows, outputs)`` in lengths of range, and NaN where no rule fires. The copy keeps these numbers."""
        _assign(self.model, numbers)
        return (self.y - self.model(self.x)) / self.spans

    def _keep_odd(self) -> None:
        if self._symmetry:
            self._symmetry.hold(self.model)

    def solved(self, numbers: Tensor, ridge: float) -> Tensor:
        """``numbers`` within their bounds, with the best linear conclusions."""
        _assign(self.model, self.start.where(self.is_linear, numbers.clamp(self.low, self.high)))
        self._keep_odd()
        fit_conclusions(self.model, self.x, self.y, ridge=ridge, free=self.free_outputs)
        self._keep_odd()
        return _flat(self.model.vectors)

    def jacobian(self, numbers: Tensor) -> Tensor:
        """How the outputs change with the numbers at ``places``: ``(places, rows × outputs)``."""
        jacobian = self.y.new_zeros(len(numbers), *self.y.shape)  # (numbers, rows, outputs)
        for place in self.nonlinear:
            nudged = numbers.clone()
            nudged[place] += _NUDGE
            jacobian[place] = self.errors(nudged)
        errors = self.errors(numbers)
        jacobian[self.nonlinear] = (errors - jacobian[self.nonlinear]) / _NUDGE
        for block in self._form(self.x):
            for column, places in zip(block.columns, block.places, strict=True):
                jacobian[self.outputs][places, :, column] = block.design.T / block.span
        jacobian = jacobian[self.places].flatten(1).nan_to_num_(0.0)
        # A jump, such as a row at the edge of a gap, is no slope.
        jacobian[: len(self.nonlinear)] *= jacobian[: len(self.nonlinear)].abs() < 1e-3 / _NUDGE
        return jacobian


@torch.no_grad()
def marquardt(model: Mamdani, problem: Problem, steps: int, progress: Progress) -> list[float]:
    """Tune ``model`` in place by at most ``steps`` steps. Returns the mean squared error after each."""
    places = problem.places
    if not len(places) or steps < 1:
        return []
    ridges = torch.full((len(places),), 1e-5, dtype=torch.float64)
    centring = problem.centring()
    uncentring = 2 * torch.eye(len(places)) - centring  # Its inverse, since only constants follow gains.
    is_damped = ~problem.is_linear[places]
    numbers = problem.solved(problem.start, 1e-5)
    errors = problem.errors(numbers)

    def objective(numbers: Tensor, errors: Tensor) -> float:
        penalty = ridges @ (uncentring @ (numbers - problem.start)[places]).square()
        return float(errors.nan_to_num(1.0).square().sum() / len(errors) + penalty)

    history: list[float] = []
    gains = []
    damping = 1e-2
    for step in range(steps):
        jacobian = centring.T @ problem.jacobian(numbers) / len(errors) ** 0.5
        known = errors.flatten().nan_to_num(0.0) / len(errors) ** 0.5
        gram = jacobian @ jacobian.T
        moments = jacobian @ known
        changes = uncentring @ (numbers - problem.start)[places]
        ridges = choose_ridges(jacobian, gram, known, changes, ridges, is_damped)
        unit = gram.diagonal()[is_damped].mean().nan_to_num(0.0)
        before = objective(numbers, errors)
        after = before
        for _ in range(10):
            move = torch.linalg.solve(gram + (ridges + damping * unit * is_damped).diag(), moments - ridges * changes)
            candidate = problem.solved(numbers.index_add(0, places, centring @ move), float(ridges[-1]))
            found = problem.errors(candidate)
            if objective(candidate, found) < before and found.isnan().sum() <= errors.isnan().sum():
                numbers = candidate
                errors = found
                after = objective(numbers, errors)
                damping /= 4
                break
            damping *= 5
        history.append(float(errors.nan_to_num(1.0).square().mean()))
        gains.append(1 - after / before if before else 0.0)
        progress((step + 1) / steps)
        if not gains[-1] or (step >= 2 and sum(gains[-3:]) < _STALL):
            break
    _assign(model, numbers)
    return history
