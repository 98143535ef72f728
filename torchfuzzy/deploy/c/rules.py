"""The rules in C: each one raises, or adds to, some entries of the array ``level``."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import batched, pairwise, product
from typing import NamedTuple

from torchfuzzy.deploy.c.source import Block, Entry, Row, Source
from torchfuzzy.deploy.c.terms import Truths, term_table
from torchfuzzy.deploy.expressions import Expression, Value, make, symbol
from torchfuzzy.deploy.levels import Levels
from torchfuzzy.inference.firing.grid import find_grid
from torchfuzzy.inference.parameters.bank import TermBank, numbers_and_roles
from torchfuzzy.spec import System
from torchfuzzy.spec.printing import rule_text

_CONDITIONS_AT_ONCE = 400
"""A compiler's time grows faster than a function's length, so the rules are split among functions."""

_FEW_CONDITIONS = 100
"""A grid with no more is written rule by rule. With no lookups, a compiler can then work on several rows at once."""

_EMPTY_CELLS = 8
"""A grid's table may have this many cells for each rule."""


class Slots:
    """The entries of ``level``: their ``names``, those ``of_output``, and those ``of_rule`` with whether they sum."""

    def __init__(self, source: Source, system: System, outputs: Sequence[Levels]) -> None:
        self.names: list[str] = []
        self.of_output: list[list[Expression]] = []
        self.of_rule: list[list[tuple[Expression, bool]]] = [[] for _ in system.rules]
        # Outputs whose levels are the same single rules, as in a layer, share them.
        keys = [tuple(map(tuple, levels.rules)) for levels in outputs]
        counts = Counter(keys)
        shared: dict[object, list[Expression]] = {}
        for levels, key in zip(outputs, keys, strict=True):
            is_shared = counts[key] > 1 and all(len(rules) == 1 for rules in key)
            if is_shared and key in shared:
                self.of_output.append(shared[key])
                continue
            entries = []
            for conclusion, rules in zip(levels.conclusions, levels.rules, strict=True):
                words = (conclusion.variable, "is not" if conclusion.negated else "is", conclusion.term)
                self.names.append(source.names.new(*(("rule", str(rules[0] + 1)) if is_shared else words), upper=True))
                entries.append(symbol(Entry("level", len(self.names) - 1, self.names[-1])))
                for rule in rules:
                    self.of_rule[rule].append((entries[-1], levels.is_summed))
            shared[key] = entries
            self.of_output.append(entries)


def _conclude(body: Block, level: Value, is_summed: bool, strength: Value) -> None:
    if is_summed:
        body.statement("{} += {};", level, strength)
    else:
        body.statement("{} = {};", level, make("max", level, strength))


