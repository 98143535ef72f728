"""The callback that prunes. It takes the arguments of :class:`FuzzyCallback` too."""

from typing import Any

from torchfuzzy import learn
from torchfuzzy.analysis.support import MEASURES
from torchfuzzy.callbacks.base import FuzzyCallback
from torchfuzzy.callbacks.probe import Probe
from torchfuzzy.errors import check_choice
from torchfuzzy.learn.edit.pruning import check_limits
from torchfuzzy.nn import Mamdani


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
