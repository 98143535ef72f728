"""What the functions that edit a model in place share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch import Tensor

from torchfuzzy.analysis.support import complete_rows
from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani

type Loss = Callable[[], float]
"""Scores a model as it stands."""


def check_loss(loss: Loss) -> None:
    """Refuse a loss that has been worked out already."""
    if not callable(loss):
        raise FuzzyError("loss must be a function, so that it can score each candidate. Write lambda: in front of it.")


def within(value: float, before: float, tolerance: float) -> bool:
    """Whether a loss of ``value`` is finite, and at most a share ``tolerance`` above ``before``."""
    return math.isfinite(value) and value <= before + (tolerance + 1e-12) * abs(before)


@contextmanager
def all_or_nothing(model: Mamdani) -> Iterator[None]:
    """Put ``model`` back as it was if an error or an interrupt cuts the edit short."""
    undo = model.bookmark()
    try:
        yield
    except BaseException:
        undo()
        raise


def rows_at_once(model: Mamdani) -> int:
    """How many rows' firing fits in memory."""
    return max(1, 2**22 // max(1, len(model.active)))


def row_chunks(model: Mamdani, x: Tensor) -> Iterator[Tensor]:
    """The rows of ``x`` that have no gap the model cannot fill, in pieces on the model's device."""
    for rows in x.reshape(-1, x.shape[-1]).split(rows_at_once(model)):
        yield rows[complete_rows(model, rows)].to(model.device)
