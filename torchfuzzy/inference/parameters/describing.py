"""From a bank's trainable vector back to terms in the user's units."""

from dataclasses import replace

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.inference.parameters.bank import Key, TermBank, numbers_and_roles, shoulders
from torchfuzzy.spec import Factor, Polygon, Term, Trapezoid, Triangle, Variable
from torchfuzzy.spec.names import named_value, value_name
from torchfuzzy.spec.terms import POINT


def describe(bank: TermBank, changes: Tensor | None) -> tuple[list[Variable], dict[Key, str]]:
    """The variables with their terms' present numbers, and the new names of terms named by value."""
    if changes is not None and changes.is_meta:
        raise FuzzyError("A model on the meta device has no numbers. Load a state with assign=True, or call to_empty.")
    values = bank.values(changes)
    if values.isnan().any():
        raise FuzzyError("Training has diverged: the model's parameters are NaN. Lower the learning rate.")
    has_moved = values != bank.values(None if changes is None else torch.zeros(len(changes)))
    moved = dict(zip(has_moved.nonzero()[:, 0].tolist(), values[has_moved].tolist(), strict=True))
    variables = []
    renamed = {}
    for variable in bank.variables.values():
        now = {name: _moved_term(bank, (variable.name, name), moved) for name in variable.terms}
        taken = {name for name, term in now.items() if term.middle == variable.terms[name].middle}
        terms = {}
        for name, term in now.items():
            if term.middle != variable.terms[name].middle and named_value(name) is not None:
                span = term.middle if isinstance(term, Factor) else variable.span
                renamed[variable.name, name] = value_name(term.middle, span, taken)
                name = renamed[variable.name, name]
                taken.add(name)
            terms[name] = term
        variables.append(replace(variable, terms=terms))
    return variables, renamed


def _moved_term(bank: TermBank, key: Key, moved: dict[int, float]) -> Term:
    """A term with the ``moved`` numbers, by their places. The others stay exactly as written."""
    term = bank.term(key)
    if moved.keys().isdisjoint(bank.entries(key)):
        return term
    origin, scale = axis(bank.variables[key[0]])
    numbers = zip(*numbers_and_roles(term), bank.places(key), bank.units(term, scale), strict=True)
    now = [
        value if place not in moved else moved[place] * unit + origin * (role == POINT)
        for value, role, place, unit in numbers
    ]
    if not isinstance(term, Polygon):
        return type(term)(*now)
    if key in bank.reaches:
        places = map(bank.place, bank.reaches[key][::3])
        left, right = (
            moved[place] * scale if place in moved else abs(foot - term.middle)
            for place, foot in zip(places, term.corners[::3], strict=True)
        )
        return Triangle(now[1] - left, now[1], now[1] + right)
    a, b, c, d = now
    if b > c:  # A shoulder's peak has moved past the end of the range.
        a, b, c, d = (c, c, c, d) if shoulders(term, bank.variables[key[0]])[0] else (a, b, b, b)
    a = min(a, b)
    d = max(c, d)
    return Triangle(a, b, d) if b == c and isinstance(term, Triangle) else Trapezoid(a, b, c, d)
