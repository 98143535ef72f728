"""Writing the Fuzzy Control Language."""

import warnings
from collections import defaultdict

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats import fuzzylite6
from torchfuzzy.formats.draft import NO_CUTOFF, connectives, has_linear_terms
from torchfuzzy.formats.fcl import words
from torchfuzzy.formats.fcl.restating import restated
from torchfuzzy.formats.fcl.shapes import USE_FLL, is_straight, number, term_text
from torchfuzzy.formats.lowering import OperatorNames, check_samples, lowered, renamed
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Term
from torchfuzzy.spec.variable import Variable

CLAMP_WARNING = "An .fcl file cannot clamp"
"""How the warning begins that an input must be clamped beforehand."""
_AND = OperatorNames("FCL", words.AND)
_OR = OperatorNames("FCL", words.OR)
_ACT = OperatorNames("FCL's ACT", words.ACT)
_ACCU = OperatorNames("FCL's ACCU", words.ACCU)
_METHODS = OperatorNames("FCL", words.METHODS, singleton_centroid="COGS")


def dumps(system: System, *, fill: bool = True, fallback: bool = True) -> str:
    """The text of an FCL file that predicts as ``system`` does, or a ``FuzzyError`` that says why there is none.

    Args:
        system: What to write.
        fill: ``False`` leaves out the values that stand in for missing inputs, which the format cannot hold.
        fallback: ``False`` leaves out a classifier's fallback to the nearest rule, likewise.
    """
    system.check_unchained("An .fcl file")
    notes: list[str] = []
    system = restated(lowered(system, notes, fill=fill, fallback=fallback), notes)
    _note_sampling(system, notes)
    _note_clamping(system, notes)
    system = renamed(system, _spell, notes)
    names = [variable.name for variable in system.inputs]
    lines = [_comment(f"Note: {note}") for note in notes if note != NO_CUTOFF]
    lines += ["FUNCTION_BLOCK torchfuzzy", "", "VAR_INPUT"]
    lines += (f"    {variable.name} : REAL; (* RANGE{_range(variable)} *)" for variable in system.inputs)
    lines += ["END_VAR", "", "VAR_OUTPUT", *(f"    {output.name} : REAL;" for output in system.outputs), "END_VAR", ""]
    for variable in system.inputs:
        terms = _terms(variable, names, is_output=False)
        lines += [f"FUZZIFY {variable.name}", *terms, "END_FUZZIFY", ""]
    for output in system.outputs:
        method = "COGF" if has_linear_terms(output) else _METHODS[system.method(output).defuzzifier]
        lines += [f"DEFUZZIFY {output.name}", *_terms(output, names, is_output=True), f"    METHOD : {method};"]
        if output.default is not None:
            lines.append(f"    DEFAULT := {number(output.default)};")
        lines += [f"    RANGE := {_range(output)};", "END_DEFUZZIFY", ""]
    return "\n".join([*lines, *_blocks(system), "END_FUNCTION_BLOCK", ""])


def _spell(name: str) -> str:
    """``name`` as an identifier: a letter, then letters, digits and single underscores, and no keyword."""
    word = "_".join(filter(None, fuzzylite6.spell(name).split("_"))) or "unnamed"
    return f"n{word}" if word[0].isdigit() else f"{word}_1" if word.upper() in words.RESERVED else word


def _comment(text: str) -> str:
    return f"(* {text.replace('*)', '* )').replace('(*', '( *')} *)"


def _range(variable: Variable) -> str:
    return f"({' .. '.join(map(number, variable.range))})"


def _terms(variable: Variable, inputs: list[str], *, is_output: bool) -> list[str]:
    return [f"    TERM {name} := {term_text(variable, name, inputs, is_output=is_output)};" for name in variable.terms]


def _note_sampling(system: System, notes: list[str]) -> None:
    for output in system.outputs:
        if system.method(output).integrates and (output.resolution, output.sampling) != (
            words.RESOLUTION,
            words.SAMPLING,
        ):
            check_samples(system, output, words.RESOLUTION, words.SAMPLING, USE_FLL)
            own = f"its {output.resolution} samples" if output.resolution else "exact integration"
            notes.append(f"jFuzzyLogic samples {output.name!r} at {words.RESOLUTION} points, in place of {own}.")


