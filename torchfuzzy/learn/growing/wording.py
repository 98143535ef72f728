"""From the search's arrays to terms and rules in words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from torchfuzzy.learn.growing.fitting import Fit
from torchfuzzy.learn.growing.targets import Targets
from torchfuzzy.spec import Clause, Condition, Rule, Term, Trapezoid, Triangle, Variable
from torchfuzzy.spec.names import rounded

_DEGREES = {0: [], 1: [""], 2: ["very_", ""], 3: ["very_", "", "fairly_"], 4: ["extremely_", "very_", "", "fairly_"]}
_WIDE = 0.7

type Words = dict[tuple[int, bool], Condition]
"""The words for each condition of the search."""


def _shoulder(variable: Variable, knots: np.ndarray, *, rising: bool) -> Term:
    low, high = variable.range
    a, b = (min(high, max(low, rounded(low + float(knot) * variable.span, variable.span))) for knot in knots)
    if rising:
        return Trapezoid(a, b, high, high) if b < high else Triangle(a, b, b)
    return Trapezoid(low, low, a, b) if low < a else Triangle(a, a, b)


def name_terms(fit: Fit, inputs: Sequence[Variable]) -> tuple[list[Variable], Words]:
    """The inputs with their terms, and the words for each condition.

    A ramp low among the rows is a ``low`` term, and its opposite is ``not low``. One in the middle gives a ``low``
    or a ``high`` term, whichever way it is used. Beside others, one that spans most of the range is ``lower`` or
    ``higher``.
    """
    vocabulary, used = fit.problem.vocabulary, {condition for premise in fit.premises for condition in premise}
    words = {
        (term, negated): Condition(inputs[vocabulary.input[term]].name, name, negated)
        for term, name in vocabulary.names.items()
        for negated in (False, True)
    }
    for key, condition in words.items():
        variable = inputs[vocabulary.input[key[0]]]
        if condition.negated and variable.is_categorical and len(variable.terms) == 2:
            words[key] = Condition(variable.name, next(name for name in variable.terms if name != condition.term))
    variables = list(inputs)
    for index in np.unique(vocabulary.input[fit.layout.moving]):
        variable, ramps = inputs[index], fit.layout.moving[vocabulary.input[fit.layout.moving] == index].tolist()
        sides: dict[bool, list[int]] = {False: [], True: []}
        for term in ramps:
            share = vocabulary.degrees(np.array([term]), fit.knots[[term]]).mean()
            ways = [share < 0.5] if abs(share - 0.5) > 0.2 else [r for r in (False, True) if (term, not r) in used]
            for rising in ways:
                sides[bool(rising)].append(term)
        terms = {}
        for rising, members in sides.items():
            members.sort(key=lambda term: fit.knots[term].sum() * (-1 if rising else 1))
            wide = [term for term in members if np.ptp(fit.knots[term]) > _WIDE][-1:] * (len(members) > 1)
            members = [term for term in members if term not in wide]
            word = "high" if rising else "low"
            names = [degree + word for degree in _DEGREES[len(members)]] + [word + "er"] * len(wide)
            for term, name in zip(members + wide, names, strict=True):
                terms[name] = _shoulder(variable, fit.knots[term], rising=rising)
                words[term, not rising] = Condition(variable.name, name)
                words.setdefault((term, rising), Condition(variable.name, name, negated=True))
        variables[index] = replace(variable, terms=dict(sorted(terms.items(), key=lambda item: item[1].middle)))
    return variables, words


def worded_rules(fit: Fit, words: Words, targets: Targets, given: Sequence[Rule | None]) -> list[Rule]:
    """The rules, with the most influential first and ``otherwise`` last. ``given`` holds the user's, by their place."""
    head, inputs, rules = fit.problem.head, fit.problem.vocabulary.input, []
    for place, (premise, row) in enumerate(zip(fit.premises, fit.table, strict=True)):
        if place < len(given) and (rule := given[place]):
            rules.append(replace(rule, weight=max(0.0, targets.weight(row))) if rule.weight == 1 else rule)
        else:
            ordered = sorted(premise, key=lambda condition: inputs[condition[0]])
            rules.append(targets.rule(Clause("and", tuple(words[condition] for condition in ordered)), row))

    def influence(place: int) -> float:
        without = head.predict(np.delete(fit.firing, place, 0), np.delete(fit.table, place, 0))
        return float(np.square(without - fit.predicted).sum(0).astype(float) @ head.weights)

    return [rules[place] for place in (*sorted(range(1, len(rules)), key=influence, reverse=True), 0)]
