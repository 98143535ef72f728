"""Reading the Fuzzy Control Language: from what a file states to a system."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from torchfuzzy.errors import shown, suggest
from torchfuzzy.formats.draft import DraftRule, DraftTerm, DraftVariable, assemble, unique
from torchfuzzy.formats.fcl import words
from torchfuzzy.formats.fcl.blocks import FunctionBlock
from torchfuzzy.formats.fcl.formulas import coefficients
from torchfuzzy.formats.fcl.terms import extent, is_level_outside, simplest
from torchfuzzy.formats.fcl.tokens import Tokens
from torchfuzzy.formats.reading import Entry, at, error_at
from torchfuzzy.limits import MAX_TERMS, check_limit
from torchfuzzy.spec.rules import Condition
from torchfuzzy.spec.shapes import Discrete, Linear
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Constant, Term, Triangle


def loads(text: str) -> System:
    """The system in the text of a ``.fcl`` file, with jFuzzyLogic's sampling, ranges and default operators."""
    block = FunctionBlock(Tokens(text))
    block.read()
    _fill_empty_sides(block)
    _add_linear_terms(block)
    rules = _checked_rules(block)
    concluding = defaultdict[str, list[tuple[DraftRule, str]]](list)
    for draft in rules:
        for conclusion in draft.rule.conclusions:
            concluding[conclusion.variable].append((draft, conclusion.term))
    for variable in block.inputs.values():
        _settle_input(variable, is_in_formulas=bool(block.formulas))
    for variable in block.outputs.values():
        _settle_output(variable, concluding[variable.name])
    rules = _with_shared_singletons(rules, block)
    inputs, outputs = [*block.inputs.values()], [*block.outputs.values()]
    return assemble(inputs, outputs, rules, words.AND, words.OR | words.ACCU, is_scaled=False)


def _fill_empty_sides(block: FunctionBlock) -> None:
    """A file may lack inputs or outputs, but a model cannot."""
    line = block.tokens.line
    if not block.inputs and not block.outputs:
        raise error_at(line, "The file declares no variables. Add VAR_INPUT and VAR_OUTPUT.")
    for kind, side in (("input", block.inputs), ("output", block.outputs)):
        if not side:
            name = unique("unused", block.inputs | block.outputs)
            side[name] = DraftVariable(line, name)
            warnings.warn(f"The file has no {kind}, so the model gets one called {name!r}.", stacklevel=2)


def _add_linear_terms(block: FunctionBlock) -> None:
    with at(block.tokens.line):
        check_limit(len(block.formulas) * len(block.inputs), MAX_TERMS, "coefficients of FUNCTION terms")
    for (variable, name), formula in block.formulas.items():
        if variable in block.outputs:
            terms = block.outputs[variable].terms
            line = terms[name].line
            if stranger := next((word for word in formula if word and word not in block.inputs), None):
                terms[name] = DraftTerm(line, f"is a FUNCTION of {shown(stranger)}, which is no input")
            else:
                with at(line):
                    terms[name] = DraftTerm(line, Linear(*coefficients(formula, [*block.inputs])))


def _checked_rules(block: FunctionBlock) -> list[DraftRule]:
    """The rules, once their names are known to exist.

    The standard's own example, a container crane, concludes a term that only an input has, and files copy that slip.
    Such a rule is left out with a warning.
    """
    input_terms = {name for variable in block.inputs.values() for name in variable.terms}
    kept = []
    for draft in block.rules:
        for condition in draft.rule.conditions:
            if condition.variable in block.outputs:
                raise error_at(
                    draft.line,
                    f"The output {condition.variable!r} is used as a condition, which is not supported in FCL. "
                    "Split the system in two, and feed one's result to the other.",
                )
            _check_names(draft.line, condition, "input", block.inputs)
        first, *others = draft.rule.conclusions
        output = block.outputs.get(first.variable)
        if output and not others and first.term not in output.terms and first.term in input_terms:
            warnings.warn(
                f"Line {draft.line}: {first.term!r} is a term of an input, and not of {output.name!r}. "
                "The rule is left out.",
                stacklevel=2,
            )
            continue
        for conclusion in draft.rule.conclusions:
            _check_names(draft.line, conclusion, "output", block.outputs)
        kept.append(draft)
    return kept


