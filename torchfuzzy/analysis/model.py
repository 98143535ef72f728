"""What the analyses need of a model. They lie below ``nn``, so they cannot name ``Mamdani``."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.spec import System, Variable

CHUNK_NUMBERS = 2**22


class _Runtime(Protocol):
    @property
    def system(self) -> System: ...


class Model(Protocol):
    """The part of :class:`~torchfuzzy.Mamdani` that the analyses use."""

    @property
    def system(self) -> System: ...

    @property
    def runtime(self) -> _Runtime: ...

    @property
    def active(self) -> Tensor: ...

    @property
    def device(self) -> torch.device: ...

    def __call__(self, x: Tensor, /) -> Tensor: ...

    def firing(self, x: Tensor, *, normalize: bool = False) -> Tensor: ...


def declared(model: Model) -> System:
    """The system as it was built: names, categories and defaults, without the cost of reading trained terms."""
    return model.runtime.system


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of ``rows`` that fit in memory at ``width`` numbers a row. No rows give one empty slice."""
    size = max(1, CHUNK_NUMBERS // max(1, width))
    for start in range(0, max(1, rows), size):
        yield slice(start, start + size)


def rules_for(system: System, output: Variable) -> np.ndarray:
    """Which rules conclude something about ``output``, ``(rules,)``."""
    return np.array([any(c.variable == output.name for c in rule.conclusions) for rule in system.rules], dtype=bool)
