"""Reads a system back from its printout."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.formats import printed_additive, printed_table
from torchfuzzy.limits import MAX_LINE_LENGTH, check_limit, check_size
from torchfuzzy.spec import Rule, System, Variable
from torchfuzzy.spec.effects import parse_start
from torchfuzzy.spec.operators import SETTINGS
from torchfuzzy.spec.rules import LISTED_NAME, QUOTED, listed_names, unquoted
from torchfuzzy.spec.terms import Term, make_term
from torchfuzzy.spec.variable import OWN_SETTINGS

_WHEN = r"if (?:missing|no rule fires)"
_TOKEN = re.compile(rf"{QUOTED}|\s+|#.*")
_RULE = re.compile(r"(?i:if|otherwise)[ (]|\d+ rules?$")
_COUNT = re.compile(r"\d+ rules?$")
_TERM = re.compile(rf"({LISTED_NAME}) ?: ?(\w+) ?\((.*)\)")
_NUMERIC = re.compile(rf"(input|output) ({LISTED_NAME}) in \[([^,\[]+),([^,\]]+)\]( or beyond)?(?:, ?(\S+) {_WHEN})?")
_CATEGORICAL = re.compile(
    rf"(input|output) ({LISTED_NAME}) is one of ({LISTED_NAME}(?:, ?{LISTED_NAME})*)(?:; ?({LISTED_NAME}) {_WHEN})?"
)
_FALLBACK = re.compile(r"Where no rule fires at (\S+) or more, the largest sum of memberships wins\.")
_OWN = re.compile(r"using \w+=[\w.+-]+(?:, ?\w+=[\w.+-]+)*")
_SETTINGS = re.compile(r"\w+: ?\w+(?:, ?\w+: ?\w+)*")


def _tidy(line: str) -> str:
    """A line with no comment, and with single spaces outside quotes."""
    check_limit(len(line), MAX_LINE_LENGTH, "characters in a line")
    return _TOKEN.sub(lambda token: token[0] if token[0][0] == '"' else " ", line).strip()


def _name(text: str) -> str:
    return unquoted(text.strip())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise FuzzyError(f"{text.strip()!r} is not a number.") from None


def _term(shape: str, numbers: str) -> Term:
    return make_term(shape, [_number(number) for number in numbers.split(",")])


class _Declarations:
    """The settings and variables read so far."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.variables: dict[str, list[Variable]] = {"input": [], "output": []}
        self.terms: dict[tuple[str, int], dict[str, Term]] = {}
        self.side = "input"

    def built(self, side: str) -> list[Variable]:
        """The variables of one side, with their terms."""
        return [replace(v, terms=self.terms.get((side, at), v.terms)) for at, v in enumerate(self.variables[side])]

    def read(self, line: str) -> None:
        if match := _TERM.fullmatch(line):
            self._add_term(_name(match[1]), _term(match[2], match[3]))
        elif match := _CATEGORICAL.fullmatch(line):
            self.side, name, listed, usual = match.groups()
            labels = listed_names(listed)
            self.variables[self.side].append(Variable.categorical(_name(name), labels, usual and _name(usual)))
        elif match := _NUMERIC.fullmatch(line):
            self.side, name, low, high, beyond, usual = match.groups()
            ends = (_number(low), _number(high))
            default = _number(usual) if usual else None
            self.variables[self.side].append(Variable(_name(name), ends, default=default, clamp=not beyond))
        elif match := _FALLBACK.fullmatch(line):
            self.settings["fallback"] = _number(match[1])
        elif (match := _OWN.fullmatch(line)) and self.variables["output"]:
            own: dict[str, Any] = dict(re.findall(r"(\w+)=([\w.+-]+)", match[0]))
            for setting, value in own.items():
                check_choice("setting", setting, OWN_SETTINGS)
                own[setting] = int(value) if value.isdecimal() and len(value) < 12 else value == "True" or value
            own |= {setting: _number(own[setting]) for setting in ("cutoff", "floor") if setting in own}
            self.variables["output"][-1] = replace(self.variables["output"][-1], **own)
        elif _SETTINGS.fullmatch(line):
            for setting, value in re.findall(r"(\w+): ?(\w+)", line):
                check_choice("setting", setting, SETTINGS)
                self.settings[setting] = value
        elif line.startswith("table ") or printed_table.ROW.fullmatch(line):
            raise FuzzyError("A table starts with a line such as 'table of u, with e down and de across'.")
        else:
            raise FuzzyError(
                "Write a variable ('input heat in [0, 40]' or 'input sex is one of a, b'), "
                "a term ('hot: Triangle(0, 40, 40)') or a rule ('if heat is hot then fan is 9')."
            )

    def _add_term(self, name: str, term: Term) -> None:
        variables = self.variables[self.side]
        if not variables:
            raise FuzzyError("A term must follow the line of its variable.")
        if variables[-1].is_categorical:
            raise FuzzyError(f"{variables[-1].name!r} lists its categories, and takes no other terms.")
        terms = self.terms.setdefault((self.side, len(variables) - 1), {})
        if name in terms:
            raise FuzzyError(f"{variables[-1].name!r} already has a term {name!r}.")
        terms[name] = term


@contextmanager
def _on_line(number: int, line: str) -> Iterator[None]:
    try:
        yield
    except FuzzyError as error:
        raise FuzzyError(f"Line {number} ({line[:200]}): {error}") from None


def _with_tables(
    rules: list[str], tables: dict[int, str], inputs: list[Variable], outputs: list[Variable]
) -> list[str | Rule]:
    """The ``rules``, one for each line, with the cells of the ``tables``' lines in their places."""
    found: list[str | Rule] = []
    cells = 0
    for number, rule in enumerate(rules, start=1):
        if (line := tables.get(number)) is None:
            found.append(rule)
            continue
        with _on_line(number, line):
            if title := printed_table.TITLE.fullmatch(line):
                table = printed_table.PrintedTable(title, inputs, outputs)
            else:
                own = table.read(line)
                found += own
                cells += len(own)
                check_size(rules=cells)
    return found


def loads(text: str) -> System:
    """The system that ``text`` describes. Indentation and the line that counts the rules do not matter."""
    lines = list(map(_tidy, text.removeprefix("\ufeff").split("\n")))
    if printed_additive.is_start(next(filter(None, lines), "")):
        return printed_additive.loads(lines)
    declared = _Declarations()
    rules: list[str] = []
    tables: dict[int, str] = {}
    for number, line in enumerate(lines, start=1):
        if printed_table.TITLE.fullmatch(line) or (tables and printed_table.ROW.fullmatch(line)):
            tables[number] = line
            line = ""
        is_rule = _RULE.match(line) or parse_start(line)
        # Other lines stay as blanks, so that an error in a rule names its line in the text.
        rules.append(line if is_rule and not _COUNT.match(line) else "")
        if line and not is_rule:
            with _on_line(number, line):
                declared.read(line)
    if not all(declared.variables.values()):
        raise FuzzyError("The text needs at least one 'input ...' line and one 'output ...' line, as a model prints.")
    inputs, outputs = declared.built("input"), declared.built("output")
    all_rules = _with_tables(rules, tables, inputs, outputs)
    try:
        return System.build(inputs, outputs, all_rules, **declared.settings)
    except FuzzyError as error:
        if not tables:
            raise
        problem = error
    # A table has many rules on a line. Without them, an error in another rule names the right line.
    System.build(inputs, outputs, rules, **declared.settings)
    raise problem
