"""Reading MATLAB's ``.fis`` files, and the dialects of Octave and fuzzylite."""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torchfuzzy.errors import FuzzyError, shown, suggest
from torchfuzzy.formats import dialects, weight_scaling
from torchfuzzy.formats.draft import (
    DraftRule,
    DraftVariable,
    assemble,
    collect,
    unique,
    with_cutoff,
)
from torchfuzzy.formats.fis.rows import RowReader
from torchfuzzy.formats.reading import (
    Entry,
    at,
    error_at,
    flag,
    interval,
    lines,
    look_up,
    number,
    parameters,
    read_term,
    whole,
)
from torchfuzzy.limits import check_size
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Term, make_term

_HEADER = re.compile(r"\[\s*(system|rules|(?:in|out)put\s*[0-9]{1,9})\s*\]", re.IGNORECASE)
_TERM_KEY = re.compile(r"mf[0-9]{1,9}")
_SHAPE = re.compile(r"'\s*:\s*'([^']*)'\s*,\s*\[([^][']*)\]$")
_SYSTEM_KEYS = (
    *("Name", "Type", "Version", "NumInputs", "NumOutputs", "NumRules", "DisableStructuralChecks"),
    *("AndMethod", "OrMethod", "ImpMethod", "AggMethod", "DefuzzMethod"),
)
_VARIABLE_KEYS = ("Name", "Range", "NumMFs", "Enabled", "Default", "LockRange", "LockPrevious")
_TYPES = dict.fromkeys(("mamdani", "sugeno", "tsukamoto", "larsen", "hybrid", "takagi-sugeno", "unknown"))


@dataclass
class _Section:
    line: int
    title: str
    entries: dict[str, Entry] = field(default_factory=dict)
    rows: list[Entry] = field(default_factory=list)

    def __getitem__(self, key: str) -> Entry:
        if key.lower() not in self.entries:
            raise error_at(self.line, f"{self.title} has no {key}. The file may be cut short.")
        return self.entries[key.lower()]

    def get(self, key: str, default: str = "") -> Entry:
        return self.entries.get(key.lower(), Entry(self.line, default))

    def add(self, line: int, text: str) -> None:
        written, equals, value = map(str.strip, text.partition("="))
        key = written.lower()
        of_system = self.title.lower() == "[system]"
        known = _SYSTEM_KEYS if of_system else _VARIABLE_KEYS
        if not equals:
            raise FuzzyError(f"Expected Key=value, not {shown(text)}.")
        if key.startswith(("typereduction", "lower", "upper")):
            raise FuzzyError(f"{shown(written)} belongs to a type-2 system. Only type-1 sets are supported.")
        is_term = not of_system and _TERM_KEY.fullmatch(key)
        if not is_term and key not in map(str.lower, known):
            raise FuzzyError(f"Unknown key {shown(written)} in {self.title}.{suggest(written, known)}")
        if key in self.entries:
            raise FuzzyError(f"{written} is already set on line {self.entries[key].line}.")
        if not is_term and value.startswith(("'", '"')):
            if not value[1:].endswith(value[0]):
                raise FuzzyError(f"The quote in {shown(text)} is not closed.")
            value = value[1:-1].strip()
        self.entries[key] = Entry(line, value)


class _Tally(NamedTuple):
    """A count that the file states, beside what it holds. People who edit a file by hand leave counts stale."""

    key: str
    stated: Entry
    holder: str
    found: int

    def warn_if_stale(self) -> None:
        stated = self.stated.read(whole)
        if stated != self.found:
            warnings.warn(
                f"Line {self.stated.line}: {self.key} is {stated:g}, but {self.holder} has {self.found}, and those "
                f"are loaded. Correct {self.key}, unless the file is cut short.",
                stacklevel=2,
            )


def loads(text: str) -> System:
    """The system in the text of a ``.fis`` file, with the conventions of the tool that wrote it."""
    entries = lines(text, _uncomment)
    sections = _sections(entries)

    def take(title: str) -> _Section:
        if title.lower() not in sections:
            raise error_at(entries[-1].line, f"The file ends without [{title}]. It may be cut short.")
        return sections.pop(title.lower())

    head = take("System")
    head.get("Type", "mamdani").choice("type of system", _TYPES)
    # MATLAB and Octave write versions 1 to 3. fuzzylite writes its own.
    fuzzylite = re.match(r"[5-9]\b", head.get("Version").text) is not None
    is_scaled = fuzzylite and weight_scaling.NOTE in text
    counts = {side: head[f"Num{side}s"].read(whole) for side in ("Input", "Output")}
    check_size(variables=len(sections) - 1)
    variables: dict[str, DraftVariable] = {}
    tallies = []
    for side, count in counts.items():
        if not count:
            raise error_at(head[f"Num{side}s"].line, f"A system needs at least one {side.lower()}.")
        for index in range(1, count + 1):
            section = take(f"{side}{index}")
            name = unique(section["Name"].text or f"{side.lower()}{index}", variables)
            height = weight_scaling.HEIGHT if is_scaled and side == "Output" else 1
            variables[name] = variable = _variable(name, section, counts["Input"], fuzzylite, height)
            tallies.append(_Tally("NumMFs", section["NumMFs"], section.title, len(variable.terms)))
            if side == "Output":
                _set_output(variable, section, head, fuzzylite)
    stated = head["NumRules"].read(whole)
    rows = take("Rules").rows if stated or "rules" in sections else []
    for section in sections.values():
        raise error_at(section.line, f"NumInputs and NumOutputs leave no place for {section.title}.")

    check_size(rules=len(rows))
    drafts = list(variables.values())
    inputs = drafts[: counts["Input"]]
    outputs = drafts[counts["Input"] :]
    keys = {"conjunction": "AndMethod", "disjunction": "OrMethod", "implication": "ImpMethod"}
    operators = {name: head.get(key) for name, key in keys.items()}
    unbounded = operators["disjunction"].text.lower() == "sum"
    reader = RowReader(inputs, outputs, fuzzylite=fuzzylite, unbounded=unbounded)
    rules = collect(DraftRule(row.line, rule, operators) for row in rows if (rule := row.read(reader.read)))
    if stated and not rows:
        raise error_at(
            head["NumRules"].line, f"NumRules is {stated:g}, but the file has no rules. It may be cut short."
        )
    for tally in (*tallies, _Tally("NumRules", head["NumRules"], "the file", len(rows))):
        tally.warn_if_stale()
    system = assemble(inputs, outputs, rules, dialects.FIS_T_NORMS, dialects.FIS_S_NORMS, is_scaled=is_scaled)
    return with_cutoff(system, text) if fuzzylite else system


