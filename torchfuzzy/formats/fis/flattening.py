"""Restating rules as a ``.fis`` file holds them: with one connective, and each variable once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats.lowering import separated
from torchfuzzy.limits import MAX_CONDITIONS, MAX_RULES
from torchfuzzy.spec.operators import Method
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.system import System

USE_FLL = "Write an .fll file instead."
type Conjunction = tuple[Condition, ...]


def flat_rules(system: System, method: Method, matlab: bool) -> list[Rule]:
    """Rules that each fit one row, and together do what the system's do."""
    order = {output.name: place for place, output in enumerate(system.outputs)}
    rules: list[Rule] = []
    conditions = 0
    for rule in system.rules:
        for premise in _flat_premises(rule, system, method):
            for part in _with_inherited_hedges(Rule(premise, rule.conclusions, rule.weight), order, matlab):
                rules.append(part)
                conditions += part.size
                _check_growth(len(rules), conditions)
    return rules


def _check_growth(rules: int, conditions: int) -> None:
    if rules > MAX_RULES or conditions > MAX_CONDITIONS:
        size = f"{MAX_RULES:,} rules" if rules > MAX_RULES else f"{MAX_CONDITIONS:,} conditions"
        raise FuzzyError(f"Without brackets, as a .fis file needs, the system would have over {size}. {USE_FLL}")


def _simplified(node: Clause | Condition, system: System) -> Clause | Condition:
    """The same premise with no needless brackets, and no repeats under min or max."""
    if isinstance(node, Condition):
        return node
    parts: list[Clause | Condition] = []
    for part in (_simplified(part, system) for part in node.parts):
        parts += part.parts if isinstance(part, Clause) and part.connective == node.connective else (part,)
    if (system.conjunction if node.connective == "and" else system.s_norm) in ("min", "max"):
        parts = list(dict.fromkeys(parts))
    return parts[0] if len(parts) == 1 else Clause(node.connective, tuple(parts))


def _fits_one_row(parts: Sequence[Clause | Condition]) -> bool:
    return len({part.variable for part in parts if isinstance(part, Condition)}) == len(parts)


def _cross_product(choices: Sequence[list[Conjunction]]) -> list[Conjunction]:
    """One conjunction for each way to take one from every list."""
    count = math.prod(map(len, choices))
    _check_growth(count, sum(sum(map(len, choice)) * (count // len(choice)) for choice in choices))
    return [tuple(chain(*parts)) for parts in product(*choices)]


def _within_limits(choices: Iterable[list[Conjunction]]) -> list[list[Conjunction]]:
    """The lists, refused as soon as their total is too large."""
    found = []
    rules = 0
    conditions = 0
    for choice in choices:
        found.append(choice)
        rules += len(choice)
        conditions += sum(map(len, choice))
        _check_growth(rules, conditions)
    return found


def _disjunctive_form(node: Clause | Condition, *, summed: bool, negated: bool = False) -> list[Conjunction]:
    """Conjunctions whose largest is the premise, or whose sum is: ``a or b`` is ``a + (not a) b`` under products."""
    if isinstance(node, Condition):
        return [(node.negation() if negated else node,)]
    own = _within_limits(_disjunctive_form(part, summed=summed, negated=negated) for part in node.parts)
    if (node.connective == "and") != negated:
        return _cross_product(own)
    failed = _within_limits(
        _disjunctive_form(part, summed=True, negated=not negated) for part in node.parts[:-1] if summed
    )
    return list(chain(*_within_limits(_cross_product([*failed[:place], part]) for place, part in enumerate(own))))


def _flat_premises(rule: Rule, system: System, method: Method) -> list[Clause]:
    """Premises with one connective and each input once, which together do what the rule's does."""
    if len(rule.premise.parts) > 1 and _fits_one_row(rule.premise.parts):
        return [rule.premise]
    node = _simplified(rule.premise, system)
    premise = node if isinstance(node, Clause) else Clause("and", (node,))
    if _fits_one_row(premise.parts):
        return [premise]
    is_linear = method.defuzzifier != "tsukamoto" and method[:2] == ("product", "sum")
    summed = is_linear and (system.conjunction, system.s_norm) == ("product", "probor")
    if (summed or system.s_norm == method.aggregation == "max") and not any(c.hedges for c in rule.conclusions):
        found = _disjunctive_form(premise, summed=summed)
        found = [tuple(dict.fromkeys(parts)) if system.conjunction == "min" else parts for parts in found]
        if all(map(_fits_one_row, found)):
            return [Clause("and", parts) for parts in found]
    raise FuzzyError(
        "A .fis rule has one connective and names each input once, and under these operators no such rules "
        f"equal this one: {str(rule)[:1000]}\n{USE_FLL}"
    )


def _with_inherited_hedges(rule: Rule, order: Mapping[str, int], matlab: bool) -> list[Rule]:
    """The rule as fuzzylite reads it, where each output inherits the hedges of those before. Failing that, split."""
    if matlab or len({c.variable for c in rule.conclusions}) < len(rule.conclusions):
        return separated(rule)
    written: list[Condition] = []
    inherited: tuple[str, ...] = ()
    for c in sorted(rule.conclusions, key=lambda c: order[c.variable]):
        own = c.hedges[: len(c.hedges) - len(inherited)]
        if (*own, *inherited) != c.hedges:
            return [replace(rule, conclusions=(conclusion,)) for conclusion in rule.conclusions]
        written.append(replace(c, hedges=own))
        inherited = c.hedges
    return [replace(rule, conclusions=tuple(written))]
