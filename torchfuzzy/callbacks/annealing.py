"""The callback that anneals. It takes the arguments of :class:`FuzzyCallback` too."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from torchfuzzy import learn
from torchfuzzy.callbacks.base import FuzzyCallback
from torchfuzzy.callbacks.probe import Probe, Score
from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.edit.annealing import check_schedule, checked_moves
from torchfuzzy.learn.edit.moves.own_terms import own_layout
from torchfuzzy.nn import Mamdani

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule, Trainer


def _steady_steps(optimizers: Iterable[Optimizer], layer: Mamdani, rules: list[int]) -> None:
    """Raise the second moments of relocated rules to the mean.

    An idle rule's are near 0, so Adam's first steps would be several times too long, and throw it out of its place.
    """
    layout = own_layout(layer) if rules else None
    if layout is None:
        return
    moved = [layout.rules.index(rule) for rule in rules]
    for parameter, places in ((layer.input_terms, layout.terms[:, moved]), (layer.output_terms, layout.values[moved])):
        for optimizer in optimizers:
            for key, moments in optimizer.state.get(parameter, {}).items():  # type: ignore[arg-type]
                if key in ("exp_avg_sq", "square_avg"):
                    entries = places.flatten().to(moments.device)
                    moments[entries] = moments[entries].clamp_min(moments.mean())


class SimulatedAnnealing(FuzzyCallback):
    """Makes the moves that gradients cannot; see :func:`torchfuzzy.learn.anneal`. It never makes the loss worse.

    By default it relocates the idle rules of a ``MamdaniLayer`` with long rules, which is quick. In other models,
    and for a loss with no gradient, it moves the input terms, so the rules keep their wording.

    Args:
        schedule: How each search cools. By default 5 draws at each of the paper's temperatures, or the function's
            default if the wording may change. Given one, the default moves include the input terms.
        moves: The kinds of move, as for the function.
        score: What to raise in place of lowering the loss: a function of the module's outputs and the targets of
            all ``(x, y)`` batches at once, such as F1. By default the input and the output terms then move.
        reextract: Redo SSF's extraction for each candidate; see :func:`torchfuzzy.learn.reextract`. The layer
            must be the whole model, and batches ``(x, y)``.
        seed: The seed of the first search.
    """

    label = "annealing"

    def __init__(
        self,
        schedule: learn.Schedule | None = None,
        *,
        moves: str | Iterable[str] | None = None,
        score: Score | None = None,
        reextract: bool = False,
        seed: int = 0,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        check_schedule(schedule)
        self.schedule = schedule
        self.moves = None if moves is None else checked_moves(moves)
        self.score = score
        self.reextract = reextract
        self.seed = seed
        if moves is not None or score is not None:  # Only plain values tell two callbacks' states apart.
            self.aim = f"{self.moves} {getattr(score, '__name__', type(score).__name__)}"

    def _targets(self, probe: Probe) -> Tensor:
        if all(isinstance(batch, list | tuple) and len(batch) == 2 for batch in probe.batches):
            given = torch.cat([x.flatten() for x, _ in probe.batches])
            seen = probe.inputs.flatten()
            if len(given) == len(seen) and given.to(seen).allclose(seen, equal_nan=True):
                return torch.cat([y.flatten() for _, y in probe.batches])
        raise FuzzyError("reextract=True needs (x, y) batches whose x goes straight into the fuzzy layer.")

    def _relocates(self, layer: Mamdani) -> bool:
        if self.moves is not None:
            return "relocation" in self.moves
        return self.score is None and not self.reextract and own_layout(layer) is not None

    def _moves(self, *, can_relocate: bool) -> list[str]:
        if self.moves is not None:
            return [move for move in self.moves if can_relocate or move != "relocation"]
        if can_relocate:
            return ["relocation", "input_terms"] if self.schedule else ["relocation"]
        return ["input_terms", "output_terms"] if self.score else ["input_terms"]

    def edit(self, layer: Mamdani, probe: Probe) -> dict[str, Any]:
        targets = self._targets(probe) if self.reextract else None
        rows = probe.wanted_outputs() if self._relocates(layer) else None
        moves = self._moves(can_relocate=rows is not None)
        if not moves:
            raise FuzzyError("Relocation finds the error by the loss's gradient, and there is none. Add other moves.")
        only_points = all(move.endswith("_terms") or move == "relocation" for move in moves)
        schedule = self.schedule or (learn.Schedule(draws=5) if only_points else None)
        start = [parameter.clone() for parameter in layer.parameters()]
        rules = layer.runtime.system.rules
        active = layer.active
        undo = layer.bookmark()

        def measure() -> float:
            return probe.loss() if self.score is None else -probe.score(self.score)

        def loss() -> float:
            if targets is not None:
                learn.reextract(layer, probe.inputs, targets, distributed=probe.distributed)
            return measure()

        before = measure()
        x, y = rows or (None, None)
        seed = self.seed + len(self.history)
        found = learn.anneal(layer, loss, schedule, moves=moves, x=x, y=y, seed=seed, distributed=probe.distributed)
        if found.loss > before:
            undo()
            found = found._replace(loss=before, relocated=())
        changes = sum(int((now != then).sum()) for now, then in zip(layer.parameters(), start, strict=True))
        changes += sum(now != then for now, then in zip(layer.runtime.system.rules, rules, strict=True))
        return {
            "changes": changes + int((layer.active != active).sum()),
            "loss_before": before,
            "loss": found.loss,
            "search": found.history,
            "moves": moves,
            "relocated": list(found.relocated),
        }

    def summary(self, record: dict[str, Any]) -> str | None:
        if not record["changes"]:
            return None
        count = len(record["relocated"])
        done = f"Annealed, and relocated {count} rule{'s' * (count > 1)}." if count else "Annealed."
        measure, sign = ("loss", 1) if self.score is None else ("score", -1)
        return f"{done} The {measure} went from {sign * record['loss_before']:.4g} to {sign * record['loss']:.4g}."

    def needs_closing_edit(self, earlier: list[dict[str, Any]]) -> bool:
        # Relocation is quick, and its refit takes the noise of the last gradient steps out of the conclusions.
        return not earlier or (earlier[-1].get("moves") == ["relocation"] and not earlier[-1]["closing"])

    def _act(self, trainer: Trainer, module: LightningModule, name: str, layer: Mamdani, *, closing: bool) -> None:
        count = len(self.history)
        super()._act(trainer, module, name, layer, closing=closing)
        if not closing and len(self.history) > count:
            _steady_steps(trainer.optimizers, layer, self.history[-1]["relocated"])
