"""Writing ``.fis`` files, for MATLAB, Octave or fuzzylite."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.formats import dialects, fuzzylite6, weight_scaling
from torchfuzzy.formats.draft import has_linear_terms
from torchfuzzy.formats.fis import octave
from torchfuzzy.formats.fis.defaults import with_defaults
from torchfuzzy.formats.fis.flattening import USE_FLL, flat_rules
from torchfuzzy.formats.fis.saturation import unclamped
from torchfuzzy.formats.fis.shapes import as_polygon, far_edges, slanted
from torchfuzzy.formats.lowering import OperatorNames, check_samples, lowered, number, renamed, with_term
from torchfuzzy.limits import MAX_FILE_BYTES
from torchfuzzy.spec.operators import Method
from torchfuzzy.spec.partitions import partition_peaks
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.shapes import Binary, Linear
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Constant, Trapezoid
from torchfuzzy.spec.variable import Variable

_TITLE = "A .fis file"
_NORMS = OperatorNames(_TITLE, dialects.FIS_T_NORMS | dialects.FIS_S_NORMS)
_OCTAVE_NORMS = OperatorNames(_TITLE, dialects.FIS_T_NORMS | dialects.FIS_S_NORMS, probor="algebraic_sum")
_DEFUZZIFIERS = OperatorNames(_TITLE, dialects.FIS_DEFUZZIFIERS, tsukamoto="wtaver")
_HEDGES = {hedges: code for code, hedges in dialects.FIS_HEDGES.items()}
_OCTAVE_HEDGES = {(): 0, ("somewhat",): 5, ("very",): 20, ("cubed",): 30, ("very", "very"): 40}
_USE_DIALECT = "Write an .fll file, or a .fis for fuzzylite with dialect='fuzzylite' (--dialect fuzzylite)."


def dumps(
    system: System, *, dialect: str = "matlab", fill: bool = True, fallback: bool = True, floor: bool = True
) -> str:
    """The text of a ``.fis`` file that predicts as ``system`` does, or a ``FuzzyError`` that says why there is none.

    Args:
        system: What to write.
        dialect: ``"matlab"``, which Octave mostly runs too; ``"octave"``, which adds hedges and Octave's name for
            ``probor``; or ``"fuzzylite"``, which adds hedges, more shapes and Tsukamoto outputs.
        fill: ``False`` leaves out the values that stand in for missing inputs, which the format cannot hold.
        fallback: ``False`` leaves out a classifier's fallback to the nearest rule, likewise.
        floor: ``False`` leaves out an additive output's floor for MATLAB and Octave, which cannot hold it.
    """
    check_choice("dialect", dialect, dialects.FIS_DIALECTS)
    system.check_unchained("A .fis file")
    matlab = dialect != "fuzzylite"
    notes: list[str] = []
    partitions = {v.name for v in system.inputs if partition_peaks(v)} if system.is_additive else set()
    floors = {output.name for output in system.outputs if output.floor is not None}
    system = lowered(system, notes, fill=fill, fallback=fallback)
    if matlab:
        outputs = (_without_floor(v, notes, is_wanted=floor) if v.name in floors else v for v in system.outputs)
        system = replace(system, outputs=tuple(outputs))
    method = _one_method(system, matlab)
    _check_sampling(system, method, matlab, notes)
    system = _with_small_weights(system)
    system = replace(system, rules=tuple(flat_rules(system, method, matlab)))
    system = unclamped(system, method, notes)
    is_scaled = False
    if matlab:
        system = _with_common_operators(system, method)
        system = _with_two_rules(with_defaults(system, method, dialect, notes), method)
        _check_for_matlab(system, method, dialect, notes)
    else:
        _check_for_fuzzylite(system, method)
        is_scaled = fuzzylite6.needs_weight_scaling(system, notes, rounds_weights=True)
    _check_size(system)
    system = _with_conditions(system)
    if matlab:
        system = replace(system, inputs=tuple(_far_range(v) if v.name in partitions else v for v in system.inputs))
    system = renamed(system, _spell if matlab else fuzzylite6.spell, notes)
    if is_scaled:
        system = weight_scaling.scaled_up(system)

    lines = [] if matlab else ["#Code automatically generated for fuzzylite 6.0."]
    lines += (f"{'%' if matlab else '#'} Note: {note}" for note in notes)
    lines += _head(system, method, dialect)
    for place, variable in enumerate(system.inputs, start=1):
        lines += ["", f"[Input{place}]", *_axis(variable), *_terms(variable, len(system.inputs), matlab)]
    for place, variable in enumerate(system.outputs, start=1):
        lines += ["", f"[Output{place}]", *_axis(variable)]
        if not matlab:
            lines += _fuzzylite_settings(variable)
        lines += _terms(variable, len(system.inputs), matlab, scaled_height=is_scaled and method.integrates)
    return "\n".join([*lines, "", "[Rules]", *_rows(system, dialect), ""])


def _spell(name: str) -> str:
    """``name`` without the marks at which a reader splits a line. Octave splits at a space too."""
    words = "".join(c if c.isprintable() else " " for c in name).split()
    return re.sub(r"['%#=:,\[\]]", "_", "_".join(words)) or "unnamed"


def _without_floor(output: Variable, notes: list[str], *, is_wanted: bool) -> Variable:
    """An output without the lock that stands for its floor."""
    if not output.lock:
        return output
    floor = number(output.range[0])
    if is_wanted:
        raise FuzzyError(
            f"MATLAB and Octave cannot keep {output.name!r} from falling below {floor}, as the model does. "
            f"To export without that floor, give floor=False. To keep it: {_USE_DIALECT}"
        )
    notes.append(f"Raise {output.name!r} to {floor} afterwards, where it is lower.")
    return replace(output, lock=False)


def _check_sampling(system: System, method: Method, matlab: bool, notes: list[str]) -> None:
    points, sampling = (dialects.MATLAB_RESOLUTION, "ends") if matlab else (dialects.FLL_RESOLUTION, "midpoints")
    for output in system.outputs:
        if method.integrates and (output.resolution, output.sampling) != (points, sampling):
            check_samples(system, output, points, sampling, USE_FLL)
            notes.append(f"{output.name!r} is sampled at the tool's own {points} points, so it differs a little.")


def _check_for_matlab(system: System, method: Method, dialect: str, notes: list[str]) -> None:
    """Refuse what the dialect's own tool gets wrong, and note what a user of either must know."""
    obstacle = next(octave.obstacles(system, method), None)
    operators = dict.fromkeys(octave.used_operators(system, method))
    notes += (f"Rules that fire below {v.cutoff:g} count for {v.name!r} here." for v in system.outputs if v.cutoff)
    if dialect == "octave":
        if obstacle:
            raise FuzzyError(f"{obstacle} {USE_FLL}")
        return
    if obstacle:
        notes.append(f"This file is not for Octave. {obstacle}")
    elif "probor" in operators:
        notes.append("Octave has no probor. For Octave, export with dialect='octave' (--dialect octave).")
    for name in (_NORMS[operator] for operator in operators):
        if name not in dialects.MATLAB_T_NORMS | dialects.MATLAB_S_NORMS:
            notes.append(f"MATLAB has no built-in {name}, so it needs a function of that name on its path.")


