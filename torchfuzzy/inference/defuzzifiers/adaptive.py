"""Outputs that fixed samples would get wrong: the bisector, the maxima, and operators that jump.

Each row gets sorted ``cuts`` ``(cuts, batch)`` of its own, between which its output set is smooth.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.functional.defuzzifiers import first_reaching
from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.functional.numerics import as_divisor
from torchfuzzy.functional.quadrature import gauss_legendre, gauss_nodes
from torchfuzzy.inference.constants import RowIndex, concatenated, floats
from torchfuzzy.inference.defuzzifiers.base import Output, Prepared, State
from torchfuzzy.inference.defuzzifiers.maxima import MAXIMA, AlphaCuts, has_alpha_cuts, of_maximum
from torchfuzzy.inference.firing.dense import Firing
from torchfuzzy.inference.parameters.groups import term_groups

type Height = Callable[[Tensor], Tensor]
"""Each row's output set at its own places ``(..., batch)``."""

_MAX_FOLLOWED = 32
"""The most groups whose own corners a row follows: its strongest."""
_PARTS = 8


def _split(left: Tensor, right: Tensor, parts: int) -> Tensor:
    """The ends ``(parts + 1, cells, batch)`` of equal parts of each cell."""
    shares = torch.arange(parts + 1, dtype=left.dtype, device=left.device) / parts
    return left + (right - left) * shares.view(-1, 1, 1)


def _inside(places: Tensor) -> Tensor:
    """``places`` with the first and the last moved just into their cell, past any jump."""
    step = torch.minimum((places[1] - places[0]) / 2, 2 * torch.finfo(places.dtype).eps * places.abs().amax(0))
    return torch.cat([places[:1] + step, places[1:-1], places[-1:] - step])


def _roughness(samples: Tensor, width: Tensor) -> Tensor:
    """How far Simpson's rule moves when its step is halved, from five samples of each cell."""
    return (samples[0] - 4 * samples[1] + 6 * samples[2] - 4 * samples[3] + samples[4]).abs() * width


def _height_bound(samples: Tensor, width: Tensor) -> Tensor:
    """How high each cell may get. A level cell has nothing more to show."""
    high = samples.amax(0)
    rise = high - samples.amin(0)
    return (high + rise / 8) * (rise > 0) * (width > 0)


