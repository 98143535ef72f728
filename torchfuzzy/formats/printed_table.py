"""Reads the rule table in a printout."""

import re
from collections.abc import Sequence

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.spec import Condition, Rule, Variable
from torchfuzzy.spec.rules import LISTED_NAME, QUOTED, Clause, unquoted
from torchfuzzy.spec.tables.cells import add_label, cell_rule, labelled_terms
from torchfuzzy.spec.tables.pasted import words

TITLE = re.compile(
    rf"table of ({LISTED_NAME}), ?with ({LISTED_NAME}) (?:(down)|across) and ({LISTED_NAME}) (?(3)across|down)"
)
ROW = re.compile(rf'(?:{QUOTED}|[^\s"|]*) ?\|.*')
"""A label, a bar and the cells. The header has no label."""


def _find(kind: str, name: str, variables: Sequence[Variable]) -> Variable:
    known = {variable.name: variable for variable in variables}
    check_choice(kind, unquoted(name), known)
    return known[unquoted(name)]


class PrintedTable:
    """Turns the lines under a title into rules. A row or a column that is left out makes none."""

    def __init__(self, title: re.Match[str], inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        output, first, first_is_down, second = title.groups()
        self.output = _find("output", output, outputs)
        self.step = 1 if first_is_down else -1
        self.down, self.across = [_find("input", name, inputs) for name in (first, second)][:: self.step]
        if self.down is self.across:
            raise FuzzyError("A table needs two different inputs.")
        self.columns: list[str] | None = None
        self.rows: dict[str, int] = {}

    def read(self, line: str) -> list[Rule]:
        """The rules on one line, of which the header has none."""
        if self.columns is None:
            if not line.startswith("|"):
                raise FuzzyError(f"A table starts with a bar and the terms of {self.across.name!r}, as in '| N Z P'.")
            self.columns = labelled_terms(words(line), self.across, "column")
            return []
        if line.startswith("|"):
            raise FuzzyError(f"Write a term of {self.down.name!r} before the bar.")
        label, *cells = words(line)
        row = add_label(self.rows, label, self.down, "row")
        if len(cells) != len(self.columns):
            raise FuzzyError(
                f"The row has {len(cells)} cells, but the table has {len(self.columns)} columns. "
                "Write '-' for a blank cell, and put a name with spaces in double quotes."
            )
        rules = []
        for column, cell in zip(self.columns, cells, strict=True):
            rule = cell_rule(Condition(self.down.name, row), Condition(self.across.name, column), self.output, cell)
            if rule is not None:
                rules.append(Rule(Clause("and", rule.conditions[:: self.step]), rule.conclusions))
        return rules
