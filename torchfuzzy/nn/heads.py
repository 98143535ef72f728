"""What every kind of output has in common."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import threshold

from torchfuzzy.functional.norms import least_firing
from torchfuzzy.nn.bank import Key, axis
from torchfuzzy.nn.static import Static, floats
from torchfuzzy.spec import Condition, Variable

type Concluded = dict[Key, list[int]]
"""The terms of one output that rules conclude, each with those rules."""

type Conclusions = Sequence[tuple[int, Condition]]
"""Each conclusion about one output, with its rule."""


class State(NamedTuple):
    """A model's present numbers: both decoded vectors, and the mask as 0 and 1.

    ``eager`` says whether values may be read, and ``overshoots`` whether ``or`` is a sum, which can pass 1.
    """

    inputs: Tensor
    outputs: Tensor
    gate: Tensor | None
    eager: bool
    overshoots: bool

    def clipping(self, levels: Tensor) -> Tensor:
        """The heights at which these strengths clip their terms. No term is higher than 1."""
        return levels.clamp(max=1) if self.overshoots else levels


class BoundHead(NamedTuple):
    """``finish(maxima, sums, x)`` gives ``(columns, batch)``, where ``sums`` is ``matrix`` times the strengths."""

    finish: Callable[[Tensor, Tensor, Tensor], Tensor]
    matrix: Tensor | None = None
    width: int = 0


class Head(Static):
    """Turns firing strengths into some of the output columns.

    Attributes:
        variables: The outputs that it serves.
        groups: Sets of rules, of each of which it needs the strongest.
        scaling: What a common factor on a row's strengths does: ``"none"``, nothing at all; ``"fades"``, less and
            less as they get tiny; or ``"matters"``.
        reads_values: Whether it has a much faster form where the output terms' values may be read. Such a head
            depends on nothing else.
    """

    variables: tuple[Variable, ...]
    groups: Sequence[list[int]] = ()
    scaling = "none"
    reads_values = False

    def bind(self, state: State) -> BoundHead:
        """Do the work that depends on the parameters alone."""
        raise NotImplementedError


class Tables:
    """Keeps the costly heads while the output terms stay, as they do when a search moves inputs or masks rules."""

    def __init__(self) -> None:
        self.kept: dict[Head, tuple[Tensor, BoundHead]] = {}

    def bind(self, head: Head, state: State) -> BoundHead:
        """``head.bind(state)``, for a state that needs no gradients."""
        if not head.reads_values:
            return head.bind(state)
        found = self.kept.get(head)
        if found is None or not torch.equal(found[0], state.outputs):
            found = self.kept[head] = state.outputs, head.bind(state)
        return found[1]


def above(cutoff: float, levels: Tensor) -> Tensor:
    """The strengths, with those up to ``cutoff`` set to 0."""
    return threshold(levels, cutoff, 0.0) if cutoff else levels


class Quotient(Static):
    """Divides on the outputs' inner axes, and gives the result in their units, or the default for no firing."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.origin, self.scale = floats([axis(variable) for variable in variables]).T.unsqueeze(2).contiguous()
        self.is_shifted = any(axis(variable)[0] for variable in variables)
        ends = [variable.range if variable.lock else (-math.inf, math.inf) for variable in variables]
        self.ends = floats(ends).T.unsqueeze(2) if any(variable.lock for variable in variables) else None
        self.has_defaults = any(variable.default is not None for variable in variables)
        self.default = floats([[math.nan if v.default is None else v.default] for v in variables])

    def __call__(self, top: Tensor, bottom: Tensor) -> Tensor:
        # Dividing by NaN is the quick way to mark no firing, but it would spoil gradients.
        least, masks = least_firing(top.dtype), self.has_defaults or torch.is_grad_enabled()
        value = top / (bottom.clamp_min(least) if masks else threshold(bottom, least, math.nan))
        value = value * self.scale + self.origin if self.is_shifted else value * self.scale
        value = torch.where(bottom > least, value, self.default) if masks else value
        return value if self.ends is None else value.clamp(self.ends[0], self.ends[1])
