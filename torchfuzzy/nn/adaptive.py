"""Outputs that fixed samples would get wrong: the bisector, the maxima, and operators that jump."""

from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.functional import adaptive
from torchfuzzy.functional.alpha_cuts import FAMILIES_WITH_CUTS, alpha_cut
from torchfuzzy.functional.curves import family_named
from torchfuzzy.functional.defuzzifiers import Located
from torchfuzzy.functional.memberships import Curve
from torchfuzzy.functional.norms import NORMS, as_divisor
from torchfuzzy.nn.bank import Shapes, TermBank, family, inner_range
from torchfuzzy.nn.circuit import joined
from torchfuzzy.nn.concluded import ConcludedSets
from torchfuzzy.nn.heads import BoundHead, Conclusions, Head, Quotient, State
from torchfuzzy.nn.static import Pick, floats
from torchfuzzy.spec import Bell, GaussianProduct, PiShape, Term, Variable
from torchfuzzy.spec.operators import Method

_MAX_FOLLOWED = 32
"""The most groups whose own corners a row follows: its strongest."""


def needs_own_cuts(method: Method, variable: Variable) -> bool:
    """Whether an output must be integrated between each row's own corners."""
    jumps = NORMS[method.implication].is_abrupt or method.aggregation == "nilpotent_max"
    return not variable.resolution and (jumps or method.defuzzifier != "centroid")


def _has_alpha_cuts(term: Term) -> bool:
    if isinstance(term, GaussianProduct):
        return term.left_center <= term.right_center
    if isinstance(term, PiShape):
        return term.a <= term.b <= term.c <= term.d
    return term.slope > 0 if isinstance(term, Bell) else family(term) in FAMILIES_WITH_CUTS


