"""Outputs that weigh one value for each conclusion, which may depend on the row."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import threshold

from torchfuzzy.functional.curves import family_named
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.nn.bank import Shapes, TermBank, axis, family
from torchfuzzy.nn.heads import BoundHead, Conclusions, Head, Quotient, State, above
from torchfuzzy.nn.hedging import Hedging
from torchfuzzy.nn.static import Pick, floats
from torchfuzzy.spec import Condition, Variable
from torchfuzzy.spec.operators import Method

_total = NORMS["sum"].reduce


class Weighted(Head):
    """The weighted average or sum of each conclusion's value: a centre, a linear function or a Tsukamoto inverse."""

    def __init__(
        self, method: Method, inputs: Sequence[Variable], bank: TermBank, variable: Variable, found: Conclusions
    ) -> None:
        self.variables, self.quotient, self.is_sum = (variable,), Quotient([variable]), method[2] == "weighted_sum"
        by_kind: dict[str, list[tuple[int, Condition]]] = {}
        for rule, c in found:
            kind = family(bank.term((c.variable, c.term)))
            varies = method.defuzzifier == "tsukamoto" or kind.startswith("Linear")
            by_kind.setdefault(kind if varies else "", []).append((rule, c))
        middles, ordered = by_kind.pop("", []), [entry for members in by_kind.values() for entry in members]
        self.middles = Pick(bank.middles([(c.variable, c.term) for _, c in middles])) if middles else None
        self.shapes = [Shapes(bank, [(c.variable, c.term) for _, c in members]) for members in by_kind.values()]
        self.groups, self.sizes = [[rule] for rule, _ in ordered + middles], [*map(len, by_kind.values()), len(middles)]
        self.hedging = Hedging([c.hedges for _, c in ordered + middles])
        origins = [origin / scale for origin, scale in map(axis, inputs)]
        self.origins = floats(origins).unsqueeze(1) if any(origins) else None
        self.origin = axis(variable)[0] / axis(variable)[1]
        self.scaling = (
            "matters" if variable.cutoff or self.hedging.kinds or method.defuzzifier != "center_average" else "none"
        )

    def bind(self, state: State) -> BoundHead:
        numbers = [shapes(state.outputs) for shapes in self.shapes]
        middles = None if self.middles is None else self.middles(state.outputs).mean(0, True)

        def finish(levels: Tensor, _: Tensor, x: Tensor) -> Tensor:
            levels = self.hedging(above(self.variables[0].cutoff, levels))
            *own, rest = levels.split(self.sizes)
            sums = [] if middles is None else [(middles @ rest)[0]]
            for shapes, table, w in zip(self.shapes, numbers, own, strict=True):
                if inverse := None if shapes.family.startswith("Linear") else family_named(shapes.family).inverse:
                    sums.append(_total(w * inverse(table.unsqueeze(2), threshold(w, 1e-30, 0.5))))
                else:
                    mixed = table @ w
                    sums += [_total(mixed[:-1] * (x if self.origins is None else x + self.origins)), mixed[-1]]
            top, total = reduce(torch.add, sums).unsqueeze(0), _total(levels).unsqueeze(0)
            if self.is_sum:
                return self.quotient(top + self.origin * (total - 1), total.detach().sign())
            return self.quotient(top, total)

        return BoundHead(finish, None, len(self.groups))
