"""The tops of an output's set on seeded rows, which show where fuzzylite 6 would take another value from it."""

import torch
from torch import Tensor

from torchfuzzy.formats.lowering import membership
from torchfuzzy.formats.probing import SampledFiring, uniform_rows
from torchfuzzy.functional.hedges import HEDGES
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.spec.system import System
from torchfuzzy.spec.variable import Variable

_ROWS = 300
_SAMPLES = 400
_ROUNDING = 1e-14


class Peaks:
    """An output's set ``(rows, samples)``, on those rows that fire one of its rules."""

    def __init__(self, system: System, output: Variable) -> None:
        self.method = system.method(output)
        self.places = (torch.arange(_SAMPLES, dtype=torch.float64, device="cpu") + 0.5) / _SAMPLES
        nodes = output.range[0] + output.span * self.places
        heights = nodes.new_zeros(_ROWS, _SAMPLES)
        firing = nodes.new_zeros(_ROWS)
        curves = {name: membership(term, nodes) for name, term in output.terms.items()}
        for rule, strength in SampledFiring(system, uniform_rows(system)).strengths():
            for conclusion in rule.conclusions:
                if conclusion.variable != output.name:
                    continue
                level = strength[:_ROWS]
                for hedge in reversed(conclusion.hedges):
                    level = HEDGES[hedge](level)
                curve = 1 - curves[conclusion.term] if conclusion.negated else curves[conclusion.term]
                fired = level > 0
                implied = NORMS[self.method.implication].pair(level[fired].unsqueeze(1), curve)
                heights[fired] = NORMS[self.method.aggregation].pair(heights[fired], implied)
                firing += level
        self.heights = heights[firing > 0]
        self.top = self.heights.amax(1, keepdim=True)

    def empty_rows(self) -> int:
        """How many rows fire a rule, and yet have an empty set."""
        return int((self.top == 0).sum())

    def split_rows(self, share: float) -> int:
        """On how many rows the mean of the first top alone is off by over ``share`` of the range."""
        tops = self._tops(0)
        ends = (tops[:, :-1] & ~tops[:, 1:]).cumsum(1)
        is_first = torch.nn.functional.pad(ends, (1, 0)) == 0
        return self._moved_rows(tops & is_first, share)

    def blurred_rows(self, tolerance: float, share: float) -> int:
        """How many rows move by over ``share`` of the range, if heights within ``tolerance`` of the top tie with it."""
        return self._moved_rows(self._tops(tolerance), share)

    def _tops(self, tolerance: float) -> Tensor:
        return self.heights >= self.top * (1 - _ROUNDING) - tolerance

    def _moved_rows(self, tops: Tensor, share: float) -> int:
        gaps = self._value(tops) - self._value(self._tops(0))
        return int((gaps.abs() > share).sum())

    def _value(self, tops: Tensor) -> Tensor:
        if self.method.defuzzifier == "smallest_of_maximum":
            return self.places.where(tops, 1.0).amin(1)
        if self.method.defuzzifier == "largest_of_maximum":
            return self.places.where(tops, 0.0).amax(1)
        return (self.places * tops).sum(1) / tops.sum(1)
