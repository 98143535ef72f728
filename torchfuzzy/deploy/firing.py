"""From the inputs to each rule's strength, as values."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch

from torchfuzzy.deploy.expressions import Value, clamped, make, total
from torchfuzzy.deploy.formulas import Formulas, frame, framed_range, numbers_of
from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.hedges import POWERS
from torchfuzzy.inference.parameters.axes import FAR, axis
from torchfuzzy.inference.parameters.bank import family
from torchfuzzy.spec import Clause, Condition, Rule, System, Term, Variable


def ends(variable: Variable) -> tuple[float, float]:
    """Where an input stops, in its frame."""
    if variable.clamp:
        return framed_range(variable)
    _, scale = frame(variable)
    reach = FAR * axis(variable)[1] / scale
    return -reach, reach


def framed(variable: Variable, x: Value) -> Value:
    """An input that is not missing, in its frame and within its :func:`ends`."""
    origin, scale = frame(variable)
    return clamped((x - origin) / scale, *ends(variable))


def has_logs(term: Term) -> bool:
    """Whether a term has a tail, and so a formula for its logarithm."""
    return family_named(family(term)).log_formula is not None


def can_underflow(system: System, dtype: torch.dtype) -> bool:
    """Whether a rule that fires may be too faint for ``dtype``, judged by each term at the ends of its input."""
    inputs = {variable.name: variable for variable in system.inputs}
    least: dict[Condition, float] = {}
    for c in {condition for rule in system.rules for condition in rule.conditions}:
        least[c] = -8.0  # A row is seldom this near the foot of a term.
        if c.variable not in inputs:
            continue
        variable = inputs[c.variable]
        term = variable.terms[c.term]
        formula = family_named(family(term)).log_formula
        if formula and not c.negated and not c.relation:
            x, numbers = (
                torch.tensor(each, dtype=torch.float64) for each in (ends(variable), numbers_of(term, variable))
            )
            least[c] = float(formula(x, numbers.unsqueeze(1)).min()) * math.prod(POWERS.get(h, 2) for h in c.hedges)
    join: Callable[[list[float]], float] = min if system.conjunction == "min" else sum
    faintest = min((join([least[c] for c in rule.conditions] or [0.0]) for rule in system.rules), default=0.0)
    return faintest < 0.8 * math.log(torch.finfo(dtype).tiny)


class Firing:
    """Builds the truth of conditions and the strength of rules. With ``logs``, they are logarithms.

    A target says what a term's :meth:`degree` is, and may keep a condition's truth under a name.
    """

    def __init__(self, system: System, formulas: Formulas, *, logs: bool) -> None:
        self.system = system
        self.formulas = formulas
        self.logs = logs
        self.inputs = {variable.name: variable for variable in system.inputs}
        self._chained = system.chained
        self._links: dict[tuple[str, str], Value] = {}

    def degree(self, variable: Variable, term: str) -> Value:
        """The input's membership. With ``logs``, that of a term with a tail is its logarithm."""
        raise NotImplementedError

    def sum_of_degrees(self, variable: Variable, terms: Sequence[str]) -> Value:
        """The sum of some memberships, up to 1, and never its logarithm."""
        degrees = [self.degree(variable, term) for term in terms]
        are_logs = [self.logs and has_logs(variable.terms[term]) for term in terms]
        degrees = [make("exp", own) if is_log else own for own, is_log in zip(degrees, are_logs, strict=True)]
        return make("min", total(degrees), 1.0) if len(degrees) > 1 else degrees[0]

    def kept(self, name: str, value: Value) -> Value:
        """``value``, which a target may keep under ``name``."""
        return value

    def _link(self, name: str, term: str) -> Value:
        """How strongly the earlier rules conclude an output's term."""
        if (name, term) not in self._links:
            strengths = []
            for place, conclusion in self._chained[name, term]:
                rule = self.system.rules[place]
                firing = self._clause(rule.premise, self.system.conjunction, self.plain_truth, False)
                strengths.append(self.formulas.hedged(conclusion.hedges, firing * rule.weight))
            output = next(output for output in self.system.outputs if output.name == name)
            joined = self.formulas.joined(self.system.method(output).aggregation, strengths)
            self._links[name, term] = self.kept(f"{name} is {term} so far", make("min", joined, 1.0))
        return self._links[name, term]

    def plain_truth(self, condition: Condition) -> Value:
        """A condition's truth, and never its logarithm."""
        if variable := self.inputs.get(condition.variable):
            degree = self.sum_of_degrees(variable, condition.members(variable.terms))
        else:
            degree = self._link(condition.variable, condition.term)
        degree = self.formulas.hedged(condition.hedges, degree)
        return 1.0 - degree if condition.negated else degree

    def truth(self, condition: Condition) -> Value:
        """A condition's truth, or its logarithm."""
        if not self.logs:
            return self.plain_truth(condition)
        variable = self.inputs.get(condition.variable)
        is_power = not condition.negated and not condition.relation and set(condition.hedges) <= POWERS.keys()
        if variable and is_power and has_logs(variable.terms[condition.term]):
            return self.degree(variable, condition.term) * math.prod(map(POWERS.__getitem__, condition.hedges))
        return self.formulas.log(self.plain_truth(condition))

    def _clause(self, clause: Clause, t_norm: str, truth: Callable[[Condition], Value], logs: bool) -> Value:
        inner = partial(self._clause, t_norm=t_norm, truth=truth, logs=logs)
        parts = [inner(part) if isinstance(part, Clause) else truth(part) for part in clause.parts]
        return self.formulas.joined(t_norm if clause.connective == "and" else self.system.s_norm, parts, logs=logs)

    def strength(self, rule: Rule) -> Value:
        """A rule's firing times its weight, or the logarithm of that."""
        firing = self._clause(rule.premise, self.system.conjunction, self.truth, self.logs)
        return firing + make("log", rule.weight) if self.logs else firing * rule.weight

    def nearness(self, rule: Rule) -> Value:
        """The sum of a rule's truths, by which a vote falls back on the nearest rule."""
        return self._clause(rule.premise, "sum", self.plain_truth, False)
