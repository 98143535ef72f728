"""Rules as the search holds them. An input's knots are the ends of the edges that its conditions use."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

type Edge = tuple[float, float]
"""Two neighbouring knots, between which a condition rises or falls."""

MAX_TERMS = 5
LEAST_ROWS = 10
LEAST_NOVELTY = 0.005
"""The share of the variance of a rule's firing that the other rules must leave unexplained."""


class Run(NamedTuple):
    """A condition on a number: ``at least`` only rises, ``at most`` only falls, and a middle term does both."""

    input: int
    rise: Edge | None
    fall: Edge | None

    @property
    def edges(self) -> list[Edge]:
        """Those that it has."""
        return [edge for edge in (self.rise, self.fall) if edge]

    def complement(self) -> Run:
        """One minus a condition with one edge."""
        return Run(self.input, self.fall, self.rise)


class Choice(NamedTuple):
    """A condition on categories or on given terms: the sum of its ``members``, or one minus that."""

    input: int
    members: tuple[int, ...]
    negated: bool = False

    def complement(self) -> Choice:
        """One minus this condition."""
        return self._replace(negated=not self.negated)


type Part = Run | Choice


class Draft(NamedTuple):
    """A rule's target and conditions. One that the user gave has its place among those as ``given``."""

    target: int
    parts: tuple[Part, ...]
    given: int | None = None

    def with_parts(self, parts: Iterable[Part]) -> Draft:
        """The same rule on other conditions, in the order of their inputs."""
        return self._replace(parts=tuple(sorted(parts, key=lambda part: part.input)))


def knots_of(rules: Iterable[Draft]) -> dict[int, list[float]]:
    """The sorted knots of each numeric input in use."""
    found: dict[int, set[float]] = {}
    for rule in rules:
        for part in rule.parts:
            if isinstance(part, Run):
                found.setdefault(part.input, set()).update(*part.edges)
    return {column: sorted(found[column]) for column in sorted(found)}


def _moved_part(part: Part, moves: Mapping[tuple[int, float], float]) -> Part:
    if isinstance(part, Choice):
        return part
    rise, fall = (
        edge and (moves.get((part.input, edge[0]), edge[0]), moves.get((part.input, edge[1]), edge[1]))
        for edge in (part.rise, part.fall)
    )
    return Run(part.input, rise, fall)


def with_moved_knots(rules: Iterable[Draft], moves: Mapping[tuple[int, float], float]) -> list[Draft]:
    """The rules with some knots, by input and place, at new places."""
    return [rule._replace(parts=tuple([_moved_part(part, moves) for part in rule.parts])) for rule in rules]


def _split_part(part: Part, column: int, knot: float, *, keep_left: bool) -> Part:
    if not isinstance(part, Run) or part.input != column:
        return part
    rise, fall = part.rise, part.fall
    is_middle = bool(rise and fall)  # A middle term keeps the halves beside its peak.
    if rise and rise[0] < knot < rise[1]:
        rise = (rise[0], knot) if keep_left and not is_middle else (knot, rise[1])
    if fall and fall[0] < knot < fall[1]:
        fall = (fall[0], knot) if keep_left or is_middle else (knot, fall[1])
    return Run(column, rise, fall)


def ways_to_add(rules: list[Draft], new: Draft) -> list[list[Draft]]:
    """``rules`` and ``new``. Where a new knot cuts an edge in two, the rules on that edge take either half."""
    knots = knots_of(rules)
    for part in new.parts:
        for edge in part.edges if isinstance(part, Run) else ():
            for knot in set(edge) - set(knots.get(part.input, edge)):
                ways = [
                    [r.with_parts(_split_part(p, part.input, knot, keep_left=left) for p in r.parts) for r in rules]
                    for left in (True, False)
                ]
                if ways[0] != rules:
                    return [[*way, new] for way in ways if new not in way]
    return [[*rules, new]]
