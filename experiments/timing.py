"""Side-by-side timing, and Markdown tables to report it in."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import torch

SETTLE = 0.15
"""Seconds before each turn. One library's idle threads spin for a while, on the cores that the next one needs."""


def seconds(call: Callable[[], object], times: int = 1) -> float:
    """Mean wall time of ``times`` calls in a row."""
    start = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - start) / times


@cache
def _wake_threads() -> None:
    """Keep torch's threads busy for a second. New ones share a core until the scheduler spreads them out."""
    start, square = time.perf_counter(), torch.ones(256, 256)
    while time.perf_counter() - start < 1:
        square @ square


def compare(calls: Mapping[str, Callable[[], object]], repeats: int = 5, least: float = 0.1) -> dict[str, float]:
    """Median seconds per call, after a warm-up.

    The calls take turns, so that a change in the machine's load hits all of them alike. A quick call is
    looped until a turn lasts about ``least`` seconds.
    """
    _wake_threads()
    for call in calls.values():
        call()

    def turn(name: str) -> float:
        time.sleep(SETTLE)
        start, done = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < least:
            calls[name]()
            done += 1
        return elapsed / done

    turns = [{name: turn(name) for name in calls} for _ in range(repeats)]
    return {name: statistics.median(turn[name] for turn in turns) for name in calls}


def verdict(ratio: float, target: float) -> list[str]:
    """The cells for a speed ratio and its target."""
    return [f"{ratio:,.1f}×", f"{target:g}× {'met' if ratio >= target else 'MISSED'}"]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table whose columns also line up in a terminal."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths, strict=False)) + " |" for line in lines)
