"""Making the terms of a clamped input level outside its range, since a ``.fis`` file cannot clamp.

A shoulder is simply widened. An edge that crosses the range's end must stay at a height between 0 and 1, which no
trapezoid does. Such a term becomes up to three *pieces*, whose heights go into the weights of copies of its rules.
"""

import math
import warnings
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from torchfuzzy.formats.draft import has_linear_terms
from torchfuzzy.formats.fis.shapes import as_polygon, far_edges
from torchfuzzy.formats.lowering import Namer, degrees, number
from torchfuzzy.limits import MAX_RULES
from torchfuzzy.spec.operators import Method
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Polygon, Term, Trapezoid
from torchfuzzy.spec.variable import Variable

CLAMP_WARNING = "A .fis file cannot clamp"
"""How the warning begins that an input must be clamped beforehand."""
_GROWTH = 16  # how many times as many rules the pieces may take


class Piece(NamedTuple):
    """``height`` times ``shape``."""

    height: float
    shape: Term


class _InexactError(Exception):
    """No rules on pieces equal this rule."""


def unclamped(system: System, method: Method, notes: list[str]) -> System:
    """A system of flat rules, restated to need no clamping. Warns of inputs that still do."""
    is_split = True
    try:
        restated = _Splitter(system, method).system()
    except _InexactError:
        is_split = False
        restated = replace(system, inputs=tuple(map(_widened, system.inputs)))
    is_linear = any(map(has_linear_terms, system.outputs))
    used = {(c.variable, c.term) for rule in restated.rules for c in rule.conditions}
    sloping = []
    for variable in restated.inputs:
        terms = [term for name, term in variable.terms.items() if (variable.name, name) in used]
        if is_split:  # a piece may slope where another one covers it
            terms = [term for term in terms if not isinstance(term, Polygon)]
        if variable.clamp and (is_linear or not all(_is_constant_outside(term, variable) for term in terms)):
            low, high = map(number, variable.range)
            notes.append(f"Clamp {variable.name!r} to [{low}, {high}] beforehand.")
            sloping.append(variable.name)
    if sloping:
        warnings.warn(
            f"{CLAMP_WARNING} inputs such as {sloping[0]!r}, so it differs from the model outside their ranges. "
            "Clamp them beforehand, as the file's notes say, or write an .fll file.",
            stacklevel=4,
        )
    return replace(restated, inputs=tuple(replace(variable, clamp=False) for variable in restated.inputs))


def _is_constant_outside(term: Term, variable: Variable) -> bool:
    steps = [variable.span * share for share in (0, 0.01, 0.1, 0.3, 1, 10)]
    low, high = variable.range
    curves = degrees(term, [low - step for step in steps]), degrees(term, [high + step for step in steps])
    return all(max(curve) - min(curve) <= 1e-12 for curve in curves)


def _widened(variable: Variable) -> Variable:
    """A clamped input in which a term whose top reaches an end of the range, or lies beyond it, stays at 1."""
    if not variable.clamp:
        return variable
    low, high = variable.range
    terms = dict(variable.terms)
    for name, term in variable.terms.items():
        if isinstance(term, Polygon):
            a, b, c, d = term.corners
            far_rise, far_fall = far_edges(variable, a, d)
            rise = far_rise if b <= low else (a, b)
            fall = far_fall if c >= high else (c, d)
            if (*rise, *fall) != term.corners:
                terms[name] = Trapezoid(*rise, *fall)
    return replace(variable, terms=terms)


def _pieces(term: Term, variable: Variable, *, summed: bool) -> list[Piece]:
    """Pieces whose sum is the term on a clamped input, or else whose largest is."""
    polygon = as_polygon(term, variable)
    if not variable.clamp or not isinstance(polygon, Polygon) or _is_constant_outside(polygon, variable):
        return [Piece(1, term)]
    low, high = variable.range
    a, b, c, d = polygon.corners
    top_start, top_end = (min(max(corner, low), high) for corner in (b, c))
    at_low, at_top, at_high = degrees(polygon, (low, top_start, high))
    if not at_top:
        return [Piece(0, term)]
    far_rise, far_fall = far_edges(variable, a, d)
    rise = far_rise if b <= low else (max(a, low) if summed else a, top_start)
    fall = far_fall if c >= high else (top_end, min(d, high) if summed else d)
    pieces = [Piece(at_top, Trapezoid(*rise, *fall))]
    if a < low < b:
        pieces.append(Piece(at_low, Trapezoid(*far_rise, low, top_start)))
    if c < high < d:
        pieces.append(Piece(at_high, Trapezoid(top_end, high, *far_fall)))
    return pieces


