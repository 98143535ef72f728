"""A system's structure, compiled into tables: picks the forms of inference and joins them up."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.functional.memberships import Curve
from torchfuzzy.nn.adaptive import Adaptive, needs_own_cuts
from torchfuzzy.nn.average import Averages
from torchfuzzy.nn.bank import FAR, TermBank, axis, inner_range
from torchfuzzy.nn.batches import Bound
from torchfuzzy.nn.centroid import Centroid
from torchfuzzy.nn.circuit import has_tail, joined
from torchfuzzy.nn.dense import Dense
from torchfuzzy.nn.gaussians import GaussianProduct
from torchfuzzy.nn.grid import Grid
from torchfuzzy.nn.heads import Concluded, Conclusions, Head, State, Tables
from torchfuzzy.nn.knots import Knots
from torchfuzzy.nn.network import GaussianNetwork
from torchfuzzy.nn.sampled import Sampled
from torchfuzzy.nn.static import Pick, Static, floats, in_order
from torchfuzzy.nn.votes import Votes
from torchfuzzy.nn.weighted import Weighted
from torchfuzzy.spec import Condition, Linear, System, Variable
from torchfuzzy.spec.operators import Method


class Raw(NamedTuple):
    """A model's trainable vectors, and its mask."""

    inputs: Tensor | None
    outputs: Tensor | None
    weights: Tensor | None
    mask: Tensor


class Intake(Static):
    """From rows in the user's units to clamped columns on the inner axes, with no NaN among them."""

    def __init__(self, inputs: Sequence[Variable]) -> None:
        axes = [axis(variable) for variable in inputs]
        self.is_plain = all(pair == (0, 1) for pair in axes)
        self.is_shifted = any(origin for origin, _ in axes)
        self.origin, self.scale = floats(axes).T.unsqueeze(2).contiguous()
        ends = [inner_range(variable) if variable.clamp else (-FAR, FAR) for variable in inputs]
        self.low, self.high = floats(ends).T.unsqueeze(2).contiguous()
        fills = [[math.nan if variable.default is None else variable.default] for variable in inputs]
        self.fill = None if all(variable.default is None for variable in inputs) else floats(fills)

    def __call__(self, rows: Tensor, *, eager: bool) -> tuple[Tensor, Tensor | None]:
        """The columns, and which rows have a gap, unless it is known that none has."""
        x = rows.T.unsqueeze(0).contiguous().squeeze(0)  # torch copies a narrow 2-D transpose slowly
        x = x if self.fill is None else torch.where(x.isnan(), self.fill, x)
        x = x - self.origin if self.is_shifted else x
        unclamped, x = x, torch.minimum(torch.maximum(x if self.is_plain else x / self.scale, self.low), self.high)
        if eager and torch.equal(total := x.detach().sum((0, 1)), total):
            return x, None
        gaps = unclamped.isnan()  # ONNX does not promise that a minimum keeps NaN.
        return x.masked_fill(gaps, 0.0), gaps.any(0)


def _merge(pair: Callable[[Tensor, Tensor], Tensor], first: Tensor | None, second: Tensor | None) -> Tensor | None:
    return first if first is None or second is None else pair(first, second)


def _shared(rows: Tensor | None, counts: list[int], stand_in: Tensor) -> Sequence[Tensor]:
    """Each head's rows. A head that asked for none reads none, so any tensor will do."""
    if rows is None:
        return [stand_in] * len(counts)
    return (rows,) if len(counts) == 1 else rows.split(counts)


def _is_plain(method: Method, output: Variable, found: Conclusions) -> bool:
    """Whether the closed forms of the centroid and of the centre average cover this output."""
    if output.cutoff or not all(c.is_plain and not isinstance(output.terms[c.term], Linear) for _, c in found):
        return False
    usual = method.implication in ("min", "product") and method.aggregation in ("max", "sum")
    return method.defuzzifier == "center_average" or (
        method.defuzzifier == "centroid" and usual and not output.resolution
    )


