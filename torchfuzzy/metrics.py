"""Measures of a rule base, as torchmetrics. Each ``update`` takes the model, and gives the mean over updates.

All take the keywords of ``torchmetrics.Metric``, such as ``sync_on_compute``.
"""

import re
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from torchfuzzy.inference.tracing import has_float64
from torchfuzzy.nn import Mamdani
from torchfuzzy.similarity import rule_similarity
from torchfuzzy.spec import Rule

NARROW = 4
"""The most inputs for which a product's strength, or a mean of similarities, is compared with a threshold as it is."""


def _active_rules(model: Mamdani) -> list[Rule]:
    """The active rules as they were written, which is enough to count their conditions."""
    pairs = zip(model.runtime.system.rules, model.active.tolist(), strict=True)
    return [rule for rule, active in pairs if active]


def _root(rule: Rule) -> float:
    """Which root of a product's strength is comparable with the strength of a short rule.

    With the sigmas of a ``MamdaniLayer``, the log strength at a given distance on each of n inputs grows as √n.
    """
    factors = len(rule.conditions) if rule.is_conjunction else 1
    return max(1.0, factors / NARROW) ** 0.5


def _strongest(model: Mamdani, x: Tensor) -> Tensor:
    """Each row's strongest firing, with long products on the scale of short ones."""
    rules = _active_rules(model)
    roots = [_root(rule) for rule in rules]
    if model.runtime.system.conjunction != "product" or max(roots, default=1) == 1:
        return model.coverage(x)
    strengths = model.firing(x.double() if has_float64(x.device) else x)  # a long product underflows in float32
    strengths = strengths ** strengths.new_tensor(roots).reciprocal()
    has_premise = strengths.new_tensor([bool(rule.conditions) for rule in rules])
    return (strengths * has_premise).amax(-1).float()


class _Ratio(Metric):
    """One sum over another. ``x`` is accepted by all, so that they can share a ``MetricCollection``."""

    full_state_update = False
    is_differentiable = False

    def __init__(self, *settings: object, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # A collection shares the state of metrics whose states have the same names and happen to start equal.
        self._state = re.sub(r"\W", "_", "_".join(map(str, (type(self).__name__, *settings))))
        self.add_state(self._state, torch.zeros(2, dtype=torch.long), dist_reduce_fx="sum")

    def _tally(self, model: Mamdani, x: Tensor | None) -> tuple[int, int]:
        raise NotImplementedError

    def update(self, model: Mamdani, x: Tensor | None = None) -> None:
        with torch.no_grad():
            sums = getattr(self, self._state)
            setattr(self, self._state, sums + sums.new_tensor(self._tally(model, x)))

    def compute(self) -> Tensor:
        amount, count = getattr(self, self._state)
        return amount / count.clamp_min(1)


class RuleCount(_Ratio):
    """The number of active rules."""

    def _tally(self, model: Mamdani, x: Tensor | None) -> tuple[int, int]:
        return int(model.active.sum()), 1


class MeanRuleLength(_Ratio):
    """The mean number of conditions in an active rule, ``otherwise`` aside."""

    def _tally(self, model: Mamdani, x: Tensor | None) -> tuple[int, int]:
        lengths = [len(rule.conditions) for rule in _active_rules(model) if rule.conditions]
        return sum(lengths), len(lengths)


class Coverage(_Ratio):
    """The share of the rows of ``x`` for which some rule but ``otherwise`` fires above ``threshold``.

    A product of n > 4 conditions counts by its √(n / 4)-th root, so that one threshold suits layers of any width.
    """

    higher_is_better = True

    def __init__(self, threshold: float = 0.0, **kwargs: Any) -> None:
        super().__init__(threshold, **kwargs)
        self.threshold = threshold

    def _tally(self, model: Mamdani, x: Tensor | None) -> tuple[int, int]:
        if x is None:
            raise TypeError("Coverage needs rows: call update(model, x).")
        covered = _strongest(model, x) > self.threshold
        return int(covered.sum()), covered.numel()


class Redundancy(_Ratio):
    """The share of active rules whose similarity to an earlier rule is above ``threshold``. Starts do not count.

    Without a ``method``, it is ``"geometric_mean"`` where the rules name up to 4 inputs, and ``"volume"`` beyond.
    A mean over many inputs is high even for rules that never fire together.
    """

    higher_is_better = False

    def __init__(self, threshold: float = 0.5, method: str | None = None, **kwargs: Any) -> None:
        super().__init__(threshold, method, **kwargs)
        self.threshold = threshold
        self.method = method

    def _tally(self, model: Mamdani, x: Tensor | None) -> tuple[int, int]:
        named = {condition.variable for rule in _active_rules(model) for condition in rule.conditions}
        method = self.method or ("geometric_mean" if len(named) <= NARROW else "volume")
        counted = [not rule.is_start for rule in _active_rules(model)]
        similar = (rule_similarity(model, method)[counted][:, counted] > self.threshold).tril(-1).any(1)
        return int(similar.sum()), len(similar)
