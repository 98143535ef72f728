"""Reading a function block into its variables and rules, as the file states them."""

import math
import warnings
from dataclasses import dataclass, field

from torchfuzzy.errors import shown, suggest
from torchfuzzy.formats.draft import DraftRule, DraftVariable, collect
from torchfuzzy.formats.fcl import words
from torchfuzzy.formats.fcl.formulas import Formula
from torchfuzzy.formats.fcl.rules import RuleBlock
from torchfuzzy.formats.fcl.terms import read_shape
from torchfuzzy.formats.fcl.tokens import Tokens
from torchfuzzy.formats.reading import at, error_at
from torchfuzzy.limits import check_size

_SECTIONS = ("VAR_INPUT", "VAR_OUTPUT", "VAR", "FUZZIFY", "DEFUZZIFY", "RULEBLOCK", "OPTIONS", "END_FUNCTION_BLOCK")


@dataclass
class FunctionBlock:
    """What a file holds. ``formulas`` has the ``FUNCTION`` terms, by the names of their variable and their term."""

    tokens: Tokens
    inputs: dict[str, DraftVariable] = field(default_factory=dict)
    outputs: dict[str, DraftVariable] = field(default_factory=dict)
    rules: list[DraftRule] = field(default_factory=list)
    formulas: dict[tuple[str, str], Formula] = field(default_factory=dict)

    def read(self) -> None:
        """Pass the whole file."""
        tokens = self.tokens
        tokens.expect("FUNCTION_BLOCK")
        if tokens.word not in _SECTIONS:
            tokens.take()
        while not tokens.accept("END_FUNCTION_BLOCK"):
            if tokens.word not in _SECTIONS:
                raise tokens.unexpected(f"{', '.join(_SECTIONS[:-1])} or {_SECTIONS[-1]}")
            self._section(tokens.take().upper())
        if tokens.word == "FUNCTION_BLOCK":
            raise error_at(tokens.line, "A second FUNCTION_BLOCK begins. Give each a file of its own.")
        if tokens.text:
            raise tokens.unexpected("the end of the file")
        with at(tokens.line):
            self.rules = collect(self.rules)

    def _section(self, kind: str) -> None:
        tokens = self.tokens
        match kind:
            case "VAR_INPUT":
                self._declarations(self.inputs)
            case "VAR_OUTPUT":
                self._declarations(self.outputs)
            case "FUZZIFY":
                self._variable(kind, "VAR_INPUT", self.inputs)
            case "DEFUZZIFY":
                self._variable(kind, "VAR_OUTPUT", self.outputs)
            case "RULEBLOCK":
                self.rules += RuleBlock(tokens).read()
            case _:  # No supported term or rule can use a local variable or an option.
                while tokens.word not in (f"END_{kind}", ""):
                    tokens.take()
                tokens.expect(f"END_{kind}")

    def _declarations(self, side: dict[str, DraftVariable]) -> None:
        """Lines like ``a, b : REAL;``, which a range may follow."""
        tokens = self.tokens
        while not tokens.accept("END_VAR"):
            declared = [self._declare(side)]
            while tokens.accept(","):
                declared.append(self._declare(side))
            tokens.expect(":")
            tokens.name("a type such as REAL")
            if tokens.accept(":="):
                tokens.number()
            ends = tokens.ranges.get(tokens.line) if side is self.inputs else None
            tokens.expect(";")
            if tokens.accept("RANGE"):
                ends = self._range()
            for variable in declared:
                variable.range = ends or variable.range

    def _declare(self, side: dict[str, DraftVariable]) -> DraftVariable:
        line = self.tokens.line
        name = self.tokens.name("a variable or END_VAR")
        if name in self.inputs or name in self.outputs:
            raise error_at(line, f"{shown(name)} is declared twice.")
        side[name] = DraftVariable(line, name, inverts=False, resolution=words.RESOLUTION, sampling=words.SAMPLING)
        with at(line):
            check_size(variables=len(self.inputs) + len(self.outputs))
        return side[name]

    def _range(self) -> tuple[float, float]:
        tokens = self.tokens
        line = tokens.line
        tokens.accept(":=")
        tokens.expect("(")
        low = tokens.number()
        tokens.expect("..")
        high = tokens.number()
        tokens.expect(")", ";")
        if not low < high:
            raise error_at(line, f"A range has its lower end first, unlike ({low:g} .. {high:g}).")
        return low, high

    def _variable(self, kind: str, declaration: str, side: dict[str, DraftVariable]) -> None:
        """The terms and settings of a ``FUZZIFY`` or ``DEFUZZIFY`` block."""
        tokens = self.tokens
        line = tokens.line
        name = tokens.name("a variable")
        if name not in side:
            raise error_at(line, f"{shown(name)} is not declared in {declaration}.{suggest(name, side)}")
        variable = side[name]
        is_output = side is self.outputs
        while not tokens.accept(f"END_{kind}"):
            if tokens.accept("TERM"):
                self._term(variable)
            elif tokens.accept("RANGE"):
                variable.range = self._range()
            elif is_output and tokens.accept("METHOD"):
                variable.defuzzifier = words.METHODS[tokens.setting("method", words.METHODS).text]
            elif is_output and tokens.accept("ACCU"):
                variable.aggregation = tokens.setting("aggregation", words.ACCU)
            elif is_output and tokens.accept("DEFAULT"):
                variable.default = self._default(name)
            else:
                raise tokens.unexpected(f"TERM, {'METHOD, DEFAULT, ACCU, ' * is_output}RANGE or END_{kind}")

    def _term(self, variable: DraftVariable) -> None:
        tokens = self.tokens
        line = tokens.line
        name = tokens.name("the term's name")
        if name in variable.terms:
            raise error_at(line, f"{variable.name!r} has two terms called {shown(name)}. Rename one.")
        tokens.expect(":=")
        shape = read_shape(tokens, name)
        tokens.expect(";")
        if isinstance(shape, dict):
            self.formulas[variable.name, name] = shape
            shape = "is a FUNCTION, which only an output can have"
        variable.add(name, line, shape)

    def _default(self, name: str) -> float:
        tokens = self.tokens
        if not (tokens.accept(":") or tokens.accept("=")):
            tokens.expect(":=")
        value = math.nan if tokens.word == "NC" else tokens.number()
        tokens.accept("|")
        if tokens.accept("NC"):
            warnings.warn(
                f"Line {tokens.line}: NC keeps the last value of {name!r} where no rule fires, but rows are "
                "independent here. Such rows give NaN: fill them forward.",
                stacklevel=2,
            )
            value = math.nan
        tokens.accept(";")
        return value
