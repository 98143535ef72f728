"""The system of a layer of short rules: as it is written on the standard axis, and as it reads in the user's units."""

from collections.abc import Sequence
from dataclasses import replace

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.short.form import condition_kinds
from torchfuzzy.spec import Clause, Condition, Effect, Gaussian, Rule, System, Term, Variable
from torchfuzzy.spec.names import ordered_names, value_name
from torchfuzzy.spec.partitions import partition_terms

EFFECT_STEP = 8.0
"""How far an effect moves as its parameter moves by 1: the length of the outputs' written range."""

_SIGMA = 0.425
"""In distances between peaks. Neighbouring Gaussians then cross at a half, as triangles do."""


def _terms(peaks: dict[str, float], sigmas: Sequence[float] | None) -> dict[str, Term]:
    if sigmas is None:
        return partition_terms(peaks)
    return {name: Gaussian(peak, sigma) for (name, peak), sigma in zip(peaks.items(), sigmas, strict=True)}


def written_system(inputs: Sequence[str], outputs: Sequence[str], rules: int, shape: str, terms: int) -> System:
    """A start for each output, and then ``rules`` rules with an effect of 0 on each. Inputs run from 0 to 1."""
    peaks = {name.replace("_", " "): rank / (terms - 1) for rank, name in enumerate(ordered_names(terms))}
    even = _terms(peaks, [_SIGMA / (terms - 1)] * terms if shape == "gaussian" else None)
    effects: dict[str, Term] = {f"about 0 [{place + 1}]": Effect(0.0) for place in range(rules + 1)}
    start, *others = effects
    anything = Clause("and", (Condition(inputs[0], next(iter(peaks))),))
    return System.build(
        [Variable(name, (0, 1), even) for name in inputs],
        [Variable(name, (-EFFECT_STEP / 2, EFFECT_STEP / 2), effects) for name in outputs],
        [Rule(Clause("and", ()), (Condition(name, start, relation="add"),)) for name in outputs]
        + [Rule(anything, tuple(Condition(name, term, relation="add") for name in outputs)) for term in others],
        conjunction="product",
        defuzzifier="additive",
    )


def option_conditions(system: System) -> list[Condition]:
    """The condition of each option but "any"."""
    kinds = condition_kinds(list(system.inputs[0].terms))
    return [replace(kind, variable=variable.name) for kind in kinds for variable in system.inputs]


def chosen_rules(system: System, options: list[list[int]]) -> tuple[Rule, ...]:
    """The written rules with the conditions of each one's ``options``, in the order of the inputs."""
    conditions = option_conditions(system)
    rules = list(system.rules)
    for place, own in enumerate(options, start=len(system.outputs)):
        named = sorted((option for option in own if option < len(conditions)), key=lambda o: o % len(system.inputs))
        if named:
            rules[place] = replace(rules[place], premise=Clause("and", tuple(conditions[option] for option in named)))
    return tuple(rules)


def options_of(system: System, rules: Sequence[Rule], slots: int) -> list[list[int]]:
    """The options that give each rule its conditions, one for each slot."""
    places = {condition: option for option, condition in enumerate(option_conditions(system))}
    found = []
    for rule in rules:
        named = {condition.variable for condition in rule.conditions}
        is_short = rule.is_conjunction and 0 < len(named) == len(rule.conditions) <= slots
        if not is_short or not places.keys() >= set(rule.conditions):
            raise FuzzyError(
                f"A rule of this layer joins 1 to {slots} terms or runs by 'and', unlike '{rule.premise}'."
            )
        found.append([places[condition] for condition in rule.conditions] + [len(places)] * (slots - len(named)))
    return found


def in_own_units(variable: Variable, low: float, high: float, knots: list[float]) -> Variable:
    """An input whose standard axis runs from ``low`` to ``high``. Its range ends at its outer ``knots``."""
    peaks = {name: low + (high - low) * knot for name, knot in zip(variable.terms, knots, strict=True)}
    sigmas = [term.parameters[1] * (high - low) for term in variable.terms.values() if isinstance(term, Gaussian)]
    return Variable(variable.name, (min(peaks.values()), max(peaks.values())), _terms(peaks, sigmas or None))


def named_by_value(output: Variable) -> Variable:
    """An output with a range as long as its largest effect, which sets how many digits their names have."""
    start, *effects = [term.middle for term in output.terms.values()]
    reach = max(*map(abs, effects), 1e-6 * abs(start), 1e-20)
    terms: dict[str, Term] = {}
    for term in output.terms.values():
        terms[value_name(term.middle, reach, terms)] = term
    return Variable(output.name, (start - reach, start + reach), terms)
