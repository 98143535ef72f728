"""The callback that merges. It takes the arguments of :class:`FuzzyCallback` too."""

import math
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from torchfuzzy import learn
from torchfuzzy.callbacks.base import FuzzyCallback
from torchfuzzy.callbacks.probe import Probe
from torchfuzzy.learn.edit.merge_losses import squared_error
from torchfuzzy.learn.edit.merging import check_settings
from torchfuzzy.learn.ranks import gathered
from torchfuzzy.nn import Mamdani

_KEPT_SHARE = 0.6
"""The share of a layer's rules that stays by default. Early in training, rules look spare that it will come to need."""


def _targets(layer: Mamdani, probe: Probe) -> Tensor | None:
    """The ``y`` of ``(x, y)`` batches, if the loss is the layer's mean squared error from it: ``(rows, outputs)``."""
    seconds = [batch[1] if isinstance(batch, list | tuple) and len(batch) > 1 else None for batch in probe.batches]
    parts = [y.flatten().cpu() for y in seconds if isinstance(y, Tensor) and y.is_floating_point()]
    shape = len(probe.inputs), layer.out_features
    fits = bool(parts) and sum(map(len, parts)) == math.prod(shape)
    if not all(gathered(fits, probe.distributed)):
        return None
    y = torch.cat(parts).reshape(shape)
    error = squared_error(layer, probe.inputs, y, probe.distributed)()
    return y if math.isclose(error, probe.first_loss, rel_tol=1e-3) else None


class RuleMerging(FuzzyCallback):
    """Merges similar rules and near-identical terms; see :func:`torchfuzzy.learn.merge`.

    Where the loss is the layer's mean squared error on ``(x, y)`` batches, the conclusions are refitted to ``y``.
    Otherwise they are refitted to the layer's own outputs from before. Call ``compact()`` after training.

    Args:
        threshold: The similarity above which two rules may merge.
        method: The measure of similarity.
        term_threshold: The similarity above which two terms of a variable merge, or ``None`` to keep all.
            It is stricter than the function's, since merged terms can no longer be trained apart.
        agreement: How far two numeric conclusions may differ, as a share of the output's range.
            By default the loss alone decides.
        tolerance: The share by which one edit may raise the loss.
        min_rules: The fewest rules to leave. By default 60% of those that its first edit finds.
        refit: Whether to refit the conclusions.
        trials: The most rounds that one edit tries, for each of equal rules, similar rules and terms.
    """

    label = "merging"

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        method: str = "firing",
        term_threshold: float | None = 0.98,
        agreement: float | None = None,
        tolerance: float = 0.05,
        min_rules: int | None = None,
        refit: bool = True,
        trials: int = 5,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        check_settings(method, threshold, term_threshold, min_rules)
        self.threshold = threshold
        self.method = method
        self.term_threshold = term_threshold
        self.agreement = agreement
        self.tolerance = tolerance
        self.min_rules = min_rules
        self.refit = refit
        self.trials = trials

    def _default_min_rules(self, layer: Mamdani) -> int:
        first = self._earlier[0]["rules_before"] if self._earlier else int(layer.active.sum())
        starts = sum(rule.is_start for rule in layer.runtime.system.rules)
        return max(1, math.ceil(_KEPT_SHARE * (first - starts)))

    def edit(self, layer: Mamdani, probe: Probe) -> dict[str, Any]:
        y = _targets(layer, probe)
        report = learn.merge(
            layer,
            probe.inputs,
            self.threshold,
            y=y,
            method=self.method,
            term_threshold=self.term_threshold,
            agreement=self.agreement,
            loss=probe.loss
            if y is None
            else None,  # The same loss from y takes one call, and no pass over the batches.
            tolerance=self.tolerance,
            min_rules=self.min_rules or self._default_min_rules(layer),
            refit=self.refit,
            trials=self.trials,
            distributed=probe.distributed,
        )
        return {
            "changes": len(report.rules) + len(report.terms),
            "loss_before": report.loss_before,
            "loss": report.loss,
            "undone": report.undone,
            "merged_rules": [asdict(merge) for merge in report.rules],
            "merged_terms": [asdict(merge) for merge in report.terms],
            "report": str(report),
        }

    def summary(self, record: dict[str, Any]) -> str | None:
        first_line = record["report"].splitlines()[0]
        return f"{first_line} Rules left: {record['rules']}." if record["changes"] else None
