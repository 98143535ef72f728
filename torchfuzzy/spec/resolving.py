"""Matching the names in rules to a system's variables and terms."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice

from torchfuzzy.errors import FuzzyError, check_choice, shown, suggest
from torchfuzzy.limits import MAX_CONDITIONS, MAX_HEDGES, MAX_RULES, check_limit, check_size
from torchfuzzy.spec.names import named_value, number_text, unused_name
from torchfuzzy.spec.operators import VOTING, Method
from torchfuzzy.spec.rules import EFFECTS, HEDGES, RUNS, Condition, Rule, listed_names
from torchfuzzy.spec.terms import Constant, Effect, Factor, Term
from torchfuzzy.spec.variable import Variable

_RUN = re.compile(f"(?i:({'|'.join(RUNS)})) (.+)")


class Resolver:
    """Checks rules against variables. A conclusion that is a number adds a constant term to :attr:`outputs`.

    ``dual`` says that the system's ``or`` is the dual of its ``and``.
    """

    def __init__(
        self, inputs: Iterable[Variable], outputs: Iterable[Variable], methods: Mapping[str, Method], dual: bool = True
    ) -> None:
        self.dual = dual
        self.inputs = {variable.name: variable.terms for variable in inputs}
        self.outputs = {variable.name: dict(variable.terms) for variable in outputs}
        self.given_terms = {name: set(terms) for name, terms in self.outputs.items()}
        self.methods = methods

    def resolve(self, rules: str | Iterable[str | Rule]) -> tuple[Rule, ...]:
        """The rules, parsed where they are text, with their hedges told from their terms. Errors name the line."""
        lines = enumerate(rules.split("\n") if isinstance(rules, str) else rules, start=1)
        filled = ((n, line) for n, line in lines if not isinstance(line, str) or line.lstrip()[:1] not in ("", "#"))
        numbered = list(islice(filled, MAX_RULES + 1))
        check_size(rules=len(numbered))
        resolved = []
        conditions = 0
        for number, line in numbered:
            try:
                rule = self._rule(line)
            except FuzzyError as error:
                raise FuzzyError(f"Rule on line {number} ({str(line).strip()[:200]}): {error}") from None
            resolved.append(rule)
            conditions += rule.size
            check_limit(conditions, MAX_CONDITIONS, "conditions and conclusions")
        return tuple(resolved)

    def _rule(self, rule: str | Rule) -> Rule:
        if isinstance(rule, str):
            from torchfuzzy.spec.grammar import parse_rule

            rule = parse_rule(rule, dual=self.dual)
        if not isinstance(rule, Rule):
            raise FuzzyError("A rule must be text or a Rule.")
        if not rule.conclusions:
            raise FuzzyError("A rule needs at least one conclusion.")
        conclusions = tuple(map(self._conclusion, rule.conclusions))
        if rule.weight > 1 and any(self.methods[c.variable].integrates for c in conclusions):
            raise FuzzyError("Under the centroid and its kin, a weight must be between 0 and 1.")
        if [c for c in rule.conditions if c.hedges or c.relation or c.term not in self.inputs.get(c.variable, ())]:
            return replace(rule, premise=rule.premise.map(self._condition), conclusions=conclusions)
        return rule if conclusions == rule.conclusions else replace(rule, conclusions=conclusions)

    def _condition(self, condition: Condition) -> Condition:
        is_output = condition.variable in self.outputs
        variables = self.outputs if is_output else self.inputs
        terms = variables.get(condition.variable, {})
        condition = _find("input", _with_run(condition, terms), variables)
        if is_output and self.methods[condition.variable].defuzzifier in ("additive", "softmax"):
            raise FuzzyError(f"{condition.variable!r} is a sum of effects, with no terms to be a condition.")
        if is_output and condition.relation:
            raise FuzzyError(
                f"A condition on an output names one term. Join several of {condition.variable!r} by 'or'."
            )
        if condition.relation:
            _check_run(condition, terms)
        if condition.hedges[:1] == ("not",) and not condition.negated:
            return replace(condition, negated=True, hedges=condition.hedges[1:])
        return condition

    def _effect(self, effect: Condition) -> Condition:
        """An effect with its output named. Its number gets a term of its own, unless that was given."""
        if not effect.variable and len(self.outputs) > 1:
            raise FuzzyError(f"There are several outputs, so name one: 'add 3 to {next(iter(self.outputs))}'.")
        effect = replace(effect, variable=effect.variable or next(iter(self.outputs)))
        check_choice("output", effect.variable, self.outputs)
        needed = "softmax" if effect.relation == "odds" else "additive"
        if self.methods[effect.variable].defuzzifier != needed:
            kind = "classes" if effect.relation == "odds" else "numbers"
            raise FuzzyError(f"This effect needs an output of {kind} with defuzzifier={needed!r}.")
        terms = self.outputs[effect.variable]
        if effect.relation == "odds":
            check_choice("class", effect.term, terms)
            return effect
        shape = Effect if effect.relation == "add" else Factor
        if terms and not isinstance(next(iter(terms.values())), shape):
            raise FuzzyError(f"The rules for {effect.variable!r} must all add, or all multiply from 'a base of'.")
        if effect.term in self.given_terms[effect.variable]:
            return effect
        value = named_value(effect.term)
        if value is None:
            raise FuzzyError(f"An effect's term is named by its number, such as 'about 3', not {effect.term!r}.")
        name = unused_name(f"about {number_text(value)}", terms)
        terms[name] = shape(value)
        return replace(effect, term=name)

    def _conclusion(self, conclusion: Condition) -> Condition:
        if conclusion.relation:
            check_choice("effect", conclusion.relation, EFFECTS)
            return self._effect(conclusion)
        terms = self.outputs.get(conclusion.variable)
        method = self.methods.get(conclusion.variable)
        if method is not None and method.defuzzifier == "additive":
            raise FuzzyError("A rule of an additive output ends in an effect: 'then add 3' or 'then multiply by 1.2'.")
        of_classes = method is not None and method.defuzzifier in VOTING
        if terms is not None and conclusion.term not in terms and not of_classes:
            name = f"about {conclusion.term.removeprefix('about ')}"
            if (value := named_value(name)) is not None:
                terms.setdefault(name, Constant(value))
                conclusion = replace(conclusion, term=name)
        conclusion = _find("output", conclusion, self.outputs)
        if method and conclusion.negated and not method.integrates and method.defuzzifier != "softmax":
            raise FuzzyError(f"A conclusion cannot be negated under {method.defuzzifier!r}. Name the term to take.")
        if of_classes and conclusion.hedges:
            raise FuzzyError("A class cannot take a hedge. Give the rule a weight.")
        return conclusion


def _with_run(condition: Condition, terms: Mapping[str, Term]) -> Condition:
    """The condition with ``at least``, ``at most`` or ``one of`` told from its term's name, which goes first."""
    if condition.relation:
        return condition
    if (relation := " ".join(condition.hedges)) in RUNS:
        return replace(condition, hedges=(), relation=relation)
    match = None if condition.term in terms else _RUN.fullmatch(str(condition.term))
    if match is None:
        return condition
    relation = match[1].lower()
    first, *others = (listed_names(match[2]) or [""]) if relation == "one of" else [match[2]]
    return replace(condition, term=first, relation=relation, others=tuple(others))


