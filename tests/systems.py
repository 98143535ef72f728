"""The catalogue of seeded systems that inference is tested on. A name says what its system exercises."""

from itertools import cycle, product

import numpy as np

from tests.random_systems import SHAPES, System, grid, near_grid, sparse

CONJUNCTIONS = ("min", "product", "einstein")
CENTROIDS = [
    {"implication": implication, "aggregation": aggregation}
    for implication, aggregation in product(("min", "product"), ("max", "sum"))
]
AVERAGES = [{"defuzzifier": "center_average", "aggregation": aggregation} for aggregation in ("max", "sum")]
CHANGES = ("moved_input", "moved_output", "or", "not", "duplicate", "conflict", "left_out", "input_twice")


def catalogue() -> dict[str, System]:
    systems: dict[str, System] = {}

    def add(label, make, first, operators=None, **options):
        system = make(first, len(systems), **(operators or {}), **options)
        method = system.implication if system.defuzzifier == "centroid" else "average"
        systems[f"{label}-{system.conjunction}-{method}-{system.aggregation}"] = system

    conjunctions = cycle(CONJUNCTIONS)
    add("grid_2x7", grid, (7, 7))
    add("grid_4x3", grid, (3, 3, 3, 3))
    add("grid_1x2", grid, (2,), outputs=(2,))
    add("grid_two_outputs", grid, (3, 4), outputs=(3, 5), weights=True)
    add("grid_scattered_output", grid, (3, 4), layout="loose")
    add("grid_pruned", grid, (4, 3, 4), keep=0.2)
    for conjunction, operators in product(CONJUNCTIONS, CENTROIDS + AVERAGES):
        operators = operators | {"conjunction": conjunction}
        add("grid_uneven", grid, (3, 4, 2), operators, even=False, layout="uneven", weights=True)
        add("sparse_two_outputs", sparse, 9, operators, outputs=(4, 3))
    for operators in CENTROIDS + AVERAGES:
        add(
            "grid_pruned_uneven",
            grid,
            (5, 4),
            operators,
            even=False,
            keep=0.3,
            conjunction=next(conjunctions),
        )
        add("sparse_gaps", sparse, 3, operators, input_shape="triangle", logic=False, outputs=(3, 2))
    for change, operators in product(CHANGES, [CENTROIDS[0], AVERAGES[0]]):
        add(f"near_grid_{change}", near_grid, change, operators, conjunction=next(conjunctions))
    for shape, conjunction in product(SHAPES, CONJUNCTIONS):
        add(f"inputs_{shape}", sparse, 8, input_shape=shape, conjunction=conjunction, layout="uneven")
    for operators in (CENTROIDS[0], AVERAGES[1]):
        options = {"input_shape": "gaussian", "conjunction": "product", "logic": False}
        add("inputs_gaussian_plain", sparse, 8, operators, **options)
    others = cycle(CENTROIDS[1:])
    for shape, layout in product((*SHAPES, "mixed"), ("loose", "deep", "nested", "overhang")):
        for operators in (CENTROIDS[0], next(others)):
            add(f"outputs_{shape}_{layout}", sparse, 8, operators, output_shape=shape, layout=layout)
    add("one_rule", sparse, 1, outputs=(1,), output_shape="trapezoid")
    add("many_rules", sparse, 120, sizes=(5, 4, 6, 3, 5), outputs=(7,))
    add("many_output_terms", sparse, 30, outputs=(14,), output_shape="trapezoid")
    return systems


def probes(system: System, rows: int = 150) -> np.ndarray:
    """Random rows, some out of range, and then rows that sit exactly on the terms' corners."""
    rng = np.random.default_rng(1)
    corners = [[number for term in variable.terms.values() for number in term.numbers] for variable in system.inputs]
    exact = np.stack([rng.choice(numbers, rows // 3) for numbers in corners], axis=1)
    return np.concatenate([system.sample(rows, margin=0.05), exact])


def has_straight_outputs(system: System) -> bool:
    shapes = {term.shape for variable in system.outputs for term in variable.terms.values()}
    return system.defuzzifier == "center_average" or "gaussian" not in shapes


SYSTEMS = catalogue()
