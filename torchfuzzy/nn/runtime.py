"""What a model derives from its structure, and keeps ready for each dtype and device."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import opaque
from torchfuzzy.nn.bank import TermBank, axis, output_bank
from torchfuzzy.nn.batches import Bound, is_compiled, is_dual, is_traced, run_in_chunks, without_gradients
from torchfuzzy.nn.engine import Engine, Raw
from torchfuzzy.nn.heads import Tables
from torchfuzzy.nn.replay import Replayed
from torchfuzzy.spec import Rule, System

_PLAIN = frozenset([Tensor, nn.Parameter, type(None)])
_forms = SimpleNamespace(fast=True)


@contextmanager
def general_form() -> Iterator[None]:
    """Within this block every model uses the general forms of inference. It is there to check the fast ones."""
    before, _forms.fast = _forms.fast, False
    try:
        yield
    finally:
        _forms.fast = before


def is_on(mask: Tensor) -> Tensor:
    """Which rules count. In an average of several models' masks, those that were on in all."""
    return mask > 1 - 1e-5 if mask.element_size() > 2 else mask >= 1


class Runtime:
    """The term banks and engines of one structure, with the mask of active rules."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.inputs = TermBank(system.inputs)
        self.outputs = output_bank(system)
        self.active = torch.ones(len(system.rules), dtype=torch.bool, device="cpu")
        self.too_wide = [v.name for v in system.inputs + system.outputs if not 1e-30 < axis(v)[1] < 1e30]
        self._master = Engine(system, self.inputs, self.outputs, fast=True)
        self._engines: dict[tuple[torch.dtype, torch.device], Engine] = {}
        self._kept: dict[torch.device, Tensor] = {}
        self._ready: dict[tuple[torch.dtype, bool], tuple[list[Tensor], Bound]] = {}
        self._tables: dict[bool, Tables] = {}
        self._handle = opaque.handle_of(self)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_ready": {}, "_tables": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _handle=opaque.handle_of(self))

    @cached_property
    @torch.inference_mode(False)
    def _general(self) -> Engine:
        return Engine(self.system, self.inputs, self.outputs, fast=False)

    def prepare(self, device: torch.device) -> None:
        """Move the tables to ``device`` now, so that a traced call finds them there."""
        with torch.inference_mode(False):
            for dtype in (torch.float32,) if device.type == "mps" else (torch.float32, torch.float64):
                if (dtype, device) not in self._engines:
                    self._engines[dtype, device] = self._master.to(dtype, device)
            if not self.active.all():
                self._kept[device] = self.active.nonzero()[:, 0].to(device)

    def set_active(self, mask: Tensor) -> None:
        """Note which rules are active, for traced calls, which cannot read the mask."""
        if torch.equal(mask, self.active):
            return
        self.active, self._kept = mask, {}
        for device in {device for _, device in self._engines}:
            self.prepare(device)

    @torch.inference_mode(False)
    def with_rules(self, rules: tuple[Rule, ...]) -> Runtime:
        """The same terms and mask with other rules. Where only weights differ, the tables are shared."""
        other = copy.copy(self)
        other.system, other._engines, other._kept = replace(self.system, rules=rules), {}, {}
        vars(other).pop("_general", None)
        pairs = zip(rules, self.system.rules, strict=True)
        if all(new.premise is old.premise and new.conclusions is old.conclusions for new, old in pairs):
            other._master = copy.copy(self._master)
            other._master.set_weights(other.system)
        else:
            other._master = Engine(other.system, self.inputs, self.outputs, fast=True)
        for device in {device for _, device in self._engines}:
            other.prepare(device)
        return other

    def weights(self, raw: Tensor) -> list[float]:
        """The rules' weights for a trainable vector."""
        self.prepare(torch.device("cpu"))
        engine = self._engines[torch.float64, torch.device("cpu")]
        weights = engine.rule_weights(raw.detach().cpu(), None)
        return [] if weights is None else weights.tolist()

    def _engine(self, rows: Tensor, raw: Raw) -> tuple[Engine, Tensor | None, bool]:
        """The engine and the gate for ``rows``, and whether tensors' values may be read."""
        if self.too_wide and rows.dtype == torch.float32:
            raise FuzzyError(f"The range of {self.too_wide[0]!r} is beyond float32. Pass float64 inputs.")
        if (engine := self._engines.get((rows.dtype, rows.device))) is None:
            self.prepare(rows.device)
            engine = self._engines[rows.dtype, rows.device]
        engine = engine if _forms.fast else self._general.to(rows.dtype, rows.device)
        real = not is_traced() and type(rows) is Tensor and _PLAIN.issuperset(map(type, raw))
        eager = real and rows.is_cpu
        on = is_on(raw.mask)
        return engine, None if eager and on.all() else on.to(rows.dtype), eager

    def outputs_of(self, rows: Tensor, raw: Raw) -> Tensor:
        """:meth:`infer`, with the right gradient for rows on knots."""
        if not (rows.requires_grad and torch.is_grad_enabled()) and not is_dual():
            return self.infer(rows, raw)
        engine, _, eager = self._engine(rows, raw)
        if not engine.knots.places.count:
            return self.infer(rows, raw)
        fixed = Raw._make([None if vector is None else vector.detach() for vector in raw])
        values = engine.decode_inputs(fixed.inputs)
        infer, frozen = partial(self.infer, raw=raw), partial(self.infer, raw=fixed)
        return engine.knots.with_gradients(rows, values, infer, frozen, eager=eager)

    def infer(self, rows: Tensor, raw: Raw) -> Tensor:
        """The outputs. Unless the terms need gradients, the work on them is kept for as long as their values stay."""
        engine, gate, eager = self._engine(rows, raw)
        present, tracked = [vector for vector in raw if vector is not None], torch.is_grad_enabled()
        learns = tracked and any(vector.requires_grad for vector in present)
        if not eager and is_compiled() and rows.is_cpu and _forms.fast and engine.prefers_eager(tracked=tracked):
            return opaque.infer(engine.restore.count, self._handle, rows, raw)
        if learns or not (eager and _forms.fast) or is_dual():
            return run_in_chunks(lambda *vectors: engine.outputs(Raw(*vectors), gate, eager=eager), raw, rows)
        if tracked and not rows.requires_grad:
            with torch.no_grad():
                return self.infer(rows, raw)
        ready = self._ready.get((rows.dtype, tracked))
        if ready is None or not all(map(torch.equal, ready[0], present, strict=False)):
            copies = Raw._make(None if vector is None else vector.detach().clone() for vector in raw)
            if any(vector.isnan().any() for vector in present):  # Training has diverged, and no lookup takes NaN.
                return run_in_chunks(lambda: engine.outputs(copies, gate, eager=False), (), rows)
            bound = engine.outputs(copies, gate, eager=True, tables=self._tables.setdefault(tracked, Tables()))
            bound = bound if tracked else bound._replace(function=Replayed(bound.function))
            ready = self._ready[rows.dtype, tracked] = [vector for vector in copies if vector is not None], bound
        return run_in_chunks(lambda: ready[1], (), rows) if tracked else without_gradients(ready[1], rows, None)

    def firing(self, rows: Tensor, raw: Raw, *, normalize: bool, masked: bool, strongest: bool = False) -> Tensor:
        """The active rules' strengths, or every rule's as if none were ``masked``, or the ``strongest`` alone."""
        engine, gate, eager = self._engine(rows, raw)
        kept = None if masked or not self._kept else self._kept[rows.device]

        def bind(*vectors: Any) -> Bound:
            fire, width, columns = engine.firing(Raw(*vectors), None if masked else gate, normalize, eager=eager)
            if strongest:
                return Bound(lambda part: pad(fire(part) * engine.has_premise, (0, 1)).amax(1, True), width, 1)
            if kept is None:
                return Bound(fire, width, columns)
            return Bound(lambda part: fire(part).T.index_select(0, kept).T, width, len(kept))

        return run_in_chunks(bind, raw, rows)
