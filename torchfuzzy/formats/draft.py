"""A system as another tool's file states it, and the step from there to a :class:`~torchfuzzy.spec.System`.

A setting is looked at only where a rule depends on it, so one that changes nothing is never refused.
"""

import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats import weight_scaling
from torchfuzzy.formats.dialects import FLL_CUTOFF
from torchfuzzy.formats.reading import Entry, at, error_at
from torchfuzzy.limits import MAX_CONDITIONS, MAX_HEDGES, MAX_SPAN, MIN_SPAN, check_limit
from torchfuzzy.spec.operators import INTEGRATING, dual_name
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.shapes import MONOTONIC, Linear
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import POINT, Constant, Term
from torchfuzzy.spec.variable import Variable

type Premise = Condition | Clause | bool
"""Part of a premise. fuzzylite's ``any`` is always true, and ``not any`` always false."""
_UNSET = Entry(0, "")


class DraftTerm(NamedTuple):
    """A term, or the reason why it cannot be represented."""

    line: int
    term: Term | str


@dataclass
class DraftVariable:
    """An input or output. ``lock`` clamps it to its range, and ``lock_previous`` is the line that turns that on."""

    line: int
    name: str
    range: tuple[float, float] = (-math.inf, math.inf)
    terms: dict[str, DraftTerm] = field(default_factory=dict)
    enabled: bool = True
    lock: bool = False
    lock_previous: int | None = None
    default: float = math.nan
    aggregation: Entry = _UNSET
    defuzzifier: str = "centroid"
    inverts: bool | None = None
    """Whether a weighted defuzzifier is Tsukamoto's. ``None`` leaves that to the terms."""
    resolution: int | None = None
    sampling: str = "midpoints"

    def add(self, name: str, line: int, term: Term | str) -> None:
        """Add a term, under another name if its own is taken."""
        self.terms[unique(name, self.terms)] = DraftTerm(line, term)


class DraftRule(NamedTuple):
    """A rule, with the operators of its block."""

    line: int
    rule: Rule
    operators: Mapping[str, Entry]


def unique(name: str, taken: Mapping[str, object]) -> str:
    """``name``, or where that is taken, ``name`` with its position."""
    while name in taken:
        name = f"{name}_{len(taken) + 1}"
    return name


def join(connective: str, parts: Sequence[Premise], *, unbounded: bool = False) -> Premise:
    """Join ``parts``, leaving out those that are constant. ``unbounded`` says that ``or`` is a plain sum."""
    decisive = connective == "or"
    if [part for part in parts if part is decisive]:
        if decisive and unbounded and len(parts) > 1:
            raise FuzzyError("'any' cannot be joined by an 'or' that is an unbounded sum. Split the rule.")
        return decisive
    kept = tuple([part for part in parts if not isinstance(part, bool)])
    if len(kept) > 1:
        return Clause(connective, kept)
    return kept[0] if kept else not decisive


def make_rule(premise: Premise, conclusions: Sequence[Condition], weight: float) -> Rule | None:
    """The rule, or ``None`` for one that never fires or concludes nothing."""
    if not isinstance(premise, Clause):
        if premise is False:
            return None
        premise = Clause("and", () if isinstance(premise, bool) else (premise,))
    rule = Rule(premise, tuple(conclusions), weight)
    return rule if conclusions else None


def carry_hedges(conclusions: Iterable[Condition]) -> list[Condition]:
    """Conclusions as fuzzylite means them: hedges act on the firing strength, and stay on it for those after."""
    carried: tuple[str, ...] = ()
    result = []
    for conclusion in conclusions:
        carried = (*("complement" if hedge == "not" else hedge for hedge in conclusion.hedges), *carried)
        check_limit(len(carried), MAX_HEDGES, "hedges in the conclusions")
        result.append(replace(conclusion, hedges=carried) if carried else conclusion)
    return result


def collect(rules: Iterable[DraftRule]) -> list[DraftRule]:
    """Read the rules, and stop as soon as they pass the limit on conditions."""
    found = []
    conditions = 0
    for draft in rules:
        found.append(draft)
        conditions += draft.rule.size
        check_limit(conditions, MAX_CONDITIONS, "conditions and conclusions")
    return found


