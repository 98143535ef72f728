"""From an output's levels to its result, where that has a closed form. C and SQL share these."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import torch

from torchfuzzy.deploy.expressions import Value, clamped, largest, make, total
from torchfuzzy.deploy.firing import Firing
from torchfuzzy.deploy.formulas import frame, numbers_of
from torchfuzzy.deploy.levels import Levels
from torchfuzzy.deploy.tracing import traced
from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.numerics import least_firing
from torchfuzzy.functional.votes import nearest_where_unmatched
from torchfuzzy.inference.defuzzifiers.average import Averages
from torchfuzzy.inference.defuzzifiers.base import State
from torchfuzzy.inference.defuzzifiers.quadrature import Quadrature
from torchfuzzy.inference.defuzzifiers.straight.breakpoints import StraightCentroid, corners_of
from torchfuzzy.inference.defuzzifiers.straight.chain import ScaledChain
from torchfuzzy.inference.defuzzifiers.straight.slabs import Arrangement
from torchfuzzy.inference.parameters.axes import axis, inner_range
from torchfuzzy.inference.parameters.bank import family
from torchfuzzy.inference.parameters.groups import TermGroup
from torchfuzzy.spec import Factor, Linear, Variable

type Pair = tuple[Value, Value]
"""An area and its moment; or a sum of strengths, and that of their products with values."""


class Sum(NamedTuple):
    """``Σ formula(level, row)`` over some ``levels``, each with a row of numbers. C loops, and SQL writes it out.

    ``kind`` names the table of ``rows``, ``meaning`` says what a row holds, and ``notes`` what each one is.
    """

    kind: str
    meaning: str
    levels: Sequence[Value]
    rows: Sequence[Sequence[float]]
    notes: Sequence[str]
    formula: Callable[[Value, Sequence[Value]], Pair]


type Adder = Callable[[Variable, Sum], Pair]


def written_out(_: Variable, part: Sum) -> Pair:
    """The :type:`Adder` that needs no table."""
    pairs = list(map(part.formula, part.levels, part.rows, strict=True))
    return total([area for area, _ in pairs]), total([moment for _, moment in pairs])


def quotient(variable: Variable, pair: Pair, units: tuple[float, float], dtype: torch.dtype) -> Value:
    """``origin + scale × moment / area``, or the default where no rule fires, within the range if that is locked."""
    area, moment = pair
    origin, scale = units
    return _or_default(variable, area, make("divide", moment, area) * scale + origin, dtype)


def _or_default(variable: Variable, firing: Value, value: Value, dtype: torch.dtype) -> Value:
    default = math.nan if variable.default is None else variable.default
    if variable.lock:
        value = clamped(value, *variable.range)
        default = default if math.isnan(default) else min(max(default, variable.range[0]), variable.range[1])
    return make("where", make("less", least_firing(dtype), firing), value, default)


def _slab(level: Value, row: Sequence[Value]) -> Pair:
    """A slab's area and moment, when it is filled from its floor up to ``level``; see ``straight/slabs.py``."""
    floor, ceiling, a1, a2, m1, m2, m3 = row
    depth = make("max", make("min", level, ceiling) - floor, 0.0)
    return depth * (a1 + depth * a2), depth * (m1 + depth * (m2 + depth * m3))


