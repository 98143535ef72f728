"""From the rules' strengths to *levels*: the few numbers that an output's result depends on."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from torchfuzzy.deploy.expressions import Value, largest, make
from torchfuzzy.deploy.formulas import Formulas
from torchfuzzy.inference.choosing import choose_defuzzifiers
from torchfuzzy.inference.defuzzifiers.base import Output, outputs_by_name
from torchfuzzy.inference.firing.dense import Scaling
from torchfuzzy.inference.parameters.bank import TermBank, output_bank
from torchfuzzy.spec import Condition, System

_FAINT = -25.0
"""The logarithm of a strength below which only the ratios of strengths count."""


class Levels:
    """One output's levels. Each is the strongest, or the sum, of some rules with one conclusion.

    Attributes:
        output: The output, as the engine's forms take it.
        form: The form that the module uses for it.
        values: The output terms' numbers, as that form takes them.
        conclusions: Each level's conclusion.
        rules: Each level's rules.
        is_summed: Whether a level is the sum of its rules.
        logs: Whether strengths and levels are logarithms at first.
    """

    def __init__(self, output: Output, inputs: TermBank) -> None:
        self.output = output
        self.variable = output.variable
        (self.form,) = choose_defuzzifiers([output], inputs, fast=True)
        self.values = output.bank.values(torch.zeros_like(output.bank.decoder.start))
        self.group(logs=False)

    def group(self, *, logs: bool) -> None:
        """Join the rules that can be joined. Logarithms cannot be summed."""
        implication, aggregation, defuzzifier = self.output.method
        entries = self.output.conclusions
        has_hedges = any(conclusion.hedges for _, conclusion in entries)
        is_linear = defuzzifier != "tsukamoto" and (implication == "product" or not self.output.method.integrates)
        self.logs = logs
        self.is_summed = aggregation == "sum" and is_linear and not (logs or has_hedges or self.variable.cutoff)
        is_joined = self.is_summed or (aggregation == "max" and not has_hedges)
        rank = {term: place for place, term in enumerate(self.variable.terms)}
        groups: dict[object, tuple[Condition, list[int]]] = {}
        for place, (rule, conclusion) in enumerate(sorted(entries, key=lambda entry: rank[entry[1].term])):
            conclusion = replace(conclusion, relation="")
            groups.setdefault(conclusion if is_joined else place, (conclusion, []))[1].append(rule)
        self.conclusions = [conclusion for conclusion, _ in groups.values()]
        self.rules = [rules for _, rules in groups.values()]

    def shift(self, logs: Sequence[Value], dtype: torch.dtype) -> Value:
        """What to take from the logarithms of the levels, so that they do not underflow and the result stays."""
        if self.form.scaling is Scaling.DEPENDENT or not logs:
            return 0.0
        strongest = make("max", largest(logs), torch.finfo(dtype).min)
        if self.form.scaling is Scaling.INVARIANT:
            return strongest
        return make("min", strongest - _FAINT, 0.0)

    def finished(self, place: int, level: Value, formulas: Formulas) -> Value:
        """A level, which is no logarithm any more, after the cutoff and its conclusion's hedges."""
        if self.variable.is_categorical or self.output.method.defuzzifier == "additive":
            return level
        if self.variable.cutoff:
            level = make("where", make("less", self.variable.cutoff, level), level, 0.0)
        level = formulas.hedged(self.conclusions[place].hedges, level)
        is_clipped = self.output.method.integrates and self.output.method.implication != "product"
        return make("min", level, 1.0) if is_clipped and self.output.system.s_norm == "sum" else level


def levels_of(system: System) -> list[Levels]:
    """Each output's levels, for firing without logarithms."""
    outputs = outputs_by_name(system, output_bank(system))
    inputs = TermBank(system.inputs)
    return [Levels(output, inputs) for output in outputs.values()]
