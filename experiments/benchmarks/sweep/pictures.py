"""The plots, drawn to pixels."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from experiments.benchmarks.sweep.catalogue import cells
from experiments.benchmarks.sweep.results import Result, race
from torchfuzzy import plot


def _drawn(draw: Callable[[], object]) -> None:
    draw()
    plt.gcf().canvas.draw()
    plt.close("all")


def plots(_: Path) -> Iterator[Result]:
    plt.switch_backend("agg")
    image = {"a 50 × 50 `imshow`": partial(_drawn, partial(plt.imshow, np.eye(50)))}
    for sizes, rows in (((4, 3), 200), ((6, 5, 6, 6), 500_000)):
        system = cells(sizes, conjunction="product", defuzzifier="center_average")
        model = system.build()
        data = pd.DataFrame(system.sample(rows), columns=model.input_names)
        calls = {plot.terms: ("x0", data), plot.response: ("x0", data), plot.surface: ("x0", "x1", data)}
        calls |= {plot.rule_viewer: (data.iloc[0],), plot.contributions: (data.iloc[0],)}
        for function, arguments in (calls | {plot.rule_matrix: (), plot.similarity_matrix: ()}).items():
            work = f"`{function.__name__}`; {len(system.rules):,} rules, {rows:,} rows"
            yield race("plot", work, partial(_drawn, partial(function, model, *arguments)), image)
