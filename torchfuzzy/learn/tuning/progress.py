"""Showing how far tuning has come."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bar
from rich.progress import TimeElapsedColumn

from torchfuzzy.learn.edit.annealing import Progress

_SECONDS_BETWEEN_UPDATES = 0.25


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage, which runs from ``start`` to ``end`` of the whole."""
    return lambda done: progress(start + (end - start) * done)


@contextmanager
def progress_bar(history: list[float]) -> Iterator[Progress]:
    """A bar beside the first and the last cost of a growing ``history``, on a terminal or in a notebook."""
    console = Console(stderr=True)
    is_shown = console.is_terminal and not console.is_jupyter
    bar = Bar(*Bar.get_default_columns()[:3], TimeElapsedColumn(), console=console, redirect_stdout=False)
    task = bar.add_task("Tuning", total=1.0)
    cell = None
    if console.is_jupyter:  # There, rich's own updates would need ipywidgets.
        from IPython.display import display

        cell = display(bar.make_tasks_table(bar.tasks), display_id=True)  # type: ignore[no-untyped-call]
    shown_at = time.monotonic()

    def report(done: float) -> None:
        nonlocal shown_at
        costs = f": cost {history[0]:.4g} to {history[-1]:.4g}" if history else ""
        bar.update(task, completed=done, description=f"Tuning{costs}")
        if cell and (done == 1 or time.monotonic() > shown_at + _SECONDS_BETWEEN_UPDATES):
            cell.update(bar.make_tasks_table(bar.tasks))
            shown_at = time.monotonic()

    try:
        if is_shown:
            bar.start()
        yield report
    finally:
        if is_shown:
            bar.stop()
