"""The sets that an output's rules conclude."""

from collections.abc import Sequence

from torch import Tensor

from torchfuzzy.nn.bank import Key
from torchfuzzy.nn.heads import Conclusions, above
from torchfuzzy.nn.hedging import Hedging
from torchfuzzy.nn.static import Static
from torchfuzzy.spec import Condition, Variable
from torchfuzzy.spec.operators import Method


class ConcludedSets(Static):
    """Under max aggregation a *group* is all the rules of one term. Otherwise each conclusion is a group of its own."""

    def __init__(self, method: Method, variable: Variable, found: Conclusions, order: Sequence[Key]) -> None:
        by_term = method.aggregation == "max" and not any(c.hedges for _, c in found)
        rank = {key: place for place, key in enumerate(order)}
        merged: dict[object, tuple[Condition, list[int]]] = {}
        for place, (rule, conclusion) in enumerate(sorted(found, key=lambda e: rank[e[1].variable, e[1].term])):
            merged.setdefault(conclusion if by_term else place, (conclusion, []))[1].append(rule)
        self.conclusions = [conclusion for conclusion, _ in merged.values()]
        self.groups = [rules for _, rules in merged.values()]
        self.cutoff = variable.cutoff
        self.hedging = Hedging([c.hedges for c in self.conclusions])
        self.scaling = "matters" if self.cutoff or self.hedging.kinds else "fades"

    def levels(self, strengths: Tensor) -> Tensor:
        """The groups' strengths after the cutoff and the hedges."""
        return self.hedging(above(self.cutoff, strengths))
