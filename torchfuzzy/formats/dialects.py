"""What MATLAB's ``.fis`` and fuzzylite's FLL call each shape, operator and hedge.

Every table maps a file's word to this library's. Where two words mean the same, the first is the one to write.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    """A term's class, and where a file keeps its numbers: ``term.parameters[i]`` is ``written[order[i]]``.

    Without an ``order``, any count of numbers is taken as it stands.
    """

    name: str
    order: tuple[int, ...] | None


def _in_order(name: str, count: int) -> Shape:
    return Shape(name, tuple(range(count)))


_PARAMETERS = {
    1: "Constant",
    2: "Gaussian Sigmoid SShape ZShape Ramp Rectangle Arc SemiEllipse Concave Cosine Spike Binary",
    3: "Triangle Bell",
    4: "Trapezoid SigmoidDifference SigmoidProduct GaussianProduct PiShape",
}
FLL_SHAPES = {name: _in_order(name, count) for count, names in _PARAMETERS.items() for name in names.split()} | {
    "Discrete": Shape("Discrete", None),
    "Linear": Shape("Linear", None),
}
FLL_T_NORMS = {
    "Minimum": "min",
    "AlgebraicProduct": "product",
    "EinsteinProduct": "einstein",
    "BoundedDifference": "bounded_difference",
    "DrasticProduct": "drastic_product",
    "HamacherProduct": "hamacher_product",
    "NilpotentMinimum": "nilpotent_min",
}
FLL_S_NORMS = {
    "Maximum": "max",
    "AlgebraicSum": "probor",
    "EinsteinSum": "einstein_sum",
    "BoundedSum": "bounded_sum",
    "DrasticSum": "drastic_sum",
    "HamacherSum": "hamacher_sum",
    "NilpotentMaximum": "nilpotent_max",
    "UnboundedSum": "sum",
    "NormalizedSum": "bounded_sum",  # (a + b) / max(1, a + b)
}
FLL_DEFUZZIFIERS = {
    "Centroid": "centroid",
    "Bisector": "bisector",
    "MeanOfMaximum": "mean_of_maximum",
    "SmallestOfMaximum": "smallest_of_maximum",
    "LargestOfMaximum": "largest_of_maximum",
    "WeightedAverage": "center_average",  # "WeightedAverage Tsukamoto" is "tsukamoto".
    "WeightedSum": "weighted_sum",
}
FLL_ENGINE = "Engine: torchfuzzy"
FLL_FIRST_TOP = "# The mean of the maximum takes the first top, as in fuzzylite 6."
"""In a file that this library wrote, it takes every top unless this comment is there."""
FLL_HEDGES = {name: name for name in ("very", "somewhat", "extremely", "seldom", "not")}
"""In a conclusion, fuzzylite's ``not`` acts on the firing strength, and is the hedge ``complement``."""
FLL_RESOLUTION = 100
"""The midpoints that fuzzylite 6 samples where a file gives no number."""
FLL_CUTOFF = 1e-6
"""fuzzylite 6 ignores a rule that fires less than this."""

MATLAB_SHAPES = {
    "trimf": FLL_SHAPES["Triangle"],
    "trapmf": FLL_SHAPES["Trapezoid"],
    "gaussmf": Shape("Gaussian", (1, 0)),
    "gauss2mf": Shape("GaussianProduct", (1, 0, 3, 2)),
    "gbellmf": Shape("Bell", (2, 0, 1)),
    "sigmf": Shape("Sigmoid", (1, 0)),
    "dsigmf": Shape("SigmoidDifference", (1, 0, 2, 3)),
    "psigmf": Shape("SigmoidProduct", (1, 0, 2, 3)),
    "smf": FLL_SHAPES["SShape"],
    "zmf": FLL_SHAPES["ZShape"],
    "pimf": FLL_SHAPES["PiShape"],
    "linsmf": FLL_SHAPES["Ramp"],  # Only a ramp that rises.
    "linzmf": Shape("Ramp", (1, 0)),  # Only a ramp that falls.
    "constant": FLL_SHAPES["Constant"],
    "linear": FLL_SHAPES["Linear"],
}
MATLAB_T_NORMS = {"min": "min", "prod": "product"}
MATLAB_S_NORMS = {"max": "max", "probor": "probor", "sum": "sum"}
MATLAB_RESOLUTION = 101
"""The points that MATLAB samples, both ends included."""

FIS_DIALECTS = ("matlab", "octave", "fuzzylite")
# The FIS tables add to MATLAB's the words that only fuzzylite or Octave reads.
FIS_SHAPES = MATLAB_SHAPES | {
    "rampmf": FLL_SHAPES["Ramp"],
    "rectmf": FLL_SHAPES["Rectangle"],
    "concavemf": FLL_SHAPES["Concave"],
    "cosinemf": FLL_SHAPES["Cosine"],
    "spikemf": FLL_SHAPES["Spike"],
    "binarymf": FLL_SHAPES["Binary"],
    "discretemf": FLL_SHAPES["Discrete"],
}
FIS_T_NORMS = MATLAB_T_NORMS | {
    "einstein_product": "einstein",
    "bounded_difference": "bounded_difference",
    "drastic_product": "drastic_product",
    "hamacher_product": "hamacher_product",
    "nilpotent_minimum": "nilpotent_min",
    "algebraic_product": "product",
}
FIS_S_NORMS = MATLAB_S_NORMS | {
    "einstein_sum": "einstein_sum",
    "bounded_sum": "bounded_sum",
    "drastic_sum": "drastic_sum",
    "hamacher_sum": "hamacher_sum",
    "nilpotent_maximum": "nilpotent_max",
    "algebraic_sum": "probor",
    "normalized_sum": "bounded_sum",
}
FIS_DEFUZZIFIERS = {
    "centroid": "centroid",
    "bisector": "bisector",
    "mom": "mean_of_maximum",
    "som": "smallest_of_maximum",
    "lom": "largest_of_maximum",
    "wtaver": "center_average",
    "wtsum": "weighted_sum",
}
FIS_HEDGES: dict[int, tuple[str, ...]] = {
    0: (),
    1: ("seldom",),
    5: ("somewhat",),
    20: ("very",),
    30: ("extremely",),
    40: ("very", "very"),
}
"""Hedges by the hundredths of a rule's index, as fuzzylite writes them. In Octave, 30 is ``cubed``."""
FIS_ANY = 99
