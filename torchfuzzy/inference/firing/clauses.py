"""The general form of firing: any rules, as one gather and one norm for each depth of brackets."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torchfuzzy.functional.norms import NORMS
from torchfuzzy.inference.constants import ConstantTables, concatenated
from torchfuzzy.inference.firing.conditions import Conditions, LogConditions
from torchfuzzy.inference.firing.reduction import GroupReduction
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.spec import Clause, Condition, Rule


def _padding(clauses: Sequence[Clause], norms: dict[str, str]) -> dict[str, float]:
    """The identity of each connective whose clauses are empty, or cannot be padded by repeating a part."""
    padding = {}
    for connective, norm in norms.items():
        lengths = {len(clause.parts) for clause in clauses if clause.connective == connective}
        if 0 in lengths or (len(lengths) > 1 and norm not in ("min", "max")):
            padding[connective] = NORMS[norm].identity
    return padding


class Clauses(ConstantTables):
    """Firing strengths ``(rules, batch)``, or with ``logs`` their logarithms. :attr:`order` lists the rows' rules.

    A table starts with the conditions' truths. Each depth of clauses, deepest first, adds its rows to it.
    """

    name = "clauses"

    def __init__(self, bank: TermBank, rules: Sequence[Rule], t_norm: str, s_norm: str, *, logs: bool) -> None:
        self.logs = logs
        norms = {"and": t_norm, "or": s_norm}
        depths = [[rule.premise for rule in rules]]
        while deeper := [part for clause in depths[-1] for part in clause.parts if isinstance(part, Clause)]:
            depths.append(list(dict.fromkeys(deeper)))
        padding = _padding([clause for clauses in depths for clause in clauses], norms)
        conditions = list(dict.fromkeys(condition for rule in rules for condition in rule.conditions))
        constants = list(dict.fromkeys(padding.values()))
        self.conditions = (LogConditions if logs else Conditions)(bank, conditions, constants)
        row: dict[Condition | Clause | float, int] = dict(self.conditions.row.items())
        size = self.conditions.size
        self.depths: list[tuple[GroupReduction, ...]] = []
        for clauses in reversed(depths):
            reductions = []
            self.order: list[int] = []
            for connective, norm in norms.items():
                if members := [i for i, clause in enumerate(clauses) if clause.connective == connective]:
                    groups = [[row[part] for part in clauses[i].parts] for i in members]
                    reductions.append(GroupReduction(groups, norm, row.get(padding.get(connective, -1.0))))
                    self.order += [members[group] for group in reductions[-1].order]
            row.update({clauses[i]: size + place for place, i in enumerate(self.order)})
            size += len(clauses)
            self.depths.append(tuple(reductions))
        self.width = max([2 * len(self.conditions.row), *(each.width for depth in self.depths for each in depth)])

    def prepare(self, values: Tensor) -> Any:
        return self.conditions.prepare(values)

    def __call__(self, tables: Any, x: Tensor) -> Tensor:
        if not self.order:
            return x[:0]
        table = self.conditions(tables, x)
        for depth in self.depths[:-1]:
            table = torch.cat([table, *self._reduced(depth, table)])
        return concatenated(self._reduced(self.depths[-1], table))

    def _reduced(self, depth: tuple[GroupReduction, ...], table: Tensor) -> list[Tensor]:
        return [part for reduction in depth for part in reduction.parts(table, logs=self.logs)]
