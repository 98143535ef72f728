"""Output terms that hold nothing within their range, so that a rule which concludes one gives no answer."""

from functools import partial

import torch

from torchfuzzy.functional.families import family_named
from torchfuzzy.inference.constants import floats
from torchfuzzy.inference.parameters.axes import inner_range
from torchfuzzy.inference.parameters.bank import Key, TermBank, family
from torchfuzzy.inference.parameters.groups import TermGroup
from torchfuzzy.spec import System

_LEAST_AREA = 1e-25


def empty_terms(system: System) -> list[Key]:
    """The concluded terms with no area in range; under a maximum, those that are nowhere above 0 in it."""
    concluded = {(c.variable, c.term) for rule in system.rules for c in rule.conclusions if not c.negated}
    found = []
    for output in system.outputs:
        method = system.method(output)
        if not method.integrates:
            continue
        bank = TermBank([output], fenced=[True])
        values = bank.values(torch.zeros_like(bank.decoder.start))
        by_family: dict[str, list[Key]] = {}
        for key in filter(concluded.__contains__, bank.all_keys):
            by_family.setdefault(family(bank.term(key)), []).append(key)
        low, high = inner_range(output)
        for name, keys in by_family.items():
            numbers = TermGroup(bank, keys)(values)
            curve = partial(family_named(name).membership, parameters=numbers.unsqueeze(1))
            ends = floats([[low], [high]]).expand(-1, len(keys))
            landmarks = family_named(name).landmarks(numbers).reshape(-1, len(keys))
            cuts = torch.cat([landmarks, ends]).clamp(low, high).sort(0).values
            size = (curve((cuts[1:] + cuts[:-1]) / 2) * cuts.diff(dim=0)).sum(0)
            if method.defuzzifier.endswith("maximum"):
                size = size + curve(cuts).sum(0)
            found += [key for key, area in zip(keys, size.tolist(), strict=True) if area < _LEAST_AREA]
    return found


def describe_empty(system: System, key: Key) -> str:
    """What is wrong with such a term, and the remedy."""
    output = next(output for output in system.outputs if output.name == key[0])
    return (
        f"{key[1]!r} of {key[0]!r}, {output.terms[key[1]]}, has no area within the range {output.range}, so a rule "
        "that concludes it gives no answer. Widen the term or the range, or use defuzzifier='center_average'."
    )
