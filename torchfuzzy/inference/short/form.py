"""An additive system whose rules choose their conditions by logits, evaluated with no value read on the host.

Each rule has ``slots``. A slot holds one logit for each *option*: every condition on every input, and last "any",
which is always true. The option ``kind × inputs + input`` is the ``kind``-th of :func:`condition_kinds` on that input.
Inputs are on a standard axis, from 0 to 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.inference.constants import ConstantTables, floats, ints
from torchfuzzy.inference.parameters.vectors import is_active
from torchfuzzy.spec import Condition, Gaussian, System

KNOT_STEP = 0.25
"""How far a knot moves on the standard axis as its parameter moves by 1. Quick knots would stand in for choices."""

LEAST_GAP = 0.03
"""How near two knots may come on the standard axis."""

GROWTH_BOUNDS = (-1.0, 0.5)
"""How far the logarithm of a Gaussian's sigma may move."""

NEGLIGIBLE = 0.03
"""An effect below this share of its output's largest counts as 0."""


def condition_kinds(terms: list[str]) -> list[Condition]:
    """The conditions that an input with these terms offers, each with no variable: terms first, and then runs."""
    runs = [Condition("", term, relation=relation) for relation in ("at least", "at most") for term in terms[1:-1]]
    return [Condition("", term) for term in terms] + runs


class Terms(NamedTuple):
    """The inputs' terms, each ``(terms, inputs)``."""

    knots: Tensor
    """The peaks, in order."""
    growth: Tensor | None
    """For Gaussians, how far the logarithms of their sigmas have moved."""
    order: Tensor
    """Which parameter each knot comes from."""


class Effects(NamedTuple):
    """The starts ``(outputs, 1)``, the effects ``(outputs, rules)``, and which of them have a say."""

    starts: Tensor
    written: Tensor
    counted: Tensor
    """As written, or 0 where the rule is not used or the effect is negligible."""
    has_start: Tensor
    is_unmasked: Tensor
    is_used: Tensor
    """Which rules are unmasked and have a condition."""


class Steps(NamedTuple):
    """A forward pass. The features are the Gaussians, or the ramps between neighbouring knots."""

    widths: Tensor
    """``(features, inputs, 1)``: the sigmas, or the gaps between knots."""
    distances: Tensor
    """``(features, inputs, batch)``: from the peak, or from the ramp's foot, in widths."""
    features: Tensor
    truths: Tensor
    """``(options and some padding, batch)``."""
    chosen: Tensor
    """``(slots, rules, batch)``: the truths of the chosen options."""
    firing: Tensor
    outputs: Tensor


class ShortRules(ConstantTables):
    """The tables of a system as :func:`torchfuzzy.nn.short_rules.written_system` makes it."""

    def __init__(self, system: System, slots: int) -> None:
        terms = system.inputs[0].terms
        names = list(terms)
        first = terms[names[0]]
        kinds = condition_kinds(names)
        self.inputs = len(system.inputs)
        self.outputs = len(system.outputs)
        self.any = len(kinds) * self.inputs
        self.sigma = first.parameters[1] if isinstance(first, Gaussian) else None
        self.margins = floats([[rank * LEAST_GAP] for rank in range(len(names))])
        self.packed_knots = floats([[term.middle] for term in terms.values()]) - self.margins
        self.highest = 1 - LEAST_GAP * (len(names) - 1)
        # truth = offset + mix @ features
        members = floats([[name in kind.members(names) for name in names] for kind in kinds])
        self.mix = members if self.sigma else members.diff(dim=1)
        self.offset = members[:, :1] * (self.sigma is None)
        self.mix = torch.cat([self.mix, torch.zeros_like(self.mix[:1])])
        self.offset = torch.cat([self.offset, floats([[1.0]])])
        self.input_of = ints([*range(self.inputs)] * len(kinds) + [self.inputs])
        self.is_earlier = floats([[[other < slot] for other in range(slots)] for slot in range(slots)]).bool()
        self.words = floats([2.0 if kind.relation else 1.0 for kind in kinds for _ in range(self.inputs)] + [0.0])

    def terms(self, changes: Tensor) -> Terms:
        """The terms for a trainable vector. Knots stay in order, and one pushed past an end can still come back."""
        moves, *growth = changes.view(-1, self.inputs, len(self.margins)).mT.unbind()
        packed = torch.add(self.packed_knots, moves, alpha=KNOT_STEP)
        bounded = packed.clamp(0.0, self.highest)
        if packed.requires_grad:
            bounded = bounded.detach() + (packed - packed.detach())
        knots, order = bounded.sort(0)
        return Terms(knots + self.margins, growth[0].clamp(*GROWTH_BOUNDS) if growth else None, order)

    def effects(self, table: Tensor, mask: Tensor, options: Tensor) -> Effects:
        """What counts of the starts and effects in ``table`` ``(outputs, 1 + rules)``."""
        has_start, is_unmasked = is_active(mask).split_with_sizes([self.outputs, options.shape[1]])
        starts, written = table.split_with_sizes([1, options.shape[1]], 1)
        is_used = is_unmasked & self.has_conditions(options)
        used = written * is_used
        return Effects(
            starts * has_start.unsqueeze(1), written, used * is_notable(used), has_start, is_unmasked, is_used
        )

    def steps(self, terms: Terms, options: Tensor, effects: Effects, x: Tensor) -> Steps:
        """``starts + Σ effect × ∏ truth`` for standard inputs ``(inputs, batch)``. It is NaN where an input is."""
        knots = terms.knots.unsqueeze(2)
        if terms.growth is None or self.sigma is None:
            widths = knots.diff(dim=0)
            distances = (x - knots[:-1]) / widths
            features = distances.clamp(0.0, 1.0)
        else:
            widths = terms.growth.exp().unsqueeze(2) * self.sigma
            distances = (x.maximum(knots[0]).minimum(knots[-1]) - knots) / widths
            features = (distances * distances).mul(-0.5).exp()
        truths = self.mix.mm(features.flatten(1)).add_(self.offset)
        truths = (truths if self.sigma is None else truths.clamp_max(1.0)).view(self.any + self.inputs, x.shape[1])
        chosen = truths.index_select(0, options.flatten()).view(*options.shape, x.shape[1])
        firing, *others = chosen.unbind()
        for truth in others:
            firing = firing * truth
        missing = x.detach().sum(0)
        outputs = effects.counted.mm(firing).add_(effects.starts).add_(missing * 0.0).T.contiguous()
        return Steps(widths, distances, features, truths, chosen, firing, outputs)

    def chosen(self, logits: Tensor) -> Tensor:
        """The option of each slot, ``(slots, rules)``. An input that an earlier slot has named gives "any"."""
        options = logits.detach().max(2).indices
        inputs = self.input_of[options]
        is_repeated = ((inputs.unsqueeze(1) == inputs) & self.is_earlier).any(1)
        return options.masked_fill(is_repeated, self.any)

    def has_conditions(self, options: Tensor) -> Tensor:
        """Which rules name an input, ``(rules,)``. The others are idle, and have no effect."""
        return options.amin(0) < self.any


def is_notable(effects: Tensor) -> Tensor:
    """Which of ``(outputs, rules)`` effects count."""
    sizes = effects.detach().abs()
    return sizes > NEGLIGIBLE * sizes.amax(1, keepdim=True)
