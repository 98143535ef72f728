"""The one module that holds every fuzzy system."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn.empty_terms import describe_empty, empty_terms
from torchfuzzy.nn.rule_base import RuleBase
from torchfuzzy.nn.truth import truth
from torchfuzzy.spec import Rule, System, Variable
from torchfuzzy.spec.printing import describe

if TYPE_CHECKING:
    from pandas import DataFrame

    from torchfuzzy.analysis.validation import Finding


class Mamdani(RuleBase):
    """A differentiable fuzzy system, from ``(*, inputs)`` to ``(*, outputs)``.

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

    def _per_row(self, x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        count = len(self.runtime.system.inputs)
        if not isinstance(x, Tensor):
            raise FuzzyError(f"A model takes a tensor, not {type(x).__name__}. For a table, call predict.")
        if x.dim() == 0 or x.shape[-1] != count:
            raise FuzzyError(
                f"The input has shape {tuple(x.shape)}, but its last axis must hold the {count} "
                f"input{'s' * (count > 1)}: {', '.join(self.input_names[:8])}{', ...' * (count > 8)}."
            )
        rows = x if x.dim() == 2 else x.reshape(-1, count)
        dtype = x.dtype if x.is_floating_point() else self.dtype
        if x.dtype not in (torch.float32, torch.float64):
            rows = rows.float() if x.is_floating_point() or x.is_mps else rows.double()
        device = "cpu" if x.is_cpu else x.device.type
        autocast = device != "meta" and torch.is_autocast_enabled(device)
        with torch.autocast(device, enabled=False) if autocast else nullcontext():
            result = function(rows)
        result = result if autocast or result.dtype == dtype else result.to(dtype)
        return result if x.dim() == 2 else result.reshape(*x.shape[:-1], result.shape[1])

    def forward(self, x: Tensor) -> Tensor:
        """The outputs for ``x``, computed in float64 if ``x`` is, and otherwise in float32."""
        return self._per_row(x, lambda rows: self.runtime.outputs_of(rows, self.raw))

    def firing(self, x: Tensor, *, normalize: bool = False, masked: bool = False) -> Tensor:
        """Each active rule's firing strength times its weight, ``(*, rules)``.

        Args:
            x: Inputs, ``(*, inputs)``.
            normalize: Give each rule's share of the row's total. Shares do not underflow in long rules.
            masked: Give a column for each of :attr:`all_rules`, as if none were masked.
        """
        self._read_mask()
        return self._per_row(x, partial(self.runtime.firing, raw=self.raw, normalize=normalize, masked=masked))

    def coverage(self, x: Tensor) -> Tensor:
        """The strongest firing for each row, ``(*,)``. It is 0 where no rule but ``otherwise`` fires."""
        strongest = partial(self.runtime.firing, raw=self.raw, normalize=False, masked=False, strongest=True)
        return self._per_row(x, strongest).squeeze(-1)

    def predict(self, table: Any) -> DataFrame:
        """The outputs for a DataFrame, whose columns are matched by name, or for an array in input order."""
        from torchfuzzy.analysis.prediction import predict

        return predict(self, table)

    def explain(self, table: Any, *, output: str | None = None, label: Any = None, scores: bool = False) -> DataFrame:
        """Each rule's part of each prediction: one column for each rule, and rows that sum to the prediction.

        Under the centre average a part is the rule's share of the firing times its value. Under the softmax,
        ``otherwise`` gets the probability that it gives alone, and the other rules split the change from there
        by their Aumann-Shapley values. The index gains a level, ``only_otherwise``, which is true where no rule
        with conditions fires. A last column, ``(no rule)``, appears if part of a prediction comes from no rule.

        Args:
            table: As for :meth:`predict`.
            output: Which output, if there are several.
            label: The class to explain. By default it is each row's likeliest.
            scores: Split the class's score, before the softmax, and not its probability.
        """
        from torchfuzzy.analysis.explanation import explain

        return explain(self, table, output, label, scores=scores)

    def validate(self) -> list[Finding]:
        """Gaps, dead rules, conflicts and empty output terms. An empty list means that none was found."""
        from torchfuzzy.analysis.validation import validate

        system = self.system
        return validate(self, truth, {key: describe_empty(system, key) for key in empty_terms(system)})

    def extra_repr(self) -> str:
        return f"inputs={len(self.input_names)}, outputs={len(self.output_names)}, rules={int(self.active.sum())}"

    def __str__(self) -> str:
        return describe(self.system)
