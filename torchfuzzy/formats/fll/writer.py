"""Writing the FuzzyLite Language."""

import math
from collections import Counter
from dataclasses import replace

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats import fuzzylite6, weight_scaling
from torchfuzzy.formats.dialects import (
    FLL_DEFUZZIFIERS,
    FLL_ENGINE,
    FLL_FIRST_TOP,
    FLL_HEDGES,
    FLL_S_NORMS,
    FLL_T_NORMS,
)
from torchfuzzy.formats.lowering import (
    Namer,
    OperatorNames,
    check_samples,
    degrees,
    lowered,
    number,
    renamed,
    separated,
    with_term,
)
from torchfuzzy.formats.runs import with_bounded_sums
from torchfuzzy.limits import MAX_RESOLUTION
from torchfuzzy.spec.operators import FIRST_MAXIMUM, VOTING
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.shapes import Binary, Discrete, Rectangle
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Polygon, Term, Trapezoid
from torchfuzzy.spec.variable import Variable

_NORMS = OperatorNames("FLL", FLL_T_NORMS | FLL_S_NORMS)
_DEFUZZIFIERS = OperatorNames("FLL", FLL_DEFUZZIFIERS, tsukamoto="WeightedAverage", **{FIRST_MAXIMUM: "MeanOfMaximum"})
_HEDGES = {name: name for name in FLL_HEDGES}
_CONCLUSION_HEDGES = {name: name for name in FLL_HEDGES if name != "not"} | {"complement": "not"}


def dumps(
    system: System, *, resolution: int = 2000, fill: bool = True, fallback: bool = True, pyfuzzylite: bool = False
) -> str:
    """The text of an FLL file that predicts as ``system`` does, or a ``FuzzyError`` that says why there is none.

    Args:
        system: What to write.
        resolution: The samples of an output that is integrated exactly.
        fill: ``False`` leaves out the values that stand in for missing inputs, which the format cannot hold.
        fallback: ``False`` leaves out a classifier's fallback to the nearest rule, likewise.
        pyfuzzylite: ``True`` writes for pyfuzzylite alone, without regard to what the C++ fuzzylite 6 gets wrong.
    """
    if not isinstance(resolution, int) or not 2 <= resolution <= MAX_RESOLUTION:
        raise FuzzyError(f"The resolution must be a whole number from 2 to {MAX_RESOLUTION:,}, not {resolution!r}.")
    notes: list[str] = []
    _check_chain(system)
    system = lowered(system if system.chained else with_bounded_sums(system), notes, fill=fill, fallback=fallback)
    if not any(variable.terms for variable in system.inputs):  # fuzzylite's `any` needs a variable with a term
        first, _ = with_term(system.inputs[0], "unused", Rectangle(*system.inputs[0].range))
        system = replace(system, inputs=(first, *system.inputs[1:]))
    if not pyfuzzylite:
        fuzzylite6.check_terms(system)
    for output in system.outputs:
        if system.method(output).integrates and output.resolution is None:
            check_samples(system, output, resolution, "midpoints", "Give a higher resolution (--resolution).")
    is_scaled = not pyfuzzylite and fuzzylite6.needs_weight_scaling(system, notes, rounds_weights=False)
    outputs = [_on_midpoints(v, resolution, notes) if system.method(v).integrates else v for v in system.outputs]
    system = renamed(_with_own_terms(replace(system, outputs=tuple(outputs))), fuzzylite6.spell, notes)
    if is_scaled:
        system.check_unchained("With rules that fire this faintly, fuzzylite 6")
        system = weight_scaling.scaled_up(system)
    lines = [*(f"# Note: {note}" for note in notes), FLL_ENGINE]
    if any(system.method(output).defuzzifier == FIRST_MAXIMUM for output in system.outputs):
        lines.append(FLL_FIRST_TOP)
    for variable in system.inputs:
        lines += [*_header("Input", variable, variable.clamp), *_terms(variable)]
    for variable in system.outputs:
        method = system.method(variable)
        setting = variable.resolution if method.integrates else "TakagiSugeno"
        if method.defuzzifier == "tsukamoto":
            setting = "Tsukamoto"
        lines += [
            *_header("Output", variable, variable.lock),
            f"  aggregation: {_NORMS[method.aggregation] if method.integrates else 'none'}",
            f"  defuzzifier: {_DEFUZZIFIERS[method.defuzzifier]} {setting}",
            f"  default: {'nan' if variable.default is None else number(variable.default)}",
            "  lock-previous: false",
            *_terms(variable, scaled_height=is_scaled and method.integrates),
        ]
    return "\n".join([*lines, *_blocks(system), ""])


def _check_chain(system: System) -> None:
    """Refuse a chain that the rewriting for fuzzylite would break: it sorts rules by implication, and adds terms."""
    methods = [system.method(output) for output in system.outputs]
    has_runs = any(c.relation for rule in system.rules for c in rule.conditions)
    is_rewritten = any(method.defuzzifier in ("tsukamoto", *VOTING) for method in methods)
    if has_runs or is_rewritten or len({method.implication for method in methods if method.integrates}) > 1:
        system.check_unchained("With runs, classes, Tsukamoto terms or several implications, an .fll file")