def _uncomment(line: str) -> str:
    quoted = False
    for mark in re.finditer("['%#]", line):
        if mark[0] == "'":
            quoted = not quoted
        elif not quoted:
            return line[: mark.start()]
    return line


def _sections(entries: Sequence[Entry]) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    key = ""
    for line, text in entries:
        with at(line):
            if header := _HEADER.fullmatch(text):
                title = "".join(header[1].split())
                if (key := title.lower()) in sections:
                    raise FuzzyError(f"[{title}] is already on line {sections[key].line}.")
                sections[key] = _Section(line, f"[{title}]")
            elif not key or text.startswith("["):
                raise FuzzyError(f"Expected [System], [Input1], [Output1] or [Rules], not {shown(text)}.")
            elif key == "rules":
                sections[key].rows.append(Entry(line, text))
            else:
                sections[key].add(line, text)
    return sections


def _variable(name: str, section: _Section, inputs: int, fuzzylite: bool, height: float) -> DraftVariable:
    ends = section["Range"].read(lambda text: interval(_unbracket(text)))
    variable = DraftVariable(section["Range"].line, name, ends)
    variable.enabled = section.get("Enabled", "1").read(flag)
    variable.lock = section.get("LockRange", "0").read(flag)
    found = [entry for key, entry in section.entries.items() if key.startswith("mf")]
    for index in range(1, len(found) + 1):
        if f"mf{index}" not in section.entries:
            raise error_at(
                found[index - 1].line,
                f"{section.title} has no MF{index}. Number its terms from 1 with no gap, and the rules to match.",
            )
        line, text = section[f"MF{index}"]
        with at(line):
            label, term = _term(text, inputs, fuzzylite, height)
        variable.add(label or f"mf{index}", line, term)
    return variable


def _unbracket(text: str) -> str:
    if not (text.startswith("[") and text.endswith("]")):
        raise FuzzyError(f"Expected numbers in brackets, such as [0 10], not {shown(text)}.")
    return text[1:-1]


def _term(text: str, inputs: int, fuzzylite: bool, height: float) -> tuple[str, Term | str]:
    found = _SHAPE.search(text, 1)
    if not found or not text.startswith("'"):
        raise FuzzyError(f"Expected a type-1 term such as 'low':'trimf',[0 1 2], not {shown(text)}.")
    label = text[1 : found.start()].strip()
    word = found[1].strip().lower()
    if word == "function":
        return label, "is a Function, and formulas in a file are never evaluated"
    shape = look_up("membership function", word, dialects.FIS_SHAPES)
    written = parameters(found[2], shape)
    if word in ("linsmf", "linzmf") and len(written) > 1:
        if written[0] > written[1]:
            raise FuzzyError(f"The points of {word} must be in order, from left to right.")
        if written[0] == written[1]:
            step = [written[0], 1.0] if word == "linsmf" else [math.nextafter(written[0], -math.inf), -1.0]
            return label, make_term("Binary", step)
    return label, read_term(shape, written, inputs, fuzzylite=fuzzylite, height=height)


def _set_output(output: DraftVariable, section: _Section, head: _Section, fuzzylite: bool) -> None:
    output.aggregation = head.get("AggMethod")
    output.defuzzifier = head["DefuzzMethod"].choice("defuzzifier", dialects.FIS_DEFUZZIFIERS)
    output.resolution = dialects.FLL_RESOLUTION if fuzzylite else dialects.MATLAB_RESOLUTION
    output.sampling = "midpoints" if fuzzylite else "ends"
    middle = math.nan if fuzzylite else output.range[0] / 2 + output.range[1] / 2
    output.default = section.get("Default", repr(middle)).read(number)
    if section.get("LockPrevious", "0").read(flag):
        output.lock_previous = section["LockPrevious"].line
