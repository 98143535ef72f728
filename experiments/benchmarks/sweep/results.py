"""One line of the sweep, and the tables that the lines make."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from experiments.timing import compare, table, verdict


class Result(NamedTuple):
    """Our seconds beside a peer's, which have a ``target`` ratio if the work is batched, or beside a baseline's."""

    interface: str
    work: str
    ours: float
    other: str
    theirs: float
    target: float | None = None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def cells(self) -> list[str]:
        ours, theirs = (f"{time * 1e3:,.{0 if time > 0.1 else 2}f}" for time in (self.ours, self.theirs))
        ratio = verdict(self.ratio, self.target) if self.target else [f"{self.ratio:,.2f}×"]
        return [self.interface, self.work, ours, self.other, theirs, *ratio]


def batched(rows: int) -> float | None:
    """The target for work on that many rows: twice the peer's speed from 1,000 rows up."""
    return 2 if rows >= 1000 else None


def race(
    interface: str,
    work: str,
    ours: Callable[[], object],
    others: Mapping[str, Callable[[], object]],
    target: float | None = None,
    repeats: int = 3,
) -> Result:
    """Time ``ours`` in turns with the ``others``, and keep the fastest of those."""
    times = compare({"": ours, **others}, repeats)
    fastest = min(others, key=times.__getitem__)
    return Result(interface, work, times[""], fastest, times[fastest], target)


def tables(results: Sequence[Result]) -> str:
    """The lines with a target and then the others, each worst ratio first."""
    text, ordered = "", sorted(results, key=lambda result: result.ratio)
    if lines := [result.cells() for result in ordered if result.target]:
        header = ["Interface", "Work", "ms", "Fastest peer", "Its ms", "Ratio", "Target"]
        text += f"### Batched work beside the fastest peer\n\n{table(header, lines)}\n\n"
    if lines := [result.cells() for result in ordered if not result.target]:
        header = ["Interface", "Work", "ms", "Beside", "Its ms", "Ratio"]
        text += f"### Other work beside a peer or a baseline\n\n{table(header, lines)}\n"
    return text
