"""Moving idle rules to where the error is."""

import random

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.conclusions import fit_conclusions
from torchfuzzy.learn.edit.editing import rows_at_once
from torchfuzzy.learn.edit.moves.own_terms import OwnTerms, own_layout
from torchfuzzy.learn.edit.moves.shared_terms import SharedTerms
from torchfuzzy.learn.ranks import gathered
from torchfuzzy.nn import Mamdani

_ATTEMPTS = 4
_GAIN_PER_NUMBER = 0.5
"""A move must remove this many rows' worth of squared error for each number it sets. Less is as likely to fit noise."""


def _target_columns(model: Mamdani, y: Tensor, rows: int) -> Tensor:
    """``y`` in the shape of the model's results: a class's number becomes a 1 in its column."""
    outputs = model.runtime.system.outputs
    if y.numel() == rows * model.out_features:
        return y.reshape(rows, model.out_features)
    if y.numel() != rows * len(outputs):
        raise FuzzyError(f"{rows} rows need {rows} × {len(outputs)} targets, not {tuple(y.shape)}.")
    columns = []
    for output, target in zip(outputs, y.reshape(rows, -1).T, strict=True):
        if output.is_categorical and not torch.isin(target, torch.arange(output.columns)).all():
            raise FuzzyError(f"The targets for {output.name!r} must be class numbers, from 0 to {output.columns - 1}.")
        columns.append(one_hot(target.long(), output.columns).to(y) if output.is_categorical else target[:, None])
    return torch.cat(columns, 1)


def _common_rows(model: Mamdani, x: Tensor, y: Tensor, distributed: bool) -> tuple[Tensor, Tensor]:
    """All ranks' finite rows in float64 on the CPU, in an order that does not depend on who held which."""
    if x.shape[-1:] != (model.in_features,):
        raise FuzzyError(f"x must have the shape (rows, {model.in_features}), not {tuple(x.shape)}.")
    x = x.detach().reshape(-1, model.in_features).cpu().double()
    table = torch.cat([x, _target_columns(model, y.detach().cpu().double(), len(x))], 1)
    table = torch.cat(gathered(table, distributed))
    table = table[table.isfinite().all(1)]
    if not len(table):
        raise FuzzyError("Relocation needs at least one row whose inputs and targets are all finite.")
    table = table[(table @ torch.arange(2, 2 + table.shape[1]).double().log()).argsort(stable=True)]
    table = table[:: -(-len(table) // min(rows_at_once(model), 2**16))]
    return table[:, : model.in_features], table[:, model.in_features :]


def relocate(model: Mamdani, x: Tensor, y: Tensor, seed: int, distributed: bool) -> list[int]:
    """Move a few of the least useful rules, each if that lowers the squared error, and return their places.

    Conclusions that are numbers are then fitted afresh, with a ridge that is worth one row.
    """
    x, y = _common_rows(model, x, y, distributed)
    layout = own_layout(model)
    mover: OwnTerms | SharedTerms
    if layout is None:
        mover = SharedTerms(model, x, y, random.Random(seed))
        numbers = max((rule.size for rule in model.runtime.system.rules), default=0)
    else:
        mover = OwnTerms(model, layout, x, y, torch.Generator().manual_seed(seed))
        numbers = 2 * model.in_features + model.out_features
    attempts = [mover.attempt(min(0.5, _GAIN_PER_NUMBER * numbers / len(x))) for _ in range(_ATTEMPTS)]
    moved = [place for place in attempts if place is not None]
    fit_conclusions(model, x.to(torch.promote_types(model.dtype, torch.float32)), y, ridge=1 / len(x))
    if distributed:  # Unlike machines round differently, so the first rank decides.
        own = moved, model.runtime.system.rules, model.vectors.detached().on_host()
        moved, rules, vectors = gathered(own, distributed)[0]
        if rules != model.runtime.system.rules:
            model.rewire(rules)
        model.assign(type(vectors)._make(None if v is None else v.to(model.device) for v in vectors))
    return moved
