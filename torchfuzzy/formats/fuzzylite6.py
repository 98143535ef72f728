"""What a file needs, in either format, for the C++ fuzzylite 6 to give the model's numbers."""

import re
import unicodedata

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats import probing, weight_scaling
from torchfuzzy.formats.dialects import FLL_CUTOFF, FLL_HEDGES
from torchfuzzy.formats.peaks import Peaks
from torchfuzzy.spec.rules import KEYWORDS
from torchfuzzy.spec.shapes import (
    Arc,
    Bell,
    Binary,
    Concave,
    Discrete,
    Linear,
    Ramp,
    Rectangle,
    SemiEllipse,
    Sigmoid,
    SShape,
    ZShape,
)
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Constant, Gaussian, Polygon, Term
from torchfuzzy.spec.variable import Variable

_FUNCTIONS = (  # fuzzylite reads a premise as a formula, in which these are calls
    "abs acos acosh asin asinh atan atan2 atanh ceil cos cosh eq exp fabs floor fmod ge gt le log log10 log1p lt "
    "max min neq pi pow round sin sinh sqrt tan tanh"
)
_RESERVED = {*KEYWORDS, *FLL_HEDGES, "any", *_FUNCTIONS.split()}
_SHORTEST_RANGE = 1e-3
_WITHOUT_CORNERS = (Gaussian, Bell, Sigmoid, Constant, Linear)
_STRAIGHT = (Polygon, Ramp, Rectangle, Binary, Discrete, Constant, Linear)
_VANISHING = ("bounded_difference", "drastic_product", "nilpotent_min")  # they can give 0 for two degrees above 0
_FEW_ROWS = 3  # fewer probe rows than this are taken for chance
_USE_PYFUZZYLITE = "Or save an .fll file for pyfuzzylite alone, with pyfuzzylite=True."


