"""Outputs that weigh one value for each conclusion, which may depend on the row."""

from typing import Any

from torch import Tensor
from torch.nn.functional import threshold

from torchfuzzy.functional.families import family_named
from torchfuzzy.inference.constants import RowIndex, floats
from torchfuzzy.inference.defuzzifiers.base import GroupDefuzzifier, Output, Prepared, State
from torchfuzzy.inference.firing.dense import Firing, Scaling
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.inference.parameters.groups import term_groups
from torchfuzzy.spec import Linear


class Weighted(GroupDefuzzifier):
    """``Σ w × value``, over ``Σ w`` unless it is a weighted sum.

    A value is a term's centre, a linear function of the inputs, or the place where a Tsukamoto term is ``w`` high.
    """

    name = "weighted"

    def __init__(self, output: Output) -> None:
        is_tsukamoto = output.method.defuzzifier == "tsukamoto"
        varying = {key for key in output.rules_of if is_tsukamoto or isinstance(output.bank.term(key), Linear)}
        super().__init__(output, sorted(output.rules_of, key=lambda key: key not in varying))
        self.terms = term_groups(output.bank, [key for key in self.keys if key in varying])
        fixed = [key for key in self.keys if key not in varying]
        self.middles = RowIndex(output.bank.middles(fixed))
        self.sizes = [*(group.count for group in self.terms), len(fixed)]
        self.input_origins = floats([[origin / scale] for origin, scale in map(axis, output.system.inputs)])
        origin, scale = axis(output.variable)
        self.origin = origin / scale
        if output.method.defuzzifier not in ("center_average", "singleton_centroid"):
            self.scaling = Scaling.DEPENDENT

    def prepare(self, state: State) -> Prepared:
        centers = self.middles(state.outputs).mean(0, True)
        return Prepared((centers, [group(state.outputs) for group in self.terms]), len(self.groups))

    def __call__(self, tables: Any, firing: Firing, x: Tensor) -> Tensor:
        centers, numbers = tables
        levels = self.levels(firing)
        *varying, fixed = levels.split(self.sizes)
        weighted_sum = centers @ fixed
        for group, table, w in zip(self.terms, numbers, varying, strict=True):
            if group.family.startswith("Linear"):
                mixed = table @ w
                inputs = (x + self.input_origins)[: len(mixed) - 1]  # Any links come after them.
                weighted_sum = weighted_sum + (mixed[:-1] * inputs).sum(0) + mixed[-1]
            else:
                inverse = family_named(group.family).inverse
                assert inverse is not None
                weighted_sum = weighted_sum + (w * inverse(table.unsqueeze(2), threshold(w, 1e-30, 0.5))).sum(0)
        total = levels.sum(0, True)
        if self.method.defuzzifier == "weighted_sum":
            return self.scaler(weighted_sum + self.origin * (total - 1), total.detach().sign())
        return self.scaler(weighted_sum, total)
