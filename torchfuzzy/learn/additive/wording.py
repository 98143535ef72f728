"""A finished fit as a system: named terms, rules with rounded effects, and the evidence for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from torchfuzzy.learn.additive.finishing import round_to
from torchfuzzy.learn.additive.given import GivenRule
from torchfuzzy.learn.additive.search.columns import ChoiceColumn
from torchfuzzy.learn.additive.search.fitting import Fit
from torchfuzzy.learn.additive.search.rules import Choice, Run, knots_of
from torchfuzzy.learn.additive.targets import Targets
from torchfuzzy.spec import Clause, Condition, Rule, System, Variable
from torchfuzzy.spec.effects import odds_effect
from torchfuzzy.spec.names import number_text, ordered_names
from torchfuzzy.spec.partitions import partition_terms

_DATE_NAMES = {"very low": "very early", "low": "early", "medium": "midway", "high": "late", "very high": "very late"}


def _partitioned(variable: Variable, peaks: list[float]) -> Variable:
    """A variable with a term at each peak. Its fill is rounded like them."""
    names = [name.replace("_", " ") for name in ordered_names(len(peaks))]
    if variable.date_part == "trend":
        names = [_DATE_NAMES[name] for name in names]
    default = variable.default
    if default is not None:
        default = min(max(round_to(default, min(np.diff(peaks)) / 50), peaks[0]), peaks[-1])
    terms = partition_terms(dict(zip(names, peaks, strict=True)))
    return replace(variable, range=(peaks[0], peaks[-1]), terms=terms, default=default, clamp=True)


def _of_terms(variable: Variable, first: int, last: int) -> Condition:
    """The condition of a run of terms, by their ranks."""
    names = list(variable.terms)
    if first == last:
        return Condition(variable.name, names[first])
    if first == 0:
        return Condition(variable.name, names[last], relation="at most")
    return Condition(variable.name, names[first], relation="at least")


def _of_run(variable: Variable, run: Run, knots: list[float]) -> Condition:
    first = knots.index(run.rise[1]) if run.rise else 0
    last = knots.index(run.fall[0]) if run.fall else len(knots) - 1
    return _of_terms(variable, first, last)


def _of_choice(variable: Variable, choice: Choice, column: ChoiceColumn) -> Condition:
    members = choice.members
    negated = choice.negated
    if column.is_ordered:
        members = tuple(code for code in range(column.count) if (code in members) != negated)
        return _of_terms(variable, members[0], members[-1])
    first, *rest = (list(variable.terms)[code] for code in members)
    return Condition(variable.name, first, negated, relation="one of" if rest else "", others=tuple(rest))


def _rounded_effect(targets: Targets, target: int, score: float, precision: float) -> float:
    """An effect as printed, to within ``precision`` on the scale of the scores, and to two digits at least."""
    value = targets.in_units(target, score)
    tolerance = min(precision, abs(score) / 10 or precision)
    return round_to(value, tolerance * (value if targets.classes or targets.is_log else targets.unit[target]))


def _rule(targets: Targets, target: int, premise: Clause, effect: float) -> Rule:
    if targets.classes:
        output = targets.outputs[0]
        conclusion, weight = odds_effect(output.name, list(output.terms)[targets.classes[target]], effect)
        return Rule(premise, (conclusion,), weight)
    relation = "multiply" if targets.is_log else "add"
    return Rule(premise, (Condition(targets.outputs[target].name, f"about {number_text(effect)}", relation=relation),))


def _outputs(targets: Targets) -> list[Variable]:
    """The outputs. A number's range is its mean and two standard deviations, which sets its steps in training."""
    if targets.classes:
        return list(targets.outputs)
    outputs = []
    for output, y, spread in zip(targets.outputs, targets.y, targets.spread.tolist(), strict=True):
        mean = float((y / len(y)).sum())
        reach = max(2 * spread, 1e-9 * abs(mean))
        ends = round_to(mean - reach, reach / 10), round_to(mean + reach, reach / 10)
        outputs.append(Variable(output.name, ends, floor=0.0 if y.min() >= 0 and not targets.is_log else None))
    return outputs


