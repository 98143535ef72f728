"""Finding gaps, dead rules and conflicts in a rule base."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from torchfuzzy.analysis.model import Model, rules_for
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.spec import Clause, Condition, Polygon, System, Variable
from torchfuzzy.spec.names import number_text, rounded

_MAX_NUMBERS = 2**24

type Truth = Callable[[Sequence[Variable], Sequence[Condition], Tensor], Tensor]


@dataclass(frozen=True)
class Finding:
    """A ``kind`` of flaw (``"gap"``, ``"dead rule"``, ``"conflict"``, ``"empty term"``), and the rules at fault."""

    kind: str
    message: str
    rules: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


def _probes(variable: Variable) -> list[float]:
    """One value for each stretch of the range in which no term starts or stops, and each such point."""
    if variable.is_categorical:
        return [term.middle for term in variable.terms.values()]
    low, high = variable.range
    marks = {x for t in variable.terms.values() for x in (t.corners if isinstance(t, Polygon) else (t.middle,))}
    points = sorted({low, high} | {mark for mark in marks if low < mark < high})
    return [(left + right) / 2 for left, right in pairwise(points)] + points


def _value(variable: Variable, value: float) -> str:
    names = (name for name, term in variable.terms.items() if variable.is_categorical and term.middle == value)
    return next(names, number_text(rounded(value, variable.span)))


def _gaps(model: Model, system: System, probes: list[list[float]]) -> Iterator[Finding]:
    axes = [torch.tensor(values, dtype=torch.float64) for values in probes]
    limit = max(256, min(2**17, _MAX_NUMBERS // max(len(system.rules), len(axes))))
    if math.prod(map(len, axes)) <= limit:
        rows = torch.cartesian_prod(*axes).reshape(-1, len(axes))
    else:
        generator = torch.Generator().manual_seed(0)
        rows = torch.stack([axis[torch.randint(len(axis), (limit,), generator=generator)] for axis in axes], 1)
    fires: Tensor = model.firing(on_device(rows, model.device), normalize=True).cpu() > 0
    for output in system.outputs:
        if output.is_categorical and (system.fallback or system.defuzzifier == "softmax"):
            continue
        if system.method(output).defuzzifier == "additive":
            continue
        own = torch.from_numpy(rules_for(system, output))
        for row in rows[~fires[:, own].any(1)][:1].tolist():
            pairs = zip(system.inputs, row, strict=True)
            place = ", ".join(f"{v.name} = {_value(v, value)}" for v, value in pairs)
            result = "is NaN. Add a rule, or give it a default"
            if output.default is not None:
                result = f"takes its default, {_value(output, output.default)}"
            yield Finding("gap", f"No rule sets {output.name} at {place}, for example. There it {result}.")


def _can_hold(system: System, probes: list[list[float]], truth: Truth) -> dict[Condition, int]:
    """For each condition, the probes of its input at which it is above zero, as the bits of a number."""
    chained = system.chained
    named = dict.fromkeys(condition for rule in system.rules for condition in rule.conditions)
    conditions = [c for c in named if (c.variable, c.term) not in chained]
    size = max(map(len, probes))
    rows = torch.tensor([(values * size)[:size] for values in probes], dtype=torch.float64).T
    above = (truth(system.inputs, conditions, rows) > 0).T.numpy()
    holds = {condition: int.from_bytes(row.tobytes()) for condition, row in zip(conditions, above, strict=True)}
    # One on an output may hold anywhere, if some rule concludes its term.
    return holds | {c: -bool(chained[c.variable, c.term] or not c.is_plain) for c in named if c not in holds}


def _is_possible(part: Condition | Clause, holds: dict[Condition, int]) -> bool:
    if isinstance(part, Condition):
        return bool(holds[part])
    if part.connective == "or":
        return any(_is_possible(inner, holds) for inner in part.parts)
    shared: dict[str, int] = {}
    for inner in part.parts:
        if isinstance(inner, Condition):
            shared[inner.variable] = shared.get(inner.variable, -1) & holds[inner]
    return all(shared.values()) and all(_is_possible(inner, holds) for inner in part.parts)


def _meaning(part: Condition | Clause) -> object:
    if isinstance(part, Condition):
        return part
    return part.connective if len(part.parts) > 1 else "and", frozenset(map(_meaning, part.parts))


def _conflicts(system: System) -> Iterator[Finding]:
    first: dict[tuple[object, str], tuple[int, str]] = {}
    for index, rule in enumerate(system.rules):
        for conclusion in rule.conclusions if rule.premise.parts and rule.weight else ():
            if conclusion.relation:  # Effects add up.
                continue
            key = _meaning(rule.premise), conclusion.variable
            other, term = first.setdefault(key, (index, conclusion.term))
            if other != index and term != conclusion.term:
                message = (
                    f"Rules {other + 1} and {index + 1} both start 'if {rule.premise}', but set "
                    f"{conclusion.variable} to {term} and to {conclusion.term}."
                )
                yield Finding("conflict", message, (other, index))


@torch.no_grad()
def validate(model: Model, truth: Truth, empty_terms: Mapping[tuple[str, str], str]) -> list[Finding]:
    """Check every combination of the inputs' stretches for gaps, or a seeded sample if there are too many.

    Args:
        model: Any model.
        truth: Gives the truth of conditions, ``(rows, conditions)``, for rows of the variables.
        empty_terms: A message for each output and term that has no area.
    """
    system = model.system
    probes = [_probes(variable) for variable in system.inputs]
    findings = list(_gaps(model, system, probes))
    holds = _can_hold(system, probes, truth)
    for index, rule in enumerate(system.rules):
        if not rule.is_start and not (rule.weight and _is_possible(rule.premise, holds)):
            why = "no input in range meets its conditions" if rule.weight else "its weight is 0"
            findings.append(Finding("dead rule", f"Rule {index + 1} ({rule}) never fires: {why}.", (index,)))
    for key, message in empty_terms.items():
        rules = tuple(index for index, rule in enumerate(system.rules) if Condition(*key) in rule.conclusions)
        findings.append(Finding("empty term", message, rules))
    return findings + list(_conflicts(system))
