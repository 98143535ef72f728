"""A model's trainable vectors and its mask, and the rules' weights."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.inference.constants import PreciseTables, floats
from torchfuzzy.spec import System


class Parameters(NamedTuple):
    """The changes from the written terms and weights, each ``None`` if there is nothing to change; and the mask."""

    inputs: Tensor | None
    outputs: Tensor | None
    weights: Tensor | None
    mask: Tensor

    @property
    def present(self) -> list[Tensor]:
        """The vectors that are not ``None``."""
        return [vector for vector in self if vector is not None]

    def detached(self) -> Parameters:
        """A copy without gradients."""
        return Parameters._make([None if vector is None else vector.detach().clone() for vector in self])

    def on_host(self) -> Parameters:
        """The same on the CPU, by one transfer. Gradients flow back."""
        if self.mask.is_cpu:
            return self
        parts = iter(torch.cat(self.present).cpu().split([len(vector) for vector in self.present]))
        return Parameters._make([None if vector is None else next(parts).to(vector.dtype) for vector in self])


def is_active(mask: Tensor) -> Tensor:
    """Which rules count. In an average of several models' masks, those that were on in all."""
    return mask > 1 - 1e-5 if mask.element_size() > 2 else mask >= 1


class RuleWeights(PreciseTables):
    """``weight = written × exp(change)`` ``(rules,)``, at most 1 in a rule that shapes an output set."""

    def __init__(self, system: System) -> None:
        self.written = floats([rule.weight for rule in system.rules])
        self.are_all_one = all(rule.weight == 1 for rule in system.rules)
        integrated = {output.name for output in system.outputs if system.method(output).integrates}
        is_bounded = [any(c.variable in integrated for c in rule.conclusions) for rule in system.rules]
        self.most = floats([1.0 if bounded else math.inf for bounded in is_bounded])

    def __call__(self, changes: Tensor | None, active: Tensor | None) -> Tensor | None:
        """The weights times ``active``, which is 0 for a masked rule; or ``None`` if all are 1."""
        if changes is None and self.are_all_one:
            return active
        weights = self.written
        if changes is not None:
            weights = (weights * changes.to(weights.dtype).clamp(-30.0, 30.0).exp()).clamp(max=self.most)
        weights = weights.to(self.dtype)
        return weights if active is None else weights * active
