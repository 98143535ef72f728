"""Annealing on scrambled rule tables, and Adam with and without the annealing callback at equal time."""

import logging
import random
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

import torchfuzzy as fz
from experiments.data import data_parser, names, read
from experiments.timing import table
from torchfuzzy import learn
from torchfuzzy.callbacks import SimulatedAnnealing
from torchfuzzy.task import RegressionTask

type Clock = Callable[[], float]

TERMS = ("NB", "NM", "NS", "Z", "PS", "PM", "PB")
TEST_SEED = 1234
"""Picks each table's test rows. The callback's settings were chosen on the other rows."""


def controller(cells: Sequence[int]) -> fz.Mamdani:
    """A 7×7 table under min, max and the centroid, with the rank of each cell's output term."""
    terms = {name: fz.Triangle(max(0, rank - 1), rank, min(6, rank + 1)) for rank, name in enumerate(TERMS)}
    error, change, action = (fz.Variable(name, (0, 6), terms) for name in ("error", "change", "action"))
    premises = [f"error is {first} and change is {second}" for first in TERMS for second in TERMS]
    rules = [f"if {premise} then action is {TERMS[cell]}" for premise, cell in zip(premises, cells, strict=True)]
    return fz.Mamdani([error, change], [action], rules)


def restored(cells: list[int], seed: int) -> int:
    """How many conclusions annealing finds again, from 1,000 rows, after they were shuffled among the cells."""
    x = 6 * torch.rand(1000, 2, generator=torch.Generator().manual_seed(seed))
    original = controller(cells)
    y = original(x).detach()
    model = controller(random.Random(seed).sample(cells, len(cells)))
    learn.anneal(model, lambda: float((model(x) - y).square().mean()), moves="conclusions", seed=seed)
    return sum(found == rule for found, rule in zip(model.rules, original.rules, strict=True))


def scrambled_tables(seeds: int, clock: Clock) -> str:
    """The usual diagonal table, and tables of random conclusions."""
    diagonal = [min(6, max(0, row + column - 3)) for row in range(7) for column in range(7)]
    rows = []
    for kind in ("diagonal", "random"):
        start = clock()
        tables = [random.Random(-1 - seed).choices(range(7), k=49) for seed in range(seeds)]
        counts = [restored(diagonal if kind == "diagonal" else cells, seed) for seed, cells in enumerate(tables)]
        share = sum(counts) / (49 * seeds)
        rows.append([kind, ", ".join(map(str, counts)), f"{share:.1%}", f"{(clock() - start) / seeds:.0f}"])
    return table(["Table", "Cells restored, of 49", "Share", "Seconds each"], rows)


def split(folder: Path, name: str, seed: int, max_rows: int) -> list[Tensor]:
    """Training and test inputs and targets, standardised by the training rows. A fifth is for the test."""
    inputs, target = read(folder, name)
    rows = torch.tensor(pd.concat([pd.get_dummies(inputs), target], axis=1).to_numpy(float))
    test, rest = rows[np.random.RandomState(TEST_SEED).permutation(len(rows))].tensor_split([len(rows) // 5])
    train = rest[torch.randperm(len(rest), generator=torch.Generator().manual_seed(seed))[:max_rows]]
    mean, spread = train.mean(0), train.std(0).clamp_min(1e-12)
    return [part for side in (train, test) for part in ((side - mean) / spread).float().tensor_split([-1], 1)]


class Budget(pl.Callback):
    """Stops training after the first epoch that ends past a time."""

    def __init__(self, end: float, clock: Clock) -> None:
        self.end = end
        self.clock = clock

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        trainer.should_stop = self.clock() >= self.end


def trained(x: Tensor, y: Tensor, seed: int, callback: pl.Callback, epochs: int) -> tuple[fz.Mamdani, int]:
    """A default layer after the default task, and the epochs that it took."""
    torch.manual_seed(seed)
    layer = fz.MamdaniLayer(x.shape[1], 1)
    quiet: dict[str, Any] = dict.fromkeys(("logger", "enable_progress_bar", "enable_model_summary"), False)
    trainer = pl.Trainer(
        max_epochs=epochs, callbacks=[callback], accelerator="cpu", enable_checkpointing=False, **quiet
    )
    trainer.fit(RegressionTask(layer), DataLoader(TensorDataset(x, y), 128, shuffle=True))
    return layer, trainer.current_epoch


def race(rows: list[Tensor], seed: int, epochs: int, clock: Clock) -> list[float]:
    """Adam's epochs in the callback's time; and the test error of Adam, Adam and then a refit, and the callback."""
    x, y, x_test, y_test = rows

    def error(layer: fz.Mamdani) -> float:
        return float((layer(x_test).detach() - y_test).square().mean())

    start = clock()
    annealed, _ = trained(x, y, seed, SimulatedAnnealing(), epochs)
    spent = clock() - start
    alone, longer = trained(x, y, seed, Budget(clock() + spent, clock), -1)
    plain = error(alone)
    learn.fit_conclusions(alone, x, y, ridge=1 / len(x))
    return [longer, plain, error(alone), error(annealed)]


def against_adam(folder: Path, seeds: range, epochs: int, max_rows: int, clock: Clock) -> str:
    """Mean squared test errors of standardised targets, averaged over the seeds."""
    tables = names(folder, "regression")
    race(split(folder, tables[0], 0, 128), 0, 1, clock)  # The first fit pays for imports.
    rows = []
    ratios = []
    for name in tables:
        runs = [race(split(folder, name, seed, max_rows), seed, epochs, clock) for seed in seeds]
        longer, plain, refitted, annealed = map(statistics.mean, zip(*runs, strict=True))
        rows.append(
            [name, f"{longer:.0f}", *(f"{e:.4g}" for e in (plain, refitted, annealed)), f"{annealed / plain:.2f}"]
        )
        ratios.append((annealed / plain, annealed / refitted))
    lines = [table(["Table", "Adam's epochs", "Adam", "Adam, refitted", "With annealing", "Ratio to Adam"], rows), ""]
    for rival, column in zip(("Adam", "Adam, refitted,"), zip(*ratios, strict=True), strict=True):
        wins = sum(ratio < 1 for ratio in column)
        mean = statistics.geometric_mean(column)
        lines.append(
            f"Annealing beats {rival} on {wins} of {len(tables)} tables. The geometric mean ratio is {mean:.2f}."
        )
    return "\n".join(lines)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--only", choices=("tables", "adam"), help="run one of the two parts")
    parser.add_argument("--seeds", type=int, default=3, help="shuffles of each rule table, and runs on each data set")
    parser.add_argument("--epochs", type=int, default=60, help="epochs with the callback")
    parser.add_argument("--max-rows", type=int, default=4096, help="the most training rows")
    parser.add_argument("--cpu-time", action="store_true", help="count the process's time, on a machine that is busy")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", module="pytorch_lightning")
    clock = time.process_time if args.cpu_time else time.perf_counter
    if args.only != "adam":
        print(f"## Scrambled 7×7 tables\n\n{scrambled_tables(args.seeds, clock)}\n", flush=True)
    if args.only != "tables":
        results = against_adam(args.data, range(args.seeds), args.epochs, args.max_rows, clock)
        print(f"## Adam with and without annealing, at equal time\n\n{results}")


if __name__ == "__main__":
    main()
