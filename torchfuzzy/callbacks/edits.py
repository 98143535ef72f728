"""The callbacks. Each takes the arguments of :class:`FuzzyCallback` too."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from torchfuzzy import learn
from torchfuzzy.analysis.support import MEASURES
from torchfuzzy.callbacks.base import FuzzyCallback
from torchfuzzy.callbacks.probe import Probe
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.edit.merging import check_similarity
from torchfuzzy.learn.edit.pruning import check_limits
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


class SupportPruning(FuzzyCallback):
    """Masks the rules of low support; see :func:`torchfuzzy.learn.prune`. Call ``compact()`` after training.

    Args:
        threshold: The least support that a rule needs. By default half the mean support.
        max_rules: The most rules to keep.
        measure: ``"share"``, ``"mass"`` or ``"rows"``; see :func:`torchfuzzy.learn.support`.
        tolerance: The share by which one edit may raise the loss. By default 0.05,
            and no limit where ``threshold`` or ``max_rules`` is given.
        logits: Whether the layer's outputs are the scores of classes, each of which keeps a rule. By default they
            are taken to be, unless they go on into another layer with weights, or the targets are quantities.
    """

    label = "pruning"

    def __init__(
        self,
        threshold: float | None = None,
        *,
        max_rules: int | None = None,
        measure: str = "share",
        tolerance: float | None = None,
        logits: bool | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        check_limits(threshold, max_rules)
        check_choice("support measure", measure, MEASURES)
        self.threshold = threshold
        self.max_rules = max_rules
        self.measure = measure
        self.logits = logits
        self.tolerance = 0.05 if (tolerance, threshold, max_rules) == (None, None, None) else tolerance

    def edit(self, layer: Mamdani, probe: Probe) -> dict[str, Any]:
        logits = self.logits
        if logits is None:
            logits = not probe.has_numeric_targets() and not probe.is_hidden()
        dropped = learn.prune(
            layer,
            probe.inputs,
            self.threshold,
            max_rules=self.max_rules,
            measure=self.measure,
            loss=None if self.tolerance is None else probe.loss,
            tolerance=self.tolerance or 0.0,
            logits=logits,
            distributed=probe.distributed,
        )
        return {"changes": len(dropped), "dropped": dropped}


class RuleMerging(FuzzyCallback):
    """Merges similar rules and near-identical terms; see :func:`torchfuzzy.learn.merge`.

    Args:
        threshold: The similarity above which rules merge.
        method: The measure of similarity.
        term_threshold: The similarity above which two terms of a variable merge, or ``None`` to keep all.
            It is stricter than the function's, since merged terms can no longer be trained apart.
        agreement: How far two numeric conclusions may differ, as a share of the output's range.
        tolerance: The share by which one edit may raise the loss.
        trials: The most times that one edit works out the loss, for each of terms and rules.
    """

    label = "merging"

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        method: str = "geometric_mean",
        term_threshold: float | None = 0.98,
        agreement: float = 0.1,
        tolerance: float = 0.01,
        trials: int = 4,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        check_similarity(method, threshold, term_threshold)
        self.threshold = threshold
        self.method = method
        self.term_threshold = term_threshold
        self.agreement = agreement
        self.tolerance = tolerance
        self.trials = trials

    def edit(self, layer: Mamdani, probe: Probe) -> dict[str, Any]:
        report = learn.merge(
            layer,
            probe.inputs,
            self.threshold,
            method=self.method,
            term_threshold=self.term_threshold,
            agreement=self.agreement,
            loss=probe.loss,
            tolerance=self.tolerance,
            trials=self.trials,
            distributed=probe.distributed,
        )
        record = asdict(report)
        record["merged_rules"] = record.pop("rules")
        record["merged_terms"] = record.pop("terms")
        return {"changes": len(report.rules) + len(report.terms), **record}
