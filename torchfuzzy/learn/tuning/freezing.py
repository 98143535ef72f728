"""Keeping some of a model's terms and rules as they are while the rest is tuned."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.inference.parameters.vectors import Parameters
from torchfuzzy.learn.tuning.symmetry import Symmetry
from torchfuzzy.nn import Mamdani

VECTORS = ("input_terms", "output_terms", "rule_weights")
"""The trainable vectors, in their order, as ``moves`` names them."""


class Bounds(NamedTuple):
    """The least and the largest value of each entry of a model's vectors. A frozen entry has the same in both."""

    low: Parameters
    high: Parameters
    symmetry: Symmetry | None = None

    def hold(self, model: Mamdani) -> None:
        """Put the model's numbers back within them, and in symmetry if there is one."""
        vectors = model.vectors.detached()
        if self.symmetry:
            self.symmetry.average(list(vectors[:3]))
        for raw, low, high in zip(vectors[:3], self.low, self.high, strict=False):
            if raw is not None:
                raw.clamp_(low, high)
        model.assign(vectors)


def _limits(raw: Tensor, bank: TermBank | None, places: list[int]) -> tuple[Tensor, Tensor]:
    """The least and the largest value of each entry of ``raw``, if those at ``places`` are to stay."""
    frozen = torch.zeros(len(raw), dtype=torch.bool)
    frozen[places] = True
    rows = list(bank.knots.values()) if bank else []
    # Less its margin, a knot may come up to its neighbour.
    zero = torch.zeros(len(raw), dtype=torch.float64) if bank is None else bank.decoder.start.clone()
    if bank is not None and bank.decoder.margins is not None:
        zero[: len(bank.decoder.margins)] -= bank.decoder.margins
    now = zero + raw.detach().cpu()
    for row in rows:
        if not now[row].diff().ge(0).all():
            now[row] = now[row].sort().values
            raw.detach()[row] = (now - zero)[row].to(raw)
    low = now.where(frozen, -torch.inf)
    high = now.where(frozen, torch.inf)
    for row in rows:
        # Rounding must not let a knot pass a frozen one and take its place.
        slack = 4 * torch.finfo(raw.dtype).eps * (1 + now[row].abs())
        low[row] = (low[row].cummax(0).values + slack).clamp_max(now[row])
        high[row] = (high[row].flip(0).cummin(0).values.flip(0) - slack).clamp_min(now[row])
    frozen = frozen.to(raw.device)
    return raw.detach().where(frozen, (low - zero).to(raw)), raw.detach().where(frozen, (high - zero).to(raw))


def frozen_bounds(
    model: Mamdani,
    freeze: Iterable[str | tuple[str, str]],
    freeze_rules: Iterable[int],
    moves: Collection[str],
    symmetry: Symmetry | None,
) -> Bounds:
    """The bounds that hold the frozen numbers, and keep the other knots from passing them.

    Vectors that are not among the ``moves`` are frozen, and under a ``symmetry`` so is each frozen number's image.
    """
    system = model.runtime.system
    now = model.snapshot()
    active = model.active.nonzero()[:, 0].tolist()
    pairs = zip(now.inputs + now.outputs, system.inputs + system.outputs, strict=True)
    names = {new.name: dict(zip(new.terms, old.terms, strict=True)) for new, old in pairs}
    keys = []
    rules = []
    for entry in freeze:
        variable, *terms = (entry,) if isinstance(entry, str) else entry
        owners = [name for name in names if variable in names[name]]
        if isinstance(entry, str) and entry not in names and owners:
            raise FuzzyError(f"{entry!r} is a term. Give it with its variable, as freeze=[({owners[0]!r}, {entry!r})].")
        check_choice("variable", variable, names)
        for term in terms or names[variable]:
            check_choice(f"term of {variable!r}", term, names[variable])
            keys.append((variable, names[variable][term]))
    for place in freeze_rules:
        if not 0 <= place < len(active):
            raise FuzzyError(f"There is no rule {place} to freeze: the model has {len(active)}, counted from 0.")
        rules.append(active[place])
        rule = system.rules[active[place]]
        for condition in rule.conditions + rule.conclusions:
            keys += [(condition.variable, term) for term in condition.members(names[condition.variable].values())]
    if symmetry:
        symmetry.hold(model)
    vectors = model.vectors.detached()
    lows: list[Tensor | None] = []
    highs: list[Tensor | None] = []
    banks = model.runtime.inputs, model.runtime.outputs, None
    for name, raw, bank, ties in zip(VECTORS, vectors, banks, symmetry.ties if symmetry else [None] * 3, strict=False):
        places = rules if bank is None else [p for key in keys if key[0] in bank.variables for p in bank.entries(key)]
        low = high = None
        if raw is not None:
            low, high = _limits(raw, bank, [p for p in places if p < len(raw)] if name in moves else [*range(len(raw))])
            if ties:  # Sorting the knots has rounded them.
                raw.copy_(ties.nearest(raw))
                low, high = ties.narrowed(low, high)
                low, high = low.minimum(raw), high.maximum(raw)
        lows.append(low)
        highs.append(high)
    model.assign(vectors)  # The limits have put the knots in order.
    return Bounds(Parameters._make([*lows, vectors.mask]), Parameters._make([*highs, vectors.mask]), symmetry)
