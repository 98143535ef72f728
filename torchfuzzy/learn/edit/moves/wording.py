"""The moves that change what the rules say: a conclusion, a condition, or whether a rule counts."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.inference.parameters.vectors import is_active
from torchfuzzy.nn import Mamdani, ShortRuleLayer
from torchfuzzy.spec import Clause, Condition, Effect, Factor, Rule, Variable

_NEAR = 0.3
"""The share of draws that look only at a term's neighbours."""


def unmasked(model: Mamdani) -> list[int]:
    """The places of the rules that are switched on. Unlike ``model.active``, they include idle short rules."""
    return is_active(model.mask).cpu().nonzero()[:, 0].tolist()


def shared_terms(model: Mamdani) -> dict[str, dict[str, float]]:
    """By variable, the terms that a rule may choose from, lowest first, each with its middle in the user's units.

    Left out are effects, and variables on which each rule has a term of its own, as in a ``MamdaniLayer``.
    """
    runtime = model.runtime
    uses = Counter((c.variable, c.term) for rule in runtime.system.rules for c in rule.conditions + rule.conclusions)

    def is_shared(bank: TermBank, variable: Variable) -> bool:
        if any(isinstance(term, Effect | Factor) for term in variable.terms.values()):
            return False
        keys = [(variable.name, name) for name in variable.terms]
        return variable.is_categorical or any(uses[key] > 1 or not bank.is_free(key) for key in keys)

    found = {}
    for bank, variables in ((runtime.inputs, model.inputs), (runtime.outputs, model.outputs)):
        for written, now in zip(bank.variables.values(), variables, strict=True):
            if written.terms and is_shared(bank, written):
                middles = zip(written.terms, (term.middle for term in now.terms.values()), strict=True)
                found[written.name] = dict(sorted(middles, key=lambda pair: pair[1]))
    return found


def reword(model: Mamdani, changed: Mapping[int, Rule]) -> None:
    """Replace some of ``model.runtime.system.rules``, by their places."""
    rules = list(model.runtime.system.rules)
    for place, rule in changed.items():
        rules[place] = replace(rule, evidence=None)
    model.rewire(rules)


class _Wording:
    """What these moves share. Each takes its ``size`` subjects in shuffled turns, so that none is left out."""

    size: int

    def __init__(self, model: Mamdani, draws: random.Random) -> None:
        self._model = model
        self._draws = draws
        self._terms = {name: list(terms) for name, terms in shared_terms(model).items()}
        system = model.runtime.system
        self._unordered = {v.name for v in system.inputs + system.outputs if v.is_categorical}

    def _in_turns[T](self, subjects: Sequence[T]) -> Iterator[T]:
        while True:
            yield from self._draws.sample(subjects, len(subjects))

    def _has_choice(self, condition: Condition) -> bool:
        return len(self._terms.get(condition.variable, ())) > 1

    def _within(self, condition: Condition, steps: int) -> list[str]:
        """The variable's other terms that are at most ``steps`` from the condition's own."""
        terms = self._terms[condition.variable]
        rank = terms.index(condition.term)
        return [term for other, term in enumerate(terms) if 0 < abs(other - rank) <= steps]

    def _other_term(self, condition: Condition) -> str:
        """Another term of the variable. Its neighbours are likelier than the rest."""
        is_near = condition.variable not in self._unordered and self._draws.random() < _NEAR
        return self._draws.choice(self._within(condition, 1 if is_near else len(self._terms[condition.variable])))