class Results:
    """The result of one output from its finished ``levels``, for inputs ``x`` in their frames."""

    def __init__(self, own: Levels, levels: Sequence[Value], x: Sequence[Value], firing: Firing, add: Adder) -> None:
        self.own = own
        self.variable = own.variable
        self.output = own.output
        self.levels = levels
        self.x = x
        self.firing = firing
        self.dtype = firing.formulas.dtype
        self.add = add
        self.terms = [self.variable.terms[conclusion.term] for conclusion in own.conclusions]
        self.notes = [str(conclusion) for conclusion in own.conclusions]

    def columns(self) -> list[Value] | None:
        """A number, or each class's probability; NaN where there is none. ``None`` if there is no closed form."""
        form = self.own.form
        implication, _, defuzzifier = self.output.method
        if self.variable.is_categorical:
            return self._probabilities()
        if defuzzifier == "additive":
            return [self._additive()]
        if not self.output.method.integrates or not self.levels:
            return [self._weighted()]
        if isinstance(form, Averages) or (isinstance(form, ScaledChain) and len(self.levels) == 1):
            pair = self._by_area()
        elif isinstance(form, ScaledChain):
            pair = self._scaled_chain(form)
        elif isinstance(form, StraightCentroid) and (implication, defuzzifier) == ("min", "centroid"):
            pair = self._slabs()
        else:
            return None
        return [quotient(self.variable, pair, axis(self.variable), self.dtype)]

    def _sum(self, kind: str, meaning: str, places: Sequence[int], rows: Any, formula: Callable[..., Pair]) -> Pair:
        levels = [self.levels[place] for place in places]
        return self.add(self.variable, Sum(kind, meaning, levels, rows, [self.notes[p] for p in places], formula))

    def _additive(self) -> Value:
        multiplies = any(isinstance(term, Factor) for term in self.terms)
        rows = [[math.log(term.middle) if multiplies else term.middle] for term in self.terms]
        meaning = "the logarithm of a factor" if multiplies else "an effect"
        _, value = self._sum("effects", meaning, range(len(rows)), rows, lambda w, row: (0.0, w * row[0]))
        value = make("exp", value) if multiplies else value
        return value if self.variable.floor is None else make("max", value, self.variable.floor)

    def _line(self, term: Linear) -> list[float]:
        """A linear term's numbers for inputs in their frames."""
        *gains, constant = term.numbers
        frames = [frame(variable) for variable in self.output.system.inputs]
        constant += sum(gain * origin for gain, (origin, _) in zip(gains, frames, strict=True))
        return [gain * scale for gain, (_, scale) in zip(gains, frames, strict=True)] + [constant]

    def _on_line(self, level: Value, row: Sequence[Value]) -> Pair:
        return level, level * total([gain * x for gain, x in zip(row, [*self.x, 1.0], strict=True)])

    def _inverse(self, name: str) -> Callable[..., Pair]:
        inverse = family_named(name).inverse
        assert inverse is not None
        origin, scale = frame(self.variable)

        def formula(level: Value, row: Sequence[Value]) -> Pair:
            safe = make("where", make("less", 1e-30, level), level, 0.5)
            return level, level * (self.firing.formulas.apply(f"inverse {name}", inverse, row, safe) * scale + origin)

        return formula

    def _weighted(self) -> Value:
        defuzzifier = self.output.method.defuzzifier

        def kind_of(place: int) -> str:
            term = self.terms[place]
            return "Linear" if isinstance(term, Linear) else family(term) if defuzzifier == "tsukamoto" else "Constant"

        pairs = []
        for kind, members in groupby(sorted(range(len(self.terms)), key=kind_of), kind_of):
            places = list(members)
            terms: list[Any] = [self.terms[place] for place in places]
            if kind == "Constant":
                rows = [[term.middle] for term in terms]
                pairs.append(self._sum("values", "a value", places, rows, lambda w, row: (w, w * row[0])))
            elif kind == "Linear":
                meaning = "a gain for each input, and then a constant"
                pairs.append(self._sum("lines", meaning, places, list(map(self._line, terms)), self._on_line))
            else:
                rows = [numbers_of(term, self.variable) for term in terms]
                pairs.append(self._sum(f"{kind} terms", f"the numbers of a {kind}", places, rows, self._inverse(kind)))
        strength = total([area for area, _ in pairs])
        weighted = total([moment for _, moment in pairs])
        if defuzzifier == "weighted_sum":
            return _or_default(self.variable, strength, weighted, self.dtype)
        return quotient(self.variable, (strength, weighted), (0.0, 1.0), self.dtype)

    def _by_area(self) -> Pair:
        samples = Quadrature(self.output, 8)(self.own.values)
        integrals = dict(zip(self.output.rules_of, (samples.curves @ samples.measure.T).tolist(), strict=True))
        rows = [integrals[c.variable, c.term] for c in self.own.conclusions]
        places = range(len(rows))
        return self._sum("areas", "a term's area and moment", places, rows, lambda w, row: (w * row[0], w * row[1]))

    def _scaled_chain(self, form: ScaledChain) -> Pair:
        values = self.own.values
        levels = {c.term: level for c, level in zip(self.own.conclusions, self.levels, strict=True)}
        integrals = form.prepare(State(values[:0], values, None)).tables
        (area,), (moment,) = traced(integrals, self.dtype, [[levels[term]] for _, term in corners_of(self.output)])
        return area, moment

    def _slabs(self) -> Pair:
        """Under max aggregation all terms cut the plane into slabs. Under the sum, each level has its own."""
        keys = [(c.variable, c.term) for c in self.own.conclusions]
        corners = TermGroup(self.output.bank, keys)(self.own.values)
        ends = corners.new_tensor(inner_range(self.variable))
        places = list(range(len(keys)))
        levels = []
        rows = []
        notes = []
        for team in [places] if self.output.method.aggregation == "max" else [[place] for place in places]:
            slabs = Arrangement(corners[:, team], ends)
            (a1, a2, _), moments = slabs.integrals.coefficients.view(2, 3, -1)
            table = torch.stack([slabs.floors[:, 0], slabs.ceilings[:, 0], a1, a2, *moments], 1)
            for row, members in zip(table.tolist(), slabs.members, strict=True):
                if row[1] - row[0] > 1e-9 and max(map(abs, row[2:4])) > 1e-12:
                    levels.append(largest([self.levels[team[member]] for member in members]))
                    rows.append(row)
                    notes.append("under " + ", ".join(keys[team[member]][1] for member in members))
        meaning = (
            "a slab between two edges of the terms, which fills up to the strongest term above it: its floor and "
            "ceiling, then the coefficients of its area (2) and moment (3) as polynomials in the depth"
        )
        return self.add(self.variable, Sum("slabs", meaning, levels, rows, notes, _slab))

    @cached_property
    def votes(self) -> list[Value]:
        """Each class's votes, or its score under the softmax."""
        parts: dict[str, list[Value]] = {name: [] for name in self.variable.terms}
        for conclusion, level in zip(self.own.conclusions, self.levels, strict=True):
            parts[conclusion.term].append(0.0 - level if conclusion.negated else level)
        is_summed = self.output.method.aggregation == "sum"
        return [total(own) if is_summed else largest(own or [0.0]) for own in parts.values()]

    def _probabilities(self) -> list[Value]:
        votes = self.votes
        system = self.output.system
        if self.output.method.defuzzifier == "softmax":
            return traced(lambda scores: scores.softmax(0), self.dtype, votes)
        all_votes = total(votes)
        least = least_firing(self.dtype)
        shares = [make("divide", own, make("max", all_votes, least)) for own in votes]
        if system.fallback is None:
            default = self.variable.default
            defaults = [math.nan if default is None else float(code == default) for code in range(len(votes))]
            has_votes = make("less", least, all_votes)
            return [make("where", has_votes, *pair) for pair in zip(shares, defaults, strict=True)]
        rules = [self.output.rules_of.get((self.variable.name, name), []) for name in self.variable.terms]
        nearness = [largest([self.firing.nearness(system.rules[rule]) for rule in own] or [-math.inf]) for own in rules]
        return traced(nearest_where_unmatched, self.dtype, shares, largest(votes), nearness, system.fallback)
