"""The smallest, mean and largest of maximum, from the stretches on which an output set is highest."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.functional.alpha_cuts import FAMILIES_WITH_CUTS, alpha_cut
from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.inference.constants import concatenated
from torchfuzzy.inference.defuzzifiers.base import GroupDefuzzifier, Output, Prepared, State
from torchfuzzy.inference.firing.dense import Firing
from torchfuzzy.inference.parameters.bank import family
from torchfuzzy.inference.parameters.groups import term_groups
from torchfuzzy.spec import Bell, GaussianProduct, PiShape, Term

MAXIMA = ("smallest_of_maximum", "mean_of_maximum", "largest_of_maximum")
_BEYOND = 1e9


def has_alpha_cuts(term: Term) -> bool:
    """Whether a term has one hump, whose alpha-cuts have a formula."""
    if isinstance(term, GaussianProduct):
        return term.left_center <= term.right_center
    if isinstance(term, PiShape):
        return term.a <= term.b <= term.c <= term.d
    return term.slope > 0 if isinstance(term, Bell) else family(term) in FAMILIES_WITH_CUTS


def _mean_of_union(left: Tensor, right: Tensor, chosen: Tensor, least: float) -> Tensor:
    """The mean of the union of the ``chosen`` intervals ``(intervals, batch)``, given in order of their left ends.

    Stretches count by their length. Where none is longer than ``least``, each separate point counts once.
    """
    reach = torch.where(chosen, right, -_BEYOND)
    step = 1
    while step < reach.shape[0]:  # The running maximum, which ONNX lacks.
        reach = torch.cat([reach[:step], torch.maximum(reach[step:], reach[:-step])])
        step *= 2
    before = torch.cat([torch.full_like(reach[:1], -_BEYOND), reach[:-1]])
    start = torch.maximum(left, before)
    lengths = (right - start).relu() * chosen
    length = lengths.sum(0, True)
    by_length = (lengths * (start + right)).sum(0, True) / (2 * length.clamp_min(1e-12))
    is_separate = chosen & (left > before + least)
    count = is_separate.sum(0, True).clamp_min(1)
    by_point = ((left * is_separate).sum(0, True) + length / 2) / count
    return torch.where(length > least * count, by_length, by_point)


def of_maximum(defuzzifier: str, left: Tensor, right: Tensor, heights: Tensor, least: float) -> tuple[Tensor, Tensor]:
    """The place and height ``(1, batch)`` of the highest intervals. Heights that differ by rounding alone tie."""
    top = heights.detach().amax(0, True)
    chosen = heights >= top * (1 - 8 * torch.finfo(heights.dtype).eps)
    if defuzzifier == "smallest_of_maximum":
        return torch.where(chosen, left, _BEYOND).amin(0, True), top
    if defuzzifier == "largest_of_maximum":
        return torch.where(chosen, right, -_BEYOND).amax(0, True), top
    left, order = left.sort(0)
    return _mean_of_union(left, right.gather(0, order), chosen.gather(0, order), least), top


class AlphaCuts(GroupDefuzzifier):
    """A maximum under max aggregation: the set is highest on the alpha-cuts of the highest terms."""

    name = "alpha-cuts"

    def __init__(self, output: Output) -> None:
        super().__init__(output, list(output.rules_of))
        self.concluded = term_groups(output.bank, self.keys)
        self.sizes = [group.count for group in self.concluded]

    def alpha_cuts(self, numbers: list[Tensor], levels: Tensor) -> Tensor:
        """The ends ``(2, groups, batch)`` of ``{y: μ(y) ≥ level}`` in range. Without a formula, both are its start."""
        parts = []
        for group, table, level in zip(self.concluded, numbers, levels.split(self.sizes), strict=True):
            has_cuts = group.family in FAMILIES_WITH_CUTS
            parts.append(torch.stack(alpha_cut(group.family, table, level) if has_cuts else [level * 0 + self.low] * 2))
        return hardtanh(torch.cat(parts, 1), self.low, self.high)

    def prepare(self, state: State) -> Prepared:
        numbers = [group(state.outputs).unsqueeze(2) for group in self.concluded]
        cores = self.alpha_cuts(numbers, state.outputs.new_ones(len(self.groups), 1)).mean(0).split(self.sizes)
        parts = zip(self.concluded, numbers, cores, strict=True)
        peaks = concatenated([family_named(group.family).membership(core, table) for group, table, core in parts])
        peaks = torch.where(peaks > 1 - 1e-3, 1.0, peaks)  # A narrow term's peak may lie between two floats.
        return Prepared((peaks, numbers), 8 * len(self.groups))

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        peaks, numbers = tables
        implication = NORMS[self.method.implication]
        w = self.levels(firing)
        left, right = self.alpha_cuts(numbers, implication.plateau(w)).unbind()
        least = 8 * torch.finfo(w.dtype).eps
        place, top = of_maximum(self.method.defuzzifier, left, right, implication.pair(peaks, w), least)
        return self.scaler(place, top.sign())
