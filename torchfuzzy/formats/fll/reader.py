"""Reading the FuzzyLite Language."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torchfuzzy.errors import FuzzyError, shown, suggest
from torchfuzzy.formats import dialects, weight_scaling
from torchfuzzy.formats.draft import DraftRule, DraftVariable, assemble, collect, with_cutoff
from torchfuzzy.formats.fll.rules import RuleReader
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
from torchfuzzy.limits import MAX_RESOLUTION, check_size
from torchfuzzy.spec.operators import FIRST_MAXIMUM, INTEGRATING
from torchfuzzy.spec.system import System

_VARIABLE_KEYS = ("description", "enabled", "range", "lock-range", "term")
_KEYS = {
    "Engine": ("description",),
    "InputVariable": _VARIABLE_KEYS,
    "OutputVariable": (*_VARIABLE_KEYS, "aggregation", "defuzzifier", "default", "lock-previous"),
    "RuleBlock": ("description", "enabled", "conjunction", "disjunction", "implication", "activation", "rule"),
}
_OLD_KEYS = {"accumulation": "aggregation", "lock-valid": "lock-previous"}
_INVERTS = {"Automatic": None, "TakagiSugeno": False, "Tsukamoto": True}


@dataclass
class _Block:
    line: int
    kind: str
    name: str
    entries: dict[str, Entry] = field(default_factory=dict)
    items: list[Entry] = field(default_factory=list)
    """Its terms or rules."""

    def get(self, key: str, default: str = "") -> Entry:
        return self.entries.get(key, Entry(self.line, default))


def loads(text: str) -> System:
    """The system in the text of a ``.fll`` file, with fuzzylite's sampling, defaults and range handling."""
    entries = lines(text, lambda line: line.partition("#")[0])
    blocks = _blocks(entries)
    rule_blocks = [block for block in blocks if block.kind == "RuleBlock"]
    check_size(
        rules=sum(len(block.items) for block in rule_blocks),
        variables=sum(block.kind.endswith("Variable") for block in blocks),
    )
    count = sum(block.kind == "InputVariable" for block in blocks)
    is_scaled = weight_scaling.NOTE in text
    inputs: dict[str, DraftVariable] = {}
    outputs: dict[str, DraftVariable] = {}
    for kind in ("InputVariable", "OutputVariable", "RuleBlock"):
        if not any(block.kind == kind for block in blocks):
            raise error_at(entries[-1].line, f"The file ends without any {kind}. It may be cut short.")
    for block in blocks:
        if block.kind.endswith("Variable"):
            if not block.name or block.name in inputs or block.name in outputs:
                raise error_at(block.line, f"A variable needs a name of its own, not {shown(block.name)}.")
            (inputs if block.kind == "InputVariable" else outputs)[block.name] = _variable(block, count, is_scaled)
    rules = collect(rule for block in rule_blocks for rule in _rules(block, inputs, outputs))
    system = assemble(
        [*inputs.values()], [*outputs.values()], rules, dialects.FLL_T_NORMS, dialects.FLL_S_NORMS, is_scaled=is_scaled
    )
    _warn_of_grouping(system, outputs)
    if dialects.FLL_ENGINE not in text or dialects.FLL_FIRST_TOP in text:
        system = system.with_defuzzifier("mean_of_maximum", FIRST_MAXIMUM)
    return with_cutoff(system, text)


def _blocks(entries: Sequence[Entry]) -> list[_Block]:
    blocks = [_Block(1, "Engine", "")]
    for line, text in entries:
        key, colon, value = map(str.strip, text.partition(":"))
        key = _OLD_KEYS.get(key, key)
        block = blocks[-1]
        if not colon:
            raise error_at(line, f"Expected 'key: value', not {shown(text)}.")
        if key in _KEYS:
            blocks.append(_Block(line, key, value))
        elif key not in _KEYS[block.kind]:
            hint = suggest(key, (*_KEYS[block.kind], *_KEYS))
            raise error_at(line, f"Unknown key {shown(key)} under {block.kind}.{hint}")
        elif key in ("term", "rule"):
            block.items.append(Entry(line, value))
        else:
            block.entries[key] = Entry(line, value)
    return blocks


