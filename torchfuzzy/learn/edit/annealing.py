"""Simulated annealing of the terms' centres."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.axes import inner_range
from torchfuzzy.learn.edit.editing import Loss, all_or_nothing
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Gaussian

type Progress = Callable[[float], None]
"""Called now and then with the share of the work that is done."""


@dataclass(frozen=True)
class Schedule:
    """How the search cools. The first four defaults are the paper's.

    Attributes:
        start: The first temperature. A draw reaches ``temperature / start`` of the way to the neighbours.
        stop: The search ends below this temperature.
        factor: Each step multiplies the temperature by this.
        draws: Candidates in each step.
        tolerance: At ``start``, a candidate that is worse by this share of the best loss is accepted with
            chance 1/e. ``None`` compares the loss with the temperature itself, as the paper does, which on a
            normalised loss accepts nearly every move.
        moved: The expected number of centres that a draw moves. ``None`` moves them all, as the paper does.
    """

    start: float = 100.0
    stop: float = 1.0
    factor: float = 0.9
    draws: int = 20
    tolerance: float | None = 0.02
    moved: float | None = 3.0

    def __post_init__(self) -> None:
        if not (0 < self.stop <= self.start < math.inf and 0 < self.factor < 1 and self.draws >= 0):
            raise FuzzyError(f"{self} must have 0 < stop <= start, 0 < factor < 1 and draws >= 0.")

    def temperatures(self) -> Iterator[float]:
        """The temperature of each draw."""
        temperature = self.start
        while temperature >= self.stop:
            yield from [temperature] * self.draws
            temperature *= self.factor


PAPER_SCHEDULE = Schedule(tolerance=None, moved=None)


class Annealed(NamedTuple):
    """The best centres seen and their loss, and the loss that the search held at the start and after each draw."""

    centres: Tensor
    loss: float
    history: list[float]


def neighbours(centres: Tensor, ranges: Tensor) -> tuple[Tensor, Tensor]:
    """Each sorted centre's left and right neighbour. The ends of the range stand in for missing ones."""
    low, high = ranges[:, :1], ranges[:, 1:]
    left = torch.cat([low, centres[:, :-1]], 1)
    right = torch.cat([centres[:, 1:], high], 1)
    return torch.minimum(left, centres), torch.maximum(right.where(right.isfinite(), high), centres)


def anneal_centres(
    centres: Tensor,
    bounds: Callable[[Tensor], tuple[Tensor, Tensor]],
    loss: Callable[[Tensor], float],
    schedule: Schedule | None = None,
    *,
    seed: int = 0,
    progress: Progress | None = None,
) -> Annealed:
    """Search for ``centres`` of lower ``loss`` by Metropolis steps.

    Each row of ``centres`` stays sorted, and infinite entries are padding. ``bounds`` gives how far each
    centre may go to the left and to the right. The draws depend on ``seed`` alone.
    """
    schedule = schedule or Schedule()
    generator = torch.Generator().manual_seed(seed)
    is_point = centres.isfinite()
    best = centres
    current_loss = loss(centres)
    best_loss = current_loss if math.isfinite(current_loss) else math.inf
    history = [current_loss]
    share = 1.0 if schedule.moved is None else schedule.moved / max(1, int(is_point.sum()))
    temperatures = list(schedule.temperatures()) if is_point.any() else []
    for done, temperature in enumerate(temperatures, start=1):
        beta = temperature / schedule.start
        where, choice = torch.rand(2, *centres.shape, generator=generator, dtype=torch.float64).to(centres)
        left, right = bounds(centres)
        drawn = torch.lerp(torch.lerp(centres, left, beta), torch.lerp(centres, right, beta), where)
        chosen = is_point & (choice <= choice[is_point].min().clamp_min(share))
        candidate = torch.where(chosen, drawn, centres).sort(1).values
        value = loss(candidate)
        scale = temperature if schedule.tolerance is None else schedule.tolerance * beta * abs(best_loss)
        allowance = -scale * math.log(1 - float(torch.rand((), generator=generator)))
        if math.isfinite(value) and not value > current_loss + allowance:
            centres = candidate
            current_loss = value
            if value < best_loss:
                best = candidate
                best_loss = value
        history.append(current_loss)
        if progress:
            progress(done / len(temperatures))
    return Annealed(best, best_loss, history)


@torch.no_grad()
def anneal(
    model: Mamdani,
    loss: Loss,
    schedule: Schedule | None = None,
    *,
    seed: int = 0,
    progress: Progress | None = None,
) -> Annealed:
    """Anneal the points of ``model``'s input terms in place, and leave it at the best state seen.

    ``loss`` scores the model as it stands. A point of a named term moves between its neighbours, and a
    Gaussian named by its value moves within one sigma.
    """
    vectors = model.vectors.detached()
    raw = vectors.inputs
    bank = model.runtime.inputs
    if raw is None:
        raise FuzzyError("The model has no input terms that could move.")
    values = bank.values(raw)
    free = [bank.places(key) for key in bank.all_keys if bank.is_free(key) and isinstance(bank.term(key), Gaussian)]
    rows = [*bank.knots.values(), *([place] for place, _ in free)]
    size = max(map(len, rows), default=1)
    places = torch.tensor([row + [-1] * (size - len(row)) for row in rows], dtype=torch.long).reshape(-1, size)
    is_point = places >= 0
    ends = [inner_range(bank.variables[name]) for name in bank.knots]
    ends += [(float(values[c] - values[sigma]), float(values[c] + values[sigma])) for c, sigma in free]
    ranges = torch.tensor(ends, dtype=torch.float64).reshape(-1, 2)
    targets = places[is_point].to(raw.device)
    written = bank.decoder.start[places[is_point]]

    def score(centres: Tensor) -> float:
        raw[targets] = (centres[is_point] - written).to(raw)
        model.assign(vectors._replace(outputs=None, weights=None))
        return float(loss())

    first = values[places].where(is_point, torch.inf)
    with all_or_nothing(model):
        result = anneal_centres(first, lambda c: neighbours(c, ranges), score, schedule, seed=seed, progress=progress)
        score(result.centres)
    return result
