"""The general form of firing: any rules, as a few gathers and norms over the memberships."""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from torchfuzzy.functional.curves import POWERS, family_named
from torchfuzzy.functional.memberships import Curve
from torchfuzzy.functional.norms import NORMS, safe_log
from torchfuzzy.nn.bank import Key, Shapes, TermBank, family
from torchfuzzy.nn.hedging import Hedging
from torchfuzzy.nn.static import Pick, Static, floats, ints
from torchfuzzy.spec import Clause, Condition, Rule, System

_SPARE_ROWS = 48
"""Padding that costs about as much as one more tensor operation."""

_LONG_RULE = 4
"""Products of more conditions than this are taken as logarithms, so that they cannot underflow."""


class Fold(Static):
    """Combines each group of rows by one norm. Groups of like size are padded and combined together.

    ``order`` says which group each row of the result is. Without a ``padding`` row the norm must be min or
    max, and a group is padded with its own first row.
    """

    def __init__(self, groups: Sequence[list[int]], norm: str, padding: int | None = None) -> None:
        self.norm = norm
        batches: list[list[int]] = []
        largest_first = sorted(range(len(groups)), key=lambda group: -len(groups[group]))
        for size, run in groupby(largest_first, key=lambda group: len(groups[group])):
            members = list(run)
            slots = len(groups[batches[-1][0]]) if batches else 0
            if batches and (slots - size) * len(members) <= _SPARE_ROWS:
                batches[-1] += members
            else:
                batches.append(members)
        self.order = [group for batch in batches for group in sorted(batch)]
        self.picks = []
        for batch in batches:
            slots = max(1, len(groups[batch[0]]))
            rows = [groups[group] for group in sorted(batch)]
            rows = [row + [row[0] if padding is None else padding] * (slots - len(row)) for row in rows]
            self.picks.append(Pick(ints(rows).T))
        self.width = max((pick.count for pick in self.picks), default=0)

    def __call__(self, table: Tensor, *, logs: bool = False) -> list[Tensor]:
        norm = NORMS[self.norm]
        return [(norm.reduce_logs if logs else norm.reduce)(pick(table)) for pick in self.picks]


