"""Restating a system with only what FCL has: averages, weights up to 1, and a condition in every rule."""

from collections import defaultdict
from dataclasses import replace

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats.fcl.shapes import USE_FLL
from torchfuzzy.formats.lowering import with_term
from torchfuzzy.spec.operators import dual_name
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.shapes import Discrete, Linear
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Constant
from torchfuzzy.spec.variable import Variable


def restated(system: System, notes: list[str]) -> System:
    """The same results in FCL's means, for a system that has been lowered."""
    _check(system)
    return _with_conditions(_with_small_weights(_without_sums(system, notes)))


def _check(system: System) -> None:
    for rule in system.rules:
        for condition in rule.conditions + rule.conclusions:
            if condition.hedges:
                raise FuzzyError(f"FCL has no hedges, as in '{condition}'. {USE_FLL}")
        for conclusion in rule.conclusions:
            if conclusion.negated:
                raise FuzzyError(f"FCL cannot negate a conclusion, as in '{conclusion}'. {USE_FLL}")
    for output in system.outputs:
        if output.defuzzifier == "tsukamoto":
            raise FuzzyError(f"FCL has no Tsukamoto outputs, as {output.name!r} is. {USE_FLL}")
        if output.lock and _can_leave_range(system, output):
            raise FuzzyError(f"FCL cannot keep {output.name!r} within its range, or above a floor. {USE_FLL}")
        if output.defuzzifier == "singleton_centroid" and len(set(output.terms.values())) < len(output.terms):
            used = {c.term for rule in system.rules for c in rule.conclusions if c.variable == output.name}
            if len({output.terms[name] for name in used}) < len(used):
                raise FuzzyError(f"FCL takes two equal singletons of {output.name!r} as one. Move one, or merge them.")


def _can_leave_range(system: System, output: Variable) -> bool:
    low, high = output.range
    if output.default is not None and not low <= output.default <= high:
        return True
    if system.method(output).integrates:
        return False
    is_outside = any(isinstance(term, Linear) or not low <= term.middle <= high for term in output.terms.values())
    return is_outside or output.defuzzifier == "weighted_sum"


def _without_sums(system: System, notes: list[str]) -> System:
    """Each weighted sum as an average whose divisor is constant.

    Beside a rule of weight ``w`` stands its opposite, which concludes 0. The two always fire ``w`` together, so the
    divisor is the total weight ``W``, and ``Σ firing × value = Σ firing × (W × value) / W``.
    """
    sums = {output.name: output for output in system.outputs if output.defuzzifier == "weighted_sum"}
    if not sums:
        return system
    if system.s_norm != dual_name(system.conjunction):
        raise FuzzyError(f"FCL holds a weighted sum only where 'or' is the dual of 'and'. {USE_FLL}")
    totals = defaultdict[str, float](float)
    for rule in system.rules:
        for conclusion in rule.conclusions:
            totals[conclusion.variable] += rule.weight
    zeros = {}
    for name, output in sums.items():
        terms = {key: type(t)(*(totals[name] * value for value in t.parameters)) for key, t in output.terms.items()}
        sums[name], zeros[name] = with_term(
            replace(output, terms=terms, defuzzifier="center_average"), "nil", Constant(0)
        )
        notes.append(
            f"{name!r} is a sum, written as an average: its singletons are {totals[name]:g} times as large, and each "
            f"rule has an opposite that concludes 0.{' It is 0 where no other rule fires.' * (output.default != 0)}"
        )
    rules = []
    for rule in system.rules:
        rules.append(rule)
        opposites = tuple(Condition(c.variable, zeros[c.variable]) for c in rule.conclusions if c.variable in sums)
        if opposites and rule.conditions:
            rules.append(Rule(rule.premise.negation(), opposites, rule.weight))
    outputs = tuple(sums.get(output.name, output) for output in system.outputs)
    return replace(system, outputs=outputs, rules=tuple(rules))


def _with_small_weights(system: System) -> System:
    """Divides the weights of averages by the largest, which changes no average."""
    scale = max((rule.weight for rule in system.rules), default=1.0)
    if scale <= 1:
        return system
    areas = {output.name for output in system.outputs if system.method(output).integrates}
    rules = []
    for rule in system.rules:
        for is_area in (True, False):
            if own := tuple(c for c in rule.conclusions if (c.variable in areas) == is_area):
                rules.append(Rule(rule.premise, own, rule.weight if is_area else rule.weight / scale))
    return replace(system, rules=tuple(rules))


def _with_conditions(system: System) -> System:
    """Gives each ``otherwise`` rule a term of the first input that always holds."""
    if all(rule.conditions for rule in system.rules):
        return system
    low, high = system.inputs[0].range
    first, name = with_term(system.inputs[0], "always", Discrete(low, 1, high, 1))
    always = Clause("and", (Condition(first.name, name),))
    rules = tuple(rule if rule.conditions else replace(rule, premise=always) for rule in system.rules)
    return replace(system, inputs=(first, *system.inputs[1:]), rules=rules)