def _precision(fit: Fit, targets: Targets, target: int) -> float:
    """What a target's numbers must resolve: a small share of the error, where the rules are most exact."""
    if targets.classes:
        return 0.05
    loss = fit.problem.loss
    errors = loss.y[target] * np.exp(-fit.scores[target]) - 1 if loss.is_log else loss.y[target] - fit.scores[target]
    if not errors.any():  # A constant keeps its digits.
        return 1e-14
    own = fit.firing[fit.layout.targets == target]
    groups = np.concatenate([own, 1 - own, np.ones((1, len(errors)))]) * fit.problem.counts + 1e-30
    least_error = np.sqrt((groups @ errors**2 / groups.sum(1)).min())
    return float(np.clip(0.05 * least_error, 1e-5, 0.02))


def _rounded_numbers(fit: Fit, targets: Targets) -> tuple[list[float], list[float]]:
    """The starts and the effects as printed."""
    problem = fit.problem
    shares = problem.counts / problem.counts.sum()
    precisions = [_precision(fit, targets, target) for target in range(len(fit.starts))]
    starts = fit.starts.copy()
    effects = []
    for rule, score, firing in zip(fit.rules, fit.effects.tolist(), fit.firing, strict=True):
        effects.append(_rounded_effect(targets, rule.target, score, precisions[rule.target]))
        starts[rule.target] += (score - targets.as_score(rule.target, effects[-1])) * (firing @ shares)
    if len(targets.classes) > 1:
        starts -= np.median(starts) if len(starts) % 2 else np.sort(starts)[len(starts) // 2]
    printed = []
    for target, (start, precision) in enumerate(zip(starts.tolist(), precisions, strict=True)):
        value = targets.in_units(target, start, is_start=True)
        size = value if targets.classes or targets.is_log else targets.unit[target]
        printed.append(round_to(value, precision * size))
    return printed, effects


def worded(
    fit: Fit,
    peaks: Mapping[tuple[int, float], float],
    inputs: Sequence[Variable],
    targets: Targets,
    given: Sequence[GivenRule],
) -> System:
    """The system of a fit, with the rules of most effect first. ``peaks`` are its knots in the user's units."""
    knots = knots_of(fit.rules)
    variables = list(inputs)
    for index, own in knots.items():
        variables[index] = _partitioned(inputs[index], [peaks[index, knot] for knot in own])
    starts, effects = _rounded_numbers(fit, targets)
    rules = [_rule(targets, target, Clause("and", ()), start) for target, start in enumerate(starts)]
    rules = [rule for rule in rules if rule.weight or len(rules) == 1]
    rules += [_rule(targets, own.target, own.premise, own.effect) for own in given if own.effect is not None]
    sizes = np.abs(fit.effects) * fit.firing.std(1)
    for index in sorted(range(len(sizes)), key=lambda i: (fit.rules[i].given is None, fit.rules[i].target, -sizes[i])):
        draft = fit.rules[index]
        conditions = []
        for part in draft.parts if draft.given is None else ():
            column = fit.problem.columns[part.input]
            if isinstance(part, Run):
                conditions.append(_of_run(variables[part.input], part, knots[part.input]))
            elif isinstance(column, ChoiceColumn):
                conditions.append(_of_choice(variables[part.input], part, column))
        premise = Clause("and", tuple(conditions)) if draft.given is None else given[draft.given].premise
        rules.append(_rule(targets, draft.target, premise, effects[index]))
    named = {condition.variable for rule in rules for condition in rule.conditions}
    used = [variable for variable in variables if variable.name in named] or [Variable(inputs[0].name, (0, 1))]
    defuzzifier = "softmax" if targets.classes else "additive"
    settings = {"conjunction": "product", "defuzzifier": defuzzifier, "train_weights": bool(targets.classes)}
    return System.build(used, _outputs(targets), rules, **settings)