def joined(parts: list[Tensor]) -> Tensor:
    """``torch.cat``, without the copy where there is one part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class Literals(Static):
    """The truth of each distinct condition, one a row, and then the constants asked for."""

    def __init__(self, bank: TermBank, conditions: Sequence[Condition], constants: Sequence[float]) -> None:
        columns = {name: column for column, name in enumerate(bank.variables)}
        by_family: dict[str, list[Condition | float]] = {}
        for condition in conditions:
            by_family.setdefault(family(bank.term((condition.variable, condition.term))), []).append(condition)
        self.shapes, self.columns = [], []
        entries: list[Condition | float] = []
        for members in by_family.values():
            members += constants if not entries else ()
            read = [member if isinstance(member, Condition) else members[0] for member in members]
            keys: list[Key] = [(c.variable, c.term) for c in read if isinstance(c, Condition)]
            self.shapes.append(Shapes(bank, keys))
            self.columns.append(Pick([columns[variable] for variable, _ in keys]))
            entries += members
        self.row = {entry: row for row, entry in enumerate(entries or constants)}
        lines = [(e.negated, 1 - 2 * e.negated) if isinstance(e, Condition) else (e, 0) for e in self.row]
        self.hedging = Hedging([entry.hedges if isinstance(entry, Condition) else () for entry in self.row])
        self.is_plain = all(sign == 1 for _, sign in lines)
        self.offset, self.sign = floats(lines).reshape(-1, 2, 1).transpose(0, 1).contiguous()

    def bind(self, values: Tensor) -> Curve:
        curves = [family_named(shapes.family).curve(shapes(values).unsqueeze(2)) for shapes in self.shapes]

        def truths(x: Tensor) -> Tensor:
            if not curves:
                return self.offset.expand(-1, x.shape[1])
            table = joined([curve(columns(x)) for curve, columns in zip(curves, self.columns, strict=True)])
            table = self.hedging(table)
            return table if self.is_plain else self.sign * table + self.offset

        return truths


def has_tail(bank: TermBank, condition: Condition) -> bool:
    """Whether a condition is never quite false, so that far from its term it underflows."""
    kind = family_named(family(bank.term((condition.variable, condition.term))))
    return kind.log_curve is not None and not condition.negated and set(condition.hedges) <= POWERS.keys()


class LogLiterals(Static):
    """The logarithms of :class:`Literals`. Those of tails are taken directly."""

    def __init__(self, bank: TermBank, conditions: Sequence[Condition], constants: Sequence[float]) -> None:
        tails = [condition for condition in conditions if has_tail(bank, condition)]
        self.tails = Literals(bank, tails, ())
        self.others = Literals(bank, [c for c in conditions if c not in self.tails.row], constants)
        self.row = {entry: row for row, entry in enumerate([*self.tails.row, *self.others.row])}
        powers = [[math.prod(POWERS[h] for h in c.hedges)] for c in self.tails.row if isinstance(c, Condition)]
        self.powers = floats(powers) if any(c.hedges for c in tails) else None

    def bind(self, values: Tensor) -> Curve:
        others, curves = self.others.bind(values), []
        for shapes in self.tails.shapes:
            log_curve = family_named(shapes.family).log_curve
            assert log_curve is not None
            curves.append(log_curve(shapes(values).unsqueeze(2)))

        def logs(x: Tensor) -> Tensor:
            parts = [curve(columns(x)) for curve, columns in zip(curves, self.tails.columns, strict=True)]
            parts = parts if self.powers is None else [joined(parts) * self.powers]
            return joined([*parts, safe_log(others(x))] if self.others.row else parts)

        return logs


class Circuit(Static):
    """Firing strengths ``(rules, batch)`` of any rules; their logarithms where ``logs`` is set.

    Clauses at one depth are evaluated together, deepest first. ``order`` says which rule each row is.
    """

    def __init__(self, system: System, bank: TermBank, rules: Sequence[Rule], conjunction: str = "") -> None:
        norms = {"and": conjunction or system.conjunction, "or": system.s_norm}
        depths = [[rule.premise for rule in rules]]
        while deeper := [part for clause in depths[-1] for part in clause.parts if isinstance(part, Clause)]:
            depths.append(list(dict.fromkeys(deeper)))
        sizes = {(clause.connective, len(clause.parts)) for clauses in depths for clause in clauses}
        padded = {}
        for connective, norm in norms.items():
            lengths = {size for name, size in sizes if name == connective}
            if 0 in lengths or (len(lengths) > 1 and norm not in ("min", "max")):
                padded[connective] = NORMS[norm].identity
        conditions = list(dict.fromkeys(condition for rule in rules for condition in rule.conditions))
        longest = max((len(rule.conditions) for rule in rules), default=0)
        is_long = longest > _LONG_RULE and norms["and"] in ("product", "einstein")
        self.logs = norms["and"] != "sum" and (is_long or any(has_tail(bank, c) for c in conditions))
        self.literals = (LogLiterals if self.logs else Literals)(bank, conditions, list(dict.fromkeys(padded.values())))
        row: dict[Condition | Clause | float, int] = dict(self.literals.row.items())
        size = len(row)
        self.stages: list[list[Fold]] = []
        for clauses in reversed(depths):
            folds, self.order = [], []
            for connective, norm in norms.items():
                if members := [i for i, clause in enumerate(clauses) if clause.connective == connective]:
                    groups = [[row[part] for part in clauses[i].parts] for i in members]
                    folds.append(Fold(groups, norm, row[padded[connective]] if connective in padded else None))
                    self.order += [members[group] for group in folds[-1].order]
            row.update({clauses[i]: size + place for place, i in enumerate(self.order)})
            size += len(clauses)
            self.stages.append(folds)
        self.width = max([2 * len(self.literals.row), *(f.width for folds in self.stages for f in folds)])

    def bind(self, values: Tensor) -> Curve:
        truths = self.literals.bind(values)

        def fire(x: Tensor) -> Tensor:
            if not self.order:
                return x[:0]
            table = truths(x)
            for folds in self.stages[:-1]:
                table = torch.cat([table, *(part for fold in folds for part in fold(table, logs=self.logs))])
            return joined([part for fold in self.stages[-1] for part in fold(table, logs=self.logs)])

        return fire
