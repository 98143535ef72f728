"""Hedges: words such as ``very`` that reshape a degree of truth."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import safe_sqrt


def intensify(degree: Tensor) -> Tensor:
    """``2 d²`` up to ½, and ``1 - 2 (1 - d)²`` from there, for any shape.

    >>> intensify(torch.tensor([0.25, 0.75]))
    tensor([0.1250, 0.8750])
    """
    return 2 * degree.square() - 4 * (degree - 0.5).relu().square()


def soften(degree: Tensor) -> Tensor:
    """``√(d / 2)`` up to ½, and ``1 - √((1 - d) / 2)`` from there, for any shape. It undoes :func:`intensify`.

    >>> soften(torch.tensor([0.125, 0.875]))
    tensor([0.2500, 0.7500])
    """
    past_half = (degree - 0.5).relu() / 2
    return safe_sqrt(degree / 2 - past_half) + (0.5 - safe_sqrt(0.25 - past_half))


HEDGES: dict[str, Callable[[Tensor], Tensor]] = {
    "very": torch.square,
    "somewhat": safe_sqrt,
    "extremely": intensify,
    "seldom": soften,
    "cubed": lambda degree: degree**3,
    "not": lambda degree: 1 - degree,
    "complement": lambda degree: (1 - degree).where(degree > 0, 0.0),
}

POWERS = {"very": 2.0, "somewhat": 0.5, "cubed": 3.0}
"""The hedges that raise a degree to a power."""
