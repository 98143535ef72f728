"""How much each rule of a fitted model matters."""

import math

import numpy as np
import pandas as pd
import torch

from torchfuzzy.estimators.rows import Rows
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Rule
from torchfuzzy.spec.printing import rule_text


def _size(rule: Rule) -> float:
    """How far a rule that is fully true moves the sum: its effect, or the logarithm of its factor."""
    relation = rule.conclusions[0].relation
    if not rule.conditions or not rule.effect:
        return 0.0
    if relation == "odds":
        return rule.weight
    return rule.weight * abs(rule.effect if relation == "add" else math.log(rule.effect))


@torch.no_grad()
def rules_table(model: Mamdani, rows: Rows) -> pd.DataFrame:
    """Each rule's text, effect and evidence, and its support and importance on ``rows`` of the model's inputs.

    With ``truth[n, r]`` that of rule ``r``'s conditions on row ``n``::

        support[r]    = mean(truth[:, r])
        importance[r] = size[r] * std(truth[:, r]), as a share among the rules of its target

    Several targets share the importance equally.
    """
    rules = model.rules
    truth = model.firing(torch.from_numpy(rows.x)).numpy() / [rule.weight or 1.0 for rule in rules]
    truth[:, [not rule.conditions for rule in rules]] = 1
    support = np.average(truth, 0, rows.weights)
    spread = np.sqrt(np.average(np.square(truth - support), 0, rows.weights))
    changes = pd.Series(spread * list(map(_size, rules)))
    totals = changes.groupby(np.array([rule.conclusions[0].variable for rule in rules])).transform("sum")
    importance = (changes / totals).fillna(0.0)
    evidence = np.array([rule.evidence or (math.nan, math.nan) for rule in rules], dtype=np.float64).reshape(-1, 2)
    return pd.DataFrame(
        {
            "rule": list(map(rule_text, rules)),
            "effect": [rule.effect for rule in rules],
            "rows": evidence[:, 0],
            "observed": evidence[:, 1],
            "support": support,
            "importance": importance / (importance.sum() or 1.0),
        }
    )
