"""What every form of defuzzification has in common."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn.functional import threshold

from torchfuzzy.inference.constants import ConstantTables
from torchfuzzy.inference.firing.conditions import has_tail
from torchfuzzy.inference.firing.dense import Firing, Scaling
from torchfuzzy.inference.firing.hedging import Hedging
from torchfuzzy.inference.parameters.axes import OutputScaler, inner_range
from torchfuzzy.inference.parameters.bank import Key, TermBank, family
from torchfuzzy.spec import Condition, Linear, System, Variable


class Output:
    """One output of a system: its operators, and each conclusion about it with its rule's place."""

    def __init__(self, system: System, bank: TermBank, variable: Variable) -> None:
        self.system = system
        self.bank = bank
        self.variable = variable
        self.method = system.method(variable)
        self.conclusions: list[tuple[int, Condition]] = []

    @cached_property
    def rules_of(self) -> dict[Key, list[int]]:
        """The concluded terms, with those of one family together, and the rules that conclude each."""
        found: dict[Key, list[int]] = {}
        for rule, conclusion in self.conclusions:
            found.setdefault((conclusion.variable, conclusion.term), []).append(rule)
        return dict(sorted(found.items(), key=lambda entry: family(self.bank.term(entry[0]))))

    @cached_property
    def is_plain(self) -> bool:
        """Whether it has no cutoff, and no conclusion that is negated, hedged or linear."""
        is_linear = any(isinstance(self.bank.term(key), Linear) for key in self.rules_of)
        return not self.variable.cutoff and not is_linear and all(c.is_plain for _, c in self.conclusions)


def outputs_by_name(system: System, bank: TermBank) -> dict[str, Output]:
    """Each of a system's outputs, with its conclusions."""
    outputs = {variable.name: Output(system, bank, variable) for variable in system.outputs}
    for index, rule in enumerate(system.rules):
        for conclusion in rule.conclusions:
            outputs[conclusion.variable].conclusions.append((index, conclusion))
    return outputs


class State(NamedTuple):
    """A model's present numbers: both decoded vectors, and 1 or 0 for each rule unless all are known to be active."""

    inputs: Tensor
    outputs: Tensor
    active: Tensor | None


class Prepared(NamedTuple):
    """A form's own ``tables``, the numbers that it holds for each row, and the ``matrix`` of the sums that it needs."""

    tables: Any
    width: int = 0
    matrix: Tensor | None = None


class Defuzzifier(ConstantTables):
    """Turns the rules' firing into some of the output columns.

    Attributes:
        name: What ``model.forms()`` calls it.
        variables: The outputs that it serves.
        groups: Sets of rules, of each of which it needs the strongest.
        scaling: What a common factor on a row's strengths does to it.
        reads_values: Whether it lays its tables out on the host, by looking at the output terms' numbers.
    """

    name: str
    variables: tuple[Variable, ...]
    groups: Sequence[list[int]] = ()
    scaling = Scaling.INVARIANT
    reads_values = False

    def prepare(self, state: State) -> Prepared:
        """Do the work that depends on the parameters alone, without looking at any value."""
        raise NotImplementedError

    def prepare_on_host(self, values: Tensor) -> Prepared:
        """In place of :meth:`prepare` if it :attr:`reads_values`: from the decoded output terms, on the CPU."""
        return self.prepare(State(values[:0], values, None))

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        """The outputs ``(columns, batch)``, for inputs ``x`` ``(inputs, batch)``."""
        raise NotImplementedError


class GroupDefuzzifier(Defuzzifier):
    """Base of the forms that take one strength for each group of one output's conclusions, in the order of ``keys``.

    Under max aggregation a *group* is all the rules of one term. Otherwise each conclusion is a group of its own.
    """

    def __init__(self, output: Output, keys: Sequence[Key]) -> None:
        self.variables = (output.variable,)
        self.method = output.method
        self.scaler = OutputScaler([output.variable])
        self.low, self.high = inner_range(output.variable)
        is_by_term = self.method.aggregation == "max" and not any(c.hedges for _, c in output.conclusions)
        rank = {key[1]: place for place, key in enumerate(keys)}
        merged: dict[object, tuple[Condition, list[int]]] = {}
        for place, (rule, conclusion) in enumerate(sorted(output.conclusions, key=lambda entry: rank[entry[1].term])):
            merged.setdefault(conclusion if is_by_term else place, (conclusion, []))[1].append(rule)
        self.conclusions = [conclusion for conclusion, _ in merged.values()]
        self.groups = [rules for _, rules in merged.values()]
        self.hedging = Hedging([c.hedges for c in self.conclusions])
        is_linear = self.method.implication == "product" or not self.method.integrates
        self.can_pass_one = output.system.s_norm == "sum" and not is_linear
        # However faint its rule, a clipped tail goes on widening.
        has_clipped_tails = not is_linear and any(has_tail(output.bank, c) for c in self.conclusions)
        if output.variable.cutoff or self.hedging.kinds or has_clipped_tails:
            self.scaling = Scaling.DEPENDENT
        elif not (is_linear and self.method.aggregation in ("max", "sum")):
            self.scaling = Scaling.INVARIANT_WHEN_FAINT

    @property
    def keys(self) -> list[Key]:
        """Each group's term."""
        return [(c.variable, c.term) for c in self.conclusions]

    def levels(self, firing: Firing) -> Tensor:
        """The groups' strengths ``(groups, batch)`` after the cutoff and the hedges. None clips above 1."""
        cutoff = self.variables[0].cutoff
        levels = self.hedging(threshold(firing.maxima, cutoff, 0.0) if cutoff else firing.maxima)
        return levels.clamp(max=1) if self.can_pass_one else levels

    def centroid(self, integrals: Tensor) -> Tensor:
        """The output from area and moment ``(2, batch)``."""
        area, moment = integrals.chunk(2)
        return self.scaler(moment, area)
