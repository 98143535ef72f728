"""The error of the rules that a candidate partition gives."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from torchfuzzy.learn.grid.cells import Contributions, contributions
from torchfuzzy.learn.grid.extract import CellRules, as_targets, cell_sums, rules_from_sums
from torchfuzzy.learn.grid.refit import refitted
from torchfuzzy.learn.partition import Partition


@dataclass
class Scorer:
    """The training error of candidate centres, as a share of the targets' variance.

    Without ``rules``, they are extracted and pruned anew for each candidate, and with ``refit`` solved for too.
    """

    partition: Partition
    x: Tensor
    y: Tensor
    conjunction: str = "einstein"
    support: str = "mass"
    threshold: float = 0.0
    max_rules: int | None = None
    rules: CellRules | None = None
    refit: bool = False

    def __post_init__(self) -> None:
        self.columns = self.partition.columns(self.x)
        targets = as_targets(self.y, self.x)
        # From 0 to 1, the squares of the targets neither overflow nor vanish.
        low, high = targets.aminmax(dim=1, keepdim=True)
        span = (high - low).where(high > low, 1.0)
        self.targets = (targets - low) / span
        self.scaled_rules = self.rules and replace(self.rules, centres=(self.rules.centres - low) / span)
        self.mean = self.targets.mean(1, keepdim=True)
        self.variance = self.targets.var(1, correction=0).where((high > low)[:, 0], 1.0)

    def __call__(self, centres: Tensor) -> float:
        if (centres.diff() == 0).any():  # in a range only a few floats wide
            return math.inf
        given = contributions(replace(self.partition, centres=centres), self.columns, self.conjunction)
        rules = self._extracted(given, self.targets) if self.scaled_rules is None else self.scaled_rules
        return self._error(rules, given, self.targets)

    def held_out_error(self, partition: Partition, test: Tensor) -> float:
        """The error on the rows that the mask ``test`` marks, of rules from the other rows."""
        training = contributions(partition, self.columns[:, ~test], self.conjunction)
        tested = contributions(partition, self.columns[:, test], self.conjunction)
        return self._error(self._extracted(training, self.targets[:, ~test]), tested, self.targets[:, test])

    def _extracted(self, given: Contributions, targets: Tensor) -> CellRules:
        rules = rules_from_sums(given.cells, cell_sums(given, targets, self.support), targets.shape[1])
        rules = rules.pruned(self.threshold, self.max_rules)
        return refitted(rules, [(given, targets)]) if self.refit else rules

    def _error(self, rules: CellRules, given: Contributions, targets: Tensor) -> float:
        errors = rules.predict(given, self.mean) - targets
        return float((errors.square().mean(1) / self.variance).mean())
