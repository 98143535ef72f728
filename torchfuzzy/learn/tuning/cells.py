"""Tuning a table's cells: each rule's conclusion steps to the next term for as long as the cost falls."""

from collections.abc import Collection
from dataclasses import replace

from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.edit.editing import Loss
from torchfuzzy.learn.edit.moves.wording import reword, shared_terms, unmasked
from torchfuzzy.learn.tuning.symmetry import Symmetry
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Rule

_SWEEPS = 4
LEAST_GAIN = 1e-3
"""A rule keeps its wording unless the cost falls by this share."""


def is_gain(value: float, held: float, share: float) -> bool:
    """Whether ``value`` is below ``held``, which may be infinite, by more than that share of its own size."""
    return value + share * abs(value) < held


def _concluding(rule: Rule, output: str, term: str) -> Rule:
    return replace(
        rule, conclusions=tuple(replace(c, term=term) if c.variable == output else c for c in rule.conclusions)
    )


class Cells:
    """The conclusions that may change. Under a symmetry a cell takes its mirror image along, and a central one stays.

    Attributes:
        free: Each cell, as its rule's place and its output's name.
    """

    def __init__(self, model: Mamdani, frozen: Collection[int], symmetry: Symmetry | None) -> None:
        self._model = model
        self._mirrors = symmetry.mirrors if symmetry else None
        self._terms = {name: list(terms) for name, terms in shared_terms(model).items() if len(terms) > 1}
        self._unordered = {output.name for output in model.runtime.system.outputs if output.is_categorical}
        rules = model.runtime.system.rules
        places = [place for place in unmasked(model) if place not in frozen and not rules[place].is_start]
        if self._mirrors:
            images = self._mirrors.rules
            places = [place for place in places if place < images[place] and images[place] not in frozen]
        self.free = [(p, c.variable) for p in places for c in rules[p].conclusions if c.variable in self._terms]

    def _write(self, place: int, output: str, term: str) -> None:
        rules = self._model.runtime.system.rules
        changed = {place: _concluding(rules[place], output, term)}
        if self._mirrors:
            image = self._mirrors.rules[place]
            changed[image] = _concluding(rules[image], output, self._mirrors.terms[output, term])
        reword(self._model, changed)

    def _improve(self, place: int, output: str, cost: Loss, held: float) -> float:
        """Walk one cell up, or else down, and return the cost where it stops. Classes have no order, so try each."""
        terms = self._terms[output]
        rank = terms.index(
            next(c.term for c in self._model.runtime.system.rules[place].conclusions if c.variable == output)
        )
        for way in (terms[rank + 1 :], terms[:rank][::-1]):
            for term in way:
                undo = self._model.bookmark()
                self._write(place, output, term)
                value = cost()
                if is_gain(value, held, LEAST_GAIN):
                    held = value
                    continue
                undo()
                if output not in self._unordered:
                    break
        return held

    def search(self, cost: Loss, progress: Progress) -> list[float]:
        """Sweep the table, in place, until no cell changes. Returns the cost at the start and after each cell."""
        history = [cost()]
        for _ in range(_SWEEPS):
            before = history[-1]
            for place, output in self.free:
                history.append(self._improve(place, output, cost, history[-1]))
                progress((len(history) - 1) / (_SWEEPS * len(self.free)))
            if not history[-1] < before:
                break
        return history
