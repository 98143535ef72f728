"""A table's columns in SQL, read as ``predict`` reads them: numbers, categories, dates and gaps."""

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from torchfuzzy.data.cells.spelling import TRUTHS, category_key, tidy
from torchfuzzy.data.encoding import DATE_CATEGORIES, column_name
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import Variable

ALIAS = "t"
"""Every column is named with it, since SQLite takes a lone name in double quotes that it cannot find for a string."""

_DAY = 86_400
_JULIAN_1970 = 2_440_587.5
_BLANK = "(blank)"

type Node = exp.Expr


def column(name: str) -> Node:
    """The column of that name."""
    return exp.column(exp.to_identifier(name, quoted=True), table=ALIAS)


def all_columns() -> Node:
    """``t.*``."""
    return exp.Column(this=exp.Star(), table=exp.to_identifier(ALIAS))


def is_null(node: Node) -> Node:
    """``node IS NULL``."""
    return exp.Is(this=node, expression=exp.Null())


def case(condition: Node, then: Node, otherwise: Node | None = None) -> Node:
    """``CASE WHEN condition THEN then ELSE otherwise END``."""
    return exp.Case(ifs=[exp.If(this=condition, true=then)], default=otherwise)


def _cast(node: Node, kind: str) -> Node:
    return exp.Cast(this=node, to=exp.DataType.build(kind))


def _spellings(label: str) -> list[str]:
    """What ``LOWER`` may make of a category, stored in any type or letter case. SQLite's lowers ASCII letters alone."""
    key = category_key(label)
    names = [label.strip(), tidy(label), tidy(label).upper(), tidy(label).capitalize()]
    found = [name.lower() for name in names[:2]] + [name.encode().lower().decode() for name in names]
    if isinstance(key, Decimal) and abs(key.adjusted()) < 16:
        plain = format(key.normalize(), "f")
        found += [plain, *[f"{plain}.0"] * ("." not in plain), *(word for word, code in TRUTHS.items() if code == key)]
    return list(dict.fromkeys(found + [""] * (label == _BLANK)))


class Columns:
    """Reads the inputs in one ``dialect``."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def _date_part(self, variable: Variable) -> Node:
        """The days since 1970, the month from 1, or the weekday from 0 for Sunday."""
        cell = column(column_name(variable))
        part = str(variable.date_part)
        if self.dialect == "sqlite" and part == "trend":
            days = exp.Anonymous(this="JULIANDAY", expressions=[cell])
            return exp.Paren(this=exp.Sub(this=days, expression=exp.Literal.number(_JULIAN_1970)))
        if self.dialect == "sqlite":
            code = exp.Literal.string({"weekday": "%w", "month": "%m"}[part])
            return _cast(exp.Anonymous(this="STRFTIME", expressions=[code, cell]), "INT")
        if self.dialect not in ("duckdb", "postgres"):
            raise FuzzyError(
                f"{variable.name!r} comes from dates, which are written for sqlite, duckdb and postgres alone. For "
                f"{self.dialect}, put the {part} in a column of its own and fit on that."
            )
        field = exp.var({"weekday": "DOW", "month": "MONTH", "trend": "EPOCH"}[part])
        found = exp.Extract(this=field, expression=_cast(cell, "TIMESTAMP"))
        if part != "trend":
            return found
        return exp.Paren(this=exp.Div(this=_cast(found, "DOUBLE"), expression=exp.Literal.number(_DAY), typed=True))

    def number(self, variable: Variable) -> Node:
        """An input as a double, which is NULL for a gap."""
        if variable.date_part:
            return self._date_part(variable)
        cell = column(column_name(variable))
        value = _cast(cell, "DOUBLE")
        if self.dialect == "sqlite":  # It would cast an empty cell, or any other text, to 0.
            return case(exp.EQ(this=value, expression=cell.copy()), value.copy())
        if self.dialect in ("duckdb", "postgres"):
            return exp.Nullif(this=value, expression=_cast(exp.Literal.string("NaN"), "DOUBLE"))
        return value

    def _text(self, variable: Variable) -> Node:
        return exp.Trim(this=_cast(column(column_name(variable)), "TEXT"))

    def is_gap(self, variable: Variable) -> Node:
        """Whether an input is missing. Empty text is, unless the model knows it as a category."""
        if variable.date_part or not variable.is_categorical:
            return is_null(self.number(variable))
        if _BLANK in variable.terms:
            return is_null(column(column_name(variable)))
        return is_null(exp.Nullif(this=self._text(variable), expression=exp.Literal.string("")))

    def is_one_of(self, variable: Variable, labels: Sequence[str]) -> Node:
        """Whether a categorical input is one of ``labels``. As in ``predict``, an exact match comes first."""
        found: Node
        if variable.date_part:
            names = DATE_CATEGORIES[variable.date_part]
            codes = [(names.index(label) + 1) % (7 if len(names) == 7 else 13) for label in labels if label in names]
            found = exp.In(this=self._date_part(variable), expressions=list(map(exp.Literal.number, codes or [-1])))
        else:
            found = self._matches(variable, labels)
        is_filled = any(variable.terms[label].middle == variable.default for label in labels)
        return exp.Or(this=found, expression=self.is_gap(variable)) if is_filled else found

    def _matches(self, variable: Variable, labels: Sequence[str]) -> Node:
        firsts = {category_key(label): label for label in reversed(list(variable.terms))}
        loose = [text for label in labels if firsts[category_key(label)] == label for text in _spellings(label)]
        lowered = exp.Lower(this=self._text(variable))
        found: Node = exp.In(this=lowered, expressions=list(map(exp.Literal.string, loose))) if loose else exp.false()
        twins = [label for label in variable.terms if firsts[category_key(label)] != label]
        for label in twins:
            is_twin = exp.EQ(this=_cast(column(column_name(variable)), "TEXT"), expression=exp.Literal.string(label))
            found = exp.or_(found, is_twin) if label in labels else exp.and_(found, exp.not_(is_twin))
        return exp.Paren(this=found) if twins else found
