"""The user's module on some training batches: its loss, and what a fuzzy layer sees and feeds."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor, nn

from torchfuzzy.callbacks.state import seed_streams
from torchfuzzy.errors import FuzzyError
from torchfuzzy.learn.ranks import gathered, total
from torchfuzzy.nn import Mamdani
from torchfuzzy.task import RegressionTask

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule, Trainer

type BatchLoss = Callable[[Any, Any], Tensor]
"""From a module and one of its batches to the loss."""

type Score = Callable[[Tensor, Tensor], Tensor | float]
"""From predictions and their targets to a number; higher is better."""


def _training_loss(module: Any, batch: Any, index: int) -> Tensor | None:
    """The loss that the module's own ``training_step`` returns."""
    parameters = inspect.signature(module.training_step).parameters.values()
    takes_index = sum(p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD) for p in parameters) > 1
    takes_index |= any(p.kind is p.VAR_POSITIONAL for p in parameters)
    result = module.training_step(batch, index) if takes_index else module.training_step(batch)
    return result["loss"] if isinstance(result, Mapping) else result


def _as_rows(values: Tensor) -> Tensor:
    return values.detach().reshape(-1, values.shape[-1]).cpu().double()


def _mixes_features(module: nn.Module) -> bool:
    return isinstance(module, Mamdani) or any(weight.dim() > 1 for weight in module.parameters(recurse=False))


def _is_quantity(target: Any) -> bool:
    """Whether ``target`` holds a fraction outside 0 to 1."""
    if not isinstance(target, Tensor) or not target.is_floating_point():
        return False
    is_outside = (target < 0) | (target > 1)
    return bool((is_outside & (target != target.round())).any())


def _ancestors(tensors: Iterable[Tensor]) -> set[Any]:
    """The nodes of the autograd graph that ``tensors`` come from."""
    found: set[Any] = set()
    waiting: list[Any] = [tensor.grad_fn for tensor in tensors]
    while waiting:
        if (node := waiting.pop()) is not None and node not in found:
            found.add(node)
            waiting += [source for source, _ in node.next_functions]
    return found


