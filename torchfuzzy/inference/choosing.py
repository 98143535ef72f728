"""The one place that picks the forms of inference, from a system's structure.

With ``fast`` unset, only the general forms are picked.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from torchfuzzy.errors import check_choice
from torchfuzzy.functional.defuzzifiers import DEFUZZIFIERS
from torchfuzzy.functional.norms import S_NORMS, T_NORMS
from torchfuzzy.inference.defuzzifiers.adaptive import Adaptive
from torchfuzzy.inference.defuzzifiers.additive import Additive
from torchfuzzy.inference.defuzzifiers.average import Averages
from torchfuzzy.inference.defuzzifiers.base import Defuzzifier, Output
from torchfuzzy.inference.defuzzifiers.faces import MAX_FACE_TERMS, CorrectedSamples, Faces
from torchfuzzy.inference.defuzzifiers.maxima import MAXIMA, AlphaCuts, has_alpha_cuts
from torchfuzzy.inference.defuzzifiers.sampled import NEAR_SUMS, Sampled
from torchfuzzy.inference.defuzzifiers.straight.bisector import SlabBisector
from torchfuzzy.inference.defuzzifiers.straight.breakpoints import Breakpoints, corners_of, overlapping_pairs
from torchfuzzy.inference.defuzzifiers.straight.cells import Cells
from torchfuzzy.inference.defuzzifiers.straight.chain import ClippedChain, ScaledChain, is_chain
from torchfuzzy.inference.defuzzifiers.straight.slabs import Slabs, SummedSlabs
from torchfuzzy.inference.defuzzifiers.votes import Votes
from torchfuzzy.inference.defuzzifiers.weighted import Weighted
from torchfuzzy.inference.firing.clauses import Clauses
from torchfuzzy.inference.firing.conditions import has_tail
from torchfuzzy.inference.firing.dense import DenseFiring, Scaling
from torchfuzzy.inference.firing.gaussians import GaussianRules
from torchfuzzy.inference.firing.grid import GridFiring, find_grid
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.spec import System
from torchfuzzy.spec.operators import VOTING, WEIGHTED

_LONG_RULE = 4
"""Products of more conditions than this are taken as logarithms, so that they cannot underflow."""


def check_operators(settings: Mapping[str, Any]) -> None:
    """Refuse an operator among ``settings`` that has no formula."""
    known = {
        "conjunction": tuple(T_NORMS),
        "disjunction": tuple(S_NORMS),
        "implication": tuple(T_NORMS),
        "aggregation": tuple(S_NORMS),
        "defuzzifier": (*DEFUZZIFIERS, *WEIGHTED, *VOTING),
    }
    for setting, names in known.items():
        if settings.get(setting) is not None:
            check_choice(setting, str(settings[setting]), names)


def can_underflow(system: System, bank: TermBank, chosen: Sequence[int], scaling: Scaling) -> bool:
    """Whether the ``chosen`` rules must be taken as logarithms: they are long, or their far tails count."""
    rules = [system.rules[index] for index in chosen]
    if system.conjunction in ("product", "einstein") and any(len(rule.conditions) > _LONG_RULE for rule in rules):
        return True
    conditions = {condition for rule in rules for condition in rule.conditions}
    return scaling is not Scaling.DEPENDENT and any(has_tail(bank, condition) for condition in conditions)


def choose_dense(
    system: System, bank: TermBank, chosen: Sequence[int], groups: Sequence[list[int]], scaling: Scaling, *, fast: bool
) -> DenseFiring:
    """The form that evaluates each of the ``chosen`` rules."""
    rules = [system.rules[index] for index in chosen]
    if fast and system.conjunction == "product" and GaussianRules.suits(bank, rules):
        return DenseFiring(GaussianRules(bank, rules), chosen, groups, scaling)
    logs = can_underflow(system, bank, chosen, scaling)
    return DenseFiring(Clauses(bank, rules, system.conjunction, system.s_norm, logs=logs), chosen, groups, scaling)


def choose_firing(
    system: System, bank: TermBank, chosen: Sequence[int], groups: Sequence[list[int]], scaling: Scaling, *, fast: bool
) -> list[GridFiring | DenseFiring]:
    """The forms that share the ``chosen`` rules: a grid for those that make one, and a dense form for the rest."""
    layout = find_grid(system, bank) if fast else None
    if layout is None or any(has_tail(bank, c) for index in chosen for c in system.rules[index].conditions):
        return [choose_dense(system, bank, chosen, groups, scaling, fast=fast)]
    grid = GridFiring(system, bank, layout, groups)
    others = [index for index in chosen if index not in grid.rules]
    return [grid, choose_dense(system, bank, others, groups, Scaling.DEPENDENT, fast=fast)] if others else [grid]


def _is_straight(output: Output) -> bool:
    """Whether plain terms with straight edges are to be integrated exactly."""
    return len(corners_of(output)) == len(output.rules_of) and output.is_plain and not output.variable.resolution


def _exact_centroid(output: Output, *, fast: bool) -> Defuzzifier | None:
    """The form for straight edges under the usual operators, unless too many terms overlap."""
    implication, aggregation, _ = output.method
    is_usual = implication in ("min", "product") and aggregation in ("max", "sum")
    if not is_usual or not _is_straight(output):
        return None
    if aggregation == "sum":
        return SummedSlabs(output)
    if fast and is_chain(output):
        return ClippedChain(output) if implication == "min" else ScaledChain(output)
    if overlapping_pairs(output) is None:
        return None
    if not fast:
        return Breakpoints(output)
    return Slabs(output) if implication == "min" else Cells(output)


def _of_output_set(output: Output, *, fast: bool) -> Defuzzifier:
    implication, aggregation, defuzzifier = output.method
    has_resolution = bool(output.variable.resolution)
    is_usual_bisector = output.method == ("min", "max", "bisector") and _is_straight(output)
    if fast and is_usual_bisector and overlapping_pairs(output) is not None:
        return SlabBisector(output)
    if defuzzifier in ("bisector", *MAXIMA) and not has_resolution:
        has_cuts = all(has_alpha_cuts(output.bank.term(key)) for key in output.rules_of)
        is_direct = defuzzifier in MAXIMA and aggregation == "max" and not any(c.negated for _, c in output.conclusions)
        return AlphaCuts(output) if fast and has_cuts and is_direct else Adaptive(output)
    if defuzzifier != "centroid":
        return Sampled(output)
    if (T_NORMS[implication].is_abrupt or aggregation == "nilpotent_max") and not has_resolution:
        return Adaptive(output)
    if exact := _exact_centroid(output, fast=fast):
        return exact
    if fast and implication == "min":
        if aggregation in NEAR_SUMS and not has_resolution:
            return CorrectedSamples(output)
        if aggregation in ("max", "sum"):
            faces = Faces(output)
            return faces if aggregation == "sum" or len(faces.groups) <= MAX_FACE_TERMS else Sampled(output)
    return Sampled(output)


def choose_defuzzifiers(outputs: Sequence[Output], inputs: TermBank, *, fast: bool) -> list[Defuzzifier]:
    """A form for each output. Those that are averages share one."""
    forms: list[Defuzzifier] = []
    averages: dict[bool, list[Output]] = {}
    for output in outputs:
        is_by_area = output.method == ("product", "sum", "centroid") and not output.variable.resolution
        is_average = output.is_plain and (is_by_area or output.method.defuzzifier == "center_average")
        if output.variable.is_categorical:
            forms.append(Votes(output, inputs))
        elif output.method.defuzzifier == "additive":
            forms.append(Additive(output))
        elif is_average or not output.conclusions:
            averages.setdefault(is_by_area and bool(output.conclusions), []).append(output)
        elif not output.method.integrates:
            forms.append(Weighted(output))
        else:
            forms.append(_of_output_set(output, fast=fast))
    return forms + [Averages(members, by_area=by_area) for by_area, members in averages.items()]
