"""How strongly a system's rules fire on seeded rows, from which a writer learns what its file must provide for."""

from collections.abc import Iterator
from functools import lru_cache, reduce

import torch
from torch import Tensor

from torchfuzzy.formats.lowering import membership
from torchfuzzy.functional.hedges import HEDGES
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Polygon

ROWS = 1000
type Columns = dict[str, Tensor]


def uniform_rows(system: System, reach: float = 0.0) -> Columns:
    """Uniform values of each input, with a sixth of them on the two ends, where terms are weakest.

    Unclamped inputs go ``reach`` ranges past each end.
    """
    generator = torch.Generator().manual_seed(0)
    columns = {}
    for variable in system.inputs:
        draws = torch.rand(ROWS, generator=generator, dtype=torch.float64, device="cpu")
        shares = (1.2 * draws - 0.1).clamp(0, 1)
        margin = 0 if variable.clamp else reach * variable.span
        low, high = variable.range
        columns[variable.name] = (low - margin) * (1 - shares) + (high + margin) * shares
    return columns


def corner_rows(system: System) -> Columns:
    """Rows in which every value is an end of its range or a corner of a term. A gap may be just one such row."""
    generator = torch.Generator().manual_seed(0)
    columns = {}
    for variable in system.inputs:
        corners = [corner for term in variable.terms.values() if isinstance(term, Polygon) for corner in term.corners]
        places = torch.tensor([*variable.range, *corners], dtype=torch.float64, device="cpu")
        places = places.clamp(*variable.range).unique()
        columns[variable.name] = places[torch.randint(len(places), (ROWS,), generator=generator, device="cpu")]
    return columns


def _hedged(condition: Condition, value: Tensor) -> Tensor:
    for hedge in reversed(condition.hedges):
        value = HEDGES[hedge](value)
    return value


class SampledFiring:
    """A system's premises on ``ROWS`` rows."""

    def __init__(self, system: System, columns: Columns) -> None:
        self.system = system
        self.columns = columns
        self.chained = system.chained
        self.terms = {variable.name: variable.terms for variable in system.inputs}
        self.norms = {"and": NORMS[system.conjunction], "or": NORMS[system.s_norm]}
        self.degree = lru_cache(maxsize=4096)(self._degree)

    def strengths(self) -> Iterator[tuple[Rule, Tensor]]:
        """Each rule with its strength on each row."""
        for rule in self.system.rules:
            yield rule, rule.weight * self._truth(rule.premise)

    def firing(self, cutoff: float = 0.0) -> Columns:
        """For each output, the sum of its rules' strengths on each row, less those below ``cutoff``."""
        totals = {output.name: torch.zeros(ROWS, dtype=torch.float64, device="cpu") for output in self.system.outputs}
        for rule, strength in self.strengths():
            for conclusion in rule.conclusions:
                totals[conclusion.variable] += strength.where(strength >= cutoff, 0.0)
        return totals

    def _concluded(self, name: str, term: str) -> Tensor:
        """How strongly the rules conclude an output's term."""
        output = next(output for output in self.system.outputs if output.name == name)
        aggregate = NORMS[self.system.method(output).aggregation].pair
        value = torch.zeros(ROWS, dtype=torch.float64, device="cpu")
        for place, conclusion in self.chained[name, term]:
            rule = self.system.rules[place]
            value = aggregate(value, _hedged(conclusion, rule.weight * self._truth(rule.premise)))
        return value.clamp_max(1.0)

    def _degree(self, condition: Condition) -> Tensor:
        if condition.variable in self.terms:
            value = membership(self.terms[condition.variable][condition.term], self.columns[condition.variable])
        else:
            value = self._concluded(condition.variable, condition.term)
        value = _hedged(condition, value)
        return 1 - value if condition.negated else value

    def _truth(self, node: Clause | Condition) -> Tensor:
        if isinstance(node, Condition):
            return self.degree(node)
        if not node.parts:
            return torch.ones(ROWS, dtype=torch.float64, device="cpu")
        return reduce(self.norms[node.connective].pair, map(self._truth, node.parts))


def outputs_with_gaps(system: System) -> set[str]:
    """The outputs for which some row within the ranges was found to fire no rule."""
    found: set[str] = set()
    for columns in (uniform_rows(system), corner_rows(system)):
        firing = SampledFiring(system, columns).firing()
        found.update(name for name, total in firing.items() if not total.all())
    return found
