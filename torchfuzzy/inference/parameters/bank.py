"""The term bank: where each number of each term lives, and why no training step can make it invalid.

One vector holds all that is trainable, on axes where each variable's range is about 1 long.

* A variable's named terms share one sorted list of *knots*. Equal points are one knot, so a partition stays
  a partition, and points never change their order, so ``low`` stays below ``high``.
* A width is its first value times the exponential of its entry.
* A term named by its value (``about 14.2``) moves freely. Such a triangle is a peak and two *reaches*, to its feet.
* A *fence* is a point that stays put, and that no knot passes.
* Where an output is integrated, neighbouring points stay a *least gap* apart, and so every term keeps an area.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from torchfuzzy.inference.constants import floats, ints
from torchfuzzy.inference.parameters.axes import FAR, axis, inner_range
from torchfuzzy.inference.parameters.decoder import WIDTH_STEPS, Decoder, Knot
from torchfuzzy.spec import Constant, Gaussian, Linear, Polygon, System, Term, Trapezoid, Triangle, Variable
from torchfuzzy.spec.names import named_value
from torchfuzzy.spec.shapes import Series
from torchfuzzy.spec.terms import FIXED, GAIN, POINT, RATE, SHIFT, WIDTH

type Key = tuple[str, str]
"""A variable's name and a term's name."""

_KNOT, _FREE, _WIDTH, _FIXED = range(4)
FEET_FIRST = [0, 3, 1, 2]
type _Source = tuple[int, int]
"""The kind of a number, and its rank among those of that kind."""


def family(term: Term) -> str:
    """The name of the formula that evaluates ``term``."""
    if isinstance(term, Series):
        return f"{type(term).__name__}{len(term.numbers)}"
    return "Polygon" if isinstance(term, Polygon) else type(term).__name__


def numbers_and_roles(term: Term) -> tuple[tuple[float, ...], tuple[str, ...]]:
    """A term's numbers, and how training treats each. A triangle has four, like a trapezoid."""
    return (term.corners, Trapezoid.roles) if isinstance(term, Polygon) else (term.parameters, term.roles)


def _spaced(knots: dict[int, float], walls: list[float], gap: float) -> list[Knot]:
    """The sorted ``knots``, by place, between ``walls``. Points written closer than ``gap`` may stay so."""
    row = []
    for low, high in pairwise(walls):
        inside = {place: point for place, point in knots.items() if low <= point < high}
        steps = [right - left for left, right in pairwise([low, *inside.values(), high])]
        *margins, total = accumulate(min(gap, 0.99 * step) if step < math.inf else 0.0 for step in steps)
        row += [Knot(place, low, high - total, margin) for place, margin in zip(inside, margins, strict=True)]
    return row


def shoulders(term: Term, variable: Variable) -> tuple[bool, ...]:
    """Which of a term's numbers belong to a vertical edge at or beyond an end of the range."""
    if not isinstance(term, Polygon):
        return (False,) * len(term.roles)
    a, b, c, d = term.corners
    left = a == b <= variable.range[0]
    right = c == d >= variable.range[1]
    return left, left, right, right