def _heads(system: System, inputs: TermBank, outputs: TermBank, served: list[Variable], *, fast: bool) -> list[Head]:
    concluded: dict[str, Concluded] = {output.name: {} for output in system.outputs}
    found: dict[str, list[tuple[int, Condition]]] = {name: [] for name in concluded}
    for index, rule in enumerate(system.rules):
        for c in rule.conclusions:
            found[c.variable].append((index, c))
            concluded[c.variable].setdefault((c.variable, c.term), []).append(index)
    heads: list[Head] = []
    linear: dict[bool, list[Variable]] = {}
    for output in served:
        method, rules = system.method(output), concluded[output.name]
        is_plain = _is_plain(method, output, found[output.name])
        if output.is_categorical:
            heads.append(Votes(system, inputs, output, rules))
        elif not rules or (is_plain and (not method.integrates or method == ("product", "sum", "centroid"))):
            linear.setdefault(bool(rules) and method.integrates, []).append(output)
        elif not method.integrates:
            heads.append(Weighted(method, system.inputs, outputs, output, found[output.name]))
        elif needs_own_cuts(method, output):
            heads.append(Adaptive(method, outputs, output, found[output.name], fast=fast))
        else:
            exact = Centroid.find(method, outputs, rules, fast=fast) if is_plain else None
            heads.append(exact or Sampled(method, outputs, output, found[output.name], is_plain=is_plain, fast=fast))
    for by_area, variables in linear.items():
        heads.append(Averages(outputs, variables, concluded, len(system.rules), by_area=by_area))
    return heads


def _branches(system: System, inputs: TermBank, outputs: TermBank, *, fast: bool) -> list[Branch]:
    """One branch for all outputs, unless firing can underflow: then each row is scaled for each set of rules."""
    every = range(len(system.rules))
    whole = Branch(system, inputs, _heads(system, inputs, outputs, list(system.outputs), fast=fast), every, fast=fast)
    if not whole.dense.form.logs or len(system.outputs) == 1:
        return [whole]
    rules: dict[str, dict[int, None]] = {output.name: {} for output in system.outputs}
    for index, rule in enumerate(system.rules):
        for conclusion in rule.conclusions:
            rules[conclusion.variable][index] = None
    teams: dict[tuple[tuple[int, ...], bool], list[Variable]] = {}
    for head in whole.heads:
        for output in head.variables:
            teams.setdefault((tuple(rules[output.name]), head.scaling == "matters"), []).append(output)
    if len(teams) == 1:
        return [whole]
    return [
        Branch(system, inputs, _heads(system, inputs, outputs, served, fast=fast), chosen, fast=fast)
        for (chosen, _), served in teams.items()
    ]


class Branch(Static):
    """Some outputs, and the firing of the ``chosen`` rules that they need."""

    def __init__(
        self, system: System, inputs: TermBank, heads: list[Head], chosen: Sequence[int], *, fast: bool
    ) -> None:
        self.heads, self.scalings = heads, {head.scaling for head in heads}
        groups = [group for head in heads for group in head.groups]
        self.group_counts = [len(head.groups) for head in heads]
        self.dense = Dense(system, inputs, chosen, groups, fast=fast)
        has_tails = self.dense.form.logs and any(has_tail(inputs, c) for rule in system.rules for c in rule.conditions)
        self.grid = Grid.find(system, inputs, groups) if fast and not has_tails else None
        others = [index for index in chosen if self.grid and index not in self.grid.rules]
        self.others = Dense(system, inputs, others, groups, fast=fast) if others else None

    def bind(self, state: State, weights: Tensor | None, tables: Tables | None) -> tuple[Curve, int]:
        terms = state.inputs
        heads = [head.bind(state) if tables is None else tables.bind(head, state) for head in self.heads]
        matrices = [head.matrix for head in heads if head.matrix is not None]
        matrix = joined(matrices) if matrices else None
        row_counts = [0 if head.matrix is None else head.matrix.shape[0] for head in heads]
        if self.grid is None:
            lift = torch.finfo(terms.dtype).tiny ** 0.8 if "fades" in self.scalings else 1.0
            read = self.dense.bind(terms, weights, matrix, None if "matters" in self.scalings else lift)
        else:
            read = self.grid.bind(terms, weights, matrix)
        read_others = None if self.others is None else self.others.bind(terms, weights, matrix, None)
        widths = [(self.grid or self.dense).width, 0 if self.others is None else self.others.width]
        widths.append(sum(row_counts) * (1 if self.grid is None else self.grid.corners.shape[0]))

        def infer(x: Tensor) -> Tensor:
            maxima, sums = read(x)
            if read_others is not None:
                more_maxima, more_sums = read_others(x)
                maxima, sums = _merge(torch.maximum, maxima, more_maxima), _merge(torch.add, sums, more_sums)
            parts = zip(heads, _shared(maxima, self.group_counts, x), _shared(sums, row_counts, x), strict=True)
            return joined([head.finish(own_maxima, own_sums, x) for head, own_maxima, own_sums in parts])

        return infer, max(widths + [head.width for head in heads])


