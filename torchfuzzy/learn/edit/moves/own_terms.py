"""Relocation where each rule has its own Gaussians and values, as in a ``MamdaniLayer``.

With ``share[n, r]`` a rule's share of the firing on row n, the outputs are ``share @ values``. Taking a rule out or
putting one in rescales the other shares alike, so the new squared error of many candidates has a closed form.
"""

from collections import Counter
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Constant, Gaussian

_CANDIDATES = 32
_REFINEMENTS = 2
_RIDGE = 1.0
"""How many rows' worth pulls a new rule's values towards the outputs that its place had."""


class Layout(NamedTuple):
    """Where the numbers of the active rules stand in the model's banks.

    Attributes:
        rules: Their places in ``model.all_rules``.
        terms: Places ``(2, rules, inputs)`` of the centres and of the sigmas.
        values: Places ``(rules, outputs)``.
        is_movable: Whether no other rule shares a term, ``(rules,)``.
    """

    rules: list[int]
    terms: Tensor
    values: Tensor
    is_movable: Tensor


def own_layout(model: Mamdani) -> Layout | None:
    """The layout, if the model averages values by products of free Gaussians, one on each input."""
    runtime = model.runtime
    places = model.active.nonzero()[:, 0].tolist()
    if not places or any(form.firing != "network" for form in model.forms().values()):
        return None
    rules = runtime.system.rules
    uses = Counter((c.variable, c.term) for rule in rules for c in rule.conditions + rule.conclusions)
    terms: list[list[list[int]]] = []
    values: list[list[list[int]]] = []
    is_movable = []
    for rule in (rules[place] for place in places):
        keys = {c.variable: (c.variable, c.term) for c in rule.conditions + rule.conclusions if c.is_plain}
        if not len(keys) == rule.size == model.in_features + model.out_features:
            return None
        for bank, shape, found in ((runtime.inputs, Gaussian, terms), (runtime.outputs, Constant, values)):
            own = [keys[name] for name in bank.variables]
            if not all(isinstance(bank.term(key), shape) and bank.is_free(key) for key in own):
                return None
            found.append([bank.places(key) for key in own])
        is_movable.append(all(uses[key] == 1 for key in keys.values()))
    if not any(is_movable):
        return None
    return Layout(places, torch.tensor(terms).permute(2, 0, 1), torch.tensor(values)[..., 0], torch.tensor(is_movable))


def _log_firing(powers: Tensor, centres: Tensor, sigmas: Tensor) -> Tensor:
    """``-½ Σᵢ (xᵢ - cᵢ)² / σᵢ²`` ``(rows, rules)``, from ``powers = [x², x, 1]`` ``(rows, 2 × inputs + 1)``."""
    precision = sigmas**-2
    constant = (centres.square() * precision).sum(1, keepdim=True)
    return powers @ torch.cat([-precision / 2, centres * precision, -constant / 2], 1).T


def _removal_costs(shares: Tensor, values: Tensor, outputs: Tensor, errors: Tensor) -> Tensor:
    """By how much the sum of squared errors rises without each rule, ``(rules,)``.

    An error becomes ``e + odds × (value - output)``, with ``odds = share / (1 - share)``.
    """
    odds = shares / (1 - shares).clamp_min(1e-6)
    along = errors @ values.T - (errors * outputs).sum(1, keepdim=True)
    apart = values.square().sum(1) - 2 * outputs @ values.T + outputs.square().sum(1, keepdim=True)
    return (odds * (2 * along + odds * apart)).sum(0)


def _best_values(shares: Tensor, outputs: Tensor, errors: Tensor) -> tuple[Tensor, Tensor]:
    """The best values ``(candidates, outputs)`` of new rules with these ``shares``, and each one's change in error.

    An error becomes ``e - share × (value - output)``.
    """
    squares = shares.square()
    mass = squares.sum(0)[:, None]
    pull = shares.T @ errors
    weighted = squares.T @ outputs
    values = weighted / mass.clamp_min(1e-300) + pull / (mass + _RIDGE)
    fixed = 2 * (errors * outputs).sum(1) @ shares + outputs.square().sum(1) @ squares
    return values, fixed + (values * (mass * values - 2 * (pull + weighted))).sum(1)


