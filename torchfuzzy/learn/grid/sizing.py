"""How many terms each input gets, where a grid may have only so many rules."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations

import torch

from torchfuzzy.learn.grid.scoring import Scorer
from torchfuzzy.learn.partition import MOST_DEFAULT_TERMS, even_partition

type Sizes = tuple[int, ...]

SIZING_ROWS = 4096
FOLDS = 4
ENOUGH_TESTED_ROWS = 1000
LEAST_GAIN = 0.01
"""The share of the held-out error that a step must remove."""

SIZE_POWER = 0.02
"""The error is multiplied by the cells to this power, so twice the cells must remove another 1.4% of it."""


def _changed(sizes: Sizes, columns: tuple[int, ...], step: int) -> Sizes:
    return tuple(size + step * (column in columns) for column, size in enumerate(sizes))


def _single_steps(sizes: Sizes) -> Iterator[Sizes]:
    """One input changes. Two more terms at once find an effect that is a hump."""
    return (_changed(sizes, (column,), step) for column in range(len(sizes)) for step in (1, 2, -1))


def _paired_steps(sizes: Sizes) -> Iterator[Sizes]:
    """Two unused inputs come in, which finds an effect that neither has alone."""
    unused = [column for column, size in enumerate(sizes) if size == 1]
    return (_changed(sizes, pair, 1) for pair in combinations(unused, 2))


def _descended(sizes: Sizes, error: Callable[[Sizes], float]) -> Sizes:
    """Take the best step for as long as one gains enough."""
    while True:
        for steps in (_single_steps, _paired_steps):
            best = min(steps(sizes), key=error, default=sizes)
            if error(best) < (1 - LEAST_GAIN) * error(sizes):
                sizes = best
                break
        else:
            return sizes


def choose_sizes(scorer: Scorer) -> Sizes:
    """The terms for each input whose even partition predicts held-out rows best. An input with 1 is left out.

    ``scorer`` holds the rows, in random order, and says how rules are made. Its own partition is a candidate too.
    """
    counts = range(1, MOST_DEFAULT_TERMS + 1)
    inputs = scorer.x.shape[1]
    centres = scorer.columns.new_full((len(counts), inputs, MOST_DEFAULT_TERMS), math.inf)
    for count in counts:
        even = even_partition(scorer.columns.T, [count] * inputs).centres
        centres[count - 1, :, : even.shape[1]] = even
    fold = torch.arange(len(scorer.x), device=scorer.x.device) % FOLDS
    tests = [fold == index for index in range(FOLDS)]
    tests = tests[: math.ceil(ENOUGH_TESTED_ROWS * FOLDS / len(fold))]

    @cache
    def error(sizes: Sizes) -> float:
        if not all(size in counts for size in sizes) or max(sizes) == 1:
            return math.inf
        chosen = torch.stack([centres[size - 1, column] for column, size in enumerate(sizes)])
        partition = replace(scorer.partition, centres=chosen)
        held_out = sum(scorer.held_out_error(partition, test) for test in tests)
        return held_out * math.prod(sizes) ** SIZE_POWER

    plain = tuple(scorer.partition.sizes)
    if len(fold) < 2 * FOLDS:
        return plain
    return min(_descended((1,) * inputs, error), plain, key=error)
