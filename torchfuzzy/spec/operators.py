"""The names of the operators. Their formulas, and so the list of valid names, are in ``functional``."""

from typing import NamedTuple

SETTINGS = ("conjunction", "disjunction", "implication", "aggregation", "defuzzifier")
INTEGRATING = ("centroid", "bisector", "mean_of_maximum", "smallest_of_maximum", "largest_of_maximum")
"""The defuzzifiers of an output set that other tools know too."""
FIRST_MAXIMUM = "mean_of_first_maximum"
"""What fuzzylite calls the mean of the maximum. It works on samples alone."""
WEIGHTED = ("center_average", "singleton_centroid", "weighted_sum", "tsukamoto", "additive")
VOTING = ("vote", "softmax")

_DUALS = {
    "min": "max",
    "product": "probor",
    "einstein": "einstein_sum",
    "bounded_difference": "bounded_sum",
    "drastic_product": "drastic_sum",
    "hamacher_product": "hamacher_sum",
    "nilpotent_min": "nilpotent_max",
}


def dual_name(t_norm: str) -> str:
    """The name of a t-norm's dual: its customary one, or else ``<t_norm>_dual``."""
    return _DUALS.get(t_norm, f"{t_norm}_dual")


class Method(NamedTuple):
    """The operators that give one output."""

    implication: str
    aggregation: str
    defuzzifier: str

    @property
    def integrates(self) -> bool:
        """Whether the output comes from the area of its terms, and not from their centres alone."""
        return self.defuzzifier not in WEIGHTED + VOTING
