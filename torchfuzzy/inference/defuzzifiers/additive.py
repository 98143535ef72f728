"""An output that is a start plus the rules' effects, or a base times their factors."""

from torch import Tensor

from torchfuzzy.inference.constants import RowIndex, ints
from torchfuzzy.inference.defuzzifiers.base import Defuzzifier, Output, Prepared, State
from torchfuzzy.inference.firing.dense import Firing, Scaling
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.spec import Factor


class Additive(Defuzzifier):
    """``Σ firing × effect``, or ``∏ factor ^ firing``, and no less than the output's floor: ``(1, batch)``."""

    name = "additive"
    scaling = Scaling.DEPENDENT

    def __init__(self, output: Output) -> None:
        self.variables = (output.variable,)
        self.rule_count = len(output.system.rules)
        self.rules = ints([rule for rule, _ in output.conclusions])
        self.terms = RowIndex([output.bank.places((c.variable, c.term))[0] for _, c in output.conclusions])
        self.multiplies = any(isinstance(term, Factor) for term in output.variable.terms.values())
        _, self.scale = axis(output.variable)

    def prepare(self, state: State) -> Prepared:
        numbers = self.terms(state.outputs)
        effects = numbers.log() if self.multiplies else numbers * self.scale
        return Prepared(None, matrix=effects.new_zeros(self.rule_count).index_add(0, self.rules, effects).unsqueeze(0))

    def __call__(self, tables: None, firing: Firing, x: Tensor) -> Tensor:
        value = firing.sums.exp() if self.multiplies else firing.sums
        floor = self.variables[0].floor
        return value if floor is None else value.clamp_min(floor)
