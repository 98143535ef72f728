"""A system's chosen forms, joined up into one function of a batch."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchfuzzy.inference.choosing import can_underflow, choose_defuzzifiers, choose_dense, choose_firing
from torchfuzzy.inference.chunks import BatchFunction
from torchfuzzy.inference.constants import ConstantTables, RowIndex, concatenated, floats, inverse_order
from torchfuzzy.inference.defuzzifiers.average import Averages
from torchfuzzy.inference.defuzzifiers.base import Defuzzifier, Output, Prepared, State, outputs_by_name
from torchfuzzy.inference.firing.dense import DenseFiring, Firing, Scaling
from torchfuzzy.inference.firing.gaussians import GaussianRules
from torchfuzzy.inference.firing.grid import GridFiring
from torchfuzzy.inference.firing.links import Links, with_links
from torchfuzzy.inference.knots import Knots
from torchfuzzy.inference.network import GaussianNetwork, suits_network
from torchfuzzy.inference.parameters.axes import InputScaler
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.inference.parameters.vectors import Parameters, RuleWeights
from torchfuzzy.spec import System

type HostTables = dict[str, Prepared]
"""What the forms that read values have prepared, by the name of each one's first output."""


class Forms(NamedTuple):
    """The names of the forms that give one output."""

    firing: str
    defuzzifier: str


class Branch(ConstantTables):
    """Some outputs' defuzzifiers, and the firing of the ``chosen`` rules that they need."""

    def __init__(
        self, system: System, inputs: TermBank, defuzzifiers: list[Defuzzifier], chosen: Sequence[int], *, fast: bool
    ) -> None:
        self.defuzzifiers = defuzzifiers
        self.group_counts = [len(form.groups) for form in defuzzifiers]
        groups = [group for form in defuzzifiers for group in form.groups]
        strictest = max((form.scaling for form in defuzzifiers), key=list(Scaling).index)
        self.firings = choose_firing(system, inputs, chosen, groups, strictest, fast=fast)

    def prepare(self, state: State, weights: Tensor | None, from_host: HostTables) -> tuple[Any, int]:
        """The tables, and the most numbers that a step holds for each row."""
        prepared = [from_host.get(form.variables[0].name) or form.prepare(state) for form in self.defuzzifiers]
        matrices = [each.matrix for each in prepared if each.matrix is not None]
        matrix = concatenated(matrices) if matrices else None
        sum_counts = [0 if each.matrix is None else each.matrix.shape[0] for each in prepared]
        firing_tables = [form.prepare(state.inputs, weights, matrix) for form in self.firings]
        first = self.firings[0]
        widths = [sum(sum_counts) * (len(first.corners) if isinstance(first, GridFiring) else 1)]
        widths += [form.width for form in self.firings] + [each.width for each in prepared]
        return (firing_tables, prepared, sum_counts), max(widths)

    def __call__(self, tables: Any, x: Tensor) -> list[Tensor]:
        firing_tables, prepared, sum_counts = tables
        firing = self.firings[0](firing_tables[0], x)
        if len(self.firings) > 1:
            others = self.firings[1](firing_tables[1], x)
            firing = Firing(torch.maximum(firing.maxima, others.maxima), firing.sums + others.sums)
        if len(prepared) == 1:
            return [self.defuzzifiers[0](prepared[0].tables, firing, x)]
        maxima = firing.maxima.split(self.group_counts)
        sums = firing.sums.split(sum_counts)
        return [form(prepared[i].tables, Firing(maxima[i], sums[i]), x) for i, form in enumerate(self.defuzzifiers)]


def _branches(system: System, inputs: TermBank, bank: TermBank, *, fast: bool) -> list[Branch]:
    """One branch for all outputs, unless firing can underflow: then a row is scaled for each set of rules apart."""
    outputs = outputs_by_name(system, bank)
    defuzzifiers = choose_defuzzifiers(list(outputs.values()), inputs, fast=fast)
    teams: dict[tuple[tuple[int, ...], bool], list[Output]] = {}
    for form in defuzzifiers:
        for output in (outputs[variable.name] for variable in form.variables):
            rules = tuple(dict.fromkeys(rule for rule, _ in output.conclusions))
            teams.setdefault((rules, form.scaling is Scaling.DEPENDENT), []).append(output)
    every_rule = range(len(system.rules))
    if len(teams) == 1 or not can_underflow(system, inputs, every_rule, Scaling.INVARIANT):
        return [Branch(system, inputs, defuzzifiers, every_rule, fast=fast)]
    return [
        Branch(system, inputs, choose_defuzzifiers(members, inputs, fast=fast), rules, fast=fast)
        for (rules, _), members in teams.items()
    ]


