"""The whole ``SELECT``."""

from collections.abc import Collection, Sequence

import torch
from sqlglot import Dialect, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from torchfuzzy.data.copying import new_names
from torchfuzzy.data.encoding import needed_columns, used_inputs
from torchfuzzy.deploy.c.text import comment
from torchfuzzy.deploy.expressions import Expression, Value, largest, make, symbol, total
from torchfuzzy.deploy.firing import Firing, can_underflow, framed
from torchfuzzy.deploy.formulas import Formulas
from torchfuzzy.deploy.levels import Levels, levels_of
from torchfuzzy.deploy.results import Results, written_out
from torchfuzzy.deploy.sql.columns import Columns, Node, all_columns, case, column
from torchfuzzy.deploy.sql.stages import Stages, check_count, number
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.limits import MAX_SQL_OPERATIONS
from torchfuzzy.spec import Condition, System, Variable
from torchfuzzy.spec.printing import rule_text


class _Firing(Firing):
    """Firing on a table's columns. ``x`` holds each input with its gaps filled, in its frame."""

    def __init__(self, system: System, columns: Columns, *, logs: bool) -> None:
        super().__init__(system, Formulas(torch.float64), logs=logs)
        self.columns = columns
        self.x = {variable.name: self._input(variable) for variable in system.inputs}
        self._degrees: dict[tuple[str, str], Value] = {}

    def _input(self, variable: Variable) -> Value:
        if variable.is_categorical:  # Only a linear term reads its number.
            codes = [self._is_one_of(variable, [name]) * (term.middle + 1) for name, term in variable.terms.items()]
            return total(codes) - 1.0
        node = self.columns.number(variable)
        if variable.default is not None:
            node = exp.Coalesce(this=node, expressions=[number(variable.default)])
        return framed(variable, symbol(node))

    def _is_one_of(self, variable: Variable, labels: Sequence[str]) -> Value:
        return symbol(case(self.columns.is_one_of(variable, labels), number(1.0), number(0.0)), 0.0, 1.0)

    def degree(self, variable: Variable, term: str) -> Value:
        key = variable.name, term
        if key not in self._degrees:
            shape = variable.terms[term]
            row = self.formulas.row(shape, variable)
            self._degrees[key] = self.formulas.membership(shape, self.x[variable.name], row, logs=self.logs)
        return self._degrees[key]

    def sum_of_degrees(self, variable: Variable, terms: Sequence[str]) -> Value:
        return self._is_one_of(variable, terms) if variable.is_categorical else super().sum_of_degrees(variable, terms)


def _refusal(own: Levels) -> FuzzyError:
    implication, aggregation, defuzzifier = own.output.method
    if own.variable.resolution:
        cause = f"is sampled at {own.variable.resolution} places. Load the system with exact=True"
    elif defuzzifier != "centroid":
        cause = f"has the defuzzifier {defuzzifier!r}. Use 'centroid' or 'center_average'"
    else:
        cause = (
            f"is a centroid with no closed form, under {implication!r} implication and {aggregation!r} aggregation of "
            "these terms. Use triangles or trapezoids with 'min' and 'max'; 'product' with 'sum'; 'center_average'"
        )
    return FuzzyError(f"SQL cannot express this system: {own.variable.name!r} {cause}, or save it as .c or .onnx.")


def _columns(own: Levels, strengths: Sequence[Value], firing: _Firing, names: dict[Expression, str]) -> list[Value]:
    """One output's result or probabilities. The values that a reader would look for get ``names``."""

    def name(value: Value, text: str) -> None:
        if isinstance(value, Expression) and value.operation != "symbol":
            names.setdefault(value, text)

    join = total if own.is_summed else largest
    levels = [join([strengths[rule] for rule in rules]) for rules in own.rules]
    if own.logs:
        shift = own.shift(levels, torch.float64)
        levels = [make("exp", level - shift) for level in levels]
    levels = [own.finished(place, level, firing.formulas) for place, level in enumerate(levels)]
    results = Results(own, levels, list(firing.x.values()), firing, written_out)
    if own.variable.is_categorical:
        for label, votes in zip(own.variable.terms, results.votes, strict=True):
            name(votes, f"score of {label}")
    elif own.output.method.defuzzifier != "additive":
        for conclusion, level in zip(own.conclusions, levels, strict=True):
            name(level, str(Condition(conclusion.variable, conclusion.term, conclusion.negated)).replace('"', ""))
    columns = results.columns()
    if columns is None:
        raise _refusal(own)
    return columns