def _note_clamping(system: System, notes: list[str]) -> None:
    """Points keep their end values, as a clamped input does. Curves and linear terms go on."""
    is_linear = any(map(has_linear_terms, system.outputs))
    sloping = [v for v in system.inputs if v.clamp and (is_linear or not all(map(is_straight, v.terms.values())))]
    notes += (f"Clamp {v.name!r} to [{', '.join(map(number, v.range))}] beforehand." for v in sloping)
    if sloping:
        warnings.warn(
            f"{CLAMP_WARNING} inputs such as {sloping[0].name!r}, so it differs from the model outside their ranges. "
            "Clamp them beforehand, as the file's notes say, or write an .fll file.",
            stacklevel=4,
        )


def _connective(system: System) -> str:
    """The line that names the pair of operators for ``AND`` and ``OR``."""
    used = {connective for rule in system.rules for connective in connectives(rule.premise)}
    if not used and system.conjunction not in _AND:
        return "AND : MIN;"
    if used == {"or"} and words.OR_OF_AND.get(_AND.get(system.conjunction, "")) != _OR[system.s_norm]:
        return f"OR : {_OR[system.s_norm]};"
    conjunction = _AND[system.conjunction]
    paired = words.OR[words.OR_OF_AND[conjunction]]
    if "or" in used and system.s_norm != paired:
        raise FuzzyError(
            f"FCL pairs the conjunction {system.conjunction!r} with the disjunction {paired!r}, "
            f"not {system.s_norm!r}. {USE_FLL}"
        )
    return f"AND : {conjunction};"


def _operators(system: System) -> dict[str, tuple[str, str]]:
    """Each output's ``ACT`` and ``ACCU``. An average takes the standard's ``MAX`` if no two rules share a value."""
    outputs = {output.name: output for output in system.outputs}
    concluded = defaultdict[str, list[Term]](list)
    for rule in system.rules:
        for conclusion in rule.conclusions:
            concluded[conclusion.variable].append(outputs[conclusion.variable].terms[conclusion.term])
    found = {}
    for name, output in outputs.items():
        method = system.method(output)
        if method.integrates:
            found[name] = _ACT[method.implication], _ACCU[method.aggregation]
        else:
            is_shared = has_linear_terms(output) or len(set(concluded[name])) < len(concluded[name])
            found[name] = "PROD", _ACCU[method.aggregation] if is_shared else "MAX"
    return found


def _blocks(system: System) -> list[str]:
    """A block of rules for each pair of ``ACT`` and ``ACCU``."""
    operators = _operators(system)
    connective = _connective(system)
    lines = []
    for count, pair in enumerate(dict.fromkeys(operators.values()), start=1):
        lines += [f"RULEBLOCK No{count}", f"    {connective}", f"    ACT : {pair[0]};", f"    ACCU : {pair[1]};"]
        texts = []
        for rule in system.rules:
            texts += _rules(rule, [c for c in rule.conclusions if operators[c.variable] == pair])
        lines += (f"    RULE {place} : {text};" for place, text in enumerate(texts, start=1))
        lines += ["END_RULEBLOCK", ""]
    return lines


def _rules(rule: Rule, conclusions: list[Condition]) -> list[str]:
    """The rule's text. With a weight it is one rule for each conclusion, since tools differ on what ``WITH`` covers."""
    start = f"IF {_clause(rule.premise)} THEN"
    if conclusions and rule.weight == 1:
        return [f"{start} {', '.join(map(_condition, conclusions))}"]
    return [f"{start} {_condition(conclusion)} WITH {number(rule.weight)}" for conclusion in conclusions]


def _clause(clause: Clause) -> str:
    parts = (f"({_clause(part)})" if isinstance(part, Clause) else _condition(part) for part in clause.parts)
    return f" {clause.connective.upper()} ".join(parts)


def _condition(condition: Condition) -> str:
    return f"{condition.variable} IS {'NOT ' * condition.negated}{condition.term}"
