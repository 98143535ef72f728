"""The estimators and the callbacks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, TensorDataset

import torchfuzzy as fz
from experiments.accuracy import OURS, build
from experiments.sweep.catalogue import simulated
from experiments.sweep.results import Result, race
from experiments.timing import seconds
from torchfuzzy.callbacks import RuleMerging, SimulatedAnnealing, SupportPruning
from torchfuzzy.task import RegressionTask

LEARNERS = ((OURS, 0), (OURS, 3), ("rough", 3), ("SSF", 0), ("Wang-Mendel", 0))
PEER_NUMBERS = 50_000
"""ex-fuzzy takes minutes on larger tables, where boosting is the baseline."""


def estimators(_: Path) -> Iterator[Result]:
    for rows, columns in ((200, 3), (4000, 9), (300_000, 6), (2000, 300)):
        for classes in (0, 3):
            X, y = (part.to_numpy() for part in simulated(rows, columns, classes))
            name, target = ("ex-fuzzy", 2) if X.size <= PEER_NUMBERS else ("boosting", None)
            other, new = build(name, bool(classes)), simulated(min(50_000, 10**6 // columns), columns)[0].to_numpy()
            theirs = seconds(partial(other.fit, X, y))
            for learner in (learner for learner, own in LEARNERS if own == classes and (own or columns < 10)):
                ours = build(learner, bool(classes))
                fit, label = partial(ours.fit, X, y), type(ours).__name__
                work = f"`{label}.fit`; {rows:,} × {columns}"
                yield Result("estimator", work, min(seconds(fit), seconds(fit)), name, theirs, target)
                if rows == 4000:
                    work, others = f"`{label}.predict`; {len(new):,} rows", {name: partial(other.predict, new)}
                    yield race("estimator", work, partial(ours.predict, new), others, target)


def _train(loader: DataLoader, inputs: int, rules: int, *kinds: type) -> None:
    torch.manual_seed(0)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = pl.Trainer(max_epochs=21, callbacks=[kind() for kind in kinds], accelerator="cpu", **quiet)
    trainer.fit(RegressionTask(fz.MamdaniLayer(inputs, 1, rules)), loader)


def callbacks(_: Path) -> Iterator[Result]:
    for rows, inputs, rules in ((500, 4, 16), (20_000, 48, 128)):
        x, y = (torch.tensor(part.to_numpy(), dtype=torch.float32) for part in simulated(rows, inputs))
        train = partial(_train, DataLoader(TensorDataset(x, y), 256, shuffle=True), inputs, rules)
        alone = min(seconds(train), seconds(train))
        for kind in (SupportPruning, RuleMerging, SimulatedAnnealing):
            work = f"`{kind.__name__}`; 21 epochs, {rows:,} × {inputs}, {rules} rules"
            yield Result("callback", work, seconds(partial(train, kind)), "the same fit without it", alone)