def _check_for_fuzzylite(system: System, method: Method) -> None:
    fuzzylite6.check_terms(system)
    for output in system.outputs:
        is_value = {isinstance(term, Constant | Linear) for term in output.terms.values()}
        if method.defuzzifier == "tsukamoto" and len(is_value) > 1:
            raise FuzzyError(f"A .fis file cannot mix values with Tsukamoto terms, as {output.name!r} does. {USE_FLL}")


def _head(system: System, method: Method, dialect: str) -> list[str]:
    norms = _OCTAVE_NORMS if dialect == "octave" else _NORMS
    kind = "mamdani" if method.integrates else "tsukamoto" if method.defuzzifier == "tsukamoto" else "sugeno"
    return [
        "[System]",
        "Name='torchfuzzy'",
        f"Type='{kind}'",
        f"Version={'6.0' if dialect == 'fuzzylite' else '2.0'}",
        f"NumInputs={len(system.inputs)}",
        f"NumOutputs={len(system.outputs)}",
        f"NumRules={len(system.rules)}",
        f"AndMethod='{norms[system.conjunction]}'",
        f"OrMethod='{norms[system.s_norm]}'",
        f"ImpMethod='{norms[method.implication]}'",
        f"AggMethod='{norms[method.aggregation]}'",
        f"DefuzzMethod='{_DEFUZZIFIERS[method.defuzzifier]}'",
    ]