def _on_midpoints(output: Variable, resolution: int, notes: list[str]) -> Variable:
    """The output with cells whose midpoints are its samples."""
    if output.resolution is None:
        notes.append(f"{output.name!r} is sampled at {resolution} points, in place of exact integration.")
        return replace(output, resolution=resolution, sampling="midpoints")
    if output.sampling == "midpoints":
        return output
    low, high = output.range
    has_ends = output.sampling == "ends"
    half = output.span / (output.resolution - has_ends) / 2
    change = "wider at each end" if has_ends else "lower"
    notes.append(f"The range of {output.name!r} is half a step {change}, to keep its samples in place.")
    default = min(max(output.default, low), high) if output.lock and output.default is not None else output.default
    terms = {name: _with_margins(term, output.span * 1e-9) for name, term in output.terms.items()}
    ends = (low - half, high + half if has_ends else high - half)
    return replace(output, range=ends, terms=terms, sampling="midpoints", default=default)


def _with_margins(term: Term, margin: float) -> Term:
    """Moves vertical edges outward, since a midpoint that should lie on one may round to its far side."""
    if not isinstance(term, Polygon):
        return term
    a, b, c, d = term.corners
    left = margin * (a == b)
    right = margin * (c == d)
    return Trapezoid(a - left, b - left, c + right, d + right) if left or right else term


def _complement(term: Term, output: Variable) -> Discrete:
    """``1 - term``, which is exact at every sample of the output."""
    if isinstance(term, Polygon) and term.corners[0] < term.corners[1] and term.corners[2] < term.corners[3]:
        places = sorted(set(term.corners))
    else:
        count = output.resolution or 0
        places = [output.range[0] + (cell + 0.5) * (output.span / count) for cell in range(count)]
    return Discrete(*(n for x, y in zip(places, degrees(term, places), strict=True) for n in (x, 1 - y)))


def _with_own_terms(system: System) -> System:
    """Gives a term to each negated conclusion, and to each further use of a Tsukamoto term.

    fuzzylite's ``not`` acts on the strength, and pyfuzzylite adds up a term's strengths before it inverts the term.
    """
    outputs = {output.name: output for output in system.outputs}
    terms = {name: dict(output.terms) for name, output in outputs.items()}
    namers = {name: Namer(output.terms) for name, output in outputs.items()}
    complements: dict[tuple[str, str], str] = {}
    uses = Counter[tuple[str, str]]()

    def add(output: Variable, name: str, term: Term) -> str:
        name = namers[output.name].claim(name)
        terms[output.name][name] = term
        return name

    def restate(c: Condition) -> Condition:
        output = outputs[c.variable]
        key = (c.variable, c.term)
        uses[key] += 1
        if c.negated:
            if key not in complements:
                complements[key] = add(output, f"not_{c.term}", _complement(output.terms[c.term], output))
            return replace(c, term=complements[key], negated=False)
        if output.defuzzifier == "tsukamoto" and uses[key] > 1:
            return replace(c, term=add(output, c.term, output.terms[c.term]))
        return c

    rules = tuple(Rule(rule.premise, tuple(map(restate, rule.conclusions)), rule.weight) for rule in system.rules)
    return replace(system, outputs=tuple(replace(v, terms=terms[v.name]) for v in system.outputs), rules=rules)


def _header(side: str, variable: Variable, lock: bool) -> list[str]:
    return [
        f"{side}Variable: {variable.name}",
        "  enabled: true",
        f"  range: {' '.join(map(number, variable.range))}",
        f"  lock-range: {str(lock).lower()}",
    ]


def _terms(variable: Variable, *, scaled_height: bool = False) -> list[str]:
    lines = []
    for name, term in variable.terms.items():
        numbers = (term.start, math.copysign(math.inf, term.direction)) if isinstance(term, Binary) else term.parameters
        numbers += (weight_scaling.HEIGHT,) * scaled_height
        lines.append(f"  term: {name} {type(term).__name__} {' '.join(map(number, numbers))}")
    return lines


def _blocks(system: System) -> list[str]:
    """A block of rules for each implication."""
    methods = {output.name: system.method(output) for output in system.outputs}
    shared = next((method.implication for method in methods.values() if method.integrates), "product")
    used = {name: method.implication if method.integrates else shared for name, method in methods.items()}
    anchor = next(variable.name for variable in system.inputs if variable.terms)
    lines = []
    for implication in dict.fromkeys(used.values()):
        lines += [
            f"RuleBlock: {implication}_implication",
            "  enabled: true",
            f"  conjunction: {_NORMS[system.conjunction]}",
            f"  disjunction: {_NORMS[system.s_norm]}",
            f"  implication: {_NORMS[implication]}",
            "  activation: General",
        ]
        for rule in system.rules:
            if own := tuple(c for c in rule.conclusions if used[c.variable] == implication):
                lines += (f"  rule: {_rule(part, anchor)}" for part in separated(Rule(rule.premise, own, rule.weight)))
    return lines


def _rule(rule: Rule, anchor: str) -> str:
    """A rule's text. One with no conditions asks for any value of the input ``anchor``."""

    def condition(c: Condition, hedges: dict[str, str]) -> str:
        for hedge in c.hedges:
            if hedge not in hedges:
                raise FuzzyError(f"FLL cannot express the hedge {hedge!r} in '{c}', in the rule: {rule}")
        return " ".join([c.variable, "is", *["not"] * c.negated, *(hedges[hedge] for hedge in c.hedges), c.term])

    def clause(node: Clause) -> str:
        parts = (f"({clause(p)})" if isinstance(p, Clause) else condition(p, _HEDGES) for p in node.parts)
        return f" {node.connective} ".join(parts)

    premise = clause(rule.premise) or f"{anchor} is any"
    conclusions = " and ".join(condition(c, _CONCLUSION_HEDGES) for c in rule.conclusions)
    return f"if {premise} then {conclusions}" + ("" if rule.weight == 1 else f" with {number(rule.weight)}")
