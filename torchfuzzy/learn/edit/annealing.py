"""Simulated annealing: of a table of centres, and of a model's terms and rules."""

import math
import random
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.edit.editing import Loss, all_or_nothing, check_loss
from torchfuzzy.learn.edit.moves.points import PointMove, drawn_centres
from torchfuzzy.learn.edit.moves.points import neighbours as neighbours
from torchfuzzy.learn.edit.moves.relocation import relocate
from torchfuzzy.learn.edit.moves.wording import ConclusionMove, ConditionMove, SwitchMove
from torchfuzzy.nn import Mamdani

type Progress = Callable[[float], None]
"""Called now and then with the share of the work that is done."""

type _Move = PointMove | ConclusionMove | ConditionMove | SwitchMove

MOVES = {
    "input_terms": "input terms that could move",
    "output_terms": "output terms that could move",
    "conclusions": "rule that could conclude another term",
    "conditions": "conditions that could change",
    "switches": "rules that could be switched",
    "relocation": "rules that could move",
}
"""The kinds of move, each with what a model needs for it."""

_MOST_DRAWS = 200
_LEAST_SCALE = 0.1
"""The steps of the wording do not shrink with the loss, so their tolerance stops at this share of the first loss."""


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
    """What a search found.

    Attributes:
        centres: The best centres seen. For a model, the points of its input terms on their inner axes.
        loss: The loss of the best state.
        history: The loss that the search held at the start and after each draw.
        relocated: The rules that relocation moved, by their places in ``model.all_rules``.
    """

    centres: Tensor
    loss: float
    history: list[float]
    relocated: tuple[int, ...] = ()


def _metropolis[S](
    state: S,
    loss: float,
    draw: Callable[[S, float, float], tuple[S, float]],
    schedule: Schedule,
    generator: torch.Generator,
    progress: Progress | None,
    least_scale: float = 0.0,
) -> tuple[S, float, list[float]]:
    """The best state seen from a ``state`` of that ``loss``, its own loss, and the losses held.

    ``draw`` takes the held state, its loss and ``temperature / start``, and gives a candidate and its loss.
    The tolerance is a share of the best loss, or of ``least_scale`` if that is larger.
    """
    best = state
    best_loss = loss if math.isfinite(loss) else math.inf
    history = [loss]
    temperatures = list(schedule.temperatures())
    for done, temperature in enumerate(temperatures, start=1):
        reach = temperature / schedule.start
        candidate, value = draw(state, loss, reach)
        size = max(abs(best_loss), least_scale)
        scale = temperature if schedule.tolerance is None else schedule.tolerance * reach * size
        allowance = -scale * math.log(1 - float(torch.rand((), generator=generator)))
        if math.isfinite(value) and not value > loss + allowance:
            state = candidate
            loss = value
            if value < best_loss:
                best = candidate
                best_loss = value
        history.append(loss)
        if progress:
            progress(done / len(temperatures))
    return best, best_loss, history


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
    schedule = (schedule or Schedule()) if centres.isfinite().any() else Schedule(draws=0)
    generator = torch.Generator().manual_seed(seed)

    def draw(held: Tensor, _: float, reach: float) -> tuple[Tensor, float]:
        candidate = drawn_centres(held, bounds(held), reach, schedule.moved, generator)
        return candidate, loss(candidate)

    return Annealed(*_metropolis(centres, loss(centres), draw, schedule, generator, progress))


def check_schedule(schedule: object) -> None:
    """Refuse moves that stand in the schedule's place."""
    if not isinstance(schedule, Schedule | None):
        raise FuzzyError(f"schedule must be a learn.Schedule, not {schedule!r}. Give the moves by name, as moves=.")


def checked_moves(moves: str | Iterable[str]) -> list[str]:
    """One kind of move or several, as a list in the order of :data:`MOVES`."""
    names = [moves] if isinstance(moves, str) else list(moves)
    for name in names or [""]:
        check_choice("move", name, MOVES)
    return [name for name in MOVES if name in names]


def _drawn_moves(
    model: Mamdani, names: list[str], moved: float | None, generator: torch.Generator, draws: random.Random
) -> list[_Move]:
    """Those of the named moves that are drawn at random, and that have something to change in ``model``."""
    makers: dict[str, Callable[[], _Move]] = {
        "input_terms": lambda: PointMove(model, "inputs", moved, generator),
        "output_terms": lambda: PointMove(model, "outputs", moved, generator),
        "conclusions": lambda: ConclusionMove(model, draws),
        "conditions": lambda: ConditionMove(model, draws),
        "switches": lambda: SwitchMove(model, draws),
    }
    moves = [makers[name]() for name in names if name in makers]
    return [move for move in moves if move.size]