def _variable(block: _Block, inputs: int, is_scaled: bool) -> DraftVariable:
    height = weight_scaling.HEIGHT if is_scaled and block.kind == "OutputVariable" else 1
    ends = block.get("range", "-inf inf")
    variable = DraftVariable(ends.line, block.name, ends.read(interval))
    variable.enabled = block.get("enabled", "true").read(flag)
    variable.lock = block.get("lock-range", "false").read(flag)
    for line, text in block.items:
        with at(line):
            if len(words := text.split(maxsplit=2)) < 3:
                raise FuzzyError(f"Expected a term such as 'low Triangle 0 1 2', not {shown(text)}.")
            name, shape, written = words
            if shape == "Function":
                variable.add(name, line, "is a Function, and formulas in a file are never evaluated")
            else:
                known = look_up("shape", shape, dialects.FLL_SHAPES)
                term = read_term(known, parameters(written, known), inputs, fuzzylite=True, height=height)
                variable.add(name, line, term)
    if block.kind == "OutputVariable":
        variable.aggregation = block.get("aggregation")
        variable.default = block.get("default", "nan").read(number)
        if block.get("lock-previous", "false").read(flag):
            variable.lock_previous = block.get("lock-previous").line
        line, text = block.get("defuzzifier")
        with at(line):
            _set_defuzzifier(variable, text.split())
    return variable


def _set_defuzzifier(output: DraftVariable, words: Sequence[str]) -> None:
    if not words or words[0] == "none":
        if output.enabled:
            raise FuzzyError(f"{output.name!r} has no defuzzifier. Set one, such as 'defuzzifier: Centroid 100'.")
        output.defuzzifier = "center_average"
        return
    output.defuzzifier = look_up("defuzzifier", words[0], dialects.FLL_DEFUZZIFIERS)
    option = " ".join(words[1:])
    if output.defuzzifier not in INTEGRATING:
        output.inverts = look_up("kind of weighted defuzzifier", option or "Automatic", _INVERTS)
        return
    output.resolution = whole(option) if option else dialects.FLL_RESOLUTION
    if not 2 <= output.resolution <= MAX_RESOLUTION:
        raise FuzzyError(f"The resolution must be from 2 to {MAX_RESOLUTION:,}, not {shown(option)}.")


def _rules(block: _Block, inputs: Mapping[str, DraftVariable], outputs: Mapping[str, DraftVariable]) -> list[DraftRule]:
    if not block.get("enabled", "true").read(flag):
        return []
    operators = {name: block.get(name) for name in ("conjunction", "disjunction", "implication")}
    activation = block.get("activation", "General")
    if "implication" not in block.entries and activation.text in dialects.FLL_T_NORMS:
        # Before version 6, the implication was called the activation.
        operators["implication"] = activation
        activation = Entry(activation.line, "General")
    reader = RuleReader(inputs, outputs, unbounded=operators["disjunction"].text == "UnboundedSum")
    rules = collect(DraftRule(item.line, rule, operators) for item in block.items if (rule := item.read(reader.read)))
    if rules and not activation.read(lambda text: _fires_all(text.split(), len(rules))):
        raise error_at(
            activation.line,
            f"The activation {shown(activation.text)} is not supported. Use General, under which every rule fires.",
        )
    return rules


def _fires_all(words: Sequence[str], rules: int) -> bool:
    """Whether an activation method does what General does, for this many rules."""
    match words:
        case [] | ["General"] | ["none"]:
            return True
        case ["Threshold", ">" | ">=" | "!=", threshold]:
            return number(threshold) == 0
        case ["Highest" | "Lowest", count]:
            return whole(count) >= rules
        case ["First" | "Last", count, threshold]:
            return whole(count) >= rules and number(threshold) <= 0
    return False


def _warn_of_grouping(system: System, outputs: Mapping[str, DraftVariable]) -> None:
    """Say where fuzzylite's versions disagree: later ones aggregate the rules of a term before they weigh it."""
    counts = Counter((c.variable, c.term) for rule in system.rules for c in rule.conclusions)
    repeated = {name for (name, _), count in counts.items() if count > 1}
    for output in system.outputs:
        line, aggregation = outputs[output.name].aggregation
        weighted = not system.method(output).integrates
        if weighted and output.name in repeated and aggregation not in ("", "none", "UnboundedSum"):
            warnings.warn(
                f"Line {line}: The aggregation {shown(aggregation)} is not applied to {output.name!r}. Every rule is "
                "weighed on its own, as in fuzzylite 6. pyfuzzylite 8 first aggregates the rules that share a term.",
                stacklevel=2,
            )
