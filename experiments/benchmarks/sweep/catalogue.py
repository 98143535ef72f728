"""The seeded systems and tables of the sweep."""

from functools import partial

import numpy as np
import pandas as pd

from tests.random_systems import grid, sparse

SEED = 9
some = partial(sparse, seed=SEED, weights=False)
cells = partial(grid, seed=SEED)
SYSTEMS = {
    "3 rules, 1 input": some(3, sizes=(3,), logic=False),
    "40 rules, or and not": some(40, sizes=(4, 3, 5, 4)),
    "200 rules, 500 inputs": some(200, sizes=(3,) * 500),
    "10,000 rules": cells((10,) * 4),
    "Uneven, pruned grid": cells((6, 4, 5), even=False, keep=0.6, layout="uneven"),
    "Gaussians": some(12, input_shape="gaussian", output_shape="gaussian"),
    "Overlapping trapezoids": some(12, input_shape="trapezoid", output_shape="trapezoid", layout="deep"),
    "Product, straight edges": some(12, output_shape="triangle", implication="product"),
    "Product, mixed terms": some(12, implication="product"),
    "Sum": some(12, aggregation="sum"),
    "Probabilistic sum": some(12, aggregation="probor"),
    "Centre average": cells((5, 4), conjunction="product", defuzzifier="center_average"),
    "Bisector": cells((5, 4), defuzzifier="bisector"),
    "Mean of maximum": cells((5, 4), defuzzifier="mean_of_maximum"),
    "Smallest of maximum": some(12, defuzzifier="smallest_of_maximum"),
    "Largest of maximum": some(12, output_shape="trapezoid", defuzzifier="largest_of_maximum"),
}


def simulated(rows: int, columns: int, classes: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Uniform inputs, and a noisy target with a bump and an interaction; or that target cut into ``classes``."""
    rng = np.random.default_rng(SEED)
    x = rng.uniform(-1, 1, (rows, columns)).round(4)
    y = np.cos(3 * x[:, 0]) + 2 * x[:, 1] * x[:, -1] + np.abs(x[:, -2]) + rng.normal(0, 0.2, rows)
    y = pd.qcut(y, classes, labels=False) if classes else y.round(4)
    return pd.DataFrame(x).add_prefix("x"), pd.Series(y, name="y")
