"""A ready fuzzy layer for deep models."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.limits import check_size
from torchfuzzy.nn.mamdani import Mamdani
from torchfuzzy.nn.short_layer import ChoosingRules
from torchfuzzy.nn.short_rules import EFFECT_STEP, written_system
from torchfuzzy.spec import Clause, Condition, Constant, Gaussian, Rule, Variable
from torchfuzzy.spec.names import default_names

INPUT_RANGE = (-2.0, 2.0)
OUTPUT_RANGE = (-4.0, 4.0)
"""Nothing is clamped to these. Their lengths set how far one optimiser step moves a centre or a conclusion."""


def _names(given: Sequence[str] | None, stem: str, count: int) -> list[str]:
    if isinstance(given, str):
        raise FuzzyError(f"Give the names as a list, such as [{given!r}].")
    names = default_names(stem, count) if given is None else list(map(str, given))
    if len(names) != count:
        raise FuzzyError(f"There are {len(names)} names for {count} features.")
    return names


def _check_counts(in_features: int, out_features: int, rules: int) -> None:
    counts = (in_features, out_features, rules)
    if not all(isinstance(count, Integral) and count >= 1 for count in counts):
        raise FuzzyError(f"in_features, out_features and rules must each be at least 1, and whole, not {counts}.")
    features = in_features + out_features
    check_size(rules=rules, variables=features, conditions=rules * features)


def _for_each_output(name: str, given: float | Tensor, table: Tensor) -> Tensor:
    values = torch.as_tensor(given, dtype=table.dtype, device=table.device).flatten()
    if len(values) not in (1, len(table)) or not values.isfinite().all():
        raise FuzzyError(f"{name} must be one finite number, or one for each of the {len(table)} outputs, not {given}.")
    return values


def _draw_points(bank: TermBank, changes: torch.Tensor | None) -> None:
    if changes is not None:
        _, scale = axis(next(iter(bank.variables.values())))
        points = slice(bank.decoder.sizes[1])
        changes[points].normal_(0, 1 / scale).sub_(bank.decoder.start[points].to(changes))


class MamdaniLayer(Mamdani):
    """Fuzzy rules, used like ``nn.Linear``: from ``(*, in_features)`` to ``(*, out_features)``.

    With ``max_conditions``, the rules are short enough to read. Each input has a few shared terms in its own units,
    each rule learns which conditions it uses, and an output is ``start + Σ effect × ∏ truth``. Train it with Adam, and
    ``print`` it. As for ``nn.Linear``, standardise a target in large units;
    :meth:`~torchfuzzy.nn.ShortRuleLayer.rescale_outputs` then takes the rules back to those units.

    Without it, each rule has its own Gaussian on each input, joined by the product, and one value for each output.
    The result is the centre average. Inputs are unbounded, and should be roughly standardised. Sigmas start at
    ``in_features ** 0.25``, which keeps any one rule from taking all the firing however many inputs there are.

    Args:
        in_features: The number of inputs.
        out_features: The number of outputs.
        rules: The number of rules. Short rules that are not needed fall idle.
        max_conditions: The most conditions in a short rule.
        shape: The short rules' terms: ``"triangle"``, the default, or ``"gaussian"``.
        terms: How many of them each input has, from 2 to 7. By default 3. Yes/no inputs need only 2.
        feature_names: The inputs' names, for printing.
        output_names: The outputs' names.

    >>> MamdaniLayer(8, 3, rules=16)(torch.randn(5, 8)).shape
    torch.Size([5, 3])
    >>> layer = MamdaniLayer(2, 1, rules=1, max_conditions=2, feature_names=["age", "dose"])
    >>> print(layer.rules[-1].premise)
    age is high
    """

    def __new__(cls, *args: Any, max_conditions: int | None = None, **kwargs: Any) -> Self:
        is_short = cls is MamdaniLayer and max_conditions is not None
        return super().__new__(ShortRuleLayer if is_short else cls)  # type: ignore[return-value]

    def __init__(
        self,
        in_features: int,
        out_features: int,
        rules: int = 32,
        *,
        max_conditions: int | None = None,
        shape: str | None = None,
        terms: int | None = None,
        feature_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if max_conditions is not None:
            raise FuzzyError("For short rules in a class of your own, derive it from torchfuzzy.nn.ShortRuleLayer.")
        if shape not in (None, "gaussian") or terms is not None:
            raise FuzzyError("shape and terms describe the shared terms of short rules. Add max_conditions=3.")
        _check_counts(in_features, out_features, rules)
        # The structure holds no random numbers, so it is the same in every process and every run.
        names = [f"about 0 [{rule + 1}]" for rule in range(rules)]
        bells: dict[str, Any] = dict.fromkeys(names, Gaussian(0, in_features**0.25))
        values: dict[str, Any] = dict.fromkeys(names, Constant(0))
        inputs = [Variable(name, INPUT_RANGE, bells, clamp=False) for name in _names(feature_names, "x", in_features)]
        outputs = [
            Variable(name, OUTPUT_RANGE, values, clamp=False) for name in _names(output_names, "y", out_features)
        ]
        built = [
            Rule(
                Clause("and", tuple(Condition(variable.name, name) for variable in inputs)),
                tuple(Condition(variable.name, name) for variable in outputs),
            )
            for name in names
        ]
        super().__init__(inputs, outputs, built, "product", defuzzifier="center_average", device=device, dtype=dtype)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw centres and conclusions from the unit normal distribution, and put the sigmas back."""
        super().reset_parameters()
        _draw_points(self.runtime.inputs, self.input_terms)
        _draw_points(self.runtime.outputs, self.output_terms)


class ShortRuleLayer(ChoosingRules, MamdaniLayer):
    """What :class:`MamdaniLayer` gives with ``max_conditions``. It takes the same arguments."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        rules: int = 32,
        *,
        max_conditions: int = 3,
        shape: str | None = None,
        terms: int | None = None,
        feature_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        _check_counts(in_features, out_features, rules)
        shape = "triangle" if shape is None else shape
        terms = 3 if terms is None else terms
        check_choice("shape", shape, ("triangle", "gaussian"))
        if not isinstance(max_conditions, Integral) or max_conditions < 1:
            raise FuzzyError(f"max_conditions must be a whole number of at least 1, not {max_conditions!r}.")
        if not isinstance(terms, Integral) or not 2 <= terms <= 7:
            raise FuzzyError(f"terms must be a whole number from 2 to 7, not {terms!r}.")
        inputs = _names(feature_names, "x", in_features)
        outputs = _names(output_names, "y", out_features)
        system = written_system(inputs, outputs, rules, shape, terms)
        self._build(system, min(max_conditions, in_features), device, dtype)

    @torch.no_grad()
    def rescale_outputs(self, scale: float | Tensor, shift: float | Tensor = 0.0) -> Self:
        """Make each output ``scale × output + shift``, in place, by changing the starts and the effects.

        After training on ``(y - mean) / std``, ``rescale_outputs(std, mean)`` gives rules in the units of ``y``.

        Args:
            scale: One number, or one for each output.
            shift: Likewise.
        """
        table = self._effects()  # (outputs, 1 + rules), with the starts first
        scales = _for_each_output("scale", scale, table)
        shifts = _for_each_output("shift", shift, table)
        if not self.active[: len(table)].all():
            raise FuzzyError("An output's start is masked, so it cannot be shifted. Make it active first.")
        table.mul_(scales.unsqueeze(1))
        table[:, 0].add_(shifts / EFFECT_STEP)
        return self