def assemble(
    inputs: Sequence[DraftVariable],
    outputs: Sequence[DraftVariable],
    rules: Sequence[DraftRule],
    t_norms: Mapping[str, str],
    s_norms: Mapping[str, str],
    *,
    is_scaled: bool,
) -> System:
    """Build the system, or refuse by name and line what it cannot hold. The tables give the operators' names.

    If the file ``is_scaled``, the factor on its weights is taken out.
    """
    if is_scaled:
        rules = [
            draft._replace(rule=weight_scaling.shifted_rule(draft.rule, -weight_scaling.DIGITS)) for draft in rules
        ]
    used = {(c.variable, c.term) for _, rule, _ in rules for c in rule.conditions + rule.conclusions}
    disabled = {variable.name for variable in inputs if not variable.enabled}
    concluding: dict[str, list[DraftRule]] = {output.name: [] for output in outputs}
    joining: dict[str, list[DraftRule]] = {"and": [], "or": []}
    for draft in rules:
        for condition in draft.rule.conditions:
            if condition.variable in disabled:
                raise error_at(draft.line, f"The rule reads the disabled input {condition.variable!r}. Enable it.")
        for conclusion in draft.rule.conclusions:
            concluding[conclusion.variable].append(draft)
        for connective in connectives(draft.rule.premise):
            joining[connective].append(draft)

    conjunction = (
        _shared_operator("conjunction", joining["and"], t_norms)
        or _stated_operator("conjunction", rules, t_norms)
        or "min"
    )
    disjunction = _shared_operator("disjunction", joining["or"], s_norms) or _stated_operator(
        "disjunction", rules, s_norms
    )
    built = [_variable(draft, _terms(draft, used, ""), clamp=draft.lock) for draft in inputs]
    results = [_output(draft, used, concluding[draft.name], t_norms, s_norms, is_scaled) for draft in outputs]
    for output in outputs:
        firing = [rule for _, rule, _ in concluding[output.name]]
        if output.lock_previous and firing and not any(rule.weight and not rule.conditions for rule in firing):
            raise error_at(
                output.lock_previous,
                f"lock-previous carries {output.name!r} from one row to the next, but rows are independent here. "
                "Turn it off, and fill the NaN results forward.",
            )

    settings: dict[str, Any] = {}
    for name in ("implication", "aggregation", "defuzzifier"):
        if first := next(filter(None, (getattr(result, name) for result in results)), None):
            settings[name] = first
            cleared: dict[str, Any] = {name: None}
            results = [replace(result, **cleared) if getattr(result, name) == first else result for result in results]
    if disjunction != dual_name(conjunction):
        settings["disjunction"] = disjunction
    try:
        return System.build(built, results, [draft.rule for draft in rules], conjunction=conjunction, **settings)
    except FuzzyError as error:
        if found := re.match(r"Rule on line (\d+) ", str(error)):
            raise error_at(rules[int(found[1]) - 1].line, f"Rule {str(error)[found.end() :]}") from None
        line = _line_named(str(error), [*inputs, *outputs]) or outputs[0].line
        raise error_at(line, str(error)) from None


def _line_named(message: str, variables: Sequence[DraftVariable]) -> int | None:
    """The line of the term that an error names, or else of the variable."""
    named = [variable for variable in variables if repr(variable.name) in message]
    for variable in named:
        for name, (line, _) in variable.terms.items():
            if f"{name!r} of {variable.name!r}" in message:
                return line
    return named[0].line if named else None


NO_CUTOFF = "Every rule counts, however weakly it fires. fuzzylite 6 ignores those below 1e-6."
"""The comment that a writer leaves for linear terms with no cutoff, so that its file reads back as it was."""


def with_cutoff(system: System, text: str) -> System:
    """fuzzylite ignores firing below 1e-6. That shows where a linear term, which has no bound, multiplies it."""
    if NO_CUTOFF in text:
        return system
    outputs = (replace(v, cutoff=FLL_CUTOFF) if has_linear_terms(v) else v for v in system.outputs)
    return replace(system, outputs=tuple(outputs))


def has_linear_terms(output: Variable) -> bool:
    """Whether some term is a function of the inputs."""
    return any(isinstance(term, Linear) for term in output.terms.values())


def connectives(clause: Clause) -> set[str]:
    """Those that join two or more parts, at any depth."""
    inner = [connectives(part) for part in clause.parts if isinstance(part, Clause)] if clause.depth > 1 else []
    return ({clause.connective} if len(clause.parts) > 1 else set()).union(*inner)


