"""What the callbacks share: finding the layers, choosing the moment, and editing safely."""

import copy
import inspect
import math
import warnings
from collections.abc import Iterable
from dataclasses import is_dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from pytorch_lightning.utilities import rank_zero_info

from torchfuzzy.callbacks.optimizers import drop_resized_state, forget_momentum, is_trained
from torchfuzzy.callbacks.probe import BatchLoss, Probe
from torchfuzzy.callbacks.rows import batches
from torchfuzzy.callbacks.state import preserving_state
from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.learn.edit.editing import all_or_nothing
from torchfuzzy.lightning_bases import Callback
from torchfuzzy.nn import Mamdani

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule, Trainer

_AVERAGING = {"WeightAveraging", "StochasticWeightAveraging"}


class FuzzyCallback(Callback):
    """Base of the callbacks that edit fuzzy layers between epochs.

    An edit comes at the start of an epoch, so a checkpoint's score is that of the weights in it. A run that
    ends before its first edit gets a closing one, which is taken back if the run is resumed.

    Args:
        layer: The name of one layer, as in ``named_modules()``. By default every fuzzy layer.
        start_epoch: The first epoch to act at. By default 0 for a layer that gradients do not train, and
            otherwise ``every_n_epochs``.
        every_n_epochs: Epochs between edits.
        loss: A function of the module and a batch. By default the module's ``training_step``, in evaluation
            mode. Needed under manual optimisation, and for a step that takes ``dataloader_iter``.
        data: A loader or a list of batches to use in place of the training loader.
        max_rows: The most rows to look at. More are sampled down.

    Attributes:
        history: One record for each edit of each layer.
    """

    label: str

    # Lightning skips a hook that is None, and calling an empty one at every step would cost more than the edits.
    on_train_batch_end = on_before_backward = on_after_backward = None  # type: ignore[assignment]
    on_before_optimizer_step = on_before_zero_grad = None  # type: ignore[assignment]
    _resumes_training = False  # whether the checkpoint being loaded is of a run that will now go further
    _earlier: list[dict[str, Any]]  # during an edit, the history of that layer
    _duplicates_before: int | None = None  # how many of the trainer's earlier callbacks have the same settings

    def __init__(
        self,
        *,
        layer: str | None = None,
        start_epoch: int | None = None,
        every_n_epochs: int = 10,
        loss: BatchLoss | None = None,
        data: Any = None,
        max_rows: int = 16_384,
    ) -> None:
        if every_n_epochs < 1 or max_rows < 1 or (start_epoch or 0) < 0:
            raise FuzzyError("every_n_epochs and max_rows must be at least 1, and start_epoch not negative.")
        self.layer = layer
        self.start_epoch = start_epoch
        self.every_n_epochs = every_n_epochs
        self.loss = loss
        self.data = data
        self.max_rows = max_rows
        self._logged: dict[str, dict[str, float]] = {}
        self.history: list[dict[str, Any]] = []
        self._before_closing: dict[str, dict[str, Any]] = {}

    def edit(self, layer: Mamdani, probe: Probe) -> dict[str, Any]:
        """Change ``layer`` in place, and return built-in values to keep in :attr:`history`."""
        raise NotImplementedError

    def summary(self, record: dict[str, Any]) -> str | None:
        """A line about one of :attr:`history`'s records for Lightning's console log, or ``None`` for no line."""
        return None

    def needs_closing_edit(self, earlier: list[dict[str, Any]]) -> bool:
        """Whether the run ends with an edit of the layer that has these records. By default, if it has had none."""
        return not earlier

    @cached_property  # Lightning reads it at every hook.
    def _settings_key(self) -> str:
        settings = {
            key: value
            for key, value in vars(self).items()
            if not key.startswith("_") and (isinstance(value, int | float | str) or is_dataclass(value))
        }
        if self.loss is not None:
            settings["loss"] = getattr(self.loss, "__name__", type(self.loss).__name__)
        return f"{type(self).__qualname__}{settings!r}"

    @property
    def state_key(self) -> str:
        # Data and functions have no lasting name, so duplicates go by their order. The trainer wants them apart
        # before setup() can tell that order.
        if self._duplicates_before is None and (self.data is not None or self.loss is not None):
            return f"{self._settings_key} at {id(self)}"
        return f"{self._settings_key} {self._duplicates_before + 1}" if self._duplicates_before else self._settings_key

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        duplicates = [other for other in _fuzzy_callbacks(trainer) if other._settings_key == self._settings_key]
        self._duplicates_before = duplicates.index(self)

    def state_dict(self) -> dict[str, Any]:
        return {"history": list(self.history), "before_closing": dict(self._before_closing)}

    def _claim_state(self, trainer: Trainer, states: dict[str, Any]) -> dict[str, Any] | None:
        """This callback's saved state. If the settings have changed, it is the first unclaimed one of its class."""
        claimed = {other.state_key for other in _fuzzy_callbacks(trainer)}
        spare = [key for key in states if key not in claimed and str(key).startswith(f"{type(self).__qualname__}{{")]
        if spare and self.state_key not in states:
            states[self.state_key] = states.pop(spare[0])
        return states.get(self.state_key)

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        # This hook has the module, and comes before DDP wraps it: loading a layer may rebuild its parameters.
        state = self._claim_state(trainer, checkpoint.get("callbacks", {}))
        limits = (trainer.max_epochs, checkpoint["epoch"]), (trainer.max_steps, checkpoint["global_step"])
        unfinished = all(limit is None or not 0 <= limit <= reached for limit, reached in limits)
        self._resumes_training = unfinished and trainer.state.fn == "fit"
        if state and self._resumes_training:
            for name, saved in state["before_closing"].items():
                pl_module.get_submodule(name).load_state_dict(saved)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = [
            record for record in state_dict["history"] if not (self._resumes_training and record["closing"])
        ]
        self._before_closing = dict(state_dict["before_closing"])

    def _layers(self, module: LightningModule) -> dict[str, Mamdani]:
        found = {name: part for name, part in module.named_modules() if isinstance(part, Mamdani)}
        name = type(self).__name__
        if not found:
            raise FuzzyError(f"{name} found no fuzzy layer in {type(module).__name__}. Add one, or drop {name}.")
        if self.layer is not None and self.layer not in found:
            raise FuzzyError(f"{name} found no fuzzy layer called {self.layer!r}.{suggest(self.layer, found)}")
        return found if self.layer is None else {self.layer: found[self.layer]}

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        name = type(self).__name__
        self._layers(pl_module)
        self._logged = {}
        if not trainer.ckpt_path and not trainer.current_epoch:
            self.history = []
        if not pl_module.automatic_optimization and self.loss is None:
            raise FuzzyError(
                f"Under manual optimisation training_step changes the weights, so {name} cannot call it for the "
                f"loss. Write {name}(loss=lambda module, batch: ...)."
            )
        if "dataloader_iter" in inspect.signature(pl_module.training_step).parameters and self.loss is None:
            raise FuzzyError(
                f"training_step takes dataloader_iter, so {name} cannot give it a batch. "
                f"Write {name}(loss=lambda module, batch: ...)."
            )
        for other in trainer.callbacks:  # type: ignore[attr-defined]
            if _AVERAGING & {base.__name__ for base in type(other).__mro__}:
                raise FuzzyError(
                    f"{type(other).__name__} would average weights from before and after {name}'s edits. "
                    "Edit in one fit, and average in a second one."
                )

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._before_closing = {}
        for layer in self._layers(pl_module).values():
            drop_resized_state(trainer.optimizers, layer)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._act_if_due(trainer, pl_module)
        for name, layer in self._layers(pl_module).items():
            counts = self._counts(trainer, name, layer)
            if self._logged.get(name) != counts:
                pl_module.log_dict(counts, sync_dist=True, batch_size=1)
            self._logged[name] = counts

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        # After a checkpoint from an epoch's last batch, Lightning skips the next on_train_epoch_start.
        if batch_idx == 0:
            self._act_if_due(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for name, layer in self._layers(pl_module).items():
            if self.start_epoch is not None or not self.needs_closing_edit(self._of_layer(name)):
                continue
            # The first callback to close a layer keeps the state that a longer run would have gone on from.
            if not any(name in other._before_closing for other in _fuzzy_callbacks(trainer)):
                self._before_closing[name] = copy.deepcopy(layer.state_dict())
            self._act(trainer, pl_module, name, layer, closing=True)
            counts = self._counts(trainer, name, layer)
            trainer.callback_metrics.update({key: torch.tensor(value) for key, value in counts.items()})
            for logger in trainer.loggers:
                logger.log_metrics(counts, trainer.global_step)

    def _counts(self, trainer: Trainer, name: str, layer: Mamdani) -> dict[str, float]:
        place = [other for other in _fuzzy_callbacks(trainer) if other.label == self.label].index(self)
        prefix = f"{self.label}_{place + 1}/{name}" if place else f"{self.label}/{name}"
        changes = sum(record["changes"] for record in self._of_this_epoch(trainer, name))
        return {f"{prefix}/rules": float(layer.active.sum()), f"{prefix}/changes": float(changes)}

    def _of_layer(self, name: str) -> list[dict[str, Any]]:
        return [record for record in self.history if record["layer"] == name]

    def _of_this_epoch(self, trainer: Trainer, name: str) -> list[dict[str, Any]]:
        return [record for record in self._of_layer(name) if record["epoch"] == trainer.current_epoch]

    def _act_if_due(self, trainer: Trainer, module: LightningModule) -> None:
        for name, layer in self._layers(module).items():
            start = self.start_epoch
            if start is None:
                start = self.every_n_epochs if is_trained(trainer.optimizers, layer) else 0
            since = trainer.current_epoch - start
            if since >= 0 and since % self.every_n_epochs == 0 and not self._of_this_epoch(trainer, name):
                self._act(trainer, module, name, layer, closing=False)

    def _batches(self, trainer: Trainer) -> Iterable[Any]:
        source = self.data
        length = math.inf
        if source is None:
            # Private, but trainer.train_dataloader would not say how several loaders are combined.
            source = trainer.fit_loop._combined_loader
            length = trainer.num_training_batches
        max_batches = None if math.isinf(length) else int(length)
        return batches(source, self.max_rows, max_batches, trainer.global_rank, trainer.world_size)

    def _act(self, trainer: Trainer, module: LightningModule, name: str, layer: Mamdani, *, closing: bool) -> None:
        before = {parameter: parameter.detach().clone() for parameter in layer.parameters()}
        rules = int(layer.active.sum())
        self._earlier = self._of_layer(name)
        with all_or_nothing(layer), preserving_state(module):
            probe = Probe(trainer, module, layer, self._batches(trainer), self.loss, self.max_rows)
            if not probe.calls_layer:
                if len(self._layers(module)) == 1:
                    raise FuzzyError("The training step never calls the fuzzy layer. Name another one with layer=.")
                warnings.warn(f"The training step never calls {name!r}, so it is left as it is.", stacklevel=1)
                return
            record = self.edit(layer, probe)
        self.history.append(
            {
                "layer": name,
                "epoch": trainer.current_epoch,
                "closing": closing,
                "rules_before": rules,
                "rules": int(layer.active.sum()),
            }
            | record
        )
        if line := self.summary(self.history[-1]):
            rank_zero_info(f"Epoch {trainer.current_epoch}, {name}: {line}")
        if not closing:
            forget_momentum(trainer.optimizers, before)


def _fuzzy_callbacks(trainer: Trainer) -> list[FuzzyCallback]:
    return [other for other in trainer.callbacks if isinstance(other, FuzzyCallback)]  # type: ignore[attr-defined]