def _turns(move: _Move) -> int:
    """The default number of draws of one kind at each temperature."""
    return Schedule.draws if isinstance(move, PointMove) else min(max(Schedule.draws, 2 * move.size), _MOST_DRAWS)


@torch.no_grad()
def anneal(
    model: Mamdani,
    loss: Loss,
    schedule: Schedule | None = None,
    *,
    moves: str | Iterable[str] = "input_terms",
    x: Tensor | None = None,
    y: Tensor | None = None,
    seed: int = 0,
    distributed: bool = False,
    progress: Progress | None = None,
) -> Annealed:
    """Search for a ``model`` of lower ``loss``, in place, and leave it at the best state seen.

    Args:
        model: Any model.
        loss: Scores the model as it stands; lower is better. It needs no gradient.
        schedule: How the search cools. By default the paper's temperatures, with more draws for more rules.
        moves: What may change, by one name or several. Kinds that the model offers no place for are left out.
            ``"input_terms"`` and ``"output_terms"`` move the terms' points, and keep the rules' wording.
            ``"conclusions"`` gives a rule another term or class. ``"conditions"`` changes, adds or drops a
            condition. ``"switches"`` masks or revives a rule. ``"relocation"`` first moves a few idle rules to
            where the squared error on ``x`` and ``y`` is, refits the conclusions that are numbers, and keeps
            all that if the loss falls.
        x: For relocation: inputs, ``(rows, inputs)``.
        y: Their targets, ``(rows, outputs)``, with a class as its number.
        seed: The seed of the draws.
        distributed: Whether each rank of ``torch.distributed`` holds some of the rows. ``loss`` must then give
            every rank the same number.
        progress: Called with the share of the work that is done.
    """
    check_loss(loss)
    check_schedule(schedule)
    names = checked_moves(moves)
    if not {"conclusions", "conditions", "relocation"}.isdisjoint(names):
        model.runtime.system.check_unchained("A move that rewords rules")
    if "relocation" in names and (x is None or y is None):
        raise FuzzyError("Relocation looks for the rows where the error is, so it needs x= and y=.")
    generator = torch.Generator().manual_seed(seed)
    draws = random.Random(seed)
    history = []
    relocated: list[int] = []
    with all_or_nothing(model):
        held = float(loss())
        if x is not None and y is not None and "relocation" in names:
            history.append(held)
            undo = model.bookmark()
            relocated = relocate(model, x, y, seed, distributed)
            value = float(loss())
            if math.isfinite(value) and not value >= held:
                held = value
            else:
                undo()
                relocated = []
        kinds = _drawn_moves(model, names, (schedule or Schedule).moved, generator, draws)
        has_terms = "input_terms" in names and model.vectors.inputs is not None
        if not kinds and not has_terms and "relocation" not in names:
            raise FuzzyError(f"The model has no {' and no '.join(MOVES[name] for name in names)}. Choose other moves.")
        turns = [_turns(kind) for kind in kinds]

        def draw(restore: Callable[[], None], held: float, reach: float) -> tuple[Callable[[], None], float]:
            restore()
            (move,) = draws.choices(kinds, turns)
            if isinstance(move, PointMove):
                move(reach)
            else:
                move()
            value = float(loss())
            # Wording that the loss cannot see, such as that of a rule which never fires, must not drift.
            is_unseen = value == held and not isinstance(move, PointMove)
            return restore if is_unseen else model.bookmark(), value

        schedule = schedule if schedule and kinds else Schedule(draws=sum(turns))
        rewords = math.isfinite(held) and not all(isinstance(kind, PointMove) for kind in kinds)
        least = _LEAST_SCALE * abs(held) if rewords else 0.0
        restore, best_loss, losses = _metropolis(model.bookmark(), held, draw, schedule, generator, progress, least)
        restore()
    if not math.isfinite(best_loss):
        warnings.warn("The loss was never finite, so nothing changed. Look for rows that give NaN.", stacklevel=3)
    centres = PointMove(model, "inputs", None, generator).centres()
    return Annealed(centres, best_loss, history + losses, tuple(relocated))
