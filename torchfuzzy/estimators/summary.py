"""How much each rule of a fitted model matters."""

import copy

import numpy as np
import pandas as pd
import torch

from torchfuzzy.analysis.support import support
from torchfuzzy.estimators.rows import Rows
from torchfuzzy.learn.growing.targets import mean_and_spread
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec.printing import rule_text

_ROWS = 20_000


@torch.no_grad()
def rules_table(model: Mamdani, rows: Rows) -> pd.DataFrame:
    """Each rule's text, support and importance.

    Support is the mean truth of the rule's conditions. Importance is the root mean square change in the
    predictions without the rule, as a share of all rules' changes.
    """
    rows = rows.sample(_ROWS, 0)
    rules = model.rules
    probe = copy.deepcopy(model)
    x = torch.from_numpy(rows.x)
    shares = rows.weights / rows.weights.sum()
    truth = support(model, x, "truth", sample_weight=torch.from_numpy(shares)).numpy()
    scale = mean_and_spread(rows.y, rows.weights)[1] if rows.y.ndim == 2 else 1.0
    predictions = model(x)
    changes = np.zeros(len(rules))
    for place in range(len(rules)):
        probe.active = torch.arange(len(rules)) != place
        changes[place] = np.sqrt(shares @ np.square((probe(x) - predictions).numpy() / scale).sum(1))
    importance = changes / (changes.sum() or 1.0)
    return pd.DataFrame({"rule": [*map(rule_text, rules)], "support": truth, "importance": importance})
