"""Writing ``.fis`` files, for MATLAB or in fuzzylite's dialect."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.formats import dialects
from torchfuzzy.formats.draft import has_linear_terms
from torchfuzzy.formats.fis.flattening import USE_FLL, flat_rules
from torchfuzzy.formats.lowering import ALWAYS, degrees, inverted, lowered, number, renamed, with_term
from torchfuzzy.limits import MAX_FILE_BYTES
from torchfuzzy.spec.operators import Method
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.shapes import Binary, Linear, Ramp, Rectangle
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Constant, Polygon, Term, Trapezoid, Triangle
from torchfuzzy.spec.variable import Variable

_NORMS = inverted(dialects.FIS_T_NORMS | dialects.FIS_S_NORMS)
_DEFUZZIFIERS = inverted(dialects.FIS_DEFUZZIFIERS) | {"tsukamoto": "wtaver"}
_HEDGES = {hedges: code for code, hedges in dialects.FIS_HEDGES.items()}
_FAR = 1000  # how many ranges a shoulder reaches past the range's end
_FAINT = 1e-30  # the weight of a rule that shows only where no other fires
_USE_DIALECT = "Write an .fll file, or a .fis for fuzzylite with dialect='fuzzylite' (--dialect fuzzylite)."


def dumps(system: System, *, dialect: str = "matlab", fill: bool = True, fallback: bool = True) -> str:
    """The text of a ``.fis`` file that predicts as ``system`` does, or a ``FuzzyError`` that says why there is none.

    Args:
        system: What to write.
        dialect: ``"matlab"``, or ``"fuzzylite"``, which adds hedges, more shapes and Tsukamoto outputs.
        fill: ``False`` leaves out the values that stand in for missing inputs, which the format cannot hold.
        fallback: ``False`` leaves out a classifier's fallback to the nearest rule, likewise.
    """
    check_choice("dialect", dialect, ("matlab", "fuzzylite"))
    matlab = dialect == "matlab"
    notes: list[str] = []
    system = lowered(system, notes, fill=fill, fallback=fallback)
    method = _one_method(system, matlab)
    is_linear = any(map(has_linear_terms, system.outputs))
    system = replace(system, inputs=tuple(_unclamped(variable, is_linear, notes) for variable in system.inputs))
    system = _with_defaults(system, matlab, notes)
    system = _with_flat_rules(_with_small_weights(system), method, matlab)
    system = renamed(system, _spell, notes)
    operators = {
        "AndMethod": _NORMS[system.conjunction],
        "OrMethod": _NORMS[system.s_norm],
        "ImpMethod": _NORMS[method.implication],
        "AggMethod": _NORMS[method.aggregation],
    }
    if matlab:
        own = dialects.MATLAB_T_NORMS | dialects.MATLAB_S_NORMS
        for name in dict.fromkeys(name for name in operators.values() if name not in own):
            notes.append(f"MATLAB has no built-in {name}, so it needs a function of that name on its path.")
    points = dialects.MATLAB_RESOLUTION if matlab else dialects.FLL_RESOLUTION
    for output in system.outputs:
        if method.integrates and (output.resolution, output.sampling) != (points, "ends" if matlab else "midpoints"):
            notes.append(f"{output.name!r} is sampled at the tool's own {points} points, so it differs a little.")
    kind = "mamdani" if method.integrates else "tsukamoto" if method.defuzzifier == "tsukamoto" else "sugeno"
    lines = [] if matlab else ["#Code automatically generated for fuzzylite 6.0."]
    lines += [
        *(f"{'%' if matlab else '#'} Note: {note}" for note in notes),
        "[System]",
        "Name='torchfuzzy'",
        f"Type='{kind}'",
        f"Version={'2.0' if matlab else '6.0'}",
        f"NumInputs={len(system.inputs)}",
        f"NumOutputs={len(system.outputs)}",
        f"NumRules={len(system.rules)}",
        *(f"{key}='{name}'" for key, name in operators.items()),
        f"DefuzzMethod='{_DEFUZZIFIERS[method.defuzzifier]}'",
    ]
    for side, variables in (("Input", system.inputs), ("Output", system.outputs)):
        for place, variable in enumerate(variables, start=1):
            lines += ["", f"[{side}{place}]", *_variable(variable, len(system.inputs), matlab)]
    return "\n".join([*lines, "", "[Rules]", *_rows(system, matlab), ""])


def _spell(name: str) -> str:
    return re.sub(r"['%#=:,\[\]]", "_", "".join(c if c.isprintable() else " " for c in name)).strip() or "unnamed"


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


def _beyond(variable: Variable, *points: float) -> tuple[float, float]:
    reach = _FAR * variable.span
    return min((variable.range[0], *points)) - reach, max((variable.range[1], *points)) + reach


def _as_polygon(term: Term, variable: Variable) -> Term:
    """A trapezoid for each straight shape that not every MATLAB has."""
    if isinstance(term, Rectangle):
        return Trapezoid(*sorted(term.parameters * 2))
    if isinstance(term, Binary):
        start, end, rises = term.start, term.start, term.direction > 0
    elif isinstance(term, Ramp) and term.start != term.end:
        start, end, rises = term.start, term.end, term.start < term.end
    else:
        return term
    left, right = _beyond(variable, start, end)
    return Trapezoid(start, end, right, right) if rises else Trapezoid(left, left, end, start)


def _unclamped(variable: Variable, is_linear: bool, notes: list[str]) -> Variable:
    """A clamped input with its shoulders widened, so that they stay level outside the range."""
    if not variable.clamp:
        return variable
    (low, high), terms = variable.range, dict(variable.terms)
    for name, term in variable.terms.items():
        if isinstance(term, Polygon):
            (a, b, c, d), (left, right) = term.corners, _beyond(variable, *term.corners)
            rise, fall = (left, left) if b <= low <= c else (a, b), (right, right) if b <= high <= c else (c, d)
            if (*rise, *fall) != term.corners:
                terms[name] = Trapezoid(*rise, *fall)
    steps = [variable.span * share for share in (0, 0.01, 0.1, 0.3, 1, 10)]
    sides = [low - step for step in steps], [high + step for step in steps]
    curves = [degrees(term, side) for term in terms.values() for side in sides]
    if is_linear or any(max(curve) - min(curve) > 1e-12 for curve in curves):
        notes.append(f"Clamp {variable.name!r} to [{number(low)}, {number(high)}] beforehand.")
    return replace(variable, terms=terms, clamp=False)


def _with_defaults(system: System, matlab: bool, notes: list[str]) -> System:
    """Makes each output give its default where no rule fires, although MATLAB gives the middle of the range."""
    outputs, rules = [], list(system.rules)
    answered = {c.variable for rule in rules if not rule.premise.parts and rule.weight for c in rule.conclusions}
    for output in system.outputs:
        (low, high), default, method = output.range, output.default, system.method(output)
        within = all(isinstance(t, Constant) and low <= t.value <= high for t in output.terms.values())
        if output.lock and not (method.integrates or (within and method.defuzzifier == "center_average")):
            raise FuzzyError(f"A .fis file cannot clamp the output {output.name!r} to its range. {USE_FLL}")
        if output.lock and default is not None:
            default = min(max(default, low), high)
        if output.name in answered or (matlab and default == (low + high) / 2):
            pass
        elif default is None:
            if matlab:
                notes.append(f"Where no rule fires, {output.name!r} is the middle of its range, and not NaN.")
        elif matlab and not method.integrates:
            reach = max(default - low, high - default)
            output = replace(output, range=(default - reach, default + reach))
        elif matlab and low <= default <= high and method.implication in ("min", "product"):
            step = output.span / (dialects.MATLAB_RESOLUTION - 1)
            if method[::2] != ("product", "centroid"):  # only that pair can weigh two samples unequally
                step *= 0.51
                notes.append(f"Where no rule fires, {output.name!r} is the sample nearest to {number(default)}.")
            output, name = with_term(output, "default", Triangle(default - step, default, default + step))
            rules.append(Rule(ALWAYS, (Condition(output.name, name),), _FAINT))
        elif method.defuzzifier == "weighted_sum" and default == 0:
            output, name = with_term(output, "default", Constant(0))
            rules.append(Rule(ALWAYS, (Condition(output.name, name),)))
        else:
            raise FuzzyError(f"This .fis file cannot hold the default of {output.name!r}, {default:g}. {USE_FLL}")
        outputs.append(output)
    return replace(system, outputs=tuple(outputs), rules=tuple(rules))


def _with_small_weights(system: System) -> System:
    """Divides an output's weights by the largest, if that is above 1. A weighted sum's terms make up for it."""
    if all(rule.weight <= 1 for rule in system.rules):
        return system
    scales, outputs = {output.name: 1.0 for output in system.outputs}, []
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


def _with_flat_rules(system: System, method: Method, matlab: bool) -> System:
    """Flattens every rule. MATLAB needs a condition in each rule and a term in each input, so some get ``always``."""
    rules = flat_rules(system, method, matlab)
    if 2 * len(rules) * len(system.inputs + system.outputs) > MAX_FILE_BYTES:
        raise FuzzyError(
            f"With an index for every variable in every rule, the file is over the limit of {MAX_FILE_BYTES >> 20} MB. "
            f"{USE_FLL}"
        )
    inputs = list(system.inputs)
    anchor = next((place for place, variable in enumerate(inputs) if variable.terms), 0)
    for place, variable in enumerate(system.inputs):
        if not variable.terms or (place == anchor and not all(rule.premise.parts for rule in rules)):
            inputs[place], name = with_term(variable, "always", Trapezoid(*sorted(_beyond(variable) * 2)))
            if place == anchor:
                always = Clause("and", (Condition(variable.name, name),))
                rules = [rule if rule.premise.parts else replace(rule, premise=always) for rule in rules]
    return replace(system, inputs=tuple(inputs), rules=tuple(rules))


def _variable(variable: Variable, inputs: int, matlab: bool) -> Iterator[str]:
    yield f"Name='{variable.name}'"
    yield f"Range=[{' '.join(map(number, variable.range))}]"
    yield f"NumMFs={len(variable.terms)}"
    shapes: Mapping[str, dialects.Shape] = dialects.MATLAB_SHAPES if matlab else dialects.FIS_SHAPES
    words = {shape.name: word for word, shape in shapes.items() if word not in ("linsmf", "linzmf")}
    is_linear = has_linear_terms(variable)
    for place, (name, term) in enumerate(variable.terms.items(), start=1):
        if is_linear and isinstance(term, Constant):  # MATLAB wants one kind in an output
            term = Linear(*[0.0] * inputs, term.value)
        elif matlab or isinstance(term, Binary):
            term = _as_polygon(term, variable)
        if (kind := type(term).__name__) not in words:
            fix = _USE_DIALECT if any(kind == shape.name for shape in dialects.FIS_SHAPES.values()) else USE_FLL
            raise FuzzyError(f"This .fis file cannot hold a {kind}, such as {name!r} of {variable.name!r}. {fix}")
        order = shapes[words[kind]].order or range(len(term.parameters))
        numbers = (value for _, value in sorted(zip(order, term.parameters, strict=True)))
        yield f"MF{place}='{name}':'{words[kind]}',[{' '.join(map(number, numbers))}]"


def _rows(system: System, matlab: bool) -> Iterator[str]:
    places = {v.name: {name: at for at, name in enumerate(v.terms, start=1)} for v in system.inputs + system.outputs}

    def index(c: Condition, concluded: bool) -> str:
        negative, hedges = c.negated, c.hedges
        if matlab and hedges:
            raise FuzzyError(f"MATLAB has no hedges, as in '{c}'. {_USE_DIALECT}")
        if concluded and not matlab:
            if c.negated:
                raise FuzzyError(f"fuzzylite's .fis cannot negate a conclusion's term, as in '{c}'. {USE_FLL}")
            negative = hedges[:1] == ("complement",)
            hedges = hedges[negative:]
        if hedges not in _HEDGES:
            raise FuzzyError(f"A .fis file has no code for the hedges in '{c}'. {USE_FLL}")
        fraction = f".{_HEDGES[hedges]:02}" if hedges else ""
        return f"{'-' * negative}{places[c.variable][c.term]}{fraction}"

    blank_inputs, blank_outputs = ({v.name: "0" for v in side} for side in (system.inputs, system.outputs))
    for rule in system.rules:
        conditions = blank_inputs | {c.variable: index(c, False) for c in rule.conditions}
        conclusions = blank_outputs | {c.variable: index(c, True) for c in rule.conclusions}
        indices = f"{' '.join(conditions.values())}, {' '.join(conclusions.values())}"
        yield f"{indices} ({number(rule.weight)}) : {1 if rule.premise.connective == 'and' else 2}"
