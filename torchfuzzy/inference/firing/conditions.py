"""The truth of each distinct condition."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.hedges import POWERS
from torchfuzzy.functional.numerics import safe_log
from torchfuzzy.inference.constants import ConstantTables, RowIndex, concatenated, floats
from torchfuzzy.inference.firing.hedging import Hedging
from torchfuzzy.inference.parameters.bank import TermBank, family
from torchfuzzy.inference.parameters.groups import TermGroup
from torchfuzzy.spec import Condition


def _members(bank: TermBank, run: Condition) -> list[Condition]:
    return [Condition(run.variable, name) for name in run.members(bank.variables[run.variable].terms)]


class Conditions(ConstantTables):
    """``truth = offset + sign × hedges(μ(x))`` ``(conditions, batch)``. :attr:`row` says which row each one is.

    For ``at least``, ``at most`` and ``one of``, μ is the sum over their terms, and at most 1.
    ``constants`` get rows too, for padding. They ride along with the first family, with a sign of 0.
    """

    def __init__(self, bank: TermBank, conditions: Sequence[Condition], constants: Sequence[float] = ()) -> None:
        columns = {name: column for column, name in enumerate(bank.variables)}
        runs = {c: _members(bank, c) for c in conditions if c.relation}
        singles = [c for c in conditions if not c.relation] + [member for run in runs.values() for member in run]
        by_family: dict[str, list[Condition]] = {}
        for condition in dict.fromkeys(singles):
            by_family.setdefault(family(bank.term((condition.variable, condition.term))), []).append(condition)
        self.groups = []
        self.columns = []
        entries: list[Condition | float] = []
        for members in by_family.values():
            riders = () if entries else constants
            evaluated = members + members[:1] * len(riders)
            self.groups.append(TermGroup(bank, [(c.variable, c.term) for c in evaluated]))
            self.columns.append(RowIndex([columns[c.variable] for c in evaluated]))
            entries += [*members, *riders]
        self.row = {entry: row for row, entry in enumerate(entries or constants)}
        self.sums = None
        if runs:
            self.sums = floats([0.0]).repeat(len(runs), len(self.row))
            for own, members in zip(self.sums, runs.values(), strict=True):
                own[[self.row[member] for member in members]] = 1.0
            self.row |= {run: row for row, run in enumerate(runs, len(self.row))}
        self.hedging = Hedging([entry.hedges if isinstance(entry, Condition) else () for entry in self.row])
        lines = [(e.negated, 1 - 2 * e.negated) if isinstance(e, Condition) else (e, 0) for e in self.row]
        self.size = len(self.row)
        self.is_plain = all(sign == 1 for _, sign in lines)
        self.offset, self.sign = floats(lines).reshape(-1, 2, 1).transpose(0, 1).contiguous()

    def prepare(self, values: Tensor) -> Any:
        return [family_named(group.family).prepare(group(values).unsqueeze(2)) for group in self.groups]

    def __call__(self, tables: Any, x: Tensor) -> Tensor:
        if not self.groups:
            return self.offset.expand(-1, x.shape[1])
        parts = zip(self.groups, self.columns, tables, strict=True)
        degrees = [family_named(group.family).formula(columns(x), numbers) for group, columns, numbers in parts]
        truths = concatenated(degrees)
        if self.sums is not None:
            truths = torch.cat([truths, (self.sums @ truths).clamp_max(1.0)])
        truths = self.hedging(truths)
        return truths if self.is_plain else (self.sign * truths).add_(self.offset)


def has_tail(bank: TermBank, condition: Condition) -> bool:
    """Whether a condition is never quite false, so that far from its term it underflows."""
    has_logs = family_named(family(bank.term((condition.variable, condition.term)))).log_formula is not None
    return has_logs and not condition.negated and not condition.relation and set(condition.hedges) <= POWERS.keys()


class LogConditions(ConstantTables):
    """The logarithms of :class:`Conditions`. Those of tails are taken directly: ``power × ln μ(x)``."""

    def __init__(self, bank: TermBank, conditions: Sequence[Condition], constants: Sequence[float]) -> None:
        tails = [condition for condition in conditions if has_tail(bank, condition)]
        self.tails = Conditions(bank, tails)
        self.others = Conditions(bank, [c for c in conditions if c not in self.tails.row], constants)
        self.row = {entry: row for row, entry in enumerate(self.others.row, len(self.tails.row))} | self.tails.row
        self.size = len(self.tails.row) + len(self.others.row)
        powers = [[math.prod(map(POWERS.__getitem__, c.hedges))] for c in self.tails.row if isinstance(c, Condition)]
        self.powers = floats(powers) if any(c.hedges for c in tails) else None

    def prepare(self, values: Tensor) -> Any:
        return self.tails.prepare(values), self.others.prepare(values)

    def __call__(self, tables: Any, x: Tensor) -> Tensor:
        tails, others = tables
        logs = []
        for group, columns, numbers in zip(self.tails.groups, self.tails.columns, tails, strict=True):
            log_formula = family_named(group.family).log_formula
            assert log_formula is not None
            logs.append(log_formula(columns(x), numbers))
        if self.powers is not None:
            logs = [concatenated(logs) * self.powers]
        if self.others.row:
            logs.append(safe_log(self.others(others, x)))
        return concatenated(logs)