def fire_rules(source: Source, truths: Truths, slots: Slots, chosen: Sequence[int]) -> list[str]:
    """Define functions that fire the ``chosen`` rules one by one. Returns their calls."""
    rules = truths.system.rules
    longest = max((rules[index].size for index in chosen), default=1)
    calls = []
    for part in batched(chosen, max(1, _CONDITIONS_AT_ONCE // longest), strict=False):
        body = Block(source)
        body.line(f"{source.real} w;")
        for index in part:
            body.lines.append("")
            body.note(f"{index + 1}: {rule_text(rules[index])}")
            body.statement("w = {};", truths.strength(rules[index]))
            for level, is_summed in slots.of_rule[index]:
                _conclude(body, level, is_summed, symbol("w"))
        note = "The rules." + " Truths, strengths and levels are logarithms, so that none underflows." * truths.logs
        parameters = [f"const {source.real} truth[]", f"{source.real} level[]"]
        calls.append(source.function(source.names.new("fire rules"), note, parameters, body.lines))
    return calls


class Grid(NamedTuple):
    """Rules that can be looked up: for each of some inputs its terms in order, and how many can hold at once."""

    terms: dict[str, list[str]]
    windows: list[int]
    rule_at: dict[tuple[str, ...], int]


def grid_of(system: System, slots: Slots) -> Grid | None:
    """The rules that make a grid and conclude alike, if there are enough of them."""
    bank = TermBank(system.inputs)
    layout = find_grid(system, bank)
    if layout is None or len(layout.cells) * len(layout.partitions) <= _FEW_CONDITIONS:
        return None
    terms = {each.keys[0][0]: [term for _, term in each.keys] for each in layout.partitions}
    right_feet = [[numbers_and_roles(bank.term(key))[0][3] for key in each.keys] for each in layout.partitions]
    kinds = {index: tuple(is_summed for _, is_summed in slots.of_rule[index]) for index in layout.cells}
    usual = Counter(kinds.values()).most_common(1)[0][0]
    rule_at = {tuple(cell[name] for name in terms): i for i, cell in layout.cells.items() if kinds[i] == usual}
    is_ordered = all(left <= right for feet in right_feet for left, right in pairwise(feet))
    if not is_ordered or math.prod(map(len, terms.values())) > _EMPTY_CELLS * len(rule_at):
        return None
    return Grid(terms, [each.window for each in layout.partitions], rule_at)


def _cell_tables(source: Source, system: System, slots: Slots, grid: Grid) -> tuple[str, str | None]:
    """The tables of each cell's levels and of its weight. A cell with no rule gets the last level, which is spare."""
    cells = [grid.rule_at.get(cell) for cell in product(*grid.terms.values())]
    count = len(slots.of_rule[next(iter(grid.rule_at.values()))])
    if None in cells:
        slots.names.append(source.names.new("no rule", upper=True))
    rows = [slots.names[-1:] * count if i is None else [e.label.name for e, _ in slots.of_rule[i]] for i in cells]
    notes = ["no rule" if i is None else f"{i + 1}: {rule_text(system.rules[i])}" for i in cells]
    kind = "unsigned char" if len(slots.names) <= 256 else "unsigned short" if len(slots.names) < 2**16 else "long"
    table = source.table(source.names.new("rule table"), "What each cell's rule concludes.", rows, notes, kind)
    weights = [0.0 if index is None else system.rules[index].weight for index in cells]
    if all(system.rules[index].weight == 1 for index in grid.rule_at.values()):
        return table, None
    return table, source.table(source.names.new("rule weights"), "The weight of each cell's rule.", weights)


def fire_grid(source: Source, system: System, x: Sequence[Value], slots: Slots, grid: Grid) -> str:
    """Define the function that fires the few rules of a grid around the inputs. Returns its call."""
    body = Block(source)
    inputs = {variable.name: (variable, value) for variable, value in zip(system.inputs, x, strict=True)}
    for axis, ((name, terms), window) in enumerate(zip(grid.terms.items(), grid.windows, strict=True)):
        variable, value = inputs[name]
        table, size = term_table(source, variable, terms)
        body.note(f"{name}: skip the terms that have ended, and take the degrees of the next {window}.")
        body.line(f"int first{axis} = 0;")
        if len(terms) > window:
            body.open(f"for (int i = 0; i < {len(terms) - window}; i++)")
            body.statement(f"first{axis} += {{}} >= {table}[i][1];", value)
            body.close()
        body.line(f"{source.real} degree{axis}[{window}];")
        body.open(f"for (int i = 0; i < {window}; i++)")
        degree = source.membership(variable.terms[terms[0]], value, Row(f"{table}[first{axis} + i]", size))
        body.statement(f"degree{axis}[i] = {{}};", degree)
        body.close()
        body.lines.append("")
    table, weights = _cell_tables(source, system, slots, grid)
    for axis, (terms, window) in enumerate(zip(grid.terms.values(), grid.windows, strict=True)):
        body.open(f"for (int i{axis} = 0; i{axis} < {window}; i{axis}++)")
        body.line(f"const long cell{axis} = {f'cell{axis - 1} * {len(terms)} + ' * (axis > 0)}first{axis} + i{axis};")
        degrees = [symbol(f"w{axis - 1}")] * (axis > 0) + [symbol(f"degree{axis}[i{axis}]")]
        body.statement(f"const {source.real} w{axis} = {{}};", source.joined(system.conjunction, degrees))
    last = len(grid.windows) - 1
    strength = symbol(f"w{last}") * (symbol(f"{weights}[cell{last}]") if weights else 1.0)
    for place, (_, is_summed) in enumerate(slots.of_rule[next(iter(grid.rule_at.values()))]):
        _conclude(body, symbol(f"level[{table}[cell{last}][{place}]]"), is_summed, strength)
    for _ in grid.windows:
        body.close()
    note = "The grid of rules. Only the cells around the inputs can fire."
    parameters = [f"const {source.real} x[]", f"{source.real} level[]"]
    return source.function(source.names.new("fire grid"), note, parameters, body.lines)