def _check_names(line: int, condition: Condition, kind: str, side: dict[str, DraftVariable]) -> None:
    name = condition.variable
    if name not in side:
        raise error_at(line, f"There is no {kind} {shown(name)}.{suggest(name, side)}")
    terms = side[name].terms
    if condition.term not in terms:
        raise error_at(line, f"{name!r} has no term {shown(condition.term)}.{suggest(condition.term, terms)}")


def _shapes(variable: DraftVariable) -> list[Term]:
    return [term for _, term in variable.terms.values() if isinstance(term, Term)]


def _settle_range(variable: DraftVariable) -> None:
    if not math.isfinite(variable.range[1] - variable.range[0]):
        variable.range = extent(_shapes(variable))


def _settle_input(variable: DraftVariable, *, is_in_formulas: bool) -> None:
    """Points keep their end values outside them. Where clamping does the same, shoulders become polygons."""
    _settle_range(variable)
    shapes = _shapes(variable)
    is_level = bool(shapes) and all(is_level_outside(term, *variable.range) for term in shapes)
    variable.lock = is_level and not is_in_formulas
    for name, (line, term) in variable.terms.items():
        if isinstance(term, Discrete):
            term = simplest(term, variable.range) if variable.lock else simplest(term)
        elif isinstance(term, Constant):
            term = Triangle(term.value, term.value, term.value)
        variable.terms[name] = DraftTerm(line, term)


def _settle_output(variable: DraftVariable, concluding: Sequence[tuple[DraftRule, str]]) -> None:
    _settle_range(variable)
    variable.aggregation = _accumulation(variable, [draft for draft, _ in concluding])
    for name, (line, term) in variable.terms.items():
        if isinstance(term, Discrete):
            variable.terms[name] = DraftTerm(line, simplest(term, variable.range))
    if variable.defuzzifier == "centroid" and all(isinstance(term, Constant | Linear) for term in _shapes(variable)):
        variable.defuzzifier = "center_average"
    concluded = [variable.terms[name].term for _, name in concluding]
    line, accumulation = variable.aggregation
    if variable.defuzzifier != "center_average" or accumulation == "SUM" or len(set(concluded)) == len(concluded):
        return
    if accumulation != "MAX":
        raise error_at(
            line,
            f"ACCU : {accumulation} of rules that share a singleton of {variable.name!r} is not supported. "
            "Use MAX or SUM.",
        )
    variable.defuzzifier = "singleton_centroid"


def _accumulation(variable: DraftVariable, rules: Sequence[DraftRule]) -> Entry:
    """The output's ``ACCU``, which its own block or its rules' blocks may state. jFuzzyLogic's default is the sum."""
    own = variable.aggregation if variable.aggregation.text else None
    unstated = own or Entry(variable.line, "SUM")
    stated = [*filter(None, [own]), *(draft.operators.get("aggregation", unstated) for draft in rules)] or [unstated]
    for entry in stated:
        if words.ACCU[entry.text] != words.ACCU[stated[0].text]:
            raise error_at(
                entry.line,
                f"{variable.name!r} is accumulated by both {stated[0].text} and {entry.text}. State one ACCU.",
            )
    return stated[0]


def _with_shared_singletons(rules: list[DraftRule], block: FunctionBlock) -> list[DraftRule]:
    """Singletons at one place are one under ``ACCU : MAX``, so their rules all conclude the first."""
    firsts: dict[tuple[str, Term | str], str] = {}
    aliases = {}
    for output in block.outputs.values():
        if output.defuzzifier == "singleton_centroid":
            for name, (_, term) in output.terms.items():
                if (first := firsts.setdefault((output.name, term), name)) != name:
                    aliases[output.name, name] = first

    def shared(condition: Condition) -> Condition:
        return replace(condition, term=aliases.get((condition.variable, condition.term), condition.term))

    return [draft._replace(rule=draft.rule.map(shared)) for draft in rules] if aliases else rules
