"""Expressions as SQL. A value with a name, or one that would be repeated at length, is a column of an inner query."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from sqlglot import Dialect, exp

from torchfuzzy.deploy.expressions import Expression, Value, bounds
from torchfuzzy.deploy.sql.columns import ALIAS, Node, all_columns, case, column
from torchfuzzy.errors import FuzzyError
from torchfuzzy.limits import MAX_SQL_COLUMNS, MAX_SQL_OPERATIONS
from torchfuzzy.spec.names import unused_name

_INFIX: dict[str, tuple[type[exp.Binary], int]] = {
    "add": (exp.Add, 2),
    "subtract": (exp.Sub, 2),
    "multiply": (exp.Mul, 3),
    "divide": (exp.Div, 3),
    "less": (exp.LT, 1),
    "at_most": (exp.LTE, 1),
    "equal": (exp.EQ, 1),
}
_FUNCTIONS = {"abs": exp.Abs, "sign": exp.Sign, "log": exp.Ln, "sqrt": exp.Sqrt, "cos": exp.Cos, "acos": exp.Acos}

_MOST_REPEATED = 300
"""Operations that may be written twice, rather than get a column."""

_FAR = 1e30
_FAINTEST = -200.0
"""PostgreSQL has an error for overflow and underflow. So these stand for infinity, and for the logarithm of 0."""

_NAME_BYTES = 55
"""PostgreSQL cuts a name at 63 bytes."""


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse a query with too many of ``what``."""
    if count > limit:
        raise FuzzyError(
            f"In SQL this model needs more {what} than the limit of {limit:,}. Prune it, or save it as .onnx."
        )


def number(value: float) -> Node:
    """A literal with an exponent, which every database takes for a double or holds exactly. NaN is NULL."""
    if math.isnan(value):
        return exp.Null()
    text = repr(math.copysign(_FAR, value) if abs(value) > 1e300 else value).removesuffix(".0")
    return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)