def _one_method(system: System, matlab: bool) -> Method:
    methods = {v.name: system.method(v) for v in system.outputs}
    methods = {name: m if m.integrates else m._replace(implication="product") for name, m in methods.items()}
    (first, method), *others = methods.items()
    for name, other in others:
        if other != method:
            raise FuzzyError(
                f"A .fis file has one set of operators for all outputs, but {first!r} has {', '.join(method)} "
                f"and {name!r} has {', '.join(other)}. {USE_FLL}"
            )
    if matlab and method.defuzzifier == "tsukamoto":
        raise FuzzyError(f"MATLAB has no Tsukamoto outputs, such as {first!r}. {_USE_DIALECT}")
    return method


def _with_small_weights(system: System) -> System:
    """Divides an output's weights by the largest, if that is above 1. A weighted sum's terms make up for it."""
    if all(rule.weight <= 1 for rule in system.rules):
        return system
    scales = {output.name: 1.0 for output in system.outputs}
    outputs = []
    for rule in system.rules:
        for c in rule.conclusions:
            scales[c.variable] = max(scales[c.variable], rule.weight)
    hedged = {c.variable for rule in system.rules for c in rule.conclusions if c.hedges}
    for output in system.outputs:
        scale = scales[output.name]
        if scale > 1 and (output.defuzzifier == "tsukamoto" or output.name in hedged):
            raise FuzzyError(f"A .fis file has no weights above 1, and those of {output.name!r} cannot be rescaled.")
        if output.defuzzifier == "weighted_sum":
            terms = {name: type(t)(*(n * scale for n in t.parameters)) for name, t in output.terms.items()}
            output = replace(output, terms=terms)
        outputs.append(output)
    rules = [
        Rule(rule.premise, tuple(c for c in rule.conclusions if scales[c.variable] == scale), rule.weight / scale)
        for rule in system.rules
        for scale in dict.fromkeys(scales[c.variable] for c in rule.conclusions)
    ]
    return replace(system, outputs=tuple(outputs), rules=tuple(rules))


def _with_common_operators(system: System, method: Method) -> System:
    """The system with min or max for a rare operator that joins no conditions, since a tool may still call it."""
    kept = {*dialects.MATLAB_T_NORMS.values(), *dialects.MATLAB_S_NORMS.values()}
    kept.update(octave.used_operators(system, method))
    if system.conjunction in kept and system.s_norm in kept:
        return system
    conjunction = system.conjunction if system.conjunction in kept else "min"
    disjunction = system.s_norm if system.s_norm in kept else "max"
    return replace(system, conjunction=conjunction, disjunction=disjunction)


def _with_two_rules(system: System, method: Method) -> System:
    """Octave aggregates a Mamdani system's only rule along the wrong axis, so it gets a twin of no weight."""
    if method.integrates and len(system.rules) == 1:
        return replace(system, rules=(*system.rules, replace(system.rules[0], weight=0)))
    return system


def _check_size(system: System) -> None:
    if 2 * len(system.rules) * len(system.inputs + system.outputs) > MAX_FILE_BYTES:
        raise FuzzyError(
            f"With an index for every variable in every rule, the file is over the limit of {MAX_FILE_BYTES >> 20} MB. "
            f"{USE_FLL}"
        )


def _with_conditions(system: System) -> System:
    """MATLAB needs a condition in each rule and a term in each input, so some get the term ``always``."""
    rules = list(system.rules)
    inputs = list(system.inputs)
    anchor = next((place for place, variable in enumerate(inputs) if variable.terms), 0)
    for place, variable in enumerate(system.inputs):
        if not variable.terms or (place == anchor and not all(rule.premise.parts for rule in rules)):
            rise, fall = far_edges(variable)
            inputs[place], name = with_term(variable, "always", Trapezoid(*rise, *fall))
            if place == anchor:
                always = Clause("and", (Condition(variable.name, name),))
                rules = [rule if rule.premise.parts else replace(rule, premise=always) for rule in rules]
    return replace(system, inputs=tuple(inputs), rules=tuple(rules))


