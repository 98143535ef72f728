"""Relocation where rules share their terms: an idle rule is reworded to cover a row with a large error."""

import random
from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor

from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.learn.conclusions import fit_conclusions
from torchfuzzy.learn.edit.editing import rows_at_once
from torchfuzzy.learn.edit.moves.wording import reword, shared_terms, unmasked
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Clause, Condition

_CANDIDATES = 8


def _nearest(middles: dict[str, float], value: float) -> str:
    return min(middles, key=lambda term: abs(middles[term] - value))


class SharedTerms:
    """Finds a better wording for one rule at a time. ``y`` is ``(rows, out_features)``, with classes one-hot."""

    def __init__(self, model: Mamdani, x: Tensor, y: Tensor, draws: random.Random) -> None:
        self._model = model
        self._draws = draws
        self._terms = shared_terms(model)
        self._rows = x
        self._x = x.to(torch.promote_types(model.dtype, torch.float32)).to(model.device)
        self._y = y
        self._columns = [column for column, name in enumerate(model.input_names) if name in self._terms]
        system = model.runtime.system
        spans = [
            1.0 if output.is_categorical else output.span for output in system.outputs for _ in range(output.columns)
        ]
        self._spans = y.new_tensor(spans)
        self._untried = self._idlest_first() if self._columns else []

    def _idlest_first(self) -> list[int]:
        """The rules that are switched on, by their firing, times their effect if they add one."""
        model = self._model
        parts = [model.firing(rows, masked=True).nansum(0).cpu() for rows in self._x.split(rows_at_once(model))]
        use = (torch.stack(parts).sum(0) * model.active).tolist()
        rules = model.all_rules
        for place, rule in enumerate(rules):
            if rule.conclusions[0].relation == "add":
                use[place] *= abs(rule.effect or 0.0)
        return sorted((place for place in unmasked(model) if rules[place].conditions), key=use.__getitem__)

    def _errors(self) -> Tensor:
        """In lengths of the outputs' ranges. A row that fires no rule is wrong by a whole one."""
        return ((self._y - self._model(self._x).cpu()) / self._spans).nan_to_num(1.0)

    def _premise(self, count: int, row: int) -> Clause:
        """The nearest terms to a row, on ``count`` inputs."""
        columns = sorted(self._draws.sample(self._columns, min(count, len(self._columns))))
        named = [(self._model.input_names[column], float(self._rows[row, column])) for column in columns]
        return Clause("and", tuple(Condition(name, _nearest(self._terms[name], value)) for name, value in named))

    def _move(self, place: int, row: int, errors: Tensor) -> None:
        """Word a rule for a row: a named conclusion is the nearest to its target, and a number is fitted."""
        model = self._model
        system = model.runtime.system
        bank = model.runtime.outputs
        rule = system.rules[place]
        uses = Counter((c.variable, c.term) for each in system.rules for c in each.conclusions)
        widths = [output.columns for output in system.outputs]
        targets = dict(zip(model.output_names, self._y[row].split(widths), strict=True))
        misses = dict(zip(model.output_names, (errors[row] * self._spans).split(widths), strict=True))
        vectors = model.vectors.detached()
        conclusions = []
        own = []
        for conclusion in rule.conclusions:
            output = bank.variables[conclusion.variable]
            key = output.name, conclusion.term
            if output.name in self._terms:
                target = float(targets[output.name].argmax() if output.is_categorical else targets[output.name])
                conclusion = replace(conclusion, term=_nearest(self._terms[output.name], target), negated=False)
            elif uses[key] == 1 and vectors.outputs is not None:
                own += bank.places(key)
                if conclusion.relation == "add":  # An effect of 0 would not count, and so not be fitted.
                    bank.write(vectors.outputs, torch.tensor(bank.places(key)), misses[output.name] / axis(output)[1])
            conclusions.append(conclusion)
        model.assign(vectors)
        premise = self._premise(len(rule.conditions), row)
        reword(model, {place: replace(rule, premise=premise, conclusions=tuple(conclusions))})
        if own and vectors.outputs is not None:
            is_own = torch.isin(torch.arange(len(vectors.outputs)), torch.tensor(own))
            fit_conclusions(model, self._x, self._y, free=is_own)

    def attempt(self, least_gain: float) -> int | None:
        """Move the idlest rule yet untried, if the squared error falls by that share. Returns its place."""
        errors = self._errors()
        squares = errors.square().sum(1)
        if not self._untried or not 0 < squares.sum() < torch.inf:
            return None
        place = self._untried.pop(0)
        least = (1 - least_gain) * float(squares.sum())
        undo = best = self._model.bookmark()
        for row in self._draws.choices(range(len(squares)), squares.tolist(), k=_CANDIDATES):
            self._move(place, row, errors)
            error = float(self._errors().square().sum())
            if error < least:
                least = error
                best = self._model.bookmark()
            undo()
        best()
        return None if best is undo else place
