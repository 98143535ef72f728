"""Defuzzifiers of a sampled output set. A line in :data:`DEFUZZIFIERS` makes one available.

Each takes rising places ``y`` ``(nodes, 1)``, the length that each stands for ``dy`` ``(nodes, 1)``, and the set's
``heights`` there ``(nodes, batch)``, scaled so that the highest is 1.
 It gives ``(1, batch)``. The result for a set that is 0 everywhere is not used,
but must be finite.
"""

import torch
from torch import Tensor

from torchfuzzy.functional.numerics import as_divisor


def centroid(y: Tensor, dy: Tensor, heights: Tensor) -> Tensor:
    """``∫ y μ(y) dy / ∫ μ(y) dy``, from ``(nodes, batch)`` to ``(1, batch)``.

    >>> centroid(torch.tensor([[0.0], [4.0]]), torch.ones(2, 1), torch.tensor([[0.2], [0.6]]))
    tensor([[3.]])
    """
    return (y * dy).T @ heights / as_divisor(dy.T @ heights)


def first_reaching(masses: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The least k with ``m₀ + … + mₖ ≥ wanted``, and ``wanted - (m₀ + … + mₖ₋₁)``.

    ``masses`` is ``(nodes, batch)``, and the others are ``(1, batch)``.

    >>> first_reaching(torch.tensor([[1.0], [2.0], [3.0]]), torch.tensor([[2.5]]))
    (tensor([[1]]), tensor([[1.5000]]))
    """
    lacking = wanted - masses.cumsum(0)
    first = lacking.detach().sign().relu().sum(0, True).clamp(max=masses.shape[0] - 1).long()
    return first, (masses + lacking).gather(0, first)


def bisector(y: Tensor, dy: Tensor, heights: Tensor) -> Tensor:
    """The first ``y`` with ``∫ʸ μ ≥ ½ ∫ μ``, as in MATLAB, from ``(nodes, batch)`` to ``(1, batch)``.

    >>> bisector(torch.tensor([[0.0], [1.0], [2.0]]), torch.ones(3, 1), torch.tensor([[0.2], [0.6], [0.5]]))
    tensor([[1.]])
    """
    masses = heights * dy
    first, _ = first_reaching(masses, masses.sum(0, True) / 2)
    return y[:, 0][first] + heights[:1] * 0


def nearest_bisector(y: Tensor, dy: Tensor, heights: Tensor) -> Tensor:
    """The mean ``y`` at which ``|∫ʸ μ - ½ ∫ μ|`` is least, as in fuzzylite, from ``(nodes, batch)`` to ``(1, batch)``.

    >>> nearest_bisector(torch.tensor([[0.0], [1.0], [2.0]]), torch.ones(3, 1), torch.tensor([[0.4], [0.6], [0.1]]))
    tensor([[0.]])
    """
    area = (heights.detach() * dy).cumsum(0)
    nearness = area[-1] - (area - area[-1] / 2).abs()
    return mean_of_maximum(y, dy, nearness) + heights[:1] * 0


def _is_highest(heights: Tensor) -> Tensor:
    """1 where a row's set is highest, up to rounding, and 0 elsewhere."""
    top = heights.amax(0, True)
    return (heights - top + top * (8 * torch.finfo(heights.dtype).eps)).sign().relu()


def mean_of_maximum(y: Tensor, dy: Tensor, heights: Tensor) -> Tensor:
    """The mean of ``{y: μ(y) = max μ}``, from ``(nodes, batch)`` to ``(1, batch)``.

    >>> mean_of_maximum(torch.tensor([[0.0], [1.0], [2.0]]), torch.ones(3, 1), torch.tensor([[0.2], [0.6], [0.6]]))
    tensor([[1.5000]])
    """
    return centroid(y, dy, _is_highest(heights))


def mean_of_first_maximum(y: Tensor, dy: Tensor, heights: Tensor) -> Tensor:
    """The middle of the leftmost top, to within 1e-6 of its height: fuzzylite's mean of the maximum.

    >>> y, heights = torch.tensor([[0.0, 1.0, 2.0], [1.0, 0.0, 1.0]]).unsqueeze(2)
    >>> mean_of_first_maximum(y, torch.ones(3, 1), heights)
    tensor([[0.]])
    """
    is_top = (heights - heights.amax(0, True) + 1e-6).sign().relu()
    has_ended = (is_top.cumsum(0).sign() * (1 - is_top)).cumsum(0).sign()
    return centroid(y, dy, is_top * (1 - has_ended))


def smallest_of_maximum(y: Tensor, dy: Tensor, heights: Tensor) -> Tensor:
    """``min {y: μ(y) = max μ}``, from ``(nodes, batch)`` to ``(1, batch)``.

    >>> smallest_of_maximum(torch.tensor([[0.0], [1.0]]), torch.ones(2, 1), torch.tensor([[0.6], [0.6]]))
    tensor([[0.]])
    """
    return y[-1] - (_is_highest(heights) * (y[-1] - y)).amax(0, True)


def largest_of_maximum(y: Tensor, dy: Tensor, heights: Tensor) -> Tensor:
    """``max {y: μ(y) = max μ}``, from ``(nodes, batch)`` to ``(1, batch)``.

    >>> largest_of_maximum(torch.tensor([[0.0], [1.0]]), torch.ones(2, 1), torch.tensor([[0.6], [0.6]]))
    tensor([[1.]])
    """
    return y[0] + (_is_highest(heights) * (y - y[0])).amax(0, True)


DEFUZZIFIERS = {
    "centroid": centroid,
    "bisector": bisector,
    "mean_of_maximum": mean_of_maximum,
    "mean_of_first_maximum": mean_of_first_maximum,
    "smallest_of_maximum": smallest_of_maximum,
    "largest_of_maximum": largest_of_maximum,
}