class Probe:
    """Some training batches of this rank, with the loss on them and the inputs that a layer sees.

    Use it inside :func:`~torchfuzzy.callbacks.state.preserving_state`.

    Attributes:
        batches: The batches, on the module's device.
        inputs: The rows that the layer was given, ``(rows, inputs)``.
        calls_layer: Whether the layer was called on any rank.
        first_loss: The loss before any edit.
    """

    def __init__(
        self,
        trainer: Trainer,
        module: LightningModule,
        layer: Mamdani,
        source: Iterable[Any],
        loss: BatchLoss | None,
        max_rows: int,
    ) -> None:
        self._trainer = trainer
        self._module = module
        self._layer = layer
        self._batch_loss = loss
        self.distributed = trainer.world_size > 1
        self.batches: list[Any] = []
        self._weights: dict[int, int] = {}  # the layer's rows in each batch that gives a loss
        self._needs_gradients = False
        seen: list[Tensor] = []
        losses: dict[int, float] = {}
        rows = 0

        def record(_: Any, args: tuple[Tensor, ...], kwargs: dict[str, Tensor]) -> None:
            seen.append((args[0] if args else kwargs["x"]).detach())

        with layer.register_forward_pre_hook(record, with_kwargs=True):
            for index, batch in enumerate(source):
                batch = trainer.precision_plugin.convert_input(batch)
                # Private, but only this call knows whether the module or its data module owns the hook.
                batch = module._on_before_batch_transfer(batch)
                self.batches.append(trainer.strategy.batch_to_device(batch, module.device))
                calls = len(seen)
                try:
                    value = self._step(index, gradients=self._needs_gradients)
                except RuntimeError:
                    if self._needs_gradients:
                        raise
                    # The step may take gradients itself, as for a gradient penalty. Other errors come again.
                    self._needs_gradients = True
                    del seen[calls:]
                    value = self._step(index, gradients=True)
                if value is not None and len(seen) > calls:
                    losses[index] = value
                    self._weights[index] = seen[-1].shape[:-1].numel()
                rows += max(1, len(seen[-1]) if len(seen) > calls else 0)
                if rows * trainer.world_size >= max_rows:
                    break
        self.calls_layer = self._on_any_rank(bool(seen))
        inputs = [x.reshape(-1, layer.in_features) for x in seen]
        self.inputs = torch.cat(inputs) if inputs else torch.empty(0, layer.in_features, device=layer.device)
        self.inputs = self.inputs.to(torch.promote_types(self.inputs.dtype, torch.float32))
        self.first_loss = self._mean(losses)
        self._first_state = self._state()

    def _on_any_rank(self, fact: bool) -> bool:
        return bool(total(torch.tensor(int(fact)), self.distributed))

    def _state(self) -> tuple[object, list[Tensor]]:
        return self._layer.runtime, [self._layer.active, *(parameter.clone() for parameter in self._layer.parameters())]

    def _run(self, index: int, *, gradients: bool) -> Tensor | float | None:
        """The loss on one batch, or ``None`` if the step skips it."""
        # Every candidate meets the same batch and the same noise, whatever the step changes or draws.
        module = self._module
        batch = apply_to_collection(self.batches[index], Tensor, Tensor.clone)
        seed_streams(module.device, index)
        with torch.set_grad_enabled(gradients), self._trainer.precision_plugin.forward_context():
            return _training_loss(module, batch, index) if self._batch_loss is None else self._batch_loss(module, batch)

    def _step(self, index: int, *, gradients: bool) -> float | None:
        loss = self._run(index, gradients=gradients)
        return None if loss is None else float(loss.detach() if isinstance(loss, Tensor) else loss)

    def _mean(self, losses: Mapping[int, float | None]) -> float:
        # A step may skip a batch because its loss is NaN. That must not pass for a gain.
        terms = ((math.nan if loss is None else loss) * self._weights[index] for index, loss in losses.items())
        sums = torch.tensor([sum(terms), sum(self._weights.values())], dtype=torch.float64)
        weighted, count = total(sums, self.distributed)
        return float(weighted / count)

    def loss(self) -> float:
        """The mean loss over all ranks' batches, for the module as it stands."""
        runtime, tensors = self._state()
        if runtime is self._first_state[0] and all(map(torch.equal, tensors, self._first_state[1], strict=False)):
            return self.first_loss
        return self._mean({index: self._step(index, gradients=self._needs_gradients) for index in self._weights})

    def _slopes(self, index: int) -> Tensor | None:
        """The layer's rows in one batch: its inputs, its outputs and the loss's gradient in those, side by side."""
        calls: list[tuple[Tensor, Tensor]] = []

        def mark(_: Any, args: tuple[Tensor, ...], kwargs: dict[str, Tensor], output: Tensor) -> Tensor:
            calls.append(((args[0] if args else kwargs["x"]).detach(), output.detach().requires_grad_()))
            return calls[-1][1].clone()

        # A loss that was written to run without gradients may fail with them.
        with self._layer.register_forward_hook(mark, with_kwargs=True), suppress(RuntimeError):
            loss = self._run(index, gradients=True)
            if isinstance(loss, Tensor) and loss.requires_grad:
                slopes = torch.autograd.grad(loss, [output for _, output in calls], materialize_grads=True)
                parts = [(*call, slope * self._weights[index]) for call, slope in zip(calls, slopes, strict=True)]
                return torch.cat([torch.cat([_as_rows(each) for each in part], 1) for part in parts])
        return None

    def wanted_outputs(self) -> tuple[Tensor, Tensor] | None:
        """The layer's inputs, and outputs for them that would lower the loss; ``None`` if that has no gradient.

        With ``g`` the gradient of the summed loss ``L``, they are ``outputs - g × 2L / |g|²``. If the loss is the
        layer's own squared error, these are exactly its targets. Ask before the layer is edited.
        """
        found = [self._slopes(index) for index in self._weights]
        width = self._layer.in_features, self._layer.out_features, self._layer.out_features
        table = torch.cat([torch.empty(0, sum(width)).double(), *(each for each in found if each is not None)])
        x, outputs, slopes = table[table.isfinite().all(1)].split(width, 1)
        own = torch.tensor([slopes.square().sum(), sum(self._weights.values())], dtype=torch.float64)
        squares, rows = total(own, self.distributed).tolist()
        if not squares or not math.isfinite(self.first_loss):
            return None
        return x, outputs - slopes * (2 * abs(self.first_loss) * rows / squares)

    def score(self, score: Score) -> float:
        """``score(module(x), y)`` on the rows of all ranks' ``(x, y)`` batches at once."""
        if not all(isinstance(batch, list | tuple) and len(batch) >= 2 for batch in self.batches):
            raise FuzzyError("score= needs (x, y) batches. For others, give loss=lambda module, batch: ...")
        seed_streams(self._module.device, 0)
        with self._trainer.precision_plugin.forward_context():
            own = [(self._module(batch[0]).cpu(), batch[1].cpu()) for batch in self.batches]
        pairs = [pair for rank in gathered(own, self.distributed) for pair in rank]
        predictions, targets = map(torch.cat, zip(*pairs, strict=True))
        return float(score(predictions.to(torch.promote_types(predictions.dtype, torch.float32)), targets))

    def has_numeric_targets(self) -> bool:
        """Whether some ``(x, y)`` batch has a ``y`` that is neither labels nor probabilities."""
        targets = [batch[1] for batch in self.batches if isinstance(batch, list | tuple) and len(batch) == 2]
        return self._on_any_rank(isinstance(self._module, RegressionTask) or any(map(_is_quantity, targets)))

    def is_hidden(self) -> bool:
        """Whether the layer's output goes on into a module that mixes features, such as ``nn.Linear``."""
        others = [part for part in self._module.modules() if part is not self._layer and _mixes_features(part)]
        marks: list[Any] = []
        received: list[Tensor] = []

        def mark(_: Any, args: Any, output: Tensor) -> Tensor:
            output = output + output.new_zeros((), requires_grad=True)  # a frozen layer leaves no node of its own
            marks.append(output.grad_fn)
            return output

        def receive(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            received.extend(value for value in (*args, *kwargs.values()) if isinstance(value, Tensor))

        if others and self._weights:
            # A loss that was written to run without gradients may fail with them, once the module has run.
            with ExitStack() as hooks, suppress(RuntimeError):
                hooks.enter_context(self._layer.register_forward_hook(mark))
                for part in others:
                    hooks.enter_context(part.register_forward_pre_hook(receive, with_kwargs=True))
                self._step(next(iter(self._weights)), gradients=True)
        return self._on_any_rank(not _ancestors(received).isdisjoint(marks))
