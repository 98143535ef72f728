"""Finding the table that a system's rules make."""

from dataclasses import dataclass
from itertools import pairwise, product

from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec.names import named_value, number_text
from torchfuzzy.spec.rules import Rule
from torchfuzzy.spec.system import System
from torchfuzzy.spec.variable import Variable


@dataclass(frozen=True)
class Table:
    """The rules of one output as a matrix. ``places`` gives a row's and a column's term the place of their rule."""

    down: Variable
    across: Variable
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    places: dict[tuple[str, str], int]

    def transposed(self) -> Table:
        """The same table with the other input down the side."""
        places = {(column, row): place for (row, column), place in self.places.items()}
        return Table(self.across, self.down, self.columns, self.rows, places)

    def in_reading_order(self) -> Table | None:
        """The table, turned or flipped so that its rules go row by row from the left, if that can be done."""
        for table, row_step, column_step in product((self, self.transposed()), (1, -1), (1, -1)):
            rows, columns = table.rows[::row_step], table.columns[::column_step]
            places = (table.places[cell] for cell in product(rows, columns) if cell in table.places)
            if all(first < second for first, second in pairwise(places)):
                return Table(table.down, table.across, rows, columns, table.places)
        return None


def table_of(system: System, output: Variable) -> Table:
    """The rules that conclude ``output``. Each must join terms of the same two inputs, in a cell of its own."""
    inputs = {variable.name: variable for variable in system.inputs}
    own = {at: rule for at, rule in enumerate(system.rules) if any(c.variable == output.name for c in rule.conclusions)}
    if not own:
        raise FuzzyError(f"No rule concludes {output.name!r}.")
    names = [condition.variable for condition in next(iter(own.values())).conditions]
    places: dict[tuple[str, str], int] = {}
    for place, rule in own.items():
        terms = {c.variable: c.term for c in rule.conditions if c.is_plain and c.variable in inputs}
        if not _is_cell(rule, output) or len(terms) != 2 or set(terms) != set(names):
            raise FuzzyError(f"Rule {place + 1} ({rule!s:.200}) is not a cell in a table of two inputs' terms.")
        other = places.setdefault((terms[names[0]], terms[names[1]]), place)
        if other != place:
            raise FuzzyError(f"Rules {other + 1} and {place + 1} are in the same cell of the table.")
    down, across = inputs[names[0]], inputs[names[1]]
    return Table(down, across, tuple(down.terms), tuple(across.terms), places)


def _is_cell(rule: Rule, output: Variable) -> bool:
    conclusions = [c for c in rule.conclusions if c.variable == output.name]
    is_plain = len(conclusions) == 1 and conclusions[0].is_plain and not conclusions[0].relation
    return is_plain and rule.is_conjunction and len(rule.conditions) == 2


def cell_text(term: str, output: Variable) -> str:
    """A cell's term, with ``about 0.5`` shortened to the number where that reads back as the same term."""
    value = None if output.is_categorical else named_value(term)
    number = "" if value is None else number_text(value + 0.0)
    return number if term == f"about {number}" and number not in output.terms else term