class OwnTerms:
    """Finds a better place for one rule at a time. It works on the inputs' inner axes, in float64 on the CPU."""

    def __init__(self, model: Mamdani, layout: Layout, x: Tensor, y: Tensor, generator: torch.Generator) -> None:
        self._model = model
        self._layout = layout
        self._generator = generator
        runtime = model.runtime
        self._x = x / x.new_tensor([axis(variable)[1] for variable in runtime.system.inputs])
        self._powers = torch.cat([self._x.square(), self._x, torch.ones_like(x[:, :1])], 1)
        self._y = y
        self._output_scales = x.new_tensor([axis(variable)[1] for variable in runtime.system.outputs])
        vectors = model.vectors
        self._centres, self._sigmas = runtime.inputs.values(vectors.inputs)[layout.terms]
        self._values = runtime.outputs.values(vectors.outputs)[layout.values] * self._output_scales
        written = [rule.weight for rule in runtime.system.rules]
        weights = written if vectors.weights is None else runtime.weights(vectors.weights)
        self._log_weights = x.new_tensor(weights)[layout.rules].log()
        self._logs = _log_firing(self._powers, self._centres, self._sigmas) + self._log_weights
        self._is_untried = layout.is_movable & (len(layout.rules) > 1)

    def _some_inputs(self, chance: Tensor | float) -> Tensor:
        """For each candidate, some inputs by ``chance``, and always one: ``(candidates, inputs)``."""
        draws = self._uniform(_CANDIDATES, self._x.shape[1])
        return (draws < chance) | (draws == draws.amin(1, keepdim=True))

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, dtype=torch.float64)

    def _splits(self, logs: Tensor, errors: Tensor) -> tuple[Tensor, Tensor]:
        """Copies of the strongest rules at rows drawn by their error, moved there on some inputs, and half narrowed."""
        running = errors.square().sum(1).cumsum(0)
        rows = torch.searchsorted(running, self._uniform(_CANDIDATES) * running[-1]).clamp_max(len(errors) - 1)
        strongest = logs[rows].argmax(1)
        is_moved = self._some_inputs(self._uniform(_CANDIDATES, 1) / 2)
        is_narrowed = is_moved & (self._uniform(_CANDIDATES, 1) < 0.5)
        sigmas = self._sigmas[strongest]
        return self._x[rows].where(is_moved, self._centres[strongest]), (sigmas / 2).where(is_narrowed, sigmas)

    def _nearby(self, centre: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
        """One rule, and after it variants that differ on some inputs."""
        steps = torch.randn(2, _CANDIDATES, len(centre), generator=self._generator, dtype=torch.float64)
        steps *= torch.stack([self._some_inputs(0.4), self._some_inputs(0.4)])
        steps[:, 0] = 0
        return centre + 0.4 * sigma * steps[0], sigma * (0.5 * steps[1]).exp()

    def attempt(self, least_gain: float) -> int | None:
        """Move the least useful rule yet untried, if the squared error falls by that share. Returns its place."""
        if not self._is_untried.any():
            return None
        shares = self._logs.softmax(1)
        outputs = shares @ self._values
        errors = self._y - outputs
        before = errors.square().sum()
        costs = _removal_costs(shares, self._values, outputs, errors)
        rule = int(costs.where(self._is_untried, torch.inf).argmin())
        self._is_untried[rule] = False
        logs = self._logs.index_fill(1, torch.tensor(rule), -torch.inf)
        log_others = logs.logsumexp(1, keepdim=True)
        outputs = logs.softmax(1) @ self._values
        errors = self._y - outputs
        centres, sigmas = self._splits(logs, errors)
        for left in range(_REFINEMENTS, -1, -1):
            new_logs = _log_firing(self._powers, centres, sigmas) + self._log_weights[rule]
            values, changes = _best_values((new_logs - log_others).sigmoid(), outputs, errors)
            best = int(changes.argmin())
            if left:
                centres, sigmas = self._nearby(centres[best], sigmas[best])
        if not errors.square().sum() + changes[best] < (1 - least_gain) * before:
            return None
        self._logs[:, rule] = new_logs[:, best]
        self._centres[rule] = centres[best]
        self._sigmas[rule] = sigmas[best]
        self._values[rule] = values[best]
        self._write(rule)
        return self._layout.rules[rule]

    def _write(self, rule: int) -> None:
        runtime = self._model.runtime
        vectors = self._model.vectors.detached()
        assert vectors.inputs is not None
        assert vectors.outputs is not None
        terms = torch.cat([self._centres[rule], self._sigmas[rule]])
        runtime.inputs.write(vectors.inputs, self._layout.terms[:, rule].flatten(), terms)
        runtime.outputs.write(vectors.outputs, self._layout.values[rule], self._values[rule] / self._output_scales)
        self._model.assign(vectors)
