"""The paper's move: some terms' points go part of the way to their neighbours."""

import torch
from torch import Tensor

from torchfuzzy.inference.parameters.axes import inner_range
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Constant, Effect, Gaussian, Linear

_VALUE_REACH = 0.125
"""How far an output's value may move, as a share of the output's range."""


def neighbours(centres: Tensor, ranges: Tensor) -> tuple[Tensor, Tensor]:
    """Each sorted centre's left and right neighbour. The ends of the range stand in for missing ones."""
    low, high = ranges[:, :1], ranges[:, 1:]
    left = torch.cat([low, centres[:, :-1]], 1)
    right = torch.cat([centres[:, 1:], high], 1)
    return torch.minimum(left, centres), torch.maximum(right.where(right.isfinite(), high), centres)


def drawn_centres(
    centres: Tensor, bounds: tuple[Tensor, Tensor], reach: float, moved: float | None, generator: torch.Generator
) -> Tensor:
    """``centres``, with about ``moved`` of them drawn evenly from a share ``reach`` of the way to their ``bounds``."""
    is_point = centres.isfinite()
    share = 1.0 if moved is None else moved / int(is_point.sum())
    where, choice = torch.rand(2, *centres.shape, generator=generator, dtype=torch.float64).to(centres)
    left, right = bounds
    drawn = torch.lerp(torch.lerp(centres, left, reach), torch.lerp(centres, right, reach), where)
    chosen = is_point & (choice <= choice[is_point].min().clamp_min(share))
    return torch.where(chosen, drawn, centres).sort(1).values


def _free_points(bank: TermBank, values: list[float]) -> dict[int, float]:
    """The place of each point that has no neighbours, and how far it may move."""
    found = {}
    for key in bank.all_keys:
        term = bank.term(key)
        places = bank.places(key)
        if bank.is_free(key) and isinstance(term, Gaussian):
            found[places[0]] = values[places[1]]
        elif isinstance(term, Effect) or (bank.is_free(key) and isinstance(term, Constant | Linear)):
            low, high = inner_range(bank.variables[key[0]])
            found[places[-1]] = _VALUE_REACH * (high - low)
    return found


class PointMove:
    """Moves points of the terms on one ``side`` of a model: ``"inputs"`` or ``"outputs"``.

    Attributes:
        size: How many points can move.
    """

    def __init__(self, model: Mamdani, side: str, moved: float | None, generator: torch.Generator) -> None:
        self._model = model
        self._side = side
        self._moved = moved
        self._generator = generator
        bank: TermBank = getattr(model.runtime, side)
        self._bank = bank
        values = bank.values(getattr(model.vectors, side)).tolist()
        free = _free_points(bank, values)
        rows = [*bank.knots.values(), *([place] for place in free)]
        width = max(map(len, rows), default=1)
        padded = [row + [-1] * (width - len(row)) for row in rows]
        self._places = torch.tensor(padded, dtype=torch.long).reshape(-1, width)
        self._is_point = self._places >= 0
        ends = [inner_range(bank.variables[name]) for name in bank.knots]
        ends += [(values[place] - reach, values[place] + reach) for place, reach in free.items()]
        self._ranges = torch.tensor(ends, dtype=torch.float64).reshape(-1, 2)
        self.size = int(self._is_point.sum())

    def centres(self) -> Tensor:
        """The points on the inner axes, with a sorted row for each variable or free term, padded with infinity."""
        values = self._bank.values(getattr(self._model.vectors, self._side))
        return values[self._places].where(self._is_point, torch.inf)

    def __call__(self, reach: float) -> None:
        centres = self.centres()
        drawn = drawn_centres(centres, neighbours(centres, self._ranges), reach, self._moved, self._generator)
        places = self._places[self._is_point]
        vectors = self._model.vectors.detached()
        raw = getattr(vectors, self._side)
        raw[places.to(raw.device)] = (drawn[self._is_point] - self._bank.decoder.start[places]).to(raw)
        self._model.assign(vectors)
