"""A layer of 64 Gaussian rules, trained by Adam with and without merging, in cross-validation."""

import argparse
import logging
import time
import warnings
from itertools import islice

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import torchfuzzy as fz
from experiments.data import data_parser, names, read
from experiments.timing import table
from torchfuzzy.callbacks import RuleMerging, SupportPruning

type Fold = tuple[np.ndarray, np.ndarray]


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


def run(x: np.ndarray, y: np.ndarray, fold: Fold, epochs: int, callbacks: list[pl.Callback]) -> list[float]:
    """The held-out score, the rules left, and the processor's seconds."""
    train, test = fold
    torch.manual_seed(0)
    inputs = torch.tensor(StandardScaler().fit(x[train]).transform(x), dtype=torch.float32)
    if is_class := y.dtype == object:
        targets = torch.tensor(np.unique(y, return_inverse=True)[1])
        task = Task(fz.MamdaniLayer(x.shape[1], len(set(y)), rules=64), nn.CrossEntropyLoss())
    else:
        targets = torch.tensor((y - y[train].mean()) / y[train].std(), dtype=torch.float32)[:, None]
        task = Task(fz.MamdaniLayer(x.shape[1], 1, rules=64), nn.MSELoss())
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = pl.Trainer(max_epochs=epochs, callbacks=callbacks, accelerator="cpu", **quiet)
    start = time.process_time()
    trainer.fit(task, DataLoader(TensorDataset(inputs[train], targets[train]), 64, shuffle=True))
    seconds = time.process_time() - start
    predicted = task.layer(inputs[test]).detach()
    score = accuracy_score(targets[test], predicted.argmax(1)) if is_class else r2_score(targets[test], predicted)
    return [score, int(task.layer.active.sum()), seconds]


def shrinking(options: argparse.Namespace, epochs: int) -> list[pl.Callback]:
    merging = RuleMerging(min_rules=options.min_rules)
    if not options.prune:
        return [merging]
    return [merging, SupportPruning(), SupportPruning(max_rules=32, start_epoch=epochs // 2)]


def compare(options: argparse.Namespace, name: str, epochs: int) -> np.ndarray:
    """The means over the folds of what :func:`run` gives: one row without the callbacks, and one with them."""
    columns, target = read(options.data, name)
    x = pd.get_dummies(columns).to_numpy(float)
    y = target.to_numpy()
    rng = np.random.default_rng(0)
    results = []
    for train, test in islice(KFold(5, shuffle=True, random_state=0).split(x), options.folds):
        if len(train) > options.max_rows:
            train = rng.choice(train, options.max_rows, replace=False)
        results.append([run(x, y, (train, test), epochs, each) for each in ([], shrinking(options, epochs))])
    return np.mean(results, 0)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--epochs", type=int, nargs="+", default=[5, 20, 100])
    parser.add_argument("--tables", nargs="+", help="by default, all for regression")
    parser.add_argument("--folds", type=int, default=5, help="how many of the 5 folds to run")
    parser.add_argument("--max-rows", type=int, default=1500, help="the most rows to train on")
    parser.add_argument("--min-rules", type=int, help="for RuleMerging")
    parser.add_argument("--prune", action="store_true", help="also prune, to at most 32 rules")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", module="pytorch_lightning")
    tables = options.tables or names(options.data, "regression")
    results = np.array([[compare(options, name, epochs) for epochs in options.epochs] for name in tables])
    means = results.mean(0)
    lines = [
        [name, *(f"{whole[0]:.3f} → {small[0]:.3f} ({small[1]:.0f})" for whole, small in runs)]
        for name, runs in zip([*tables, "mean"], [*results, means], strict=True)
    ]
    lines.append(["added time", *(f"{small[2] / whole[2] - 1:.0%}" for whole, small in means)])
    print("Held-out R² or accuracy with 64 rules → with the callbacks (rules left).")
    print(table(["Table", *(f"{epochs} epochs" for epochs in options.epochs)], lines))


if __name__ == "__main__":
    main()
