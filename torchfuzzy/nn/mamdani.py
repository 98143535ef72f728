"""The one module that holds every fuzzy system."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.choosing import check_operators
from torchfuzzy.inference.empty_terms import describe_empty, empty_terms
from torchfuzzy.inference.plan import Forms
from torchfuzzy.inference.truth import truth
from torchfuzzy.nn.frozen import Frozen
from torchfuzzy.nn.rows import by_rows
from torchfuzzy.nn.rule_base import RuleBase
from torchfuzzy.spec import Rule, System, Variable
from torchfuzzy.spec.printing import describe

if TYPE_CHECKING:
    from pandas import DataFrame

    from torchfuzzy.analysis.validation import Finding


class Mamdani(RuleBase):
    """A differentiable fuzzy system, from ``(*, inputs)`` to ``(*, outputs)``.

    With the default operators (Mamdani and Assilian, 1975), rule r fires at ``wᵣ = min μ(xᵢ)`` over its conditions,
    the output set is ``μ(y) = maxᵣ min(wᵣ, μᵣ(y))``, and the result is its centroid, ``∫ y μ(y) dy / ∫ μ(y) dy``.

    Args:
        inputs: The input variables, in the order of the last axis.
        outputs: The output variables.
        rules: Rule text with one rule a line, or a sequence of rules.
        conjunction: ``"min"``, ``"product"`` or ``"einstein"``. ``or`` is its dual.
        implication: ``"min"`` clips a rule's output term, and ``"product"`` scales it.
        aggregation: ``"max"`` or ``"sum"``.
        defuzzifier: ``"centroid"``, or ``"center_average"``: the mean of the rules' output centres, weighted
            by firing strength, in which implication and aggregation play no part.
            A categorical output gives one probability for each class: by ``"vote"``, the classes' shares of
            the aggregated strengths, unless this is ``"softmax"``, the softmax of their summed strengths.
        disjunction: The s-norm of ``or``, if not the dual. ``docs/systems.md`` lists the further operators.
        fallback: For votes: where no rule fires this strongly, the class of the nearest rule wins.
        train_weights: Whether the rules' weights are parameters too.

    >>> import torch, torchfuzzy as fz
    >>> heat = fz.Variable("heat", (0, 40), {"cold": fz.Triangle(0, 0, 40), "hot": fz.Triangle(0, 40, 40)})
    >>> fan = fz.Variable("fan", (0, 9), {"slow": fz.Triangle(0, 2, 4), "fast": fz.Triangle(5, 7, 9)})
    >>> model = fz.Mamdani([heat], [fan], ["if heat is cold then fan is slow", "if heat is hot then fan is fast"])
    >>> model(torch.tensor([[0.0], [20.0]])).detach()
    tensor([[2.0000],
            [4.5000]])
    """

    def __init__(
        self,
        inputs: Iterable[Variable],
        outputs: Iterable[Variable],
        rules: str | Iterable[str | Rule],
        conjunction: str = "min",
        implication: str = "min",
        aggregation: str = "max",
        defuzzifier: str = "centroid",
        *,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        **settings: Any,
    ) -> None:
        settings |= {"conjunction": conjunction, "implication": implication}
        settings |= {"aggregation": aggregation, "defuzzifier": defuzzifier}
        check_operators(settings)
        system = System.build(inputs, outputs, rules, **settings)
        if empty := empty_terms(system):
            raise FuzzyError(describe_empty(system, empty[0]))
        super().__init__(system, device, dtype)

    @staticmethod
    def from_system(system: System, *, dtype: torch.dtype | None = None) -> Mamdani:
        """The module for a :class:`~torchfuzzy.spec.System`. As in files, an output term may have no area."""
        model = Mamdani.__new__(Mamdani)
        RuleBase.__init__(model, System.build(**vars(system)), None, dtype)
        return model

    def forward(self, x: Tensor) -> Tensor:
        """The outputs for ``x``, computed in float64 if ``x`` is, and otherwise in float32."""
        return by_rows(partial(self.runtime.infer, parameters=self.vectors), x, self.runtime.system, self.dtype)

    def _firing(self, x: Tensor, kind: str, *, masked: bool = False) -> Tensor:
        function = partial(self.runtime.firing, parameters=self.vectors, kind=kind, masked=masked)
        return by_rows(function, x, self.runtime.system, self.dtype)

    def firing(self, x: Tensor, *, normalize: bool = False, masked: bool = False) -> Tensor:
        """Each active rule's firing strength times its weight, ``(*, rules)``.

        Args:
            x: Inputs, ``(*, inputs)``.
            normalize: Give each rule's share of the row's total. Shares do not underflow in long rules.
            masked: Give a column for each of :attr:`all_rules`, as if none were masked.
        """
        self._read_mask()
        return self._firing(x, "shares" if normalize else "strengths", masked=masked)

    def coverage(self, x: Tensor) -> Tensor:
        """The strongest firing for each row, ``(*,)``. It is 0 where no rule but ``otherwise`` fires."""
        return self._firing(x, "strongest").squeeze(-1)

    def forms(self) -> dict[str, Forms]:
        """The forms of firing and of defuzzification that give each output, the same on every device.

        ``docs/architecture.md`` says what each one does, and when it is picked.
        """
        return self.runtime.plan(torch.float64, torch.device("cpu")).forms()

    def frozen(self) -> Frozen:
        """A copy for inference, with its tables worked out once. It suits ``torch.compile`` and CUDA graphs."""
        return Frozen(self)

    def predict(self, table: Any) -> DataFrame:
        """The outputs for a DataFrame, whose columns are matched by name, or for an array in input order."""
        from torchfuzzy.analysis.prediction import predict

        return predict(self, table)

    def explain(
        self, table: Any, *, by: str = "rule", output: str | None = None, label: Any = None, scores: bool = False
    ) -> DataFrame:
        """Each rule's part of each prediction: one column for each rule, and rows that sum to the prediction.

        Where rules add, a part is the effect times the firing. Under the centre average it is the rule's share of
        the firing times its value. Where rules multiply, and under the softmax, the start gets the prediction that
        it gives alone, and the other rules split the change from there by their Aumann-Shapley values: a rule that
        raises the number, or the odds of the class explained, has a positive part.

        The index gains a level, ``only_otherwise``, which is true where no rule with conditions fires. A last
        column, ``(floor)`` or ``(no rule)``, appears if part of a prediction comes from no rule.

        Args:
            table: As for :meth:`predict`.
            by: ``"input"`` gives a column ``(start)``, and one for each of the table's columns that the model
                reads. A rule's part is shared equally among the columns that it names.
            output: Which output, if there are several.
            label: The class to explain. By default it is each row's likeliest.
            scores: Split the class's score, before the softmax, and not its probability.
        """
        from torchfuzzy.analysis.explanation import explain

        return explain(self, table, output, label, scores=scores, by=by)

    def validate(self) -> list[Finding]:
        """Gaps, dead rules, conflicts and empty output terms. An empty list means that none was found."""
        from torchfuzzy.analysis.validation import validate

        system = self.system
        return validate(self, truth, {key: describe_empty(system, key) for key in empty_terms(system)})

    def extra_repr(self) -> str:
        return f"inputs={len(self.input_names)}, outputs={len(self.output_names)}, rules={int(self.active.sum())}"

    def __str__(self) -> str:
        return repr(self) if self.mask.is_meta else describe(self.system)
