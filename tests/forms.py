"""One small model for each form of inference."""

import torchfuzzy as fz
from tests.examples import FOOD, SERVICE, tipper
from tests.random_systems import grid, sparse

VERDICT = fz.Variable.categorical("verdict", ["leave", "stay"], default="stay")
VOTES = ["if service is poor and food is rancid then verdict is leave", "if service is good then verdict is stay"]


ADDITIVE = """
    y starts at a base of 20
    if a is at least medium and b is not high then multiply by 1.5
    if b is one of low, high then multiply by 0.8
    a: low 0, medium 3, high 10
    b: low 0, medium 6, high 10
"""


def pruned(model):
    model.active = [index % 3 != 1 for index in range(len(model.active))]
    return model


def grid_and_more():
    system = grid((6, 6), weights=True).build().system
    return fz.Mamdani(system.inputs, system.outputs, [*system.rules, "if x0 is t0 or x1 is not t1 then y0 is t2"])


def chained():
    """The tipper, whose tip is a condition of a mood, which is one of a visit."""
    system = tipper().system
    mood = fz.Variable(
        "mood", (0, 1), {"bad": fz.Constant(0), "good": fz.Linear(0.1, 0, 0)}, defuzzifier="center_average"
    )
    visit = fz.Variable("visit", (0, 9), {"late": fz.Triangle(3, 6, 9), "soon": fz.Triangle(0, 2, 5)})
    more = [
        "if tip is not very mid then mood is bad with 0.5",
        "if tip is high or tip is mid then mood is good",
        "if mood is good and food is delicious then visit is soon",
        "if mood is bad then visit is late",
    ]
    return fz.Mamdani(system.inputs, [*system.outputs, mood, visit], [*system.rules, *more])


SHAPES = {
    "Bell": (4, 2, 3), "Sigmoid": (5, -2), "SigmoidDifference": (3, 2, 4, 7), "SigmoidProduct": (3, 2, -4, 7),
    "GaussianProduct": (4, 1, 6, 0.5), "SShape": (2, 7), "ZShape": (3, 8), "PiShape": (1, 4, 5, 9), "Ramp": (8, 1),
    "Rectangle": (2.5, 6.5), "Concave": (3, 6), "Cosine": (5, 6), "Spike": (6, 9), "Arc": (1, 7), "SemiEllipse": (2, 9),
    "Binary": (4.5, -1), "Discrete": (1, 0, 3, 1, 5, 0.4, 8, 0.9),
}  # fmt: skip
MONOTONIC = ["Ramp", "Sigmoid", "SShape", "ZShape", "Concave", "Arc"]


def of_shapes(inputs, outputs, hedge="", **own):
    """Rule i joins the i-th input shape to the i-th output shape, which may also be a term."""

    def terms(shapes):
        return {f"t{i}": getattr(fz, s)(*SHAPES[s]) if isinstance(s, str) else s for i, s in enumerate(shapes)}

    x, y = fz.Variable("x", (0, 10), terms(inputs)), fz.Variable("y", (0, 10), terms(outputs), **own)
    rules = [f"if x is {hedge} t{i} then y is t{i % len(outputs)} with 0.9" for i in range(len(inputs))]
    return fz.Mamdani([x], [y], rules)


FORMS = {
    "all shapes": lambda: of_shapes(list(SHAPES), list(SHAPES)[::-1], "not very", resolution=50, implication="product"),
    "bisector": lambda: of_shapes(["Bell", "Ramp"], ["Cosine", "SShape"], defuzzifier="bisector", lock=True),
    "maximum": lambda: of_shapes(["Bell", "Ramp"], ["Cosine", "SShape"], defuzzifier="mean_of_maximum", resolution=99),
    "tsukamoto": lambda: of_shapes(["Bell"] * 6, MONOTONIC, "somewhat", defuzzifier="tsukamoto"),
    "sugeno": lambda: of_shapes(["Bell", "Spike"], [fz.Linear(0.5, 1), fz.Constant(3)], defuzzifier="weighted_sum"),
    "layer": lambda: fz.MamdaniLayer(5, 3, 8),
    "pruned layer": lambda: pruned(fz.MamdaniLayer(5, 1, 8)),
    "tipper": lambda: tipper(train_weights=True),
    "grid and more": lambda: pruned(grid_and_more()),
    "grid, average": grid((6, 5), conjunction="einstein", defuzzifier="center_average", outputs=(3, 4)).build,
    "scaled chain": grid((3, 3), conjunction="product", implication="product").build,
    "breakpoints": sparse(8, output_shape="trapezoid", layout="deep", outputs=(3,)).build,
    "scaled breakpoints": sparse(8, output_shape="triangle", layout="deep", outputs=(3,), implication="product").build,
    "quadrature": sparse(8, conjunction="product", outputs=(3,)).build,
    "sum": sparse(8, output_shape="triangle", layout="overhang", aggregation="sum").build,
    "probabilistic sum": sparse(8, aggregation="probor", outputs=(3,)).build,
    "scaled sum": sparse(8, implication="product", aggregation="sum", outputs=(3,)).build,
    "long rules": grid((2,) * 5, conjunction="einstein", defuzzifier="center_average").build,
    "votes": lambda: pruned(fz.Mamdani([SERVICE, FOOD], [VERDICT], VOTES * 2, fallback=0.5)),
    "large grid": grid((5, 5, 5, 5)).build,
    "gaussians": sparse(8, input_shape="gaussian", conjunction="product", logic=False, layout="even").build,
    "many curves": sparse(20, output_shape="gaussian", outputs=(7,)).build,
    "alpha-cuts": sparse(8, defuzzifier="largest_of_maximum", outputs=(3,)).build,
    "straight bisector": grid((7, 7), defuzzifier="bisector").build,
    "additive": lambda: fz.from_text(ADDITIVE).float(),
    "chained": chained,
    "softmax": lambda: fz.Mamdani([SERVICE, FOOD], [VERDICT], VOTES, defuzzifier="softmax"),
}
