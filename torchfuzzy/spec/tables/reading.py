"""Rules from a table given as lists, a DataFrame or text."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from torchfuzzy.errors import FuzzyError
from torchfuzzy.limits import check_size
from torchfuzzy.spec.rules import Condition, Rule
from torchfuzzy.spec.tables.cells import cell_rule, labelled_terms
from torchfuzzy.spec.tables.pasted import cells_of
from torchfuzzy.spec.variable import Variable


class _Grid(NamedTuple):
    """Rows of cells, with the labels of the rows and of the columns where the table has them."""

    cells: list[list[Any]]
    row_labels: Sequence[Any] | None
    column_labels: Sequence[Any] | None


def rule_table(row_variable: Variable, column_variable: Variable, output: Variable, table: Any) -> list[Rule]:
    """The rules of a matrix, for :class:`~torchfuzzy.Mamdani`. They go row by row, in the order of the terms.

    Args:
        row_variable: The input whose terms go down the side.
        column_variable: The input whose terms go along the top.
        output: The variable whose terms fill the cells.
        table: Nested lists, an array, a DataFrame, or text with spaces, tabs, commas, semicolons or Markdown's bars
            between the cells. A header and row labels may be in any order; without them, the order is the terms'.
            A cell is a term in any letter case, or a number for a Sugeno constant. ``None``, NaN, ``""`` and
            ``"-"`` make no rule.

    >>> from torchfuzzy import Variable, rule_table
    >>> e, de, u = (Variable(name, (-1, 1), ["N", "P"]) for name in ("e", "de", "u"))
    >>> rule_table(e, de, u, [["N", None], [None, "P"]])
    [<if e is N and de is N then u is N>, <if e is P and de is P then u is P>]
    """
    _check_variables(row_variable, column_variable, output)
    grid = _grid(table, row_variable, column_variable)
    rows = _terms(grid.row_labels, len(grid.cells), row_variable, "row")
    columns = _terms(grid.column_labels, len(grid.cells[0]), column_variable, "column")
    cells = {row: dict(zip(columns, own, strict=True)) for row, own in zip(rows, grid.cells, strict=True)}
    found = [
        cell_rule(
            Condition(row_variable.name, row), Condition(column_variable.name, column), output, cells[row][column]
        )
        for row in row_variable.terms
        for column in column_variable.terms
    ]
    return [rule for rule in found if rule is not None]


def _check_variables(down: Variable, across: Variable, output: Variable) -> None:
    for variable in (down, across, output):
        if not isinstance(variable, Variable):
            raise FuzzyError(f"rule_table takes three Variables and then the table, but got {variable!r:.60}.")
    if len({down.name, across.name, output.name}) < 3:
        raise FuzzyError("The rows, the columns and the output of a table must be three different variables.")
    for variable in (down, across):
        if not variable.terms:
            raise FuzzyError(f"{variable.name!r} has no terms. Give it some, such as ['N', 'Z', 'P'].")
    check_size(rules=len(down.terms) * len(across.terms))


def _terms(labels: Sequence[Any] | None, count: int, variable: Variable, side: str) -> list[str]:
    """The term of each row, or of each column."""
    if labels is None:
        if count != len(variable.terms):
            raise FuzzyError(f"The table has {count} {side}s, but {variable.name!r} has {len(variable.terms)} terms.")
        return list(variable.terms)
    names = labelled_terms(labels, variable, side)
    for name in variable.terms:
        if name not in names:
            raise FuzzyError(f"The table has no {side} for {Condition(variable.name, name)}. Add one; it may be blank.")
    return names


def _grid(table: Any, down: Variable, across: Variable) -> _Grid:
    if isinstance(table, str):
        rows = cells_of(table, len(down.terms), len(across.terms))
        # pandas prints the name of the index on a line of its own.
        return _with_labels([row for row in rows if row != [down.name] or down.name in down.terms], down, across)
    if hasattr(table, "columns") and hasattr(table, "to_numpy"):
        return _frame(table, down, across)
    table = table.tolist() if hasattr(table, "tolist") else table
    listed = list(table) if _is_list(table) else []
    if not listed or not all(map(_is_list, listed)):
        raise FuzzyError("Give the table as a list of rows that are lists of cells, as a DataFrame, or as one text.")
    return _with_labels([list(row) for row in listed], down, across)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def _frame(frame: Any, down: Variable, across: Variable) -> _Grid:
    """A DataFrame's cells. Labels that only count from 0 are none, and a first column may hold the rows' labels."""
    cells = frame.to_numpy().tolist()
    if not cells:
        raise FuzzyError("The table is empty.")
    index = getattr(frame, "index", range(len(cells)))
    _check_sides(getattr(index, "name", None), getattr(frame.columns, "name", None), down, across)
    rows, columns = _own_labels(list(index), down), _own_labels(list(frame.columns), across)
    if rows is None and columns is None:
        return _with_labels(cells, down, across)
    if rows is None:
        return _with_labels([list(frame.columns), *cells], down, across, has_header=True)
    return _Grid(cells, rows, columns)


def _own_labels(labels: list[Any], variable: Variable) -> list[Any] | None:
    is_count = labels == list(range(len(labels))) and set(map(str, labels)) != set(variable.terms)
    return None if is_count else labels


def _check_sides(row_name: Any, column_name: Any, down: Variable, across: Variable) -> None:
    """Refuse a table which says that it is the other way round."""
    if row_name == across.name or column_name == down.name:
        raise FuzzyError(
            f"By its headings, the table has {across.name!r} down the side and {down.name!r} along the top. "
            "Swap the first two arguments, or correct the headings."
        )


def _with_labels(rows: list[list[Any]], down: Variable, across: Variable, *, has_header: bool = False) -> _Grid:
    """Tell the labels from the cells by counting, since the inputs and the output often share their terms' names."""
    height, width = len(down.terms), len(across.terms)
    has_header = has_header or len(rows) > height or _starts_with_header(rows, width)
    body = rows[has_header:]
    if len(body) > height or not body:
        raise FuzzyError(
            f"The table has {len(rows)} rows, but {down.name!r} has {height} terms. Write one for each, "
            "and at most one header."
        )
    lengths = [len(row) for row in body]
    has_labels = lengths.count(width + 1) > lengths.count(width)
    for number, row in enumerate(body, start=1):
        if len(row) != width + has_labels:
            raise FuzzyError(
                f"Row {number} ({' '.join(map(str, row)):.100}) has {len(row) - has_labels} cells"
                f"{' after its label' * has_labels}, but {across.name!r} has {width} terms. "
                "Write '-' for a blank cell, and put a name with spaces in double quotes."
            )
    header = _header(rows[0], down, across, has_labels=has_labels) if has_header else None
    return _Grid([row[has_labels:] for row in body], [row[0] for row in body] if has_labels else None, header)


def _starts_with_header(rows: list[list[Any]], width: int) -> bool:
    """Whether a table that is short of a row has a header all the same: one that leaves the corner empty."""
    is_labelled = len(rows) > 1 and all(len(row) == width + 1 for row in rows[1:])
    return is_labelled and (len(rows[0]) == width or (len(rows[0]) == width + 1 and rows[0][0] in ("", None)))


def _header(row: list[Any], down: Variable, across: Variable, *, has_labels: bool) -> list[Any]:
    r"""The columns' labels, without a corner such as ``e \ de``."""
    extra = len(row) - len(across.terms)
    if not has_labels or extra <= 0:
        return row
    sides = [side.strip() for side in re.split(r"[\\/]+", " ".join(map(str, row[:extra])))]
    if len(sides) == 2:
        _check_sides(sides[0], sides[1], down, across)
    return row[extra:]