class Adaptive(Head):
    """Cuts the range at the terms' landmarks, where each strength meets its term, and where the set is still rough.

    A maximum under max aggregation needs none of that: it is the alpha-cut of the highest terms.
    """

    def __init__(self, method: Method, bank: TermBank, variable: Variable, found: Conclusions, *, fast: bool) -> None:
        self.variables, self.quotient, self.method = (variable,), Quotient([variable]), method
        self.low, self.high = inner_range(variable)
        keys = sorted({(c.variable, c.term) for _, c in found}, key=lambda key: (family(bank.term(key)), key))
        self.sets = ConcludedSets(method, variable, found, keys)
        self.groups, self.scaling = self.sets.groups, self.sets.scaling
        own = [(c.variable, c.term) for c in self.sets.conclusions]

        def by_family(keys: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
            return [list(run) for _, run in groupby(keys, lambda key: family(bank.term(key)))]

        self.shapes = [Shapes(bank, run) for run in by_family(keys)]
        self.group_shapes = [Shapes(bank, run) for run in by_family(own)]
        self.sizes = [len(run) for run in by_family(own)]
        row = {key: place for place, key in enumerate(keys)}
        self.terms, self.count = Pick([row[key] for key in own]), len(keys)
        negated = [[c.negated] for c in self.sets.conclusions]
        self.negated = floats(negated) if any(map(any, negated)) else None
        self.ends = floats([self.low, self.high])
        self.is_straight = all(shapes.family == "Polygon" for shapes in self.shapes)
        self.is_maximum = method.defuzzifier.endswith("maximum")
        has_cuts = all(_has_alpha_cuts(bank.term(key)) for key in keys)
        self.is_direct = fast and self.is_maximum and method.aggregation == "max" and has_cuts and self.negated is None
        self.rounds = 5 if self.is_maximum or method.aggregation == "nilpotent_max" or not has_cuts else 2

    def _alpha_cuts(self, numbers: list[Tensor], levels: Tensor) -> Tensor:
        """The left and the right ends ``(2, groups, batch)``, within the range."""
        parts = []
        for shapes, table, level in zip(self.group_shapes, numbers, levels.split(self.sizes), strict=True):
            has_cuts = shapes.family in FAMILIES_WITH_CUTS
            parts.append(
                torch.stack(alpha_cut(shapes.family, table, level) if has_cuts else [level * 0 + self.low] * 2)
            )
        return hardtanh(torch.cat(parts, 1), self.low, self.high)

    def _direct(self, numbers: list[Tensor]) -> tuple[Curve, int]:
        implication = NORMS[self.method.implication]
        cores = self._alpha_cuts(numbers, numbers[0].new_ones(len(self.groups), 1)).mean(0).split(self.sizes)
        parts = zip(self.group_shapes, numbers, cores, strict=True)
        peaks = joined([family_named(shapes.family).curve(table)(core) for shapes, table, core in parts])
        peaks = torch.where(peaks > 1 - 1e-3, 1.0, peaks)  # A narrow term's peak may lie between two floats.

        def locate(w: Tensor) -> Tensor:
            left, right = self._alpha_cuts(numbers, implication.plateau(w))
            least = 8 * torch.finfo(w.dtype).eps
            return self._located(
                adaptive.of_maximum(self.method.defuzzifier, left, right, implication.pair(peaks, w), least)
            )

        return locate, 8 * len(self.groups)

    def _located(self, found: Located) -> Tensor:
        return self.quotient(found[0], found[1].detach().sign())

    def _general(self, values: Tensor, numbers: list[Tensor]) -> tuple[Curve, int]:
        implication, aggregation = NORMS[self.method.implication], NORMS[self.method.aggregation]
        families = [(shapes.family, family_named(shapes.family), shapes(values)) for shapes in self.shapes]
        curves = [kind.curve(table[..., None, None]) for _, kind, table in families]
        marks = [(table if name == "Polygon" else kind.landmarks(table)).flatten() for name, kind, table in families]
        fixed = hardtanh(torch.cat([self.ends, *marks]), self.low, self.high).unsqueeze(1)
        followed = min(len(self.groups), _MAX_FOLLOWED)
        count = min(2 * followed + 4, 32)

        def defuzzify(w: Tensor) -> Tensor:
            if implication.is_abrupt:  # Fainter strengths are lost in 1 - w, and only their ratios count.
                floor = torch.finfo(w.dtype).eps ** 0.6
                w = w * (floor / as_divisor(w.detach().amax(0))).clamp_min(1)

            def height(y: Tensor) -> Tensor:
                degrees = self.terms(joined([curve(y) for curve in curves]))
                degrees = degrees if self.negated is None else (self.negated.unsqueeze(2) - degrees).abs()
                return aggregation.reduce(implication.pair(degrees, w.unsqueeze(1)))

            parts = [fixed.expand(-1, w.shape[1])]
            for level in implication.breaks(w):
                ends = self._alpha_cuts(numbers, level if self.negated is None else (self.negated - level).abs())
                if followed < len(self.groups):
                    ends = ends.gather(1, w.topk(followed, 0, sorted=False).indices.expand(2, -1, -1))
                parts.append(ends.flatten(0, 1))
            cuts = torch.cat(parts).sort(0).values
            cuts = adaptive.refined(height, cuts, count, self.rounds, for_maximum=self.is_maximum)
            if self.is_maximum:
                return self._located(adaptive.maximum(height, cuts, self.method.defuzzifier))
            if self.method.defuzzifier == "bisector":
                return self._located(adaptive.bisector(height, cuts, 3))
            area, moment = adaptive.area_and_moment(height, cuts, 3)
            return self.quotient(moment, area)

        cells = len(fixed) + 4 * followed + 7 * count * self.rounds
        return defuzzify, max(3 * cells, 40 * count) * max(len(self.groups), 2 * self.count)

    def bind(self, state: State) -> BoundHead:
        numbers = [shapes(state.outputs).unsqueeze(2) for shapes in self.group_shapes]
        defuzzify, width = self._direct(numbers) if self.is_direct else self._general(state.outputs, numbers)
        is_product = self.method.implication == "product"

        def finish(strengths: Tensor, _: Tensor, __: Tensor) -> Tensor:
            levels = self.sets.levels(strengths)
            return defuzzify(levels if is_product else state.clipping(levels))

        return BoundHead(finish, None, width)
