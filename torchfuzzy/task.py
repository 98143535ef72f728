"""Ready ``LightningModule`` classes for models that hold fuzzy rules."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torchmetrics import MeanSquaredError, Metric, MetricCollection
from torchmetrics.classification import MulticlassAccuracy
from torchmetrics.utilities import dim_zero_cat

from torchfuzzy.errors import FuzzyError
from torchfuzzy.lightning_bases import LightningModule
from torchfuzzy.nn import Mamdani


class _R2(Metric):
    """R², from each batch's deviations about its own mean, so that it holds for targets of any scale and offset."""

    higher_is_better = True
    full_state_update = False
    batches: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("batches", [], dist_reduce_fx="cat")

    def update(self, prediction: Tensor, y: Tensor) -> None:
        mean = y.mean(0)
        sums = torch.full_like(mean, len(y)), mean, (y - mean).square().sum(0), (y - prediction).square().sum(0)
        self.batches.append(torch.stack(sums)[None])

    def compute(self) -> Tensor:
        rows, means, spreads, errors = dim_zero_cat(self.batches).unbind(1)
        means = means - means[0]
        spread = (spreads + rows * (means - (rows * means).sum(0) / rows.sum(0)).square()).sum(0)
        error = errors.sum(0)
        return (1 - error / spread).where(spread > 0, (error == 0).to(error)).mean()


def _gives_probabilities(model: nn.Module) -> bool:
    """Whether ``model``, compiled or not, ends in a :class:`~torchfuzzy.Mamdani` with a categorical output."""
    if type(model).__name__ == "OptimizedModule":  # torch.compile's wrapper, whose only child is the model
        model = next(model.children())
    if isinstance(model, nn.Sequential):
        return _gives_probabilities(model[-1])
    return isinstance(model, Mamdani) and model.runtime.system.outputs[0].is_categorical


class _Task(LightningModule):
    """Trains ``model`` on ``(x, y)`` batches by Adam, and logs ``scores`` for each stage and the rule count."""

    def __init__(self, model: nn.Module, lr: float, scores: dict[str, Metric | MetricCollection]) -> None:
        super().__init__()
        self.model = model
        self.lr = lr
        collection = MetricCollection(scores)
        stages = ("train", "val", "test")
        self.stages = nn.ModuleDict({f"{stage}_scores": collection.clone(prefix=f"{stage}_") for stage in stages})

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)

    def _loss(self, prediction: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and the targets as the scores take them."""
        raise NotImplementedError

    def _scores(self, stage: str, loader: int) -> MetricCollection:
        """The scores of one of a stage's loaders."""
        first = cast(MetricCollection, self.stages[f"{stage}_scores"])
        if not loader:
            return first
        if (key := f"{stage}_scores_{loader}") not in self.stages:
            scores = first.clone()
            scores.reset()
            self.stages[key] = scores
            # Private, but Lightning lists a module's metrics once, at the first log, and cannot be asked to again.
            self._metric_attributes = None
        return cast(MetricCollection, self.stages[key])

    def _step(self, batch: Sequence[Tensor], stage: str, loader: int = 0) -> Tensor:
        if not isinstance(batch, Sequence) or len(batch) < 2:
            raise FuzzyError(
                f"{type(self).__name__} takes (x, y) batches, as from a TensorDataset(x, y). "
                "For others, write a LightningModule of your own."
            )
        prediction = self(batch[0])
        prediction = prediction.flatten(0, -2) if prediction.dim() > 1 else prediction.reshape(-1, 1)
        prediction = prediction.to(torch.promote_types(prediction.dtype, torch.float32))
        loss, y = self._loss(prediction, batch[1])
        self._score(prediction.detach(), y, stage, loader)
        return loss

    @torch.compiler.disable  # Lightning's logging cannot be compiled
    def _score(self, prediction: Tensor, y: Tensor, stage: str, loader: int) -> None:
        scores = self._scores(stage, loader)
        scores.update(prediction, y)
        self.log_dict(scores, on_step=False, on_epoch=True, prog_bar=True, batch_size=len(y))

    def training_step(self, batch: Sequence[Tensor], batch_idx: int) -> Tensor:
        return self._step(batch, "train")

    def validation_step(self, batch: Sequence[Tensor], batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self._step(batch, "val", dataloader_idx)

    def test_step(self, batch: Sequence[Tensor], batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self._step(batch, "test", dataloader_idx)

    def predict_step(self, batch: Tensor | Sequence[Tensor], batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def on_before_backward(self, loss: Tensor) -> None:
        if loss.isnan():
            raise FuzzyError(
                "The loss is NaN: a row has a missing value, or fires no rule. Leave such rows out, or give the "
                "variables a default. model.validate() names the gaps between rules."
            )
        if loss.isinf():
            raise FuzzyError("The loss is infinite: a target is infinite or too large. Leave it out, or rescale.")

    def on_train_epoch_end(self) -> None:
        count = sum(int(layer.active.sum()) for layer in self.modules() if isinstance(layer, Mamdani))
        self.log("rules", float(count), prog_bar=True, sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.lr)


class RegressionTask(_Task):
    """Trains by mean squared error. Logs ``train_mse``, ``train_r2``, the same for ``val`` and ``test``, and ``rules``.

    Args:
        model: A :class:`~torchfuzzy.Mamdani`, or a network with some inside.
        lr: Adam's learning rate. With 0, only callbacks change the model.
    """

    def __init__(self, model: nn.Module, lr: float = 1e-2) -> None:
        super().__init__(model, lr, {"mse": MeanSquaredError(), "r2": _R2()})

    def _loss(self, prediction: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if prediction.numel() != y.numel():
            raise FuzzyError(f"The model gives {tuple(prediction.shape)}, but the targets are {tuple(y.shape)}.")
        y = y.reshape_as(prediction).to(prediction.dtype)
        return nn.functional.mse_loss(prediction, y), y


class ClassificationTask(_Task):
    """Trains by log loss. Logs ``train_accuracy``, the same for ``val`` and ``test``, and ``rules``.

    Args:
        model: A model that gives logits, or a :class:`~torchfuzzy.Mamdani` with a categorical output, alone or
            last in an ``nn.Sequential``.
        classes: The number of classes.
        lr: Adam's learning rate.
    """

    def __init__(self, model: nn.Module, classes: int, lr: float = 1e-2) -> None:
        super().__init__(model, lr, {"accuracy": MulticlassAccuracy(classes, average="micro")})
        self.gives_probabilities = _gives_probabilities(model)

    def _loss(self, prediction: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        logits = (prediction + 1e-4).log() if self.gives_probabilities else prediction
        y = y.flatten().long()
        return nn.functional.cross_entropy(logits, y), y
