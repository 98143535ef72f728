"""The mirror images about 0 of a model's terms and rules. A model that has them all is odd: ``f(-x) = -f(x)``."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import NoReturn

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.bank import Key, family, numbers_and_roles
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Clause, Condition, Rule, Term, Variable
from torchfuzzy.spec.shapes import Discrete, GaussianProduct, SigmoidDifference
from torchfuzzy.spec.terms import FIXED, POINT, RATE, SHIFT

TOLERANCE = 1e-6
"""Numbers that differ by this share of their size, or points by this share of the range, count as equal."""

_REVERSED = {
    "Polygon",
    "SShape",
    "ZShape",
    "PiShape",
    "Rectangle",
    "SemiEllipse",
    "SigmoidDifference",
    "SigmoidProduct",
}
_OPPOSITES = {"SShape": "ZShape", "ZShape": "SShape"}


def refuse(cause: str) -> NoReturn:
    """Say why the model is not odd."""
    raise FuzzyError(f"symmetric=True needs a model with f(-x) = -f(x) to begin with, but {cause}")


def mirrored_order(term: Term) -> list[int]:
    """For each number of a term's mirror image, which of the term's own numbers it comes from."""
    order = list(range(len(numbers_and_roles(term)[0])))
    if isinstance(term, Discrete | GaussianProduct):
        return [slot for first in order[-2::-2] for slot in (first, first + 1)]
    return order[::-1] if family(term) in _REVERSED else order


def _are_mirrored(term: Term, other: Term, span: float) -> bool:
    if family(other) != _OPPOSITES.get(family(term), family(term)):
        return False
    turned = {POINT, SHIFT, RATE, FIXED}
    turned -= {RATE} if isinstance(term, SigmoidDifference) else set()
    turned -= {FIXED} if isinstance(term, Discrete) else set()
    numbers, roles = numbers_and_roles(term)
    for slot, found in zip(mirrored_order(term), numbers_and_roles(other)[0], strict=True):
        expected = -numbers[slot] if roles[slot] in turned else numbers[slot]
        if abs(found - expected) > TOLERANCE * (span if roles[slot] in (POINT, SHIFT) else abs(expected)):
            return False
    return True


def _check_variable(variable: Variable) -> None:
    low, high = variable.range
    if variable.is_categorical:
        refuse(f"{variable.name!r} holds categories, which have no sign.")
    if abs(low + high) > TOLERANCE * variable.span:
        refuse(f"the range of {variable.name!r}, {low:g} to {high:g}, is not centred on 0. Centre it.")


def _images(written: Variable, now: Variable) -> dict[str, list[str]]:
    """For each term, by its written name, those that are its mirror image."""
    _check_variable(now)
    terms = dict(zip(written.terms, now.terms.values(), strict=True))
    images = {}
    for name, term in terms.items():
        images[name] = [other for other in terms if _are_mirrored(term, terms[other], now.span)]
        if not images[name]:
            refuse(f"no term of {now.name!r} is the mirror image of {name!r}, {term}. Add one, or move this one.")
    return images


class Mirrors:
    """The pairs of a model's terms and of its active rules. A model that lacks one is refused.

    Attributes:
        terms: The name of each term's mirror image.
        rules: The place of each active rule's mirror image, by places in ``model.runtime.system.rules``.
        pairs: All pairs of terms that must stay mirror images.
    """

    def __init__(self, model: Mamdani) -> None:
        self._system = system = model.runtime.system
        if system.chained:
            output, _ = next(iter(system.chained))
            raise FuzzyError(
                f"symmetric=True cannot tune a model whose output {output!r} is a condition. Leave it out."
            )
        variables = zip(system.inputs + system.outputs, model.inputs + model.outputs, strict=True)
        self._images = {written.name: _images(written, now) for written, now in variables}
        self.terms: dict[Key, str] = {}
        for variable, images in self._images.items():
            for name, found in images.items():  # Among equal terms, the first goes with the last.
                rank = images[found[0]].index(name) if name in images[found[0]] else 0
                self.terms[variable, name] = found[-1 - rank % len(found)]
        self.rules = self._pair_rules(model.active.nonzero()[:, 0].tolist())
        concluded: dict[Key, set[str]] = defaultdict(set)
        for place, other in self.rules.items():
            theirs = {c.variable: c.term for c in system.rules[other].conclusions}
            for conclusion in system.rules[place].conclusions:
                concluded[conclusion.variable, conclusion.term].add(theirs[conclusion.variable])
        self.terms |= {key: min(names) for key, names in concluded.items()}
        self.pairs = [
            (key, (key[0], other)) for key, name in self.terms.items() for other in concluded.get(key) or [name]
        ]

    def _meaning(self, part: Clause | Condition, *, is_mirrored: bool) -> Hashable:
        """A premise, or its mirror image, without the order of its parts."""
        if isinstance(part, Clause):
            parts = Counter(self._meaning(each, is_mirrored=is_mirrored) for each in part.parts)
            return part.connective if len(part.parts) > 1 else "", frozenset(parts.items())
        names = part.members(self._images[part.variable])
        terms = frozenset(self.terms[part.variable, name] if is_mirrored else name for name in names)
        return part.variable, terms, part.negated, part.hedges

    def _conclude_opposites(self, rule: Rule, other: Rule) -> bool:
        theirs = {(c.variable, c.negated, c.hedges, c.relation): c.term for c in other.conclusions}
        return len(rule.conclusions) == len(theirs) and all(
            theirs.get((c.variable, c.negated, c.hedges, c.relation)) in self._images[c.variable][c.term]
            for c in rule.conclusions
        )

    def _pair_rules(self, active: list[int]) -> dict[int, int]:
        rules = self._system.rules
        by_premise = defaultdict(list)
        for place in active:
            by_premise[self._meaning(rules[place].premise, is_mirrored=False)].append(place)
        pairs: dict[int, int] = {}
        for place in active:
            if place in pairs:
                continue
            rule = rules[place]
            opposite = [p for p in by_premise[self._meaning(rule.premise, is_mirrored=True)] if p not in pairs]
            if not opposite:
                refuse(f"no rule has the opposite conditions to '{rule}'. Add one, or drop this one.")
            matches = [p for p in opposite if self._conclude_opposites(rule, rules[p])]
            matches = [p for p in matches if abs(rules[p].weight - rule.weight) <= TOLERANCE]
            if not matches and opposite == [place]:
                refuse(f"'{rule}' is its own mirror image, so it must conclude a term that is centred on 0.")
            if not matches:
                refuse(f"'{rule}' is not mirrored by '{rules[opposite[-1]]}'. Change one of the two.")
            pairs[place] = matches[0]
            pairs[matches[0]] = place
        return pairs
