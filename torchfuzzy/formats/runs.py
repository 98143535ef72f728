"""Restating ``at least``, ``at most`` and ``one of`` on single terms, which is all that other tools have.

Neighbouring terms whose edges sum to 1 make one trapezoid, and so do neighbouring categories. What is left of a set
are stretches that never hold together, so a rule for each stretch does what the one rule did, under any operators.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

from torchfuzzy.errors import FuzzyError
from torchfuzzy.limits import MAX_RULES
from torchfuzzy.spec.names import unused_name
from torchfuzzy.spec.partitions import partition_peaks
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Polygon, Term, Trapezoid, Triangle
from torchfuzzy.spec.variable import Variable

OTHER_CODE = -1
"""What a file takes for a category that the model does not know."""


def code_term(code: float) -> Triangle:
    """The term that holds for one category's code."""
    return Triangle(code - 0.5, code, code + 0.5)


def _stretches(shapes: dict[str, Term], variable: Variable, condition: Condition) -> dict[str, Term]:
    """Named terms that do not overlap, and whose sum is that of ``shapes``."""
    if len(shapes) == 1:
        return shapes
    refusal = FuzzyError(
        f"The format has no sum of terms, as in '{condition}'. Give {variable.name!r} triangles or trapezoids whose "
        "degrees sum to 1, or write a rule for each term. A .fll file holds such sums, if no rule has 'or' or negates "
        "one."
    )
    corners = {name: term.corners for name, term in shapes.items() if isinstance(term, Polygon)}
    if len(corners) < len(shapes):
        raise refusal
    names = sorted(corners, key=corners.__getitem__)
    groups = [[names[0]]]
    for before, name in pairwise(names):
        left = corners[before]
        right = corners[name]
        if left[2:] == right[:2] or (variable.is_categorical and left[3] == right[0]):
            groups[-1].append(name)
        elif left[3] <= right[0]:
            groups.append([name])
        else:
            raise refusal
    stretches: dict[str, Term] = {}
    for first, *others in groups:
        if others:
            stretches[f"{first} to {others[-1]}"] = Trapezoid(*corners[first][:2], *corners[others[-1]][2:])
        else:
            stretches[first] = shapes[first]
    return stretches


def _as_sum(condition: Condition, variable: Variable) -> Condition | Clause:
    members = list(condition.members(variable.terms))
    is_curved = not variable.is_categorical and not all(isinstance(variable.terms[name], Polygon) for name in members)
    if len(members) < 2 or not is_curved or condition.negated or condition.hedges:
        return condition
    return Clause("or", tuple(Condition(variable.name, name) for name in members))


def with_bounded_sums(system: System) -> System:
    """Runs of curved terms, joined by an ``or`` that is ``min(1, a + b)``, if no rule needs ``or`` for itself."""
    if not all(rule.is_conjunction or not rule.conditions for rule in system.rules):
        return system
    inputs = {variable.name: variable for variable in system.inputs}
    rules = []
    for rule in system.rules:
        parts = tuple(_as_sum(condition, inputs[condition.variable]) for condition in rule.conditions)
        rules.append(rule if parts == tuple(rule.conditions) else replace(rule, premise=Clause("and", parts)))
    return system if tuple(rules) == system.rules else replace(system, rules=tuple(rules), disjunction="bounded_sum")


class RunRewriter:
    """Restates rules, and gathers the terms that they need.

    Args:
        originals: The model's inputs.
        inputs: The same as a file holds them, with a :func:`code_term` for each category.
    """

    def __init__(self, originals: Sequence[Variable], inputs: Sequence[Variable]) -> None:
        self._originals = {variable.name: variable for variable in originals}
        self._inputs = inputs
        self._terms = {variable.name: dict(variable.terms) for variable in inputs}

    def inputs(self) -> tuple[Variable, ...]:
        """The inputs, with the terms that have been added."""
        return tuple(replace(variable, terms=self._terms[variable.name]) for variable in self._inputs)

    def rules(self, rule: Rule) -> list[Rule]:
        """Rules on single terms that together do what ``rule`` does."""
        if not any(condition.relation for condition in rule.conditions):
            return [rule]
        if rule.is_conjunction and not any(conclusion.hedges for conclusion in rule.conclusions):
            choices = [self._alternatives(condition) for condition in rule.conditions]
            if math.prod(map(len, choices)) <= MAX_RULES:
                return [replace(rule, premise=Clause("and", parts)) for parts in product(*choices)]
        return [replace(rule, premise=self._clause(rule.premise))]

    def _named(self, variable: str, stretches: dict[str, Term]) -> list[Condition]:
        """A condition on each stretch, which becomes a term unless it is one."""
        terms = self._terms[variable]
        conditions = []
        for name, shape in stretches.items():
            if terms.get(name) != shape:
                name = unused_name(name, terms)
                terms[name] = shape
            conditions.append(Condition(variable, name))
        return conditions

    def _member_stretches(self, condition: Condition) -> dict[str, Term]:
        variable = self._originals[condition.variable]
        shapes = {name: self._terms[variable.name][name] for name in condition.members(variable.terms)}
        return _stretches(shapes, variable, condition)

    def _alternatives(self, condition: Condition) -> Sequence[Condition | Clause]:
        """Parts of which at most one holds on any row, and then as much as ``condition`` does."""
        if not condition.relation:
            return [condition]
        variable = self._originals[condition.variable]
        stretches = self._member_stretches(condition)
        if not condition.negated:
            return self._named(variable.name, stretches)
        if len(stretches) == 1 or not (variable.is_categorical or partition_peaks(variable)):
            return [self._part(condition)]
        members = condition.members(variable.terms)
        rest = {name: self._terms[variable.name][name] for name in variable.terms if name not in members}
        if variable.is_categorical:
            rest[unused_name("any other", variable.terms)] = code_term(OTHER_CODE)
        return self._named(variable.name, _stretches(rest, variable, condition))

    def _part(self, part: Condition | Clause) -> Condition | Clause:
        """One part of a premise, with the stretches of a set joined by ``or``."""
        if isinstance(part, Clause):
            return self._clause(part)
        if not part.relation:
            return part
        conditions = self._named(part.variable, self._member_stretches(part))
        either = conditions[0] if len(conditions) == 1 else Clause("or", tuple(conditions))
        return either.negation() if part.negated else either

    def _clause(self, clause: Clause) -> Clause:
        return Clause(clause.connective, tuple(map(self._part, clause.parts)))