def _operator(what: str, entry: Entry, table: Mapping[str, str]) -> str:
    if entry.text.lower() in ("", "none"):
        raise error_at(entry.line, f"The rules need the {what}, but none is set. Choose from {', '.join(table)}.")
    return entry.choice(what, table)


def _shared_operator(what: str, rules: Iterable[DraftRule], table: Mapping[str, str]) -> str | None:
    """The operator that all these rules depend on."""
    first = None
    for entry in dict.fromkeys(draft.operators[what] for draft in rules):
        operator = _operator(what, entry, table)
        if operator != (first := first or operator):
            raise error_at(
                entry.line, f"The {what} {entry.text} differs from an earlier rule block's. Give both the same one."
            )
    return first


def _stated_operator(what: str, rules: Sequence[DraftRule], table: Mapping[str, str]) -> str | None:
    """An operator that no rule depends on, if the file names a known one."""
    return table.get(rules[0].operators[what].text) if rules else None


def _obstacle(term: Term | str, defuzzifier: str) -> str | None:
    """Why ``term`` cannot be a term of an output with this defuzzifier, or of an input."""
    if isinstance(term, str):
        return term
    single = isinstance(term, Constant | Linear)
    if not defuzzifier:
        return "is a single value, which an input cannot have" if single else None
    if defuzzifier in INTEGRATING:
        return f"is a single value, which has no area for the defuzzifier {defuzzifier!r}" if single else None
    if single or (defuzzifier == "tsukamoto" and isinstance(term, MONOTONIC)):
        return None
    return (
        f"is a {type(term).__name__}, but a weighted defuzzifier takes constant and linear terms, "
        "or as Tsukamoto's weighted average, terms that only rise or only fall"
    )


def _terms(draft: DraftVariable, used: set[tuple[str, str]], defuzzifier: str) -> dict[str, Term]:
    terms = {}
    for name, (line, term) in draft.terms.items():
        if obstacle := _obstacle(term, defuzzifier):
            error = error_at(line, f"The term {name!r} of {draft.name!r} {obstacle}.")
            if (draft.name, name) in used:
                raise error
            warnings.warn(f"{error} No rule uses it, so it is left out.", stacklevel=2)
        elif isinstance(term, Term):
            terms[name] = term
    return terms


def _variable(draft: DraftVariable, terms: dict[str, Term], **settings: Any) -> Variable:
    low, high = draft.range
    if not MIN_SPAN <= high - low <= MAX_SPAN and not draft.lock and settings.get("defuzzifier") not in INTEGRATING:
        # No result depends on this range, so it may as well be that of the terms.
        points = [v for t in terms.values() for v, role in zip(t.parameters, t.roles, strict=True) if role == POINT]
        points += (end for end in draft.range if abs(end) < MAX_SPAN / 2)
        low = min(points, default=0.0)
        high = max(points, default=0.0)
        if low == high:
            low -= max(1.0, abs(low))
            high += max(1.0, abs(high))
    with at(draft.line):
        return Variable(draft.name, (low, high), terms, **settings)


def _output(
    draft: DraftVariable,
    used: set[tuple[str, str]],
    rules: Sequence[DraftRule],
    t_norms: Mapping[str, str],
    s_norms: Mapping[str, str],
    is_scaled: bool,
) -> Variable:
    defuzzifier = draft.defuzzifier
    default = draft.default if draft.enabled else math.nan
    settings: dict[str, Any] = {}
    if defuzzifier in INTEGRATING:
        settings = {"resolution": draft.resolution, "sampling": draft.sampling}
        settings["implication"] = _shared_operator("implication", rules, t_norms)
        needed = len(rules) > 1
        stated = s_norms.get(draft.aggregation.text)
        settings["aggregation"] = _operator("aggregation", draft.aggregation, s_norms) if needed else stated
    elif defuzzifier == "center_average" and draft.inverts is not False:
        shapes = [name for name, (_, term) in draft.terms.items() if isinstance(term, MONOTONIC)]
        if any((draft.name, name) in used or not rules for name in shapes):
            defuzzifier = "tsukamoto"
    if draft.lock and not math.isnan(default):
        default = min(max(default, draft.range[0]), draft.range[1])
    terms = _terms(draft, used, defuzzifier)
    if is_scaled and defuzzifier == "weighted_sum":
        with at(draft.line):
            terms = weight_scaling.shifted_terms(terms, weight_scaling.DIGITS)
    return _variable(draft, terms, default=default, defuzzifier=defuzzifier, lock=draft.lock, **settings)
