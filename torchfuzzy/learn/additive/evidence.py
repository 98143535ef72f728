"""The rows that each rule of a learned model covers, and what was observed there."""

from dataclasses import replace

import numpy as np
import torch

from torchfuzzy.analysis.model import chunks
from torchfuzzy.learn.additive.finishing import round_to
from torchfuzzy.learn.additive.search.rules import LEAST_ROWS
from torchfuzzy.learn.additive.targets import Targets
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import System
from torchfuzzy.spec.rules import Evidence


@torch.no_grad()
def with_evidence(system: System, x: torch.Tensor, columns: list[int], targets: Targets, counts: np.ndarray) -> System:
    """``rows = Σ firing`` and ``observed = Σ firing × y / rows`` for each rule. ``columns`` of ``x`` are its inputs."""
    unweighted = Mamdani.from_system(replace(system, rules=tuple(replace(rule, weight=1) for rule in system.rules)))
    output = system.outputs[0]
    names = [list(output.terms)[code] for code in targets.classes] or [output.name for output in system.outputs]
    own = [names.index(c.term if targets.classes else c.variable) for rule in system.rules for c in rule.conclusions]
    rows = np.zeros(len(own))
    sums = np.zeros(len(own))
    for part in chunks(len(x), max(len(own), x.shape[1])):
        firing = unweighted.firing(x[part][:, columns].cpu().double()).nan_to_num(0.0).numpy().T * counts[part]
        rows += firing.sum(1)
        sums += (firing * (targets.observed(part) / targets.unit[:, None])[own]).sum(1)
    rules = []
    for rule, target, count, total in zip(system.rules, own, rows.tolist(), sums.tolist(), strict=True):
        mean = total / max(count, 1e-9) * float(targets.unit[target])
        tolerance = 1e-4 if targets.classes else min(float(targets.spread[target]), 2 * abs(mean) or np.inf) / 50
        # The mean of a few rows would give them away.
        evidence = Evidence(round(count), round_to(mean, tolerance)) if round(count) >= LEAST_ROWS else None
        rules.append(replace(rule, evidence=evidence))
    return replace(system, rules=tuple(rules))
