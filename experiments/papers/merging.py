"""A layer of 64 Gaussian rules, trained with and without merging and pruning, in 5-fold cross-validation."""

import logging
import warnings

import numpy as np
import pytorch_lightning as pl
import torch
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import KFold
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import torchfuzzy as fz
from experiments.data import data_parser, read
from experiments.timing import table
from torchfuzzy.callbacks import RuleMerging, SupportPruning


class Task(pl.LightningModule):
    def __init__(self, layer: fz.MamdaniLayer, loss: nn.Module) -> None:
        super().__init__()
        self.layer, self.loss = layer, loss

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return self.loss(self.layer(batch[0]), batch[1])

    def configure_optimizers(self) -> dict:
        optimizer = torch.optim.Adam(self.parameters(), lr=0.01)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.trainer.max_epochs)
        return {"optimizer": optimizer, "lr_scheduler": schedule}


def run(x: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray, shrink: bool, epochs: int) -> list[float]:
    """The held-out score, the rules left, the rules merged away, and the input terms left."""
    torch.manual_seed(0)
    inputs = torch.tensor((x - x[train].mean(0)) / x[train].std(0), dtype=torch.float32)
    if is_class := y.dtype == object:
        targets = torch.tensor(np.unique(y, return_inverse=True)[1])
        task = Task(fz.MamdaniLayer(x.shape[1], len(set(y)), rules=64), nn.CrossEntropyLoss())
    else:
        targets = torch.tensor((y - y[train].mean()) / y[train].std(), dtype=torch.float32)[:, None]
        task = Task(fz.MamdaniLayer(x.shape[1], 1, rules=64), nn.MSELoss())
    merging = RuleMerging()
    callbacks = [merging, SupportPruning(), SupportPruning(max_rules=32, start_epoch=epochs // 2)] if shrink else []
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = pl.Trainer(max_epochs=epochs, callbacks=callbacks, accelerator="cpu", **quiet)
    trainer.fit(task, DataLoader(TensorDataset(inputs[train], targets[train]), 64, shuffle=True))
    layer = task.layer.compact()
    predicted = layer(inputs[test]).detach()
    score = accuracy_score(targets[test], predicted.argmax(1)) if is_class else r2_score(targets[test], predicted)
    merged = sum(record["rules_before"] - record["rules"] for record in merging.history)
    return [score, len(layer.rules), merged, sum(len(variable.terms) for variable in layer.inputs)]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--tables", nargs="+", default=["concrete", "airfoil", "wdbc"])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", module="pytorch_lightning")
    lines = []
    for name in options.tables:
        x, y = (part.to_numpy() for part in read(options.data, name))
        folds = list(KFold(5, shuffle=True, random_state=0).split(x))
        whole, small = (np.array([run(x, y, *fold, shrink, options.epochs) for fold in folds]) for shrink in (0, 1))
        before, (after, rules, merged, terms) = whole.mean(0), small.mean(0)
        met = before[0] - after <= 0.01 and small[:, 1].max() <= 32
        cells = [f"{before[0]:.3f}", f"{after:.3f}", f"{rules:.1f} ({small[:, 1].max():.0f})", f"{merged:.1f}"]
        lines.append([name, *cells, f"{before[3]:.0f} to {terms:.0f}", "met" if met else "MISSED"])
    header = ["Table", "Score, 64 rules", "Score, shrunk", "Rules (most)", "Merged away", "Terms", "Target"]
    print(table(header, lines))


if __name__ == "__main__":
    main()