class Stages:
    """Turns values into SQL, and keeps the columns that they need, by the depth of their query."""

    def __init__(
        self, dialect: str, results: Sequence[Value], names: Mapping[Expression, str], taken: set[str]
    ) -> None:
        self.dialect = Dialect.get_or_raise(dialect)
        # A gap is dealt with apart, so each dialect's own treatment of NULL in LEAST and GREATEST will do.
        self.ignores_nulls = False if dialect == "sqlite" else None
        # Without an OFFSET, these would write a column's formula out again wherever it is used.
        self.needs_fences = dialect in ("sqlite", "postgres")
        self.names = names
        self.taken = {name.casefold() for name in taken}
        self.stages: list[list[Node]] = []
        self._uses: Counter[Expression] = Counter()
        self._measured: dict[Expression, tuple[int, int]] = {}
        self._columns: dict[Expression, str] = {}
        self._operations = 0
        waiting = list(results)
        while waiting:
            if isinstance(value := waiting.pop(), Expression):
                self._uses[value] += 1
                waiting += value.operands if self._uses[value] == 1 else ()

    def add_column(self, name: str, node: Node, depth: int) -> str:
        """Give ``node`` a column with about this name, in the query above ``depth`` others. Returns the name."""
        stem = name.encode()[:_NAME_BYTES].decode(errors="ignore")
        name = stem + unused_name(stem.casefold(), self.taken).removeprefix(stem.casefold())
        self.taken.add(name.casefold())
        self.stages += [[] for _ in range(depth + 1 - len(self.stages))]
        self.stages[depth].append(exp.alias_(node, name, quoted=True, copy=False))
        check_count(sum(map(len, self.stages)), MAX_SQL_COLUMNS, "working columns")
        return name

    def depth(self, value: Value) -> int:
        """How many queries must lie under one that works ``value`` out."""
        return self._measure(value)[1]

    def _measure(self, value: Value) -> tuple[int, int]:
        """Its operations as it will be written, and its depth. It gets a column here if it is to have one."""
        if not isinstance(value, Expression) or value.operation == "symbol":
            return 1, 0
        if value not in self._measured:
            sizes, depths = zip(*map(self._measure, value.operands), strict=True)
            size = sum(sizes) * (1 + (value.operation == "exp")) + 1
            depth = max(depths)
            is_repeated = (self._uses[value] - 1) * size > _MOST_REPEATED and size > 10
            if value in self.names or (is_repeated and _INFIX.get(value.operation, (None, 2))[1] > 1):
                name = self.names.get(value, "working value")
                self._columns[value] = self.add_column(name, self._operation(value)[0], depth)
                size = 1
                depth += 1
            self._measured[value] = size, depth
        return self._measured[value]

    def node(self, value: Value, tightness: int = 0) -> Node:
        """``value`` in SQL, in brackets if it binds less tightly than asked."""
        self._operations += 1
        check_count(self._operations, MAX_SQL_OPERATIONS, "operations")
        if not isinstance(value, Expression):
            return number(value)
        if value.operation == "symbol":
            return value.label.copy()
        self._measure(value)
        if value in self._columns:
            return column(self._columns[value])
        node, own = self._operation(value)
        return exp.Paren(this=node) if own < tightness else node

    def _alike(self, value: Value, operation: str) -> list[Value]:
        """The operands of nested minima or maxima."""
        if isinstance(value, Expression) and value.operation == operation and value not in self._columns:
            return [each for operand in value.operands for each in self._alike(operand, operation)]
        return [value]

    def _operation(self, value: Expression) -> tuple[Node, int]:
        operation = value.operation
        if operation in _INFIX:
            kind, own = _INFIX[operation]
            left, right = value.operands
            # Brackets give each part of a long sum a line of its own.
            is_long_sum = operation == "add" and isinstance(left, Expression) and left.operation == "add"
            node = kind(this=self.node(left, own), expression=self.node(right, 9 if is_long_sum else own + 1))
            if operation == "divide":  # All are doubles, so no dialect's division needs to be imitated.
                node.set("typed", self.dialect.TYPED_DIVISION)
                node.set("safe", self.dialect.SAFE_DIVISION)
            return node, own
        if operation in ("min", "max"):
            operands = self._alike(value, operation)
            first, *others = map(self.node, operands if len(operands) <= 100 else value.operands)
            function = exp.Least if operation == "min" else exp.Greatest
            return function(this=first, expressions=others, ignore_nulls=self.ignores_nulls), 9
        if operation == "where":
            return case(*map(self.node, value.operands)), 9
        (x,) = value.operands
        if operation == "log1p":
            return exp.Ln(this=exp.Add(this=number(1.0), expression=self.node(x, 3))), 9
        if operation == "exp":
            return self._exponential(x), 9
        return _FUNCTIONS[operation](this=self.node(x)), 9

    def _exponential(self, x: Value) -> Node:
        low, high = bounds(x)
        power = self.node(x)
        if high > -_FAINTEST:
            power = exp.Least(this=power, expressions=[number(-_FAINTEST)], ignore_nulls=self.ignores_nulls)
        if low >= _FAINTEST:
            return exp.Exp(this=power)
        return case(exp.LT(this=self.node(x), expression=number(_FAINTEST)), number(0.0), exp.Exp(this=power))

    def query(self, table: Node, read: Sequence[Node], selected: Sequence[Node]) -> exp.Select:
        """``SELECT selected``, from the stages on the columns ``read`` of ``table``."""
        source = exp.alias_(table, ALIAS, table=True)
        for stage in filter(None, self.stages):
            inner = exp.Select(expressions=[*read, *stage])
            read = [all_columns()]
            if self.needs_fences:
                inner = inner.offset(0, copy=False)
            source = inner.from_(source, copy=False).subquery(ALIAS, copy=False)
        return exp.Select(expressions=list(selected)).from_(source, copy=False)
