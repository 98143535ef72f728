"""Runs a system's plan: keeps it ready for each dtype and device, and keeps tables while the parameters stay."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference import chunks
from torchfuzzy.inference.choosing import check_operators
from torchfuzzy.inference.chunks import BatchFunction
from torchfuzzy.inference.constants import uploaded
from torchfuzzy.inference.knots import MAX_TRACED_INPUTS, OneSidedOnKnots
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.inference.parameters.bank import TermBank, output_bank
from torchfuzzy.inference.parameters.vectors import Parameters, RuleWeights, is_active
from torchfuzzy.inference.plan import HostTables, Plan
from torchfuzzy.inference.tracing import can_read_values, has_float64, has_tangent
from torchfuzzy.spec import Rule, System

_HOST = torch.device("cpu")

_FEW_ROWS = 16
_MANY_ROWS = 2**16
"""Up to a few rows, preparing the tables costs most. From many, a graph of the batch would be too large to keep."""

_forms = SimpleNamespace(fast=True)


@contextmanager
def general_form() -> Iterator[None]:
    """Within this block every model uses the general forms of inference. It is there to check the fast ones."""
    before = _forms.fast
    _forms.fast = False
    try:
        yield
    finally:
        _forms.fast = before


@dataclass
class _Cache:
    """What was prepared for one state of the parameters, of which ``host`` is a copy on the CPU."""

    host: Parameters
    from_host: HostTables = field(default_factory=dict)
    function: BatchFunction | None = None


class Runtime:
    """The term banks and the plan of one structure."""

    def __init__(self, system: System) -> None:
        for owner in (system, *system.outputs):
            check_operators(vars(owner))
        self.system = system
        self.inputs = TermBank(system.inputs)
        self.outputs = output_bank(system)
        self.active = torch.ones(len(system.rules), dtype=torch.bool, device=_HOST)
        self._full_mask = torch.ones(len(system.rules), dtype=torch.float32, device=_HOST)
        self.too_wide = [v.name for v in system.inputs + system.outputs if not 1e-30 < axis(v)[1] < 1e30]
        self._fast_plan = Plan(system, self.inputs, self.outputs, fast=True)
        self._plans: dict[tuple[torch.dtype, torch.device], Plan] = {}
        self._active_rules: dict[torch.device, Tensor] = {}
        self._caches: dict[tuple[torch.dtype, torch.device, bool], _Cache] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_caches": {}}

    @cached_property
    @torch.inference_mode(False)
    def _general_plan(self) -> Plan:
        return Plan(self.system, self.inputs, self.outputs, fast=False)

    @torch.inference_mode(False)
    def move_to(self, device: torch.device) -> None:
        """Send the constant tables to ``device`` now, so that no call has to, and a traced one finds them there."""
        for dtype in (torch.float32, torch.float64):
            if (dtype, device) not in self._plans and (dtype == torch.float32 or has_float64(device)):
                self._plans[dtype, device] = self._fast_plan.to(dtype, device)
        if not self.active.all():
            self._active_rules[device] = self.active.nonzero()[:, 0].to(device)

    def set_active(self, active: Tensor) -> None:
        """Note which rules are active, for traced calls, which cannot read the mask."""
        if not torch.equal(active, self.active):
            self.active = active
            self._active_rules = {}
            for device in {device for _, device in self._plans}:
                self.move_to(device)

    @torch.inference_mode(False)
    def with_rules(self, rules: tuple[Rule, ...]) -> Runtime:
        """The same terms and mask with other rules. Where only weights differ, the tables are shared."""
        other = copy.copy(self)
        other.system = replace(self.system, rules=rules)
        other._plans = {}
        other._active_rules = {}
        vars(other).pop("_general_plan", None)
        pairs = zip(rules, self.system.rules, strict=True)
        if all(new.premise is old.premise and new.conclusions is old.conclusions for new, old in pairs):
            other._fast_plan = copy.copy(self._fast_plan)
            other._fast_plan.weights = RuleWeights(other.system)
        else:
            other._fast_plan = Plan(other.system, self.inputs, self.outputs, fast=True)
        for device in {device for _, device in self._plans}:
            other.move_to(device)
        return other

    def weights(self, changes: Tensor) -> list[float]:
        """The rules' weights for a trainable vector."""
        weights = self._fast_plan.weights(changes.detach().cpu(), None)
        return [] if weights is None else weights.tolist()

    def plan(self, dtype: torch.dtype, device: torch.device) -> Plan:
        """The plan, with its tables in ``dtype`` on ``device``."""
        if self.too_wide and dtype == torch.float32:
            raise FuzzyError(f"The range of {self.too_wide[0]!r} is beyond float32. Pass float64 inputs.")
        if not _forms.fast:
            return self._general_plan.to(dtype, device)
        if (dtype, device) not in self._plans:
            self.move_to(device)
        return self._plans[dtype, device]

    def function(
        self, dtype: torch.dtype, parameters: Parameters, host: Parameters | None, cache: _Cache | None = None
    ) -> BatchFunction:
        """The model's function. With a ``host`` copy of the parameters, forms may read their values."""
        device = parameters.mask.device
        plan = self.plan(dtype, device)
        active = self._active(dtype, parameters, host)
        if host is None or plan.network is not None:
            return plan.outputs(parameters, active, {}, (False, False))
        in_bounds = self.inputs.decoder.in_bounds(host.inputs), self.outputs.decoder.in_bounds(host.outputs)
        # No lookup takes NaN, which is what diverged training leaves.
        if not plan.reads_values or any(vector.isnan().any() for vector in host.present):
            return plan.outputs(parameters, active, {}, in_bounds)
        from_host = {} if cache is None else cache.from_host
        if not from_host:
            found = self.plan(dtype, _HOST).prepare_on_host(host.outputs)
            from_host.update(zip(found, uploaded(tuple(found.values()), dtype, device), strict=True))
        return plan.outputs(parameters, active, from_host, in_bounds)

    def _active(self, dtype: torch.dtype, parameters: Parameters, host: Parameters | None) -> Tensor | None:
        """1 for each active rule and 0 for the others, or ``None`` if ``host`` shows that all are active."""
        if host is not None and (host.mask.equal(self._full_mask) or is_active(host.mask).all()):
            return None
        return is_active(parameters.mask).to(dtype)

    def _rebuilt(self, dtype: torch.dtype, *vectors: Any) -> BatchFunction:
        parameters = Parameters(*vectors)
        return self.function(dtype, parameters, parameters.on_host() if self._reads(parameters) else None)

    def _reads(self, parameters: Parameters) -> bool:
        """Whether a call looks at the parameters. A layer in a network never makes the host wait for a device."""
        return _forms.fast and (parameters.mask.is_cpu or self._fast_plan.network is None)

    def _cache(self, rows: Tensor, host: Parameters, with_gradients: bool) -> tuple[_Cache, bool]:
        """The cache for ``host``, and whether it had seen these values. A search that moves inputs keeps the rest."""
        key = rows.dtype, rows.device, with_gradients
        old = self._caches.get(key)
        if old is not None and all(map(torch.equal, host.present, old.host.present, strict=True)):
            return old, True
        with torch.inference_mode(False):
            new = self._caches[key] = _Cache(host.detached())
        if old and host.outputs is not None and old.host.outputs is not None and host.outputs.equal(old.host.outputs):
            new.from_host = old.from_host
        return new, False

    def _infer(self, rows: Tensor, parameters: Parameters) -> Tensor:
        build = partial(self._rebuilt, rows.dtype)
        if not self._reads(parameters):
            return chunks.run(build(*parameters), build, parameters, rows)
        learns = torch.is_grad_enabled() and any(vector.requires_grad for vector in parameters.present)
        is_tracked = learns or (torch.is_grad_enabled() and rows.requires_grad)
        host = parameters.on_host()
        if learns and _FEW_ROWS < len(rows) < _MANY_ROWS:
            return chunks.run(self.function(rows.dtype, parameters, host), build, parameters, rows)
        with_gradients = is_tracked and len(rows) < _MANY_ROWS
        cache, was_seen = self._cache(rows, host, with_gradients)
        if learns and not was_seen and len(rows) <= _FEW_ROWS:  # A training loop never comes back to a state.
            return chunks.in_chunks(self.function(rows.dtype, parameters, host), rows)
        if cache.function is None:
            with torch.inference_mode(False), torch.set_grad_enabled(with_gradients):
                cache.function = self.function(rows.dtype, parameters.detached(), cache.host, cache)
        if not is_tracked:
            return chunks.without_gradients(cache.function, rows)
        if learns or not with_gradients:
            return chunks.Recomputed.apply(cache.function, build, None, rows, *parameters)
        return chunks.run(cache.function, build, parameters, rows)

    def _find_knots(self, parameters: Parameters, rows: Tensor) -> tuple[Tensor, Tensor]:
        plan = self.plan(rows.dtype, rows.device)
        return plan.knots.find(rows, plan.decode_inputs(parameters.inputs))

    def _traced(self, parameters: Parameters, rows: Tensor) -> Tensor:
        return chunks.in_chunks(self.function(rows.dtype, parameters, None), rows)

    def infer(self, rows: Tensor, parameters: Parameters) -> Tensor:
        """The outputs ``(batch, columns)``."""
        plan = self.plan(rows.dtype, rows.device)
        if plan.network is not None and plan.network.suits_one_node(rows, parameters) and rows.shape[0] > _FEW_ROWS:
            active = self._active(rows.dtype, parameters, parameters if parameters.mask.is_cpu else None)
            return plan.network.as_one_node(rows, parameters, plan.weights(parameters.weights, active))
        has_gradient = rows.requires_grad and torch.is_grad_enabled()
        if can_read_values((rows, *parameters)):
            result = self._infer(rows, parameters)
            if not has_gradient or not plan.knots.places.count:
                return result
            fixed = parameters.detached()
            find = partial(self._find_knots, fixed)
            return OneSidedOnKnots.apply(result, rows, find, partial(self._infer, parameters=fixed))
        if not (has_gradient or has_tangent(rows)) or not plan.knots.places.count or rows.shape[1] > MAX_TRACED_INPUTS:
            return self._traced(parameters, rows)
        fixed = parameters.detached()
        values = plan.decode_inputs(fixed.inputs)
        return plan.knots.traced(rows, values, partial(self._traced, parameters), partial(self._traced, fixed))

    def _firing_function(self, plan: Plan, kind: str, masked: bool, *vectors: Any) -> BatchFunction:
        parameters = Parameters(*vectors)
        if masked:
            return plan.firing(parameters, None, kind, None)
        active = is_active(parameters.mask).to(plan.has_premise.dtype)
        return plan.firing(parameters, active, kind, self._active_rules.get(active.device))

    def firing(self, rows: Tensor, parameters: Parameters, kind: str, *, masked: bool = False) -> Tensor:
        """See :meth:`Plan.firing`. ``masked`` gives every rule a column, as if none were masked."""
        build = partial(self._firing_function, self.plan(rows.dtype, rows.device), kind, masked)
        if can_read_values((rows, *parameters)):
            return chunks.run(build(*parameters), build, parameters, rows)
        return chunks.in_chunks(build(*parameters), rows)
