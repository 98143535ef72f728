"""The terms as named tables, and the function that gives each condition's truth."""

from collections.abc import Sequence
from itertools import groupby

from torchfuzzy.deploy.c.source import Block, Entry, Row, Source
from torchfuzzy.deploy.expressions import Expression, Value, symbol
from torchfuzzy.deploy.firing import Firing
from torchfuzzy.deploy.formulas import frame
from torchfuzzy.inference.parameters.bank import family
from torchfuzzy.spec import Condition, Polygon, System, Variable
from torchfuzzy.spec.wording import digits_scale, term_text


def term_table(source: Source, variable: Variable, names: Sequence[str]) -> tuple[str, int]:
    """Define the table of some terms of one family. Returns its name, and the length of a row."""
    terms = [variable.terms[name] for name in names]
    rows = [source.row(term, variable) for term in terms]
    digits = digits_scale(variable)
    notes = [f"{name}: {term_text(term, digits)}" for name, term in zip(names, terms, strict=True)]
    note = f"Terms of {variable.name}"
    if isinstance(terms[0], Polygon):
        note += ": the left and right foot, and how far each edge goes from there. A vertical edge leans a little"
    origin, scale = frame(variable)
    if (origin, scale) != (0, 1):
        note += f". Places are (value - {origin:g}) / {scale:g}"
    return source.table(source.names.new(variable.name, "terms"), f"{note}.", rows, notes), len(rows[0])


def by_family(variable: Variable, names: Sequence[str]) -> list[list[str]]:
    """These terms, with those of one family together."""

    def family_of(name: str) -> str:
        return family(variable.terms[name])

    return [list(members) for _, members in groupby(sorted(names, key=family_of), family_of)]


class Truths(Firing):
    """Keeps in the array ``truth`` the degrees of the terms that ``conditions`` name, and their own truths."""

    def __init__(
        self, system: System, source: Source, x: Sequence[Value], conditions: Sequence[Condition], *, logs: bool
    ) -> None:
        super().__init__(system, source, logs=logs)
        self.source = source
        self.body = Block(source)
        self.names: list[str] = []
        self._degrees: dict[tuple[str, str], Expression] = {}
        self._truths: dict[Condition, Value] = {}
        on_inputs = [c for c in conditions if c.variable in self.inputs]
        used = {(c.variable, term) for c in on_inputs for term in c.members(self.inputs[c.variable].terms)}
        for variable, value in zip(system.inputs, x, strict=True):
            for names in by_family(variable, [name for name in variable.terms if (variable.name, name) in used]):
                self._fuzzify(variable, value, names)
        for condition in dict.fromkeys(conditions):
            truth = super().truth(condition)
            if isinstance(truth, Expression) and truth.operation != "symbol":
                words = str(Condition("x", *list(vars(condition).values())[1:]))[2:]
                entry = self._entry("log " * logs + condition.variable, words)
                self.body.statement("{} = {};", entry, truth)
                truth = entry
            self._truths[condition] = truth

    def _entry(self, *parts: str) -> Expression:
        self.names.append(self.source.names.new(*parts, upper=True))
        return symbol(Entry("truth", len(self.names) - 1, self.names[-1]))

    def _fuzzify(self, variable: Variable, x: Value, names: Sequence[str]) -> None:
        table, size = term_table(self.source, variable, names)
        entries = [self._entry(variable.name, "is", name) for name in names]
        self._degrees |= {(variable.name, name): entry for name, entry in zip(names, entries, strict=True)}
        degree = self.source.membership(variable.terms[names[0]], x, Row(f"{table}[i]", size), logs=self.logs)
        self.body.open(f"for (int i = 0; i < {len(names)}; i++)")
        self.body.statement(f"truth[{entries[0].label.name} + i] = {{}};", degree)
        self.body.close()

    def kept(self, name: str, value: Value) -> Value:
        entry = self._entry(name)
        self.body.statement("{} = {};", entry, value)
        return entry

    def degree(self, variable: Variable, term: str) -> Value:
        return self._degrees[variable.name, term]

    def truth(self, condition: Condition) -> Value:
        return self._truths[condition]
