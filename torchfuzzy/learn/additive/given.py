"""The rules that a user gives, which the search keeps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.additive.targets import Targets
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Clause, Condition, Rule, System, Variable
from torchfuzzy.spec.grammar import parse_rule


class GivenRule(NamedTuple):
    """A premise for one target; its ``effect`` as printed, if that is fixed; and the sign that it must have."""

    premise: Clause
    target: int
    effect: float | None
    sign: int


def read_rules(
    inputs: Sequence[Variable], outputs: Sequence[Variable], rules: str | Iterable[str | Rule]
) -> list[Rule]:
    """The rules that have conditions, checked. Each may end in an effect, a value or a class."""
    lines = rules.split("\n") if isinstance(rules, str) else list(rules)
    bare = [output if output.is_categorical else Variable(output.name, (0, 1)) for output in outputs]
    found: list[Rule] = []
    for number, line in enumerate(lines):
        try:
            has_effect = bool((parse_rule(line) if isinstance(line, str) else line).conclusions[0].relation)
        except FuzzyError, AttributeError, IndexError:
            has_effect = False  # Building the system names the fault.
        numeric = "additive" if has_effect else "center_average"
        defuzzifier = "softmax" if outputs[0].is_categorical else numeric
        found += System.build(
            inputs, bare, [*[""] * number, line], conjunction="product", defuzzifier=defuzzifier
        ).rules
    return [replace(rule, conclusions=(own,)) for rule in found if rule.conditions for own in rule.conclusions]


def loss_for(rules: Sequence[Rule], losses: list[str]) -> list[str]:
    """Those of the ``losses`` that suit the given effects. ``losses`` of one was asked for."""
    relations = {rule.conclusions[0].relation for rule in rules} & {"add", "multiply"}
    suited = [loss for loss in losses if relations <= {"multiply" if loss in ("poisson", "gamma") else "add"}]
    if not suited:
        raise FuzzyError(
            "The given rules must all multiply under loss='poisson' or 'gamma', and must all add under any other. "
            "Change the loss, or their effects."
        )
    return suited


def _needed_sign(premise: Clause, inputs: Mapping[str, Variable], directions: Mapping[str, int]) -> int | None:
    """The sign of effect that keeps the constraints: 0 for any, and ``None`` for none."""
    signs = set()
    for condition in premise.conditions:
        if direction := directions.get(condition.variable):
            names = list(inputs[condition.variable].terms)
            members = list(condition.members(names))
            slope = (members == names[-len(members) :]) - (members == names[: len(members)])
            signs.add(None if condition.hedges or not slope else direction * slope * (1 - 2 * condition.negated))
    return signs.pop() if len(signs) == 1 else None if signs else 0


def given_rule(rule: Rule, inputs: Sequence[Variable], targets: Targets, directions: Mapping[str, int]) -> GivenRule:
    """One of :func:`read_rules` in the search's terms. ``directions`` are those of the scores."""
    (conclusion,) = rule.conclusions
    effect = rule.effect
    sign = 0
    if targets.classes:
        code = list(targets.outputs[0].terms).index(conclusion.term)
        target = targets.classes.index(code) if code in targets.classes else 0
        sign = (1 - 2 * conclusion.negated) * (1 if code in targets.classes else -1)
        effect = float(np.exp(sign * rule.weight)) if conclusion.relation or rule.weight != 1 else None
    else:
        target = [output.name for output in targets.outputs].index(conclusion.variable)
        if effect is not None:
            effect = effect**rule.weight if targets.is_log else effect * rule.weight
            sign = int(np.sign(targets.as_score(target, effect)))
    needed = _needed_sign(rule.premise, {variable.name: variable for variable in inputs}, directions)
    if needed is None or needed * sign < 0:
        raise FuzzyError(f"The rule '{rule}' goes against a monotonic constraint. Drop one of the two.")
    return GivenRule(rule.premise, target, effect, sign or needed)


def given_firing(inputs: Sequence[Variable], rules: Sequence[GivenRule], x: np.ndarray) -> np.ndarray:
    """The rules' strengths, ``(rules, rows)``, for ``x`` ``(inputs, rows)``."""
    if not rules:
        return np.empty((0, x.shape[1]))
    output = Variable.categorical("\0", ["any"])
    probes = tuple(Rule(rule.premise, (Condition(output.name, "any"),)) for rule in rules)
    model = Mamdani.from_system(System(tuple(inputs), (output,), probes, "product", defuzzifier="softmax"))
    return model.firing(torch.from_numpy(x).T).numpy(force=True).T
