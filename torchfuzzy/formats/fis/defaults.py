"""Making an output give its default where no rule fires.

There MATLAB gives the middle of the range. Octave gives NaN for a Mamdani output, and stops at a Sugeno one.
"""

from dataclasses import replace

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats import dialects, probing
from torchfuzzy.formats.fis.flattening import USE_FLL
from torchfuzzy.formats.lowering import ALWAYS, number, with_term
from torchfuzzy.spec.operators import Method
from torchfuzzy.spec.rules import Condition, Rule
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Constant, Term, Triangle
from torchfuzzy.spec.variable import Variable

_FAINT = 1e-200  # the weight of a rule that shows only where no other fires


def with_defaults(system: System, method: Method, dialect: str, notes: list[str]) -> System:
    """The system with a range or a rule that gives each default, for MATLAB and Octave."""
    outputs = []
    rules = list(system.rules)
    answered = {c.variable for rule in rules if not rule.premise.parts and rule.weight for c in rule.conclusions}
    with_gaps = probing.outputs_with_gaps(system)
    for output in system.outputs:
        _check_lock(output, method)
        if output.name not in answered:
            has_gaps = dialect == "octave" or output.name in with_gaps
            default = _default(output, method, dialect, notes)
            if default and method.defuzzifier == "weighted_sum" and output.name in with_gaps:
                _check_for_octave(output, dialect, notes)
            if default is not None and not method.integrates:
                output = _centred(output, default)
            if default is not None and (term := _default_term(output, default, method, has_gaps, notes)):
                output, name = with_term(output, "default", term)
                weight = 1 if method.defuzzifier == "weighted_sum" else _FAINT
                rules.append(Rule(ALWAYS, (Condition(output.name, name),), weight))
        outputs.append(output)
    return replace(system, outputs=tuple(outputs), rules=tuple(rules))


def _check_lock(output: Variable, method: Method) -> None:
    low, high = output.range
    within = all(isinstance(term, Constant) and low <= term.value <= high for term in output.terms.values())
    if output.lock and not (method.integrates or (within and method.defuzzifier == "center_average")):
        raise FuzzyError(f"MATLAB's .fis file cannot clamp the output {output.name!r} to its range. {USE_FLL}")


def _middle(output: Variable) -> float:
    return sum(output.range) / 2


def _check_for_octave(output: Variable, dialect: str, notes: list[str]) -> None:
    """No rule gives a weighted sum a default other than 0, and Octave does not take the middle of the range."""
    problem = f"Octave stops where no rule fires for the weighted sum {output.name!r}, unless its default is 0."
    if dialect == "octave":
        raise FuzzyError(f"{problem} {USE_FLL}")
    notes.append(problem)


def _default(output: Variable, method: Method, dialect: str, notes: list[str]) -> float | None:
    """What the file is to give where no rule fires, or ``None`` to leave that to the tool."""
    low, high = output.range
    if output.default is None and dialect == "octave" and method.integrates:
        return None
    if output.default is None and dialect == "octave" and method.defuzzifier == "weighted_sum":
        notes.append(f"Where no rule fires, {output.name!r} is 0, and not NaN.")
        return 0.0
    if output.default is None:
        notes.append(f"Where no rule fires, {output.name!r} is the middle of its range, and not NaN.")
        return None if method.integrates else _middle(output)
    return min(max(output.default, low), high) if output.lock else output.default


def _centred(output: Variable, default: float) -> Variable:
    if default == _middle(output):
        return output
    reach = max(default - output.range[0], output.range[1] - default)
    return replace(output, range=(default - reach, default + reach))


def _default_term(output: Variable, default: float, method: Method, has_gaps: bool, notes: list[str]) -> Term | None:
    """The conclusion of a rule that always fires, where the default takes one."""
    if method.defuzzifier == "weighted_sum":
        return Constant(0) if has_gaps and default == 0 else None
    if not method.integrates:
        return Constant(default) if has_gaps else None
    possible = output.range[0] <= default <= output.range[1] and method.implication in ("min", "product")
    is_middle = default == _middle(output)
    if is_middle and not (has_gaps and possible):
        return None
    if not possible:
        raise FuzzyError(f"This .fis file cannot hold the default of {output.name!r}, {default:g}. {USE_FLL}")
    step = output.span / (dialects.MATLAB_RESOLUTION - 1)
    if (method.implication, method.defuzzifier) != ("product", "centroid"):  # only they weigh two samples unequally
        step *= 0.51
        if not is_middle:
            notes.append(f"Where no rule fires, {output.name!r} is the sample nearest to {number(default)}.")
    return Triangle(default - step, default, default + step)
