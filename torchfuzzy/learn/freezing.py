"""Keeping some of a model's terms and rules as they are while the rest is tuned."""

from collections.abc import Callable, Iterable

import torch

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.nn import Mamdani


def holder(model: Mamdani, freeze: Iterable[str | tuple[str, str]], freeze_rules: Iterable[int]) -> Callable[[], None]:
    """A function that puts frozen numbers back, and keeps the other knots from passing them."""
    system, now, active = model.runtime.system, model.snapshot(), model.active.nonzero()[:, 0].tolist()
    pairs = zip(now.inputs + now.outputs, system.inputs + system.outputs, strict=True)
    names = {new.name: dict(zip(new.terms, old.terms, strict=True)) for new, old in pairs}
    keys, rules = [], []
    for entry in [freeze] if isinstance(freeze, str) else freeze:
        variable, *terms = (entry,) if isinstance(entry, str) else entry
        check_choice("variable", variable, names)
        for term in terms or names[variable]:
            check_choice(f"term of {variable!r}", term, names[variable])
            keys.append((variable, names[variable][term]))
    for place in freeze_rules:
        if not 0 <= place < len(active):
            raise FuzzyError(f"There is no rule {place} to freeze: the model has {len(active)}, counted from 0.")
        rules.append(active[place])
        keys += [(c.variable, c.term) for c in system.rules[rules[-1]].conditions + system.rules[rules[-1]].conclusions]
    limits = []
    for bank, raw in zip((model.runtime.inputs, model.runtime.outputs, None), model.raw, strict=True):
        if raw is None:
            continue
        places = rules if bank is None else [p for key in keys if key[0] in bank.variables for p in bank.entries(key)]
        frozen = torch.zeros_like(raw, dtype=torch.bool)
        frozen[[place for place in places if place < len(raw)]] = True
        rows = list(bank.knots.values()) if bank else []
        for row in rows:
            raw.detach()[row] = raw.detach()[row].sort().values
        low, high = (raw.detach().where(frozen, end) for end in (-torch.inf, torch.inf))
        for row in rows:
            low[row], high[row] = low[row].cummax(0).values, high[row].flip(0).cummin(0).values.flip(0)
        limits.append((raw, low, high))

    def hold() -> None:
        for raw, low, high in limits:
            raw.detach().clamp_(low, high)

    return hold
