"""What FCL calls each shape and operator. Of two words for one thing, the first is the one to write."""

from torchfuzzy.formats.dialects import Shape
from torchfuzzy.spec.shapes import SigmoidDifference

RESOLUTION = 1000
SAMPLING = "starts"
"""jFuzzyLogic samples an output at the left ends of 1,000 equal cells."""

SHAPES = {
    "TRIAN": Shape("Triangle", (0, 1, 2)),
    "TRAPE": Shape("Trapezoid", (0, 1, 2, 3)),
    "GAUSS": Shape("Gaussian", (0, 1)),
    "GAUSS2": Shape("GaussianProduct", (0, 1, 2, 3)),
    "GBELL": Shape("Bell", (2, 0, 1)),
    "SIGM": Shape("Sigmoid", (1, 0)),
    "DSIGM": Shape("SigmoidDifference", (1, 0, 2, 3)),
    "COSINE": Shape("Cosine", (1, 0)),  # The file gives half the width.
}
AND = {
    "MIN": "min",
    "PROD": "product",
    "BDIF": "bounded_difference",
    "DMIN": "drastic_product",
    "NIPMIN": "nilpotent_min",
    "HAMACHER": "hamacher_product",
}
OR = {
    "MAX": "max",
    "ASUM": "probor",
    "BSUM": "bounded_sum",
    "DMAX": "drastic_sum",
    "NIPMAX": "nilpotent_max",
    "EINSTEIN": "einstein_sum",
}
OR_OF_AND = dict(zip(AND, OR, strict=True))
"""To name one of a pair is to name both. All are duals but the last, which is jFuzzyLogic's own."""
ACT = {"MIN": "min", "PROD": "product"}
ACCU = {"MAX": "max", "BSUM": "bounded_sum", "NSUM": "bounded_sum", "PROBOR": "probor", "SUM": "sum"}
METHODS = {
    "COG": "centroid",
    "COGS": "center_average",
    "COGF": "center_average",
    "COA": "bisector",
    "LM": "smallest_of_maximum",
    "RM": "largest_of_maximum",
    "MM": "mean_of_maximum",
}
FUNCTIONS = ("ABS", "COS", "EXP", "LN", "LOG", "SIN", "TAN")
_KEYWORDS = (
    "ACCU ACT AND DEFAULT DEFUZZIFY END_DEFUZZIFY END_FUNCTION_BLOCK END_FUZZIFY END_OPTIONS END_RULEBLOCK END_VAR "
    "FUNCTION FUNCTION_BLOCK FUZZIFY IF IS METHOD NC NOT OPTIONS OR RANGE REAL RULE RULEBLOCK SINGLETONS TERM THEN "
    "VAR VAR_INPUT VAR_OUTPUT WITH"
)
RESERVED = {*_KEYWORDS.split(), *SHAPES, *AND, *OR, *ACCU, *METHODS, *FUNCTIONS}


def stays_positive(term: SigmoidDifference) -> bool:
    """Whether the first sigmoid is nowhere more than 1e-4 below the second.

    jFuzzyLogic cuts a negative difference to 0, where this library takes its size. Sigmoids of unequal slope cross
    where both exponents are ``z = a₁ a₂ (c₂ - c₁) / (a₁ - a₂)``, and beyond that differ by less than ``exp(-|z|)``.
    """
    distance = term.right - term.left
    if term.rising * term.falling <= 0 or term.rising * distance < 0:
        return False
    return abs(term.rising * term.falling * distance) >= 9.3 * abs(term.rising - term.falling)