class Plan(ConstantTables):
    """Evaluates one system: scale the inputs, fire the rules, defuzzify each output."""

    def __init__(self, system: System, inputs: TermBank, outputs: TermBank, *, fast: bool) -> None:
        self.scale_inputs = InputScaler(system.inputs)
        self.knots = Knots(system, inputs)
        self.links = Links(system) if system.chained else None
        if self.links is not None:
            system = with_links(system)
            inputs = TermBank(system.inputs)  # A link has nothing to train, so all other numbers keep their places.
        self.decode_inputs = inputs.decoder
        self.decode_outputs = outputs.decoder
        self.weights = RuleWeights(system)
        self.has_premise = floats([[bool(rule.premise.parts)] for rule in system.rules]).view(-1, 1)
        self.branches = _branches(system, inputs, outputs, fast=fast)
        served = [variable for form in self.defuzzifiers for variable in form.variables]
        rank = {variable.name: place for place, variable in enumerate(system.outputs)}
        self.restore = RowIndex(inverse_order([rank[v.name] for v in served for _ in range(v.columns)]))
        self.reads_values = any(form.reads_values for form in self.defuzzifiers)
        self.only_reads_values = all(form.reads_values for form in self.defuzzifiers)
        first = self.branches[0].firings[0]
        is_whole = isinstance(first, DenseFiring) and first.rules.count == len(system.rules)
        if not (isinstance(first, DenseFiring) and is_whole and first.scaling is not Scaling.DEPENDENT):
            first = choose_dense(system, inputs, range(len(system.rules)), [], Scaling.INVARIANT, fast=fast)
        self.every_rule = first
        self.network = None
        average = self.defuzzifiers[0]
        rules = first.form
        if isinstance(rules, GaussianRules) and isinstance(average, Averages) and suits_network(system, average):
            self.network = GaussianNetwork(system, inputs, outputs, rules, average)

    @property
    def defuzzifiers(self) -> list[Defuzzifier]:
        """Those of all branches."""
        return [form for branch in self.branches for form in branch.defuzzifiers]

    def forms(self) -> dict[str, Forms]:
        """What was picked, by output."""
        found: dict[str, Forms] = {}
        for branch in self.branches:
            firing = "network" if self.network else " + ".join(form.name for form in branch.firings)
            found |= {v.name: Forms(firing, form.name) for form in branch.defuzzifiers for v in form.variables}
        return found

    def prepare_on_host(self, changes: Tensor | None) -> HostTables:
        """The tables of the forms that read values. This plan and the output terms' ``changes`` are on the CPU."""
        values = self.decode_outputs(changes, is_in_bounds=self.decode_outputs.in_bounds(changes))
        return {form.variables[0].name: form.prepare_on_host(values) for form in self.defuzzifiers if form.reads_values}

    def outputs(
        self, parameters: Parameters, active: Tensor | None, from_host: HostTables, in_bounds: Sequence[bool]
    ) -> BatchFunction:
        """The model's function. A form with no tables ``from_host`` prepares itself without reading a value."""
        weights = self.weights(parameters.weights, active)
        if self.network is not None:
            return self.network.function(parameters, weights)
        inputs = outputs = self.decode_inputs(parameters.inputs, is_in_bounds=in_bounds[0])
        if not (from_host and self.only_reads_values):
            outputs = self.decode_outputs(parameters.outputs, is_in_bounds=in_bounds[1])
        prepared = [branch.prepare(State(inputs, outputs, active), weights, from_host) for branch in self.branches]
        width = max([len(self.scale_inputs.low)] + [width for _, width in prepared])
        rule_tables = None
        if self.links is not None:
            rule_tables = self.every_rule.prepare(inputs, weights, None)
            width = max(width, self.every_rule.form.width)
        call = partial(self._outputs, [tables for tables, _ in prepared], rule_tables)
        return BatchFunction(call, width, self.restore.count)

    def _inputs(self, rule_tables: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The scaled inputs and then any links, and the row that marks missing inputs."""
        x, missing = self.scale_inputs(rows)
        return x if self.links is None else self.links(self.every_rule, rule_tables, x), missing

    def _outputs(self, tables: list[Any], rule_tables: Any, rows: Tensor) -> Tensor:
        x, missing = self._inputs(rule_tables, rows)
        columns = [part for branch, own in zip(self.branches, tables, strict=True) for part in branch(own, x)]
        return (self.restore(concatenated(columns)) + missing).T

    def firing(self, parameters: Parameters, active: Tensor | None, kind: str, kept: Tensor | None) -> BatchFunction:
        """The ``"strengths"`` or ``"shares"`` of the ``kept`` rules; or the ``"strongest"`` rule with conditions."""
        weights = self.weights(parameters.weights, active)
        tables = self.every_rule.prepare(self.decode_inputs(parameters.inputs), weights, None)
        count = 1 if kind == "strongest" else len(self.has_premise if kept is None else kept)
        width = max(len(self.scale_inputs.low), self.every_rule.form.width)
        return BatchFunction(partial(self._firing, tables, kind, kept), width, count)

    def _firing(self, tables: Any, kind: str, kept: Tensor | None, rows: Tensor) -> Tensor:
        x, missing = self._inputs(tables, rows)
        scaling = Scaling.INVARIANT if kind == "shares" else Scaling.DEPENDENT
        strengths = self.every_rule.restore(self.every_rule.strengths(tables, x, scaling))
        if kind == "shares":
            strengths = strengths / strengths.sum(0).clamp_min(torch.finfo(x.dtype).tiny)
        if kind == "strongest":
            strengths = torch.cat([strengths * self.has_premise, torch.zeros_like(x[:1])]).amax(0, True)
        elif kept is not None:
            strengths = strengths.index_select(0, kept)
        return (strengths + missing).T