def _likeliest(stages: Stages, labels: Sequence[str], probabilities: Sequence[str]) -> Node:
    """The first class of the highest probability, or NULL if there is none."""
    highest = stages.node(largest([symbol(column(name)) for name in probabilities]))
    pairs = zip(labels, probabilities, strict=True)
    return exp.Case(this=highest, ifs=[exp.If(this=column(name), true=exp.Literal.string(own)) for own, name in pairs])


def _are_names(names: object) -> bool:
    return isinstance(names, Collection) and all(isinstance(name, str) and name for name in names)


def _table(name: str | Sequence[str]) -> Node:
    parts = name.split(".") if isinstance(name, str) else name
    if not _are_names(parts) or not 1 <= len(parts) <= 3:
        raise FuzzyError(
            f"table must be a name such as 'cases' or 'sales.cases', or a list of its parts, not {name!r}."
        )
    catalog, schema, table = [None] * (3 - len(parts)) + list(parts)
    return exp.table_(str(table), schema, catalog, quoted=True)


def _dialect(name: str) -> str:
    dialect = {"postgresql": "postgres"}.get(str(name).lower(), str(name).lower())
    check_choice("SQL dialect", dialect, sorted(DIALECT_MODULE_NAMES))
    return dialect


def check_options(
    table: str | Sequence[str] = "cases", dialect: str = "sqlite", keep: Sequence[str] | None = None
) -> None:
    """Refuse the options that :func:`dumps` would, with no need of a system."""
    _table(table)
    _dialect(dialect)
    if keep is not None and not _are_names([keep] if isinstance(keep, str) else keep):
        raise FuzzyError(f"keep must be a list of the table's column names, such as ['id'], not {keep!r}.")


def dumps(
    system: System, table: str | Sequence[str] = "cases", dialect: str = "sqlite", keep: Sequence[str] | None = None
) -> str:
    """One ``SELECT`` of the table's columns, or those to ``keep``, and last the predictions."""
    check_options(table, dialect, keep)
    dialect = _dialect(dialect)
    check_count(4 * sum(rule.size for rule in system.rules), MAX_SQL_OPERATIONS, "operations")
    logs = can_underflow(system, torch.float32)  # Well before a double does, since PostgreSQL has an error for that.
    outputs = levels_of(system)
    for levels in outputs:
        levels.group(logs=logs)
    reader = Columns(dialect)
    firing = _Firing(system, reader, logs=logs)
    strengths = list(map(firing.strength, system.rules))
    names: dict[Expression, str] = {}
    columns = [_columns(own, strengths, firing, names) for own in outputs]
    kept = [keep] if isinstance(keep, str) else list(keep or ())
    read = list(dict.fromkeys(kept + needed_columns(system)))
    taken = {*read, *(output.name for output in system.outputs)}
    stages = Stages(dialect, [value for own in columns for value in own], names, taken)
    gaps = [reader.is_gap(variable) for variable in used_inputs(system) if variable.default is None]

    def unless_missing(value: Value) -> Node:
        return case(exp.or_(*gaps), exp.Null(), stages.node(value)) if gaps else stages.node(value)

    shown = []
    predictions = []
    headings = iter(new_names(system.outputs, read, probabilities=True))
    for output, values in zip(system.outputs, columns, strict=True):
        if output.is_categorical:
            depth = max(map(stages.depth, values))
            own = [stages.add_column(next(headings), unless_missing(value), depth) for value in values]
            shown += own
            prediction = _likeliest(stages, list(output.terms), own)
        else:
            prediction = unless_missing(values[0])
        predictions.append(exp.alias_(prediction, next(headings), quoted=True, copy=False))
    if keep is None:
        query = stages.query(_table(table), [all_columns()], [all_columns(), *predictions])
    else:  # The table's other columns stay out, so none can be taken for a working column of the same name.
        query = stages.query(_table(table), list(map(column, read)), [*map(column, kept + shown), *predictions])
    notes = [comment(text) for text in ("Written by torchfuzzy, from these rules:", *map(rule_text, system.rules))]
    text = Dialect.get_or_raise(dialect).generate(query, copy=False, pretty=True, max_text_width=120)
    return "\n".join([*notes, text, ""])