class Adaptive(AlphaCuts):
    """Cuts the range at the terms' landmarks, where each strength meets its term, and where the set is still rough."""

    name = "adaptive"
    reads_values = True  # The landmarks' steps are Python numbers.

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.terms = term_groups(output.bank, list(output.rules_of))
        row = {key: place for place, key in enumerate(output.rules_of)}
        self.sets = RowIndex([row[key] for key in self.keys])
        negated = [[c.negated] for c in self.conclusions]
        self.negated = floats(negated) if any(map(any, negated)) else None
        self.ends = floats([self.low, self.high])
        self.is_straight = all(group.family == "Polygon" for group in self.terms)
        self.is_maximum = self.method.defuzzifier in MAXIMA
        has_cuts = all(has_alpha_cuts(output.bank.term(key)) for key in row)
        self.rounds = 5 if self.is_maximum or self.method.aggregation == "nilpotent_max" or not has_cuts else 2
        self.followed = min(len(self.groups), _MAX_FOLLOWED)
        self.splits = min(2 * self.followed + 4, 32)
        self.widest = max(len(self.groups), 2 * len(row))
        self.rule = gauss_legendre(3)
        self.two_point_rule = gauss_legendre(2)

    def prepare(self, state: State) -> Prepared:
        terms = []
        marks = [self.ends]
        for group in self.terms:
            kind = family_named(group.family)
            numbers = group(state.outputs)
            terms.append(kind.prepare(numbers[..., None, None]))
            marks.append((numbers if group.family == "Polygon" else kind.landmarks(numbers)).flatten())
        landmarks = hardtanh(torch.cat(marks), self.low, self.high).unsqueeze(1)
        concluded = [group(state.outputs).unsqueeze(2) for group in self.concluded]
        cells = len(landmarks) + 4 * self.followed + 7 * self.splits * self.rounds
        return Prepared((landmarks, terms, concluded), max(3 * cells, 40 * self.splits) * self.widest)

    def _height(self, terms: list[Any], w: Tensor, places: Tensor) -> Tensor:
        y = places.flatten(0, -2)
        pairs = zip(self.terms, terms, strict=True)
        degrees = self.sets(concatenated([family_named(group.family).formula(y, table) for group, table in pairs]))
        if self.negated is not None:
            degrees = (self.negated.unsqueeze(2) - degrees).abs()
        implied = NORMS[self.method.implication].pair(degrees, w.unsqueeze(1))
        return NORMS[self.method.aggregation].reduce(implied).view_as(places)

    def _refined(self, height: Height, cuts: Tensor) -> Tensor:
        """More cuts. Each round splits the last one's roughest cells, or those likeliest to hold the maximum."""
        found = [cuts]
        left, right = cuts[:-1], cuts[1:]
        for _ in range(self.rounds):
            with torch.no_grad():
                samples = height(_inside(_split(left, right, 4)))
                score = (_height_bound if self.is_maximum else _roughness)(samples, right - left)
                chosen = score.topk(min(self.splits, score.shape[0]), 0, sorted=False).indices
            ends = _split(left.gather(0, chosen), right.gather(0, chosen), _PARTS)
            found.append(ends[1:-1].flatten(0, 1))
            left, right = ends[:-1].flatten(0, 1), ends[1:].flatten(0, 1)
        return torch.cat(found).sort(0).values

    def _maximum(self, height: Height, cuts: Tensor) -> tuple[Tensor, Tensor]:
        """Among the cuts, and the cells that are level at the top."""
        eps = torch.finfo(cuts.dtype).eps
        places = _inside(_split(cuts[:-1], cuts[1:], 2)).detach()
        lowest = height(places).amin(0)
        least = 64 * eps
        if not self.is_straight and self.method.defuzzifier == "mean_of_maximum":
            # A smooth peak looks level for about the root of the precision. A plateau goes on to one side.
            least = 4 * eps**0.5
            beside = height(torch.stack([places[1] - least, places[1] + least]))
            lowest = torch.minimum(lowest, beside.amax(0))
        heights = torch.cat([height(cuts.detach()), lowest])
        left = torch.cat([cuts, cuts[:-1]])
        right = torch.cat([cuts, cuts[1:]])
        return of_maximum(self.method.defuzzifier, left, right, heights, least)

    def _bisector(self, height: Height, cuts: Tensor, areas: Tensor) -> tuple[Tensor, Tensor]:
        """The place and its cell: found among cells, then parts, then on a line. In a gap, it is the middle."""
        total = areas.sum(0, True)
        cell, wanted = first_reaching(areas, total / 2)
        parts = _split(cuts.gather(0, cell), cuts.gather(0, cell + 1), _PARTS)[:, 0]
        width = parts[1:2] - parts[:1]
        first, second = height(gauss_nodes(parts, self.two_point_rule)[0]).chunk(2)
        part, wanted = first_reaching((first + second) * width / 2, wanted)
        first = first.gather(0, part)
        second = second.gather(0, part)
        # With u from 0 to 1 across the part, the share of its area is (1 - tilt) u + tilt u².
        tilt = (3**0.5 * (second - first) / as_divisor(first + second)).clamp(-1, 1)
        share = (wanted / as_divisor((first + second) * width / 2)).clamp(0, 1)
        root = ((1 - tilt).square() + 4 * tilt * share).clamp_min(1e-20).sqrt()
        place = parts.gather(0, part) + width * 2 * share / (1 - tilt + root).clamp_min(1e-10)
        slack = 16 * torch.finfo(total.dtype).eps * total
        is_gap = ((areas.cumsum(0) - total / 2).abs() <= slack) & (areas <= slack)
        lengths = cuts.diff(dim=0) * is_gap
        length = lengths.sum(0, True)
        middle = (lengths * (cuts[1:] + cuts[:-1])).sum(0, True) / (2 * length.clamp_min(1e-12))
        return torch.where(length > 1e-5, middle, place), cell

    def _bisector_gradient(self, height: Height, cuts: Tensor, areas: Tensor, place: Tensor, cell: Tensor) -> Tensor:
        """0, with the gradient ``d(half the area - the area left of the place) / μ(place)``."""
        nodes, weights = gauss_nodes(torch.cat([cuts.gather(0, cell), place]), self.rule)
        left = (areas.cumsum(0) - areas).gather(0, cell) + (height(nodes) * weights).sum(0, True)
        total = areas.sum(0, True)
        lacking = total / 2 - left
        there = height(place).detach()
        return (lacking - lacking.detach()) / there.where(there > 1e-6 * total, torch.inf)

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        landmarks, terms, concluded = tables
        implication = NORMS[self.method.implication]
        w = self.levels(firing)
        if implication.is_abrupt:  # Fainter strengths are lost in 1 - w, and only their ratios count.
            floor = torch.finfo(w.dtype).eps ** 0.6
            w = w * (floor / as_divisor(w.detach().amax(0))).clamp_min(1)
        height = partial(self._height, terms, w)
        corners = [landmarks.expand(-1, w.shape[1])]
        for level in implication.breaks(w):
            ends = self.alpha_cuts(concluded, level if self.negated is None else (self.negated - level).abs())
            if self.followed < len(self.groups):
                ends = ends.gather(1, w.topk(self.followed, 0, sorted=False).indices.expand(2, -1, -1))
            corners.append(ends.flatten(0, 1))
        cuts = self._refined(height, torch.cat(corners).sort(0).values)
        if self.is_maximum:
            place, size = self._maximum(height, cuts)
            return self.scaler(place, size.sign())
        nodes, weights = gauss_nodes(cuts, self.rule)
        mass = height(nodes) * weights
        if self.method.defuzzifier == "centroid":
            return self.scaler((mass * nodes).sum(0, True), mass.sum(0, True))
        areas = mass.unflatten(0, (3, -1)).sum(0)
        with torch.no_grad():
            place, cell = self._bisector(height, cuts, areas)
        if torch.is_grad_enabled():
            place = place.detach() + self._bisector_gradient(height, cuts, areas, place.detach(), cell)
        return self.scaler(place, areas.detach().sum(0, True).sign())
