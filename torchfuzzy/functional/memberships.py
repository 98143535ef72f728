"""The common membership functions. Parameters are stacked on the first axis, and broadcast against ``x``."""

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from torchfuzzy.functional.hedges import intensify
from torchfuzzy.functional.numerics import NARROWEST


def edges(corners: Tensor) -> tuple[Tensor, Tensor]:
    """A trapezoid's rising and falling edge as ``y = foot + width × level``.

    ``corners`` ``(4, ...)`` holds the feet and then the ends of the top: a, d, b, c. Feet and widths are ``(2, ...)``.

    >>> edges(torch.tensor([0.0, 9.0, 2.0, 5.0]))
    (tensor([0., 9.]), tensor([ 2., -4.]))
    """
    feet, tops = corners.chunk(2)
    return feet, tops - feet


def sloped_edges(corners: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """:func:`edges` with no width of 0, and which were sloped, each ``(2, ...)``. A vertical edge leans outward.

    >>> sloped_edges(torch.tensor([0.0, 4.0, 0.0, 0.0]))[2]
    tensor([False,  True])
    """
    feet, widths = edges(corners)
    is_sloped = widths.abs() >= NARROWEST
    lean = (feet.detach().abs() * torch.finfo(feet.dtype).eps).clamp_min(NARROWEST).masked_fill(is_sloped, 0.0)
    lean = torch.stack([lean[0], -lean[1]])
    return feet - lean, widths.add(lean, alpha=0.5), is_sloped


def between_edges(x: Tensor, sides: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    """``∏ clamp((x - foot) / width, 0, 1)`` over both :func:`sloped_edges`, in the broadcast shape.

    On a corner, the gradient is the slope to its right.

    >>> between_edges(torch.tensor(1.0), sloped_edges(torch.tensor([0.0, 9.0, 2.0, 5.0])))
    tensor(0.5000)
    """
    feet, widths, is_sloped = sides
    levels = x - feet
    if not levels.requires_grad:
        rising, falling = hardtanh(levels.div_(widths), 0.0, 1.0, inplace=True).unbind()
        return rising * falling
    levels = levels / widths
    rising, falling = torch.where(is_sloped, levels, levels.detach()).unbind()
    # At a bound, clamp passes the gradient and hardtanh does not.
    return hardtanh(rising.clamp_min(0), -1.0, 1.0) * hardtanh(falling, 0.0, 2.0).clamp_max(1)


def trapezoid(x: Tensor, corners: Tensor) -> Tensor:
    """``max(0, min((x - a) / (b - a), 1, (d - x) / (d - c)))`` for ``(4, ...)`` corners a, d, b, c.

    A triangle has b = c. A vertical edge belongs to its term.

    >>> trapezoid(torch.tensor([-1.0, 0.0, 1.0]), torch.tensor([[0.0], [4.0], [0.0], [0.0]]))
    tensor([0.0000, 1.0000, 0.7500])
    """
    return between_edges(x, sloped_edges(corners))


def log_gaussian(x: Tensor, parameters: Tensor) -> Tensor:
    """``-(x - center)² / 2σ²`` for ``(2, ...)`` centres and sigmas.

    >>> log_gaussian(torch.tensor(5.0), torch.tensor([1.0, 2.0]))
    tensor(-2.)
    """
    center, sigma = parameters.unbind()
    factor = -0.5 / sigma.square().clamp_min(torch.finfo(sigma.dtype).tiny)
    return (x - center).square() * factor


def bell_log_odds(x: Tensor, parameters: Tensor) -> Tensor:
    """``-2 slope × ln|(x - center) / width|`` for ``(3, ...)`` centres, widths and slopes. Its sigmoid is the bell.

    >>> bell_log_odds(torch.tensor(3.0), torch.tensor([1.0, 2.0, 4.0])).sigmoid()
    tensor(0.5000)
    """
    center, width, slope = parameters.unbind()
    return ((x - center) / width).abs().clamp_min(1e-30).log() * (-2 * slope)


def ramp(x: Tensor, ends: Tensor) -> Tensor:
    """``clamp((x - start) / (end - start), 0, 1)`` for ``(2, ...)`` starts and ends. Equal ends make a step up.

    >>> ramp(torch.tensor([0.0, 3.0]), torch.tensor([4.0, 2.0]))
    tensor([1.0000, 0.5000])
    """
    start, end = ends.unbind()
    width = (end - start).where(end != start, NARROWEST)
    return hardtanh((x - start) / width, 0.0, 1.0)


def s_shape(x: Tensor, ends: Tensor) -> Tensor:
    """``intensify(ramp(x))``: two parabolas from 0 to 1, for ``(2, ...)`` starts and ends.

    >>> s_shape(torch.tensor(1.0), torch.tensor([0.0, 4.0]))
    tensor(0.1250)
    """
    start, end = ends.unbind()
    return intensify(ramp(x, torch.stack([start, torch.maximum(start, end)])))
