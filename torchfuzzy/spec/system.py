"""A whole fuzzy system as a frozen value."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from torchfuzzy.errors import FuzzyError
from torchfuzzy.limits import MAX_NESTING, MAX_REACH, MAX_SAMPLES, check_limit, check_size
from torchfuzzy.spec.operators import FIRST_MAXIMUM, VOTING, WEIGHTED, Method, dual_name
from torchfuzzy.spec.resolving import Resolver
from torchfuzzy.spec.rules import Condition, Rule
from torchfuzzy.spec.shapes import MONOTONIC, Linear
from torchfuzzy.spec.terms import POINT, Constant, Effect, Factor, Term
from torchfuzzy.spec.variable import Variable

LEAST_GAP = 0.01
"""The share of an integrated output's range that training leaves between two of its points."""


@dataclass(frozen=True)
class System:
    """Variables, rules and operators. Build one with :meth:`build`, which checks that they fit together."""

    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    rules: tuple[Rule, ...]
    conjunction: str = "min"
    implication: str = "min"
    aggregation: str = "max"
    defuzzifier: str = "centroid"
    disjunction: str | None = None
    fallback: float | None = None
    train_weights: bool = False
    least_gap: float = LEAST_GAP

    @classmethod
    def build(
        cls,
        inputs: Iterable[Variable],
        outputs: Iterable[Variable],
        rules: str | Iterable[str | Rule],
        **settings: Any,
    ) -> System:
        """Parse ``rules`` where they are text, and check that the names fit together."""
        system = cls(_variables("inputs", inputs), _variables("outputs", outputs), (), **settings)
        variables = system.inputs + system.outputs
        check_size(variables=len(variables), terms=sum(len(variable.terms) for variable in variables))
        system._check_least_gap()
        for name, count in Counter(variable.name for variable in variables).items():
            if count > 1:
                raise FuzzyError(f"{count} variables are called {name!r}. Give each its own name.")
        methods = {output.name: system.method(output) for output in system.outputs}
        resolver = Resolver(system.inputs, system.outputs, methods, system.s_norm == dual_name(system.conjunction))
        resolved = resolver.resolve(rules)
        outputs = tuple(replace(output, terms=resolver.outputs[output.name]) for output in system.outputs)
        system = replace(system, outputs=outputs, rules=resolved)
        if system.chained:
            check_limit(max(system.chain_depths()), MAX_NESTING, "steps in a chain of outputs")
        system._check_classes()
        system._check_samples()
        for variable in system.inputs:
            system._check_terms(variable, "")
        for output in system.outputs:
            system._check_terms(output, system.method(output).defuzzifier)
            if system.method(output).defuzzifier == FIRST_MAXIMUM and not output.resolution:
                raise FuzzyError(f"{FIRST_MAXIMUM!r} works on samples, so give {output.name!r} a resolution.")
            if output.floor is not None and system.method(output).defuzzifier != "additive":
                raise FuzzyError(f"Only an additive output has a floor. To keep {output.name!r} in range, set lock.")
        return system

    @property
    def s_norm(self) -> str:
        """The operator of ``or``: the dual of the conjunction, unless another is set."""
        return self.disjunction or dual_name(self.conjunction)

    def method(self, output: Variable) -> Method:
        """The operators of one output."""
        defuzzifier = output.defuzzifier or self.defuzzifier
        aggregation = output.aggregation or self.aggregation
        if not output.is_categorical and defuzzifier in VOTING:
            defuzzifier = "center_average"
        if defuzzifier in (*WEIGHTED, "softmax"):
            aggregation = "max" if defuzzifier == "singleton_centroid" else "sum"
        if output.is_categorical and defuzzifier != "softmax":
            defuzzifier = "vote"
        return Method(output.implication or self.implication, aggregation, defuzzifier)

    @property
    def integrates(self) -> bool:
        """Whether some output comes from the area of its terms."""
        return any(self.method(output).integrates for output in self.outputs)

    @property
    def is_additive(self) -> bool:
        """Whether each output is a start and the effects of rules, whose conditions are joined by the product."""
        if (self.conjunction, self.disjunction) != ("product", None) or not self.rules:
            return False
        if not all(rule.conclusions[0].relation and (rule.conditions or rule.is_start) for rule in self.rules):
            return False
        starts = Counter(rule.conclusions[0].variable for rule in self.rules if rule.is_start)
        return all(starts[output.name] == 1 or output.is_categorical for output in self.outputs)

    @property
    def chained(self) -> dict[tuple[str, str], list[tuple[int, Condition]]]:
        """Each output and term that is a condition, with the place and conclusion of each rule that concludes it."""
        outputs = {output.name for output in self.outputs}
        found: dict[tuple[str, str], list[tuple[int, Condition]]] = {
            (c.variable, c.term): [] for rule in self.rules for c in rule.conditions if c.variable in outputs
        }
        for place, rule in enumerate(self.rules if found else ()):
            for c in rule.conclusions:
                if (c.variable, c.term) in found and not c.negated:
                    found[c.variable, c.term].append((place, c))
        return found

    def chain_depths(self) -> list[int]:
        """For each rule, the most steps from the inputs to an output that is one of its conditions."""
        chained = self.chained
        depths: list[int] = []
        reached: dict[tuple[str, str], int] = dict.fromkeys(chained, 1)
        for place, rule in enumerate(self.rules):
            own = [(c.variable, c.term) for c in rule.conditions if (c.variable, c.term) in chained]
            for key in own:
                if chained[key] and (last := chained[key][-1][0]) >= place:
                    raise FuzzyError(
                        f"Rule on line {place + 1} ({rule}): '{Condition(*key)}' is concluded by rule {last + 1}. An "
                        "output can be a condition only after all the rules that conclude that term, so move the rule."
                    )
            depths.append(max(map(reached.__getitem__, own), default=0))
            for key in ((c.variable, c.term) for c in rule.conclusions if (c.variable, c.term) in chained):
                reached[key] = max(reached[key], depths[-1] + 1)
        return depths

    def inputs_read(self) -> list[list[str]]:
        """For each rule, the inputs that its conditions name, themselves or through an output."""
        chained = self.chained
        found: list[list[str]] = []
        for rule in self.rules:
            names = []
            for c in rule.conditions:
                sources = chained.get((c.variable, c.term))
                names += [c.variable] if sources is None else [name for place, _ in sources for name in found[place]]
            found.append(list(dict.fromkeys(names)))
        return found

    def check_unchained(self, what: str) -> None:
        """Refuse, for the job called ``what``, a system in which an output is a condition."""
        for key in self.chained:
            raise FuzzyError(
                f"{what} cannot handle an output that is a condition, as in '{Condition(*key)}'. Write such rules "
                "with the conditions that lead to it, or split the system in two."
            )

    def with_defuzzifier(self, old: str, new: str) -> System:
        """The same system with the defuzzifier ``new`` wherever it has ``old``."""
        outputs = tuple(replace(v, defuzzifier=new) if v.defuzzifier == old else v for v in self.outputs)
        return replace(self, outputs=outputs, defuzzifier=new if self.defuzzifier == old else self.defuzzifier)

    def joint_weight(self, weights: Iterable[float]) -> float:
        """The weight of one rule that stands for equal rules with these weights."""
        strongest = all(self.method(output).aggregation == "max" for output in self.outputs)
        return min(1.0 if self.integrates else math.inf, max(weights) if strongest else sum(weights))

    def without_unused_terms(self) -> System:
        """The same system, less the terms that no rule names. Categories and the terms around a run stay."""
        is_additive = self.is_additive
        whole = {c.variable for rule in self.rules for c in rule.conditions if c.relation or is_additive}
        used = {(c.variable, c.term) for rule in self.rules for c in rule.conditions + rule.conclusions}

        def trim(variable: Variable) -> Variable:
            terms = {name: term for name, term in variable.terms.items() if (variable.name, name) in used}
            return variable if variable.is_categorical or variable.name in whole else replace(variable, terms=terms)

        return replace(self, inputs=tuple(map(trim, self.inputs)), outputs=tuple(map(trim, self.outputs)))

    def _check_least_gap(self) -> None:
        if not 0 <= self.least_gap < 1:
            raise FuzzyError(f"least_gap is a share of an output's range, from 0 up to 1, not {self.least_gap}.")

    def _check_classes(self) -> None:
        classes = [output for output in self.outputs if output.is_categorical]
        if not classes and (self.fallback is not None or self.defuzzifier in VOTING):
            raise FuzzyError("Votes and a fallback need an output made by Variable.categorical(name, classes).")
        if self.fallback is not None and not 0 < self.fallback <= 1:
            raise FuzzyError(f"fallback is the strength that counts as a match, up to 1, not {self.fallback}.")
        for output in classes:
            if [term.middle for term in output.terms.values()] != list(range(len(output.terms))):
                raise FuzzyError(f"The classes of {output.name!r} must be numbered in order from 0.")
            if self.method(output).aggregation not in ("max", "sum"):
                raise FuzzyError(f"The votes for {output.name!r} need aggregation 'max' or 'sum'.")

    def _check_samples(self) -> None:
        counts = Counter([c.variable for rule in self.rules for c in rule.conclusions])
        total = 0
        for output in self.outputs:
            sets = len(output.terms) if self.method(output).aggregation == "max" else counts[output.name]
            total += sets * (output.resolution or 0)
            if total > MAX_SAMPLES:
                raise FuzzyError(
                    f"{output.name!r} has {sets:,} sets of {output.resolution:,} samples each, and the limit is "
                    f"{MAX_SAMPLES:,} for all outputs together. Lower its resolution."
                )

    def _check_terms(self, variable: Variable, defuzzifier: str) -> None:
        """Refuse a term that does not suit ``defuzzifier``, which is empty for an input, or the range."""
        for name, term in variable.terms.items():
            is_value = isinstance(term, (Constant, Linear))
            if isinstance(term, Effect | Factor) != (defuzzifier == "additive"):
                problem = "does not fit: effects and factors are the terms of defuzzifier='additive' alone."
            elif is_value and defuzzifier not in WEIGHTED:
                problem = (
                    "is a single value, which only an output under defuzzifier='center_average' can have. "
                    "Use that, or a shape such as Triangle."
                )
            elif is_value and isinstance(term, Linear) and len(term.numbers) != len(self.inputs) + 1:
                problem = f"needs {len(self.inputs)} coefficients, and then a constant."
            elif defuzzifier == "tsukamoto" and not is_value and not isinstance(term, MONOTONIC):
                problem = "must only rise or only fall, as a Ramp does, to be a Tsukamoto term."
            elif self._reaches_past(term, MAX_REACH * variable.span):
                problem = f"reaches more than {MAX_REACH:g} lengths of the range away. Move it nearer."
            else:
                continue
            raise FuzzyError(f"{name!r} of {variable.name!r} {problem}")

    def _reaches_past(self, term: Term, limit: float) -> bool:
        """Whether one of the term's points, or a linear term's rise over one input, is larger than ``limit``."""
        sizes = [abs(value) for value, role in zip(term.parameters, term.roles, strict=True) if role == POINT]
        if isinstance(term, Linear):
            sizes += [abs(gain) * given.span for gain, given in zip(term.numbers[:-1], self.inputs, strict=True)]
        return max(sizes, default=0) > limit


def _variables(side: str, given: Iterable[Variable]) -> tuple[Variable, ...]:
    variables = tuple(given) if isinstance(given, Iterable) else (given,)
    if not variables or not all(isinstance(variable, Variable) for variable in variables):
        raise FuzzyError(f"The {side} must be a list of at least one Variable.")
    return variables