class TermBank:
    """The layout of some variables' terms.

    Args:
        variables: The inputs, or the outputs.
        fenced: For outputs, whether each is integrated over its range. ``None`` for inputs, whose shoulders
            stay open when their peak moves inward.
        inputs: For outputs, the inputs that linear terms multiply.
        least_gap: The share of an integrated output's range that training leaves between two points.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        fenced: Sequence[bool] | None = None,
        inputs: Sequence[Variable] = (),
        least_gap: float = 0.0,
    ) -> None:
        self._input_scales = [axis(variable)[1] for variable in inputs]
        self.variables = {variable.name: variable for variable in variables}
        self._pools: list[list[float]] = [[], [], [], []]
        self._knot_rows: list[list[Knot]] = []
        self._sources: dict[Key, list[_Source]] = {}
        self.reaches: dict[Key, list[_Source]] = {}
        self.knots: dict[str, list[int]] = {}
        self.zero = self._add(_FIXED, 0.0)
        gaps = {}
        for index, variable in enumerate(variables):
            fences = set(variable.range) if fenced and fenced[index] else set()
            if fences and least_gap:
                # A sampled term must stay wide enough to hold a sample.
                share = max(least_gap, 1.1 / (variable.resolution or math.inf))
                gaps[variable.name] = share * variable.span / axis(variable)[1]
            self._lay_out(variable, fences, gaps.get(variable.name, 0.0), is_input=fenced is None)
        self._starts = [sum(map(len, self._pools[:kind])) for kind in range(4)]
        self.decoder = Decoder(self._pools, self._knot_rows, self._limits(gaps))

    def _add(self, kind: int, value: float) -> _Source:
        self._pools[kind].append(value)
        return kind, len(self._pools[kind]) - 1

    def units(self, term: Term, scale: float) -> list[float]:
        """What 1 on the inner axes is in the user's units, for each number of a term."""
        units = {POINT: scale, SHIFT: scale, WIDTH: scale, RATE: 1 / scale}
        roles = enumerate(numbers_and_roles(term)[1])
        return [scale / self._input_scales[i] if role == GAIN else units.get(role, 1.0) for i, role in roles]

    def _lay_out(self, variable: Variable, fences: set[float], gap: float, *, is_input: bool) -> None:
        origin, scale = axis(variable)
        ordered: dict[float, list[tuple[list[_Source], int]]] = {}
        for name, term in variable.terms.items():
            sources = self._sources[variable.name, name] = []
            free = self.is_free((variable.name, name))
            if free and isinstance(term, Triangle):
                sources += [self._add(_FREE, (term.peak - origin) / scale)] * 4
                left, right = (self._add(_WIDTH, abs(x - term.peak) / scale) for x in (term.left, term.right))
                self.reaches[variable.name, name] = [left, self.zero, self.zero, right]
                continue
            units = self.units(term, scale)
            for value, role, shoulder, unit in zip(
                *numbers_and_roles(term), shoulders(term, variable), units, strict=True
            ):
                if role != POINT:
                    sources.append(
                        self._add({GAIN: _FREE, SHIFT: _FREE, FIXED: _FIXED}.get(role, _WIDTH), value / unit)
                    )
                elif free or (shoulder and is_input and variable.clamp):
                    sources.append(self._add(_FREE if free else _FIXED, (value - origin) / scale))
                else:
                    fences |= {value} if shoulder and is_input else set()
                    ordered.setdefault(value, []).append((sources, len(sources)))
                    sources.append(self.zero)
        walls = [-math.inf, *sorted((fence - origin) / scale for fence in fences), math.inf]
        knots = {}
        for value in sorted(ordered):
            point = (value - origin) / scale
            source = self._add(_FIXED if value in fences else _KNOT, point)
            if source[0] == _KNOT:
                knots[source[1]] = point
            for sources, slot in ordered[value]:
                sources[slot] = source
        if knots:
            self._knot_rows.append(_spaced(knots, walls, gap))
            self.knots[variable.name] = list(knots)

    def _limits(self, gaps: dict[str, float]) -> list[tuple[float, float]]:
        """How far each trainable number may change. A term of a variable in ``gaps`` keeps an area in its range."""
        limits = [(-FAR, FAR)] * self._starts[_WIDTH] + [(-WIDTH_STEPS, WIDTH_STEPS)] * len(self._pools[_WIDTH])
        for name, gap in gaps.items():
            variable = self.variables[name]
            low, high = inner_range(variable)
            for label, term in variable.terms.items():
                key = name, label
                is_outside = not variable.range[0] <= term.middle <= variable.range[1]
                roles = numbers_and_roles(term)[1] + (WIDTH,) * len(self.reaches.get(key, ()))
                for (kind, index), role in zip(self._sources[key] + self.reaches.get(key, []), roles, strict=True):
                    place = self.place((kind, index))
                    written = self._pools[kind][index]
                    if kind == _FREE or (kind == _KNOT and is_outside and not isinstance(term, Polygon)):
                        limits[place] = min(0.0, low - written), max(0.0, high - written)
                    elif kind == _WIDTH and is_outside:
                        limits[place] = (0.0, WIDTH_STEPS) if role == WIDTH else (-WIDTH_STEPS, 0.0)
                    elif kind == _WIDTH and role == WIDTH and written:
                        limits[place] = min(0.0, math.log(gap / written)), WIDTH_STEPS
        return limits

    @property
    def all_keys(self) -> list[Key]:
        """Every term."""
        return list(self._sources)

    def term(self, key: Key) -> Term:
        """The term as it was built."""
        return self.variables[key[0]].terms[key[1]]

    def is_free(self, key: Key) -> bool:
        """Whether the term can pass the others of its variable."""
        term = self.term(key)
        by_value = isinstance(term, Constant | Gaussian | Triangle) and named_value(key[1]) is not None
        return by_value or isinstance(term, Linear)

    def place(self, source: _Source) -> int:
        """Where a number stands in the decoded vector, and in the trainable one if it is trainable."""
        return self._starts[source[0]] + source[1]

    def places(self, key: Key) -> list[int]:
        """:meth:`place` for each number of a term. A triangle has four, like a trapezoid."""
        return [self._starts[kind] + index for kind, index in self._sources[key]]

    def table(self, keys: Sequence[Key]) -> Tensor:
        """Places ``(numbers, terms)`` for terms of one family, in the order that its formula takes."""
        table = ints([self.places(key) for key in keys]).T
        return table[FEET_FIRST] if isinstance(self.term(keys[0]), Polygon) else table

    def middles(self, keys: Sequence[Key]) -> Tensor:
        """Places ``(2, terms)`` of two numbers whose mean is each term's middle."""
        pairs = []
        for key in keys:
            numbers, roles = numbers_and_roles(self.term(key))
            points = [(p, v) for p, v, role in zip(self.places(key), numbers, roles, strict=True) if role == POINT]
            places = [place for place, _ in points] or self.places(key)
            if isinstance(self.term(key), Series):
                places = [place for place, value in points if value == self.term(key).middle][:1]
            pairs.append([places[(len(places) - 1) // 2], places[len(places) // 2]])
        return ints(pairs).reshape(-1, 2).T

    def values(self, changes: Tensor | None) -> Tensor:
        """The decoded vector, in float64 on the CPU and without a gradient."""
        return self.decoder(None if changes is None else changes.detach().cpu())

    def entries(self, key: Key) -> list[int]:
        """The places of all a term's numbers, the widths of a free triangle included."""
        return self.places(key) + [self.place(source) for source in self.reaches.get(key, ())]

    def write(self, changes: Tensor, places: Tensor, numbers: Tensor) -> None:
        """Edit ``changes`` so that ``places`` decode to ``numbers``, as far as that keeps the knots in order."""
        old = self.values(changes)
        new = old.index_copy(0, places, numbers.to(old))[: len(changes)]
        for row in self.knots.values():
            fixed = (new[row] == old[row]).nonzero()[:, 0]
            walls = torch.cat([floats([-math.inf]), old[row][fixed], floats([math.inf])])
            after = torch.searchsorted(fixed, torch.arange(len(row)))
            new[row] = new[row].clamp(walls[after], walls[after + 1])
        changed = (new != old[: len(changes)]) | (torch.arange(len(changes)) < self._starts[_FREE])
        new[self._starts[_WIDTH] :] = (new[self._starts[_WIDTH] :] / self.decoder.widths).log()
        change = (new - self.decoder.start).to(changes)
        changes.detach().copy_(torch.where(changed.to(changes.device), change, changes.detach()))


def output_bank(system: System) -> TermBank:
    """The layout of a system's output terms."""
    fenced = [system.method(output).integrates for output in system.outputs]
    return TermBank(system.outputs, fenced, system.inputs, system.least_gap)
