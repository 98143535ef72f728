"""A model's state: its structure, its trainable vectors and its mask."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.describing import describe
from torchfuzzy.inference.parameters.vectors import Parameters, is_active
from torchfuzzy.inference.runtime import Runtime
from torchfuzzy.inference.tracing import is_traced
from torchfuzzy.nn import stored
from torchfuzzy.spec import Condition, Rule, System, Variable
from torchfuzzy.spec.system import LEAST_GAP

_VECTORS = ("input_terms", "output_terms", "rule_weights")


def trainable_dtype(dtype: torch.dtype) -> torch.dtype:
    """The parameters' dtype in a model of ``dtype``. In float16, Adam's own numbers underflow and give NaN."""
    return torch.float32 if dtype == torch.float16 else dtype


def resize(module: nn.Module, name: str, start: Tensor) -> None:
    """Make the parameter ``name`` hold ``start``, or be ``None`` if that is empty. It stays the same object."""
    parameter = getattr(module, name, None)
    if parameter is None or not start.numel():
        setattr(module, name, nn.Parameter(start) if start.numel() else None)
    else:
        # Passing through another dtype makes autograd forget the old size.
        parameter.grad = None
        parameter.data = start.to(torch.complex64)
        parameter.data = start


def _add_structure(module: RuleBase, state: dict[str, Any], prefix: str, _: Any) -> None:
    state[prefix + "structure"] = module.structure


class RuleBase(nn.Module):
    """The part of :class:`~torchfuzzy.Mamdani` that holds, describes and stores a system.

    A ``state_dict`` carries the structure too, so loading one resizes the model to fit.
    """

    input_terms: nn.Parameter | None
    output_terms: nn.Parameter | None
    rule_weights: nn.Parameter | None
    mask: Tensor

    def __init__(self, system: System, device: torch.device | str | None, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.register_buffer("mask", torch.empty(0, device=device, dtype=dtype))
        for name in _VECTORS:
            self.register_parameter(name, None)
        self.register_state_dict_post_hook(_add_structure)
        self.rebuild(system)

    @torch.inference_mode(False)
    def rebuild(self, system: System) -> None:
        """Become ``system``, with all its rules active. Parameters change size, so make a new optimiser."""
        self._set_runtime(Runtime(system))
        self._send_tables()
        self.mask = self.mask.new_ones(len(system.rules))
        weights = len(system.rules) * system.train_weights
        sizes = len(self.written.inputs.decoder.start), len(self.written.outputs.decoder.start), weights
        for name, size in zip(_VECTORS, sizes, strict=True):
            resize(self, name, self.mask.new_zeros(size, dtype=trainable_dtype(self.dtype)))

    def _send_tables(self) -> None:
        self.written.move_to(self.device)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Put every term and weight back where it was written, and make all rules active."""
        self.mask.fill_(1)
        for vector in self.parameters():
            vector.zero_()

    def rewire(self, rules: Sequence[Rule]) -> None:
        """Replace each of ``runtime.system.rules`` by another on the same terms. An optimiser may go on running."""
        self._set_runtime(self.runtime.with_rules(tuple(rules)))

    @torch.no_grad()
    def assign(self, vectors: Parameters) -> None:
        """Make :attr:`vectors` hold these terms and weights. An optimiser may go on running."""
        for vector, value in zip(self.vectors[:3], vectors[:3], strict=True):
            if vector is not None and value is not None:
                vector.copy_(value)

    def bookmark(self) -> Callable[[], None]:
        """A function that undoes all later edits of the mask, the wiring and the parameters' values."""
        values = [(vector, vector.detach().clone()) for vector in chain(self.parameters(), self.buffers())]
        return partial(self._restore, self.written, values)

    def _restore(self, written: Runtime, values: list[tuple[Tensor, Tensor]]) -> None:
        if self.written is not written:
            self._set_runtime(written)
        for vector, value in values:
            vector.detach().copy_(value)
        self._read_mask()

    def _set_runtime(self, runtime: Runtime) -> None:
        self.written = runtime
        self._packed = b""

    @property
    def runtime(self) -> Runtime:
        """What evaluates :attr:`vectors`. It is the ``written`` structure, unless rules choose their conditions."""
        return self.written

    @property
    def vectors(self) -> Parameters:
        """The trainable vectors and the mask."""
        return Parameters(self.input_terms, self.output_terms, self.rule_weights, self.mask)

    @property
    def dtype(self) -> torch.dtype:
        """The model's dtype. The parameters of a float16 model stay in float32."""
        return self.mask.dtype

    @property
    def device(self) -> torch.device:
        """The parameters' device."""
        return self.mask.device

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names, in the order of the last axis."""
        return tuple(self.written.inputs.variables)

    @property
    def output_names(self) -> tuple[str, ...]:
        """The outputs' names."""
        return tuple(self.written.outputs.variables)

    @property
    def in_features(self) -> int:
        """The length of the input's last axis."""
        return len(self.written.system.inputs)

    @property
    def out_features(self) -> int:
        """The length of the output's last axis: one for each output, or each class of a categorical one."""
        return sum(output.columns for output in self.written.system.outputs)

    def _read_mask(self) -> None:
        """Catch up with the buffer, which averaging and loading write into."""
        if not is_traced() and not self.mask.is_meta:
            self.runtime.set_active(is_active(self.vectors.mask).cpu())

    @property
    def active(self) -> Tensor:
        """Which of :attr:`all_rules` count. Assign a new mask to prune or revive rules at any time."""
        self._read_mask()
        return self.runtime.active.clone()

    @active.setter
    def active(self, mask: Tensor | Sequence[bool]) -> None:
        mask = torch.as_tensor(mask, dtype=torch.bool, device="cpu").clone()
        if mask.shape != self.runtime.active.shape:
            raise FuzzyError(f"The mask needs one entry for each of the {len(self.runtime.active)} rules.")
        self.runtime.set_active(mask)
        self.mask.copy_(mask)

    def snapshot(self) -> System:
        """The system as training has left it, masked rules included."""
        system = self.runtime.system
        inputs, renamed = describe(self.runtime.inputs, self.input_terms)
        outputs, renamed_outputs = describe(self.runtime.outputs, self.output_terms)
        renamed |= renamed_outputs

        def rename(c: Condition) -> Condition:
            return replace(c, term=renamed[c.variable, c.term]) if (c.variable, c.term) in renamed else c

        rules = [rule.map(rename) for rule in system.rules] if renamed else list(system.rules)
        if self.rule_weights is not None:
            pairs = zip(rules, self.rule_weights.tolist(), self.runtime.weights(self.rule_weights), strict=True)
            rules = [replace(rule, weight=weight) if change else rule for rule, change, weight in pairs]
        if any(rule.evidence for rule in rules) and self.input_terms is not None and self.input_terms.any():
            rules = [replace(rule, evidence=None) for rule in rules]  # The rules cover other rows by now.
        gap = system.least_gap or LEAST_GAP
        return replace(system, inputs=tuple(inputs), outputs=tuple(outputs), rules=tuple(rules), least_gap=gap)

    @property
    def system(self) -> System:
        """The present terms and the active rules, as a frozen value."""
        system = self.snapshot()
        pairs = zip(system.rules, self.active.tolist(), strict=True)
        return replace(system, rules=tuple(rule for rule, active in pairs if active))

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """The input variables, with their terms' present numbers."""
        return tuple(describe(self.runtime.inputs, self.input_terms)[0])

    @property
    def outputs(self) -> tuple[Variable, ...]:
        """The output variables, with their terms' present numbers."""
        return tuple(describe(self.runtime.outputs, self.output_terms)[0])

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The active rules."""
        return self.system.rules

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        """Every rule, masked or not."""
        return self.snapshot().rules

    def compact(self) -> Self:
        """Drop masked rules and unused terms, in place. Predictions stay the same."""
        self.rebuild(self.system.without_unused_terms())
        return self

    @property
    def structure(self) -> Tensor:
        """The system as it was built, as the bytes that a ``state_dict`` holds."""
        self._packed = self._packed or stored.pack(self.written.system)
        return torch.frombuffer(bytearray(self._packed), dtype=torch.uint8)

    def _fit_state(self, missing: list[str], _: nn.Module, state: dict[str, Any], prefix: str, *__: Any) -> None:
        """Take on the structure in ``state``, so that the other entries fit."""
        key = prefix + "structure"
        if key not in state:
            missing.append(key)
        elif not torch.equal(state[key].cpu(), self.structure):
            system = stored.unpack(state, prefix)
            theirs = len(system.inputs), len(system.outputs)
            ours = len(self.input_names), len(self.output_names)
            if theirs != ours:
                raise FuzzyError(
                    f"The state has {theirs[0]} inputs and {theirs[1]} outputs, "
                    f"but this model has {ours[0]} and {ours[1]}."
                )
            self.rebuild(system)
        state.pop(key, None)

    # Private: no public hook is sure to run after the user's own, which may rename keys.
    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        missing_keys = rest[2]
        with self.register_load_state_dict_pre_hook(partial(self._fit_state, missing_keys)):
            super()._load_from_state_dict(state_dict, prefix, *rest)
        self._send_tables()
        self._read_mask()

    def _converted(self, convert: Callable[[Tensor], Tensor], tensor: Tensor) -> Tensor:
        """One of the model's tensors, after a cast or a move."""
        result = convert(tensor)
        is_kept = tensor is self.mask or result.dtype != torch.float16
        return result if is_kept else tensor.to(result.device, torch.float32)

    # Private: every cast and move goes through it, and the constant tables must follow before a call is traced.
    @torch.inference_mode(False)
    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        is_unmasked = self.written.active if self.mask.is_meta else is_active(self.mask).cpu()
        super()._apply(partial(self._converted, fn), recurse)
        self.mask.copy_(is_unmasked)  # to_empty leaves no values.
        self.written.set_active(is_unmasked)
        self._send_tables()
        return self