def spell(name: str) -> str:
    """``name`` as one ASCII word that means nothing else in a rule."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    word = re.sub(r"\W+", "_", re.sub(r"(?<!\w)-(?=\d)", "minus ", letters), flags=re.ASCII)
    word = (word if word == name else word.strip("_")) or "unnamed"
    return f"_{word}" if word[0].isdigit() else f"{word}_" if word.lower() in _RESERVED else word


def check_terms(system: System) -> None:
    """Refuse a term that fuzzylite 6 lacks, or for which it gives other numbers."""
    drastic = _drastic_operator(system)
    for variable in system.inputs + system.outputs:
        for name, term in variable.terms.items():
            if problem := _problem(term, variable, drastic):
                raise FuzzyError(
                    f"{name!r} of {variable.name!r} is a {type(term).__name__}, {problem} {_USE_PYFUZZYLITE}"
                )


def _drastic_operator(system: System) -> str | None:
    """An operator that jumps at 0 or 1, if the output sets or an ``or`` depend on one."""
    operators = [name for output in system.outputs for name in system.method(output)[:2]]
    if not all(rule.is_conjunction for rule in system.rules):
        operators.append(system.s_norm)
    return next((name for name in operators if name.startswith("drastic")), None)


def _problem(term: Term, variable: Variable, drastic: str | None) -> str | None:
    if isinstance(term, Arc | SemiEllipse):
        return "which fuzzylite 6 lacks. Use another shape."
    if variable.defuzzifier == "tsukamoto" and isinstance(term, Sigmoid | SShape | ZShape | Concave):
        return "which fuzzylite 6 does not invert as a Tsukamoto output needs. Use a Ramp."
    if drastic and not isinstance(term, _STRAIGHT):
        return f"whose degrees within 1e-6 of 0 or 1 fuzzylite 6 rounds under {drastic!r}. Use straight terms."
    if variable.span < _SHORTEST_RANGE and not isinstance(term, _WITHOUT_CORNERS):
        return (
            f"on a range only {variable.span:g} long, and fuzzylite 6 takes numbers within 1e-6 of a corner as equal. "
            "Use a smaller unit."
        )
    return None


def _checked_peaks(system: System) -> dict[str, Peaks]:
    """The peaks of each output that takes a maximum. Refuses sets that fuzzylite 6 misreads, scaled or not."""
    found = {}
    for output in system.outputs:
        method = system.method(output)
        takes_maximum = method.defuzzifier.endswith("_of_maximum")
        can_vanish = method.integrates and method.implication in _VANISHING
        if not (takes_maximum or can_vanish):
            continue
        peaks = Peaks(system, output)
        gives_nan = method.defuzzifier == "centroid" and output.default is None
        if peaks.empty_rows() >= _FEW_ROWS and not gives_nan:
            raise FuzzyError(
                f"On some rows a rule fires and leaves the set of {output.name!r} empty, and there fuzzylite does "
                "not give the default. Use the implication min or product."
            )
        if method.defuzzifier == "mean_of_maximum" and peaks.split_rows(0.01) >= _FEW_ROWS:
            raise FuzzyError(
                f"The set of {output.name!r} often has separate tops of one height, and the mean of the maximum in "
                f"fuzzylite 6 takes only the first. Use another defuzzifier. {_USE_PYFUZZYLITE}"
            )
        if takes_maximum:
            found[output.name] = peaks
    return found


def needs_weight_scaling(system: System, notes: list[str], *, rounds_weights: bool) -> bool:
    """Whether to scale the weights up in the file. Refuses a system that needs that and does not allow it.

    ``rounds_weights`` says that the format's reader keeps three decimals of a weight.
    """
    weights = [rule.weight for rule in system.rules]
    rounded = rounds_weights and any(round(weight, 3) != weight for weight in weights)
    faint_weight = any(0 < weight < 100 * FLL_CUTOFF for weight in weights)
    affected = _output_losing_firing(system, reach=1, share=1e-5, rows=1) or _output_losing_firing(
        system, reach=0, share=1e-5, rows=1
    )
    peaks = _checked_peaks(system)
    if weight_scaling.can_scale(system):
        blurred = any(tops.blurred_rows(100 * FLL_CUTOFF, 0.001) for tops in peaks.values())
        needed = bool(rounded or faint_weight or affected or blurred)
        notes += [weight_scaling.NOTE] * needed
        return needed
    if name := affected and _output_losing_firing(system, reach=0, share=1e-2, rows=5):
        raise FuzzyError(
            f"fuzzylite 6 ignores rules that fire below 1e-6, which changes {name!r} on rows within the inputs' "
            f"ranges. Widen the input terms, or give the output cutoff=1e-6 to do likewise. {_USE_PYFUZZYLITE}"
        )
    for name, tops in peaks.items():
        if tops.blurred_rows(FLL_CUTOFF, 0.01) >= _FEW_ROWS:
            raise FuzzyError(
                f"fuzzylite 6 takes heights within 1e-6 as equal, which moves the maximum of {name!r}. "
                f"Use the implication min or product, with the aggregation max or sum. {_USE_PYFUZZYLITE}"
            )
    if affected:
        notes.append(f"fuzzylite 6 ignores rules that fire below 1e-6, so {affected!r} differs where all are faint.")
    if rounded:
        notes.append("fuzzylite 6 rounds the weights of a .fis file to its decimals, so run it with -decimals 15.")
    return False


def _output_losing_firing(system: System, *, reach: float, share: float, rows: int) -> str | None:
    """The first output that loses over ``share`` of its firing to the cutoff, on at least so many probe ``rows``."""
    probe = probing.SampledFiring(system, probing.uniform_rows(system, reach))
    whole = probe.firing()
    kept = probe.firing(FLL_CUTOFF)
    for output in system.outputs:
        loses = kept[output.name] < (1 - share) * whole[output.name]
        if not output.cutoff and loses.sum() >= rows:
            return output.name
    return None
