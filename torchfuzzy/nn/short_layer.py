"""The state of a layer of short rules, and the view of it as an ordinary system."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference import chunks
from torchfuzzy.inference.parameters.describing import describe
from torchfuzzy.inference.parameters.vectors import Parameters
from torchfuzzy.inference.runtime import Runtime
from torchfuzzy.inference.short.form import KNOT_STEP, ShortRules
from torchfuzzy.inference.short.search import LEAD
from torchfuzzy.inference.short.training import TrainingStep
from torchfuzzy.inference.tracing import can_read_values, has_float64, is_traced
from torchfuzzy.nn.frozen import Frozen
from torchfuzzy.nn.input_ranges import InputRanges
from torchfuzzy.nn.mamdani import Mamdani
from torchfuzzy.nn.rows import by_rows
from torchfuzzy.nn.rule_base import RuleBase, resize, trainable_dtype
from torchfuzzy.nn.short_rules import (
    EFFECT_STEP,
    chosen_rules,
    in_own_units,
    named_by_value,
    options_of,
    written_system,
)
from torchfuzzy.spec import Gaussian, Rule, System, Variable

_FIRST_EFFECTS = 0.3
"""The standard deviation of the effects before training."""


class ChoosingRules(Mamdani):
    """An additive system whose rules choose their conditions; see :class:`~torchfuzzy.MamdaniLayer`.

    ``written`` is its structure, on the standard axis and with placeholders for the conditions. ``runtime`` is the
    same with the conditions now chosen, and ``vectors`` are the numbers that go with it, so the code that edits and
    measures other models serves here too. ``system`` is all that in the user's units.
    """

    input_terms: nn.Parameter
    output_terms: nn.Parameter
    choices: nn.Parameter
    _chosen: tuple[list[list[int]], Runtime] | None

    def _build(self, system: System, slots: int, device: torch.device | str | None, dtype: torch.dtype | None) -> None:
        self.slots = slots
        RuleBase.__init__(self, system, device, dtype)
        self.ranges = InputRanges(len(system.inputs), device, trainable_dtype(self.dtype))
        self.reset_parameters()

    def _written_system(self, system: System, rules: int) -> System:
        terms = list(system.inputs[0].terms.values())
        shape = "gaussian" if terms and isinstance(terms[0], Gaussian) else "triangle"
        names = ([variable.name for variable in side] for side in (system.inputs, system.outputs))
        return written_system(*names, rules, shape, max(2, len(terms)))  # type: ignore[call-arg, arg-type]

    @torch.inference_mode(False)
    def rebuild(self, system: System) -> None:
        """Take on the written structure of another layer of short rules, as loading its state does."""
        rules = len(system.rules) - len(system.outputs)
        if not system.is_additive or rules < 1 or system != self._written_system(system, rules):
            raise FuzzyError("A layer of short rules cannot become another kind of model. Use Mamdani.from_system.")
        self._form = ShortRules(system, self.slots)
        self._forms: dict[tuple[torch.dtype, torch.device], ShortRules] = {}
        super().rebuild(system)
        resize(self, "choices", self.output_terms.new_zeros(self.slots, rules, self._form.any + 1))

    def _send_tables(self) -> None:
        super()._send_tables()
        places = [(dtype, self.device) for dtype in (torch.float32, torch.float64)[: 1 + has_float64(self.device)]]
        self._forms = {(dtype, device): self._form.to(dtype, device) for dtype, device in places}

    def _converted(self, convert: Callable[[Tensor], Tensor], tensor: Tensor) -> Tensor:
        """In 16 bits, a narrow range far from 0 has no length, and close logits tie unless the leader is at 0."""
        result = super()._converted(convert, tensor)
        if result.element_size() >= 4:
            return result
        if any(tensor is buffer for buffer in self.ranges.buffers()):
            return tensor.to(result.device, torch.float32)
        return convert(tensor - tensor.amax(2, keepdim=True)) if tensor is self.choices else result

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Give each rule one condition, on the inputs in turn, and small random effects. Forget the ranges."""
        RuleBase.reset_parameters(self)
        self.ranges.reset_parameters()
        self._effects()[:, 1:].normal_(0, _FIRST_EFFECTS / EFFECT_STEP)
        self.choices.uniform_(-LEAD, -LEAD / 100)
        self.choices[1:, :, -1] = 0.0
        inputs = self._form.inputs
        terms = len(self._form.margins)
        rules = torch.arange(self.choices.shape[1], device=self.device)
        kinds = (terms - 1 + rules // inputs) % terms  # The highest term, and then from the lowest up.
        self.choices[0].scatter_(1, (kinds * inputs + rules % inputs).unsqueeze(1), 0.0)

    def _effects(self) -> Tensor:
        """A view ``(outputs, 1 + rules)`` of the parameters of the starts and the effects."""
        return self.output_terms.view(self._form.outputs, -1)

    def _tables(self, dtype: torch.dtype | None = None) -> ShortRules:
        return self._forms[dtype or torch.promote_types(self.dtype, torch.float32), self.device]

    def _infer(self, rows: Tensor) -> Tensor:
        form = self._tables(rows.dtype)
        is_func_transform = is_traced() and not torch.compiler.is_compiling()
        learns = self.training and torch.is_grad_enabled() and self.choices.requires_grad
        learns = learns and not is_func_transform and not torch.compiler.is_exporting() and rows.shape[0] > 0
        changes = self.input_terms.to(rows.dtype)
        table = self._effects().to(rows.dtype) * EFFECT_STEP
        if learns:
            if not torch.compiler.is_compiling():
                chunks.keep_freed_memory()
            self.ranges.observe(rows)
            logits = self.choices.to(rows.dtype)
            return TrainingStep.apply(form, logits, self.mask, self.ranges(rows), changes, table)
        options = form.chosen(self.choices)
        steps = partial(form.steps, form.terms(changes), options, form.effects(table, self.mask, options))
        width = max(form.any, options.numel())
        function = chunks.BatchFunction(lambda part: steps(self.ranges(part)).outputs, width, form.outputs)
        is_plain = not torch.is_grad_enabled() and can_read_values([rows, *self.parameters()])
        return (chunks.without_gradients if is_plain else chunks.in_chunks)(function, rows)

    def forward(self, x: Tensor) -> Tensor:
        """The outputs for ``x``. In training mode, with gradients on, the inputs' ranges learn from it too."""
        return by_rows(self._infer, x, self.written.system, self.dtype)

    def _firing(self, x: Tensor, kind: str, *, masked: bool = False) -> Tensor:
        if torch.compiler.is_compiling():  # As a decorator, this would load the compiler with the library.
            return torch.compiler.disable(self._firing)(x, kind, masked=masked)

        def firing(rows: Tensor) -> Tensor:
            knots = self._tables(rows.dtype).terms(self.input_terms.to(rows.dtype)).knots
            standard = self.ranges(rows).T.clamp(knots[0], knots[-1])
            return self.runtime.firing(standard, self.vectors, kind, masked=masked)

        self._read_mask()
        return by_rows(firing, x, self.written.system, self.dtype)

    @property
    def runtime(self) -> Runtime:
        """The written structure with the conditions that are chosen now."""
        if self.mask.is_meta or torch.compiler.is_compiling():
            return self.written
        options = self._tables().chosen(self.choices).T.tolist()
        if self._chosen is None or self._chosen[0] != options:
            self._chosen = options, self.written.with_rules(chosen_rules(self.written.system, options))
        self._chosen[1].move_to(self.device)
        return self._chosen[1]

    def _set_runtime(self, runtime: Runtime) -> None:
        super()._set_runtime(runtime)
        self._chosen = None

    @property
    def vectors(self) -> Parameters:
        """The changes from the written terms as ``runtime`` takes them. The mask leaves out rules with no effect."""
        form = self._tables()
        knots, growth, _ = form.terms(self.input_terms.to(form.margins.dtype))
        moves = knots - form.packed_knots - form.margins
        inputs = torch.cat([part.T.flatten() for part in (moves, growth) if part is not None])
        effects = form.effects(self._effects(), self.mask, form.chosen(self.choices))
        outputs = torch.cat([self._effects()[:, :1], effects.counted.where(effects.is_used, effects.written)], 1)
        mask = torch.cat([effects.has_start, (effects.counted != 0).any(0)])
        return Parameters(inputs, outputs.flatten(), None, mask.to(self.dtype))

    @torch.no_grad()
    def assign(self, vectors: Parameters) -> None:
        """Make :attr:`vectors` hold these terms. Numbers that stay the same keep their parameters."""
        now = self.vectors
        if vectors.inputs is not None and now.inputs is not None and not vectors.inputs.equal(now.inputs):
            steps = torch.ones_like(now.inputs)
            steps[: self._form.inputs * len(self._form.margins)] = KNOT_STEP
            self.input_terms.copy_(vectors.inputs / steps)
        if vectors.outputs is not None and now.outputs is not None:
            self.output_terms.copy_(self.output_terms.where(vectors.outputs == now.outputs, vectors.outputs))

    @torch.no_grad()
    def rewire(self, rules: Sequence[Rule]) -> None:
        """Give each of ``runtime.system.rules`` the conditions of another. Its effects stay its own."""
        starts = self._form.outputs
        pairs = enumerate(zip(rules[starts:], self.runtime.system.rules[starts:], strict=True))
        changed = {place: new for place, (new, old) in pairs if new.premise != old.premise}
        for place, options in zip(
            changed, options_of(self.written.system, list(changed.values()), self.slots), strict=True
        ):
            self.choices[:, place] = -LEAD
            self.choices[range(self.slots), place, options] = 0.0

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """The input variables, with their terms in the inputs' own units."""
        standard, _ = describe(self.written.inputs, self.vectors.inputs)
        knots = self._tables().terms(self.input_terms.to(self._tables().margins.dtype)).knots.T.tolist()
        return tuple(map(in_own_units, standard, *self.ranges.ends.tolist(), knots, strict=True))

    @property
    def outputs(self) -> tuple[Variable, ...]:
        """The output variables, whose terms are the starts and the effects."""
        return tuple(map(named_by_value, describe(self.written.outputs, self.vectors.outputs)[0]))

    def snapshot(self) -> System:
        """The system as training has left it, with masked and idle rules, and without the effects that count as 0."""
        system = self.runtime.system
        outputs = {output.name: output for output in self.outputs}
        names = {v.name: dict(zip(v.terms, outputs[v.name].terms, strict=True)) for v in system.outputs}
        rules = []
        for rule in system.rules:
            effects = [replace(effect, term=names[effect.variable][effect.term]) for effect in rule.conclusions]
            counted = [effect for effect in effects if outputs[effect.variable].terms[effect.term].middle]
            rules.append(replace(rule, conclusions=tuple(counted or effects)))
        return replace(system, inputs=self.inputs, outputs=tuple(outputs.values()), rules=tuple(rules))

    @property
    def system(self) -> System:
        """The present terms and the rules that have an effect, as a frozen value in the user's units."""
        return super().system.without_unused_terms()

    def frozen(self) -> Frozen:
        """A copy for inference, with its tables worked out once."""
        return Frozen(Mamdani.from_system(self.system, dtype=self.dtype).to(self.device))

    @torch.no_grad()
    def compact(self) -> Self:
        """Drop masked and idle rules, in place. Predictions stay the same."""
        has_start, is_kept = self.active.to(self.device).split([self._form.outputs, self.choices.shape[1]])
        if not is_kept.any():
            return self
        input_terms = self.input_terms.clone()
        starts, effects = self._effects().split([1, len(is_kept)], 1)
        effects = torch.cat([starts * has_start.unsqueeze(1), effects[:, is_kept]], 1)
        choices = self.choices[:, is_kept]
        self.rebuild(self._written_system(self.written.system, int(is_kept.sum())))
        self.input_terms.copy_(input_terms)
        self._effects().copy_(effects)
        self.choices.copy_(choices)
        return self