class ConclusionMove(_Wording):
    """Gives a rule another term or class as its conclusion.

    Two cells of a table can hide each other's errors, one too high and the other too low, and then neither can be
    mended alone. So half the time a neighbouring cell takes one step the other way.
    """

    def __init__(self, model: Mamdani, draws: random.Random) -> None:
        super().__init__(model, draws)
        rules = model.runtime.system.rules
        cells = [
            (place, slot)
            for place in unmasked(model)
            for slot, conclusion in enumerate(rules[place].conclusions)
            if self._has_choice(conclusion) and not rules[place].is_start
        ]
        self.size = len(cells)
        self._cells = self._in_turns(cells)
        self._by_premise = {
            (frozenset(rules[p].conditions), rules[p].conclusions[s].variable): (p, s) for p, s in cells
        }

    def _neighbours(self, rule: Rule, output: str) -> list[tuple[int, int]]:
        """The cells for ``output`` whose premise, when the search began, was one term away from this rule's."""
        premises = [
            frozenset(rule.conditions) - {condition} | {replace(condition, term=term)}
            for condition in filter(self._has_choice, rule.conditions)
            for term in self._within(condition, 1)
        ]
        return [self._by_premise[premise, output] for premise in premises if (premise, output) in self._by_premise]

    def _with_term(self, place: int, slot: int, term: str) -> Rule:
        rule = self._model.runtime.system.rules[place]
        conclusions = list(rule.conclusions)
        conclusions[slot] = replace(conclusions[slot], term=term)
        return replace(rule, conclusions=tuple(conclusions))

    def __call__(self) -> None:
        place, slot = next(self._cells)
        rules = self._model.runtime.system.rules
        old = rules[place].conclusions[slot]
        term = self._other_term(old)
        changed = {place: self._with_term(place, slot, term)}
        if self._draws.random() < 0.5 and (cells := self._neighbours(rules[place], old.variable)):
            other, slot = self._draws.choice(cells)
            terms = self._terms[old.variable]
            step = -1 if terms.index(term) > terms.index(old.term) else 1
            rank = terms.index(rules[other].conclusions[slot].term) + step
            if 0 <= rank < len(terms):
                changed[other] = self._with_term(other, slot, terms[rank])
        reword(self._model, changed)


class ConditionMove(_Wording):
    """Changes one condition's term. In a rule joined by ``and`` alone, it may also add or drop a condition."""

    def __init__(self, model: Mamdani, draws: random.Random) -> None:
        super().__init__(model, draws)
        self._inputs = model.input_names
        self._most = model.slots if isinstance(model, ShortRuleLayer) else len(self._inputs)
        rules = model.runtime.system.rules
        places = [place for place in unmasked(model) if rules[place].conditions]
        self.size = len(places) * len(self._inputs)
        self._places = self._in_turns(places)

    def _changed(self, rule: Rule, old: Condition) -> Clause:
        term = self._other_term(old)
        if term in old.others:
            return rule.premise
        new = replace(old, term=term)
        if old.relation in ("at least", "at most") and term not in self._terms[old.variable][1:-1]:
            new = replace(new, relation="")  # From an end, a run would be one term or all of them.
        return rule.premise.map(lambda condition: new if condition is old else condition)

    def _added(self, rule: Rule, variable: str) -> Clause:
        new = Condition(variable, self._draws.choice(self._terms[variable]))
        return Clause("and", tuple(sorted((*rule.conditions, new), key=lambda c: self._inputs.index(c.variable))))

    def __call__(self) -> None:
        place = next(self._places)
        rule = self._model.runtime.system.rules[place]
        conditions = rule.conditions
        named = {condition.variable for condition in conditions}
        can_grow = rule.is_conjunction and len(conditions) < self._most
        subjects: dict[str, Sequence[Condition | str]] = {
            "change": [condition for condition in conditions if self._has_choice(condition)],
            "add": [name for name in self._inputs if can_grow and name in self._terms and name not in named],
            "drop": conditions if rule.is_conjunction and len(conditions) > 1 else (),
        }
        kinds = [kind for kind, options in subjects.items() if options]
        if not kinds:
            return
        kind = self._draws.choice(kinds)
        subject = self._draws.choice(subjects[kind])
        if isinstance(subject, str):
            premise = self._added(rule, subject)
        elif kind == "change":
            premise = self._changed(rule, subject)
        else:
            dropped = conditions.index(subject)
            premise = Clause("and", conditions[:dropped] + conditions[dropped + 1 :])
        reword(self._model, {place: replace(rule, premise=premise)})


class SwitchMove(_Wording):
    """Switches a rule with conditions on or off. One always stays on."""

    def __init__(self, model: Mamdani, draws: random.Random) -> None:
        super().__init__(model, draws)
        self._switches = [place for place, rule in enumerate(model.runtime.system.rules) if rule.conditions]
        self.size = len(self._switches)
        self._places = self._in_turns(self._switches)

    def __call__(self) -> None:
        mask = is_active(self._model.mask).cpu()
        mask[next(self._places)] ^= True
        if mask[self._switches].any():
            self._model.active = mask