class Engine(Static):
    """Evaluates one system. With ``fast`` unset it uses the general forms alone."""

    def __init__(self, system: System, inputs: TermBank, outputs: TermBank, *, fast: bool) -> None:
        self.intake, self.decode_inputs, self.decode_outputs = Intake(system.inputs), inputs.decoder, outputs.decoder
        self.branches = _branches(system, inputs, outputs, fast=fast)
        heads = [head for branch in self.branches for head in branch.heads]
        served = [variable for head in heads for variable in head.variables]
        rank = {variable.name: place for place, variable in enumerate(system.outputs)}
        self.restore = Pick(in_order([rank[variable.name] for variable in served for _ in range(variable.columns)]))
        self.dense = self.branches[0].dense
        if len(self.branches) > 1:
            self.dense = Dense(system, inputs, range(len(system.rules)), [], fast=fast)
        self.knots, self.overshoots = Knots(system, inputs), system.s_norm == "sum"
        self.reads_values = any(head.reads_values for head in heads)
        bounded = {output.name for output in system.outputs if system.method(output).integrates}
        self.max_weight = floats(
            [1.0 if any(c.variable in bounded for c in rule.conclusions) else math.inf for rule in system.rules]
        )
        self.has_premise = floats([bool(rule.premise.parts) for rule in system.rules])
        self.set_weights(system)
        form, head = self.dense.form, heads[0]
        self.network = None
        if isinstance(form, GaussianProduct) and isinstance(head, Averages) and GaussianNetwork.suits(system, head):
            self.network = GaussianNetwork(system, inputs, outputs, form, head)

    def set_weights(self, system: System) -> None:
        """Take the rules' weights from ``system``."""
        self.weights = floats([rule.weight for rule in system.rules])
        self.is_weighted = any(rule.weight != 1 for rule in system.rules)

    def prefers_eager(self, *, tracked: bool) -> bool:
        """Whether the plain call on the CPU beats compiled code, with gradients ``tracked`` or without."""
        return self.reads_values if tracked else self.network is None

    def rule_weights(self, raw: Tensor | None, gate: Tensor | None) -> Tensor | None:
        """Each rule's weight, or ``None`` if all are 1. ``gate`` is 0 for a masked rule, else 1."""
        if raw is None and not self.is_weighted:
            return gate
        weights = self.weights
        if raw is not None:
            weights = (weights * raw.to(weights.dtype).clamp(-30.0, 30.0).exp()).clamp(max=self.max_weight)
        return weights if gate is None else weights * gate

    def _around(self, core: Curve, width: int, columns: int, *, eager: bool) -> Bound:
        def function(rows: Tensor) -> Tensor:
            x, gaps = self.intake(rows, eager=eager)
            return (core(x) if gaps is None else core(x).masked_fill(gaps, math.nan)).T

        return Bound(function, max(width, len(self.intake.low)), columns)

    def firing(self, raw: Raw, gate: Tensor | None, normalize: bool, *, eager: bool) -> Bound:
        """Every rule's firing strength, or its share of the row's total."""
        weights = self.rule_weights(raw.weights, gate)
        fire = self.dense.firing(self.decode_inputs(raw.inputs), weights, relative=normalize)

        def shares(x: Tensor) -> Tensor:
            strength = fire(x)
            return strength / strength.sum(0).clamp_min(torch.finfo(x.dtype).tiny)

        return self._around(shares if normalize else fire, self.dense.form.width, len(self.weights), eager=eager)

    def outputs(self, raw: Raw, gate: Tensor | None, *, eager: bool, tables: Tables | None = None) -> Bound:
        """The outputs. ``eager`` says that tensors are real and on the CPU, so their values may be read."""
        if self.network is not None:
            return self.network.bind(raw.inputs, raw.outputs, self.rule_weights(raw.weights, gate))
        terms = self.decode_inputs(raw.inputs, eager=eager)
        state = State(terms, self.decode_outputs(raw.outputs, eager=eager), gate, eager, self.overshoots)
        weights = self.rule_weights(raw.weights, gate)
        branches = [branch.bind(state, weights, tables) for branch in self.branches]

        def infer(x: Tensor) -> Tensor:
            return self.restore(joined([function(x) for function, _ in branches]))

        return self._around(infer, max([width for _, width in branches]), self.restore.count, eager=eager)