def _check_run(condition: Condition, terms: Mapping[str, Term]) -> None:
    check_choice("relation", condition.relation, RUNS)
    if condition.hedges:
        raise FuzzyError(f"{condition.relation!r} takes no hedge.")
    members = condition.members(terms)
    for name in members:
        if name not in terms:
            raise FuzzyError(f"{condition.variable!r} has no term {shown(name)}.{suggest(name, terms)}")
    if len(set(members)) < len(members):
        raise FuzzyError("A term stands twice after 'one of'. Remove one.")
    middles = [term.middle for term in terms.values()]
    if condition.relation != "one of" and middles != sorted(middles):
        raise FuzzyError(f"{condition.relation!r} needs the terms of {condition.variable!r} listed from low to high.")


def _find(side: str, condition: Condition, variables: Mapping[str, Mapping[str, Term]]) -> Condition:
    """The condition with its hedges told from its term's name. A term's whole name goes first."""
    name = condition.variable
    if name not in variables:
        raise FuzzyError(f"There is no {side} {shown(str(name))}.{suggest(str(name), variables)}")
    terms = variables[name]
    while condition.term not in terms and len(condition.hedges) <= MAX_HEDGES:
        term = str(condition.term)
        first, _, rest = term.partition(" ")
        if first.lower() not in HEDGES or not rest:
            raise FuzzyError(f"{name!r} has no term {shown(term)}.{suggest(term, terms)}")
        condition = replace(condition, term=rest, hedges=(*condition.hedges, first.lower()))
    if condition.hedges:
        check_limit(len(condition.hedges), MAX_HEDGES, "hedges on a term")
    for count, hedge in enumerate(condition.hedges):
        check_choice("hedge", hedge, HEDGES)
        if (phrase := " ".join((*condition.hedges[count:], condition.term))) in terms:
            raise FuzzyError(f"{phrase!r} could be a term or a hedge on one. Rename the term.")
    return condition
