"""A model's state: its structure, its trainable vectors and its mask."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from torchfuzzy.errors import FuzzyError
from torchfuzzy.limits import MAX_STRUCTURE_BYTES, check_limit
from torchfuzzy.nn.engine import Raw
from torchfuzzy.nn.runtime import Runtime
from torchfuzzy.spec import Condition, Rule, System, Variable

_VECTORS = ("input_terms", "output_terms", "rule_weights")


def _unpacked(packed: bytes, key: str) -> str:
    unpacker = zlib.decompressobj()
    with suppress(zlib.error, UnicodeDecodeError):
        text = unpacker.decompress(packed, MAX_STRUCTURE_BYTES + 1)
        check_limit(len(text), MAX_STRUCTURE_BYTES, f"bytes in {key}")
        if unpacker.eof:
            return text.decode()
    raise FuzzyError(f"{key} is damaged. Leave it out of any averaging.")


class RuleBase(nn.Module):
    """The part of :class:`~torchfuzzy.Mamdani` that holds, describes and stores a system.

    A ``state_dict`` carries the structure too, so loading one resizes the model to fit.
    """

    input_terms: nn.Parameter | None
    output_terms: nn.Parameter | None
    rule_weights: nn.Parameter | None

    def __init__(self, system: System, device: torch.device | str | None, dtype: torch.dtype | None) -> None:
        super().__init__()
        self._like = torch.empty(0, device=device, dtype=dtype)
        for name in _VECTORS:
            self.register_parameter(name, None)
        self.rebuild(system)

    def rebuild(self, system: System) -> None:
        """Become ``system``, with all its rules active. Parameters change size, so make a new optimiser."""
        self.runtime, self._packed = Runtime(system), b""
        self.runtime.prepare(self.device)
        weights = torch.zeros(len(system.rules) * system.train_weights, device="cpu")
        starts = (self.runtime.inputs.decoder.start, self.runtime.outputs.decoder.start, weights)
        for name, start, vector in zip(_VECTORS, starts, self.raw, strict=True):
            with torch.inference_mode(False):
                start = start.to(self.device, self.dtype, copy=True)
                if vector is None or not len(start):
                    setattr(self, name, nn.Parameter(start) if len(start) else None)
                else:
                    # Passing through another dtype makes autograd forget the old size.
                    vector.grad, vector.data = None, start.to(torch.complex64)
                    vector.data = start

    def rewire(self, rules: Sequence[Rule]) -> None:
        """Replace each of ``runtime.system.rules`` by another on the same terms. An optimiser may go on running."""
        self.runtime, self._packed = self.runtime.with_rules(tuple(rules)), b""

    def bookmark(self) -> Callable[[], None]:
        """A function that undoes all later edits of the mask, the wiring and the parameters' values."""
        runtime, active = self.runtime, self.active
        values = [(vector, vector.detach().clone()) for vector in self.raw if vector is not None]

        def undo() -> None:
            if self.runtime is not runtime:
                self.runtime, self._packed = runtime, b""
            self.active = active
            for vector, value in values:
                vector.detach().copy_(value)

        return undo

    @property
    def raw(self) -> Raw:
        """The trainable vectors."""
        return Raw(self.input_terms, self.output_terms, self.rule_weights)

    @property
    def dtype(self) -> torch.dtype:
        """The parameters' dtype."""
        return self._like.dtype

    @property
    def device(self) -> torch.device:
        """The parameters' device."""
        return self._like.device

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names, in the order of the last axis."""
        return tuple(self.runtime.inputs.variables)

    @property
    def output_names(self) -> tuple[str, ...]:
        """The outputs' names."""
        return tuple(self.runtime.outputs.variables)

    @property
    def in_features(self) -> int:
        """The length of the input's last axis."""
        return len(self.runtime.system.inputs)

    @property
    def out_features(self) -> int:
        """The length of the output's last axis: one for each output, or each class of a categorical one."""
        return sum(output.columns for output in self.runtime.system.outputs)

    @property
    def active(self) -> Tensor:
        """Which of :attr:`all_rules` count. Assign a new mask to prune or revive rules at any time."""
        return self.runtime.active.clone()

    @active.setter
    def active(self, mask: Tensor | Sequence[bool]) -> None:
        mask = torch.as_tensor(mask, dtype=torch.bool, device="cpu").clone()
        if mask.shape != self.runtime.active.shape:
            raise FuzzyError(f"The mask needs one entry for each of the {len(self.runtime.active)} rules.")
        self.runtime.set_active(mask)

    def snapshot(self) -> System:
        """The system as training has left it, masked rules included."""
        system = self.runtime.system
        inputs, renamed = self.runtime.inputs.describe(self.input_terms)
        outputs, renamed_outputs = self.runtime.outputs.describe(self.output_terms)
        renamed |= renamed_outputs

        def rename(c: Condition) -> Condition:
            return replace(c, term=renamed[c.variable, c.term]) if (c.variable, c.term) in renamed else c

        rules = [rule.map(rename) for rule in system.rules] if renamed else list(system.rules)
        if self.rule_weights is not None:
            pairs = zip(rules, self.rule_weights.tolist(), self.runtime.weights(self.rule_weights), strict=True)
            rules = [replace(rule, weight=weight) if change else rule for rule, change, weight in pairs]
        return replace(system, inputs=tuple(inputs), outputs=tuple(outputs), rules=tuple(rules))

    @property
    def system(self) -> System:
        """The present terms and the active rules, as a frozen value."""
        system = self.snapshot()
        pairs = zip(system.rules, self.runtime.active.tolist(), strict=True)
        return replace(system, rules=tuple(rule for rule, active in pairs if active))

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """The input variables, with their terms' present numbers."""
        return tuple(self.runtime.inputs.describe(self.input_terms)[0])

    @property
    def outputs(self) -> tuple[Variable, ...]:
        """The output variables, with their terms' present numbers."""
        return tuple(self.runtime.outputs.describe(self.output_terms)[0])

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

    def _structure(self) -> bytes:
        from torchfuzzy.formats import model_file

        self._packed = self._packed or zlib.compress(model_file.dumps(self.runtime.system).encode(), 1)
        return self._packed

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[prefix + "structure"] = torch.frombuffer(bytearray(self._structure()), dtype=torch.uint8)
        destination[prefix + "active"] = self.active

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        from torchfuzzy.formats import model_file

        missing = rest[2]
        missing += [key for key in (prefix + "structure", prefix + "active") if key not in state_dict]
        if prefix + "structure" in state_dict:
            packed = state_dict.pop(prefix + "structure").cpu().to(torch.uint8).numpy().tobytes()
            if packed != self._structure():
                system = model_file.loads(_unpacked(packed, prefix + "structure"))[0]
                if (len(system.inputs), len(system.outputs)) != (
                    len(self.input_names),
                    len(self.output_names),
                ):
                    raise FuzzyError(
                        f"The state has {len(system.inputs)} inputs and {len(system.outputs)} outputs, but this "
                        f"model has {len(self.input_names)} and {len(self.output_names)}."
                    )
                self.rebuild(system)
        if prefix + "active" in state_dict:
            self.active = state_dict.pop(prefix + "active")
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self._like = fn(self._like)
        self.runtime.prepare(self.device)
        return self
