"""The names of the operators."""

from typing import NamedTuple

DUALS = {
    "min": "max",
    "product": "probor",
    "einstein": "einstein_sum",
    "bounded_difference": "bounded_sum",
    "drastic_product": "drastic_sum",
    "hamacher_product": "hamacher_sum",
    "nilpotent_min": "nilpotent_max",
}
INTEGRATING = ("centroid", "bisector", "mean_of_maximum", "smallest_of_maximum", "largest_of_maximum")
WEIGHTED = ("center_average", "weighted_sum", "tsukamoto")
VOTING = ("vote", "softmax")
OPERATORS = {
    "conjunction": tuple(DUALS),
    "disjunction": (*DUALS.values(), "sum"),
    "implication": tuple(DUALS),
    "aggregation": (*DUALS.values(), "sum"),
    "defuzzifier": (*INTEGRATING, *WEIGHTED, *VOTING),
}


class Method(NamedTuple):
    """The operators that give one output."""

    implication: str
    aggregation: str
    defuzzifier: str

    @property
    def integrates(self) -> bool:
        """Whether the output comes from the area of its terms, and not from their centres alone."""
        return self.defuzzifier in INTEGRATING
