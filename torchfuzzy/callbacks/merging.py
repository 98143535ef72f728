"""The callback that merges. It takes the arguments of :class:`FuzzyCallback` too."""

from dataclasses import asdict
from typing import Any

from torchfuzzy import learn
from torchfuzzy.callbacks.base import FuzzyCallback
from torchfuzzy.callbacks.probe import Probe
from torchfuzzy.learn.edit.merging import check_similarity
from torchfuzzy.nn import Mamdani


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
