"""SSF's extraction, redone in place on a model that already exists."""

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.learn.edit.editing import rows_at_once
from torchfuzzy.learn.grid.extract import as_targets
from torchfuzzy.learn.ranks import total
from torchfuzzy.nn import Mamdani


@torch.no_grad()
def reextract(model: Mamdani, x: Tensor, y: Tensor, *, distributed: bool = False) -> None:
    """Redo SSF's extraction in place, for a model whose conclusions are values such as ``about 14.2``.

    Each such value becomes the mean target of its rules' rows, weighted by firing strength. As many rules
    stay active as before: those that now fire most, whether or not they were masked.
    """
    bank = model.runtime.outputs
    raw = model.output_terms
    system = model.runtime.system
    entries = [
        (index, model.output_names.index(c.variable), bank.places((c.variable, c.term))[0])
        for index, rule in enumerate(system.rules)
        for c in rule.conclusions
        if bank.is_free((c.variable, c.term))
    ]
    if raw is None or not entries:
        raise FuzzyError("Re-extraction needs conclusions that are values, such as 'then y is 14.2'.")
    origin, scale = torch.tensor([axis(variable) for variable in system.outputs], dtype=torch.float64).T
    x = x.reshape(-1, x.shape[-1])
    targets = (as_targets(y.reshape(-1, len(origin)), x).T.cpu() - origin) / scale
    sums = torch.zeros(len(origin) + 1, len(system.rules), dtype=torch.float64)
    size = rows_at_once(model)
    for rows, part in zip(x.split(size), targets.split(size), strict=True):
        firing = model.firing(rows.to(model.device), masked=True).nan_to_num(0.0).cpu().double()
        sums += torch.nn.functional.pad(part, (0, 1), value=1.0).T @ firing
    sums = total(sums, distributed)
    rules, columns, places = torch.tensor(entries).T
    moment, mass = torch.zeros(2, len(raw), dtype=torch.float64).index_add(
        1, places, torch.stack([sums[columns, rules], sums[-1, rules]])
    )
    raw.copy_(torch.where((mass > 0).to(raw.device), (moment / mass - bank.decoder.start).to(raw), raw))
    active = model.active
    best = sums[-1].argsort(descending=True, stable=True)[: int(active.sum())]
    model.active = torch.zeros_like(active).index_fill(0, best, True)