def _steepened(shape: Term, level: float) -> Term:
    """``min(1, shape / level)``."""
    if level == 1:
        return shape
    if not isinstance(shape, Polygon):
        raise _InexactError
    a, b, c, d = shape.corners
    return Trapezoid(a, a + level * (b - a), d - level * (d - c), d)


class _Splitter:
    """Restates every rule on pieces, or raises ``_InexactError``."""

    def __init__(self, system: System, method: Method) -> None:
        self.source = system
        self.method = method
        self.summed = method.aggregation == "sum"
        self.pieces = {
            (variable.name, name): _pieces(term, variable, summed=self.summed)
            for variable in system.inputs
            for name, term in variable.terms.items()
        }
        self.terms = {v.name: {name: self.pieces[v.name, name][0].shape for name in v.terms} for v in system.inputs}
        self.namers = {variable.name: Namer(variable.terms) for variable in system.inputs}
        self.names = {(*key, pieces[0].shape): key[1] for key, pieces in self.pieces.items()}
        self.rules_left = min(MAX_RULES, _GROWTH * len(system.rules))

    def system(self) -> System:
        """The restated system."""
        rules: list[Rule] = []
        for rule in self.source.rules:
            rules += self._split(rule)
        inputs = [replace(variable, terms=self.terms[variable.name]) for variable in self.source.inputs]
        return replace(self.source, inputs=tuple(inputs), rules=tuple(rules))

    def _split(self, rule: Rule) -> list[Rule]:
        choices = [self.pieces[c.variable, c.term] for c in rule.conditions]
        whole = [len(pieces) == 1 and pieces[0].height == 1 for pieces in choices]
        if all(whole):
            return [rule]
        if any(not (c.is_plain or is_whole) for c, is_whole in zip(rule.conditions, whole, strict=True)):
            raise _InexactError
        if rule.premise.connective == "or" and len(choices) > 1:
            self._require(self.source.s_norm == "max" and self._combines(rule) and not self.summed)
            alone = (replace(rule, premise=Clause("and", (condition,))) for condition in rule.conditions)
            return [part for single in alone for part in self._split(single)]
        multiplies = self.source.conjunction == "product" or len(choices) == 1
        self._require(multiplies or self.source.conjunction == "min")
        copies = math.prod(map(len, choices))
        self.rules_left -= copies
        self._require(self.rules_left >= 0)
        self._require(copies == 1 or (self._combines(rule) and (multiplies or not self.summed)))
        return [self._copy(rule, chosen, multiplies) for chosen in product(*choices)]

    def _combines(self, rule: Rule) -> bool:
        """Whether copies of the rule act as one with the sum of their strengths, or with the largest."""
        if any(conclusion.hedges for conclusion in rule.conclusions):
            return False
        if self.summed:
            return self.method.implication == "product" and self.method.defuzzifier != "tsukamoto"
        return self.method.aggregation == "max"

    @staticmethod
    def _require(exact: bool) -> None:
        if not exact:
            raise _InexactError

    def _copy(self, rule: Rule, chosen: tuple[Piece, ...], multiplies: bool) -> Rule:
        """The rule on one piece of each term. Under min, ``min(h A, B)`` is ``h min(A, min(1, B / h))``."""
        heights = [piece.height for piece in chosen]
        height = math.prod(heights) if multiplies else min(heights)
        conditions = []
        for condition, piece in zip(rule.conditions, chosen, strict=True):
            level = 1 if multiplies or not height else height / piece.height
            self._require(level == 1 or condition.is_plain)
            conditions.append(self._condition_on(condition, _steepened(piece.shape, level)))
        return Rule(Clause("and", tuple(conditions)), rule.conclusions, rule.weight * height)

    def _condition_on(self, condition: Condition, shape: Term) -> Condition:
        """The condition on ``shape``, which becomes a term of the input unless it is one."""
        key = condition.variable, condition.term, shape
        if key not in self.names:
            self.names[key] = self.namers[condition.variable].claim(condition.term)
            self.terms[condition.variable][self.names[key]] = shape
        return replace(condition, term=self.names[key])