def _far_range(variable: Variable) -> Variable:
    """The input with a range as long as its shoulders.

    Octave refuses a row outside a range, and a learned range ends at the outer peaks.
    """
    rise, fall = far_edges(variable)
    return replace(variable, range=(rise[1], fall[0]))


def _axis(variable: Variable) -> Iterator[str]:
    yield f"Name='{variable.name}'"
    yield f"Range=[{' '.join(map(number, variable.range))}]"


def _fuzzylite_settings(output: Variable) -> Iterator[str]:
    if output.default is not None:
        yield f"Default={number(output.default)}"
    if output.lock:
        yield "LockRange=1"


def _terms(variable: Variable, inputs: int, matlab: bool, *, scaled_height: bool = False) -> Iterator[str]:
    yield f"NumMFs={len(variable.terms)}"
    shapes: Mapping[str, dialects.Shape] = dialects.MATLAB_SHAPES if matlab else dialects.FIS_SHAPES
    words = {shape.name: word for word, shape in shapes.items() if word not in ("linsmf", "linzmf")}
    is_linear = has_linear_terms(variable)
    for place, (name, term) in enumerate(variable.terms.items(), start=1):
        if is_linear and isinstance(term, Constant):  # MATLAB wants one kind in an output
            term = Linear(*[0.0] * inputs, term.value)
        elif matlab:
            term = slanted(as_polygon(term, variable), variable)
        elif isinstance(term, Binary):
            term = as_polygon(term, variable)
        if (kind := type(term).__name__) not in words:
            fix = _USE_DIALECT if any(kind == shape.name for shape in dialects.FIS_SHAPES.values()) else USE_FLL
            raise FuzzyError(f"This .fis file cannot hold a {kind}, such as {name!r} of {variable.name!r}. {fix}")
        order = shapes[words[kind]].order or range(len(term.parameters))
        numbers = [value for _, value in sorted(zip(order, term.parameters, strict=True))]
        numbers += [weight_scaling.HEIGHT] * scaled_height
        yield f"MF{place}='{name}':'{words[kind]}',[{' '.join(map(number, numbers))}]"


def _rows(system: System, dialect: str) -> Iterator[str]:
    codes = _OCTAVE_HEDGES if dialect == "octave" else _HEDGES
    places = {v.name: {name: at for at, name in enumerate(v.terms, start=1)} for v in system.inputs + system.outputs}

    def index(c: Condition, concluded: bool) -> str:
        negative = c.negated
        hedges = c.hedges
        if hedges and dialect == "matlab":
            raise FuzzyError(f"MATLAB has no hedges, as in '{c}'. {_USE_DIALECT} Octave has some: dialect='octave'.")
        if hedges and concluded and dialect == "octave":
            raise FuzzyError(f"Octave gives a hedge in a conclusion another meaning, as in '{c}'. {_USE_DIALECT}")
        if concluded and dialect == "fuzzylite":
            if c.negated:
                raise FuzzyError(f"fuzzylite's .fis cannot negate a conclusion's term, as in '{c}'. {USE_FLL}")
            negative = hedges[:1] == ("complement",)
            hedges = hedges[negative:]
        if hedges not in codes:
            raise FuzzyError(f"A .fis file has no code for the hedges in '{c}'. {USE_FLL}")
        fraction = f".{codes[hedges]:02}" if hedges else ""
        return f"{'-' * negative}{places[c.variable][c.term]}{fraction}"

    blank_inputs, blank_outputs = ({v.name: "0" for v in side} for side in (system.inputs, system.outputs))
    for rule in system.rules:
        conditions = blank_inputs | {c.variable: index(c, False) for c in rule.conditions}
        conclusions = blank_outputs | {c.variable: index(c, True) for c in rule.conclusions}
        indices = f"{' '.join(conditions.values())}, {' '.join(conclusions.values())}"
        yield f"{indices} ({number(rule.weight)}) : {1 if rule.premise.connective == 'and' else 2}"
