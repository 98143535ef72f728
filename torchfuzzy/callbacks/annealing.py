"""The callback that anneals. It takes the arguments of :class:`FuzzyCallback` too."""

from typing import Any

import torch
from torch import Tensor

from torchfuzzy import learn
from torchfuzzy.callbacks.base import FuzzyCallback
from torchfuzzy.callbacks.probe import Probe
from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani


class SimulatedAnnealing(FuzzyCallback):
    """Anneals the centres of the input terms against the module's loss. It never makes that loss worse.

    Args:
        schedule: How each search cools. By default 5 draws at each of the paper's temperatures.
        reextract: Redo SSF's extraction for each candidate; see :func:`torchfuzzy.learn.reextract`. The layer
            must be the whole model, and batches ``(x, y)``.
        seed: The seed of the first search.
    """

    label = "annealing"

    def __init__(
        self, schedule: learn.Schedule | None = None, *, reextract: bool = False, seed: int = 0, **shared: Any
    ) -> None:
        super().__init__(**shared)
        self.schedule = schedule or learn.Schedule(draws=5)
        self.reextract = reextract
        self.seed = seed

    def _targets(self, probe: Probe) -> Tensor:
        if all(isinstance(batch, list | tuple) and len(batch) == 2 for batch in probe.batches):
            given = torch.cat([x.flatten() for x, _ in probe.batches])
            seen = probe.inputs.flatten()
            if len(given) == len(seen) and given.to(seen).allclose(seen, equal_nan=True):
                return torch.cat([y.flatten() for _, y in probe.batches])
        raise FuzzyError("reextract=True needs (x, y) batches whose x goes straight into the fuzzy layer.")

    def edit(self, layer: Mamdani, probe: Probe) -> dict[str, Any]:
        targets = self._targets(probe) if self.reextract else None
        start = [parameter.clone() for parameter in layer.parameters()]
        undo = layer.bookmark()

        def loss() -> float:
            if targets is not None:
                learn.reextract(layer, probe.inputs, targets, distributed=probe.distributed)
            return probe.loss()

        found = learn.anneal(layer, loss, self.schedule, seed=self.seed + len(self.history))
        if found.loss > probe.first_loss:
            undo()
        moved = sum(int((now != then).sum()) for now, then in zip(layer.parameters(), start, strict=True))
        after = min(found.loss, probe.first_loss)
        return {"changes": moved, "loss_before": probe.first_loss, "loss": after, "search": found.history}
