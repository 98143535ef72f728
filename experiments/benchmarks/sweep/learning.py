"""The estimators and the callbacks."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import fuzzylite as fl
import numpy as np
import pytorch_lightning as pl
import torch
from sklearn.metrics import r2_score
from torch.utils.data import DataLoader, TensorDataset

import torchfuzzy as fz
from experiments.benchmarks.accuracy import GRIDS, OURS, build
from experiments.benchmarks.formats import pyfuzzylite
from experiments.benchmarks.sweep.catalogue import simulated
from experiments.benchmarks.sweep.results import Result, batched, race
from experiments.timing import seconds
from torchfuzzy.callbacks import RuleMerging, SimulatedAnnealing, SupportPruning
from torchfuzzy.estimators import SSFRegressor, WangMendelRegressor
from torchfuzzy.limits import MAX_GRID_INPUTS
from torchfuzzy.task import RegressionTask

LEARNERS = ((OURS, 0), (OURS, 3), ("rough", 3), ("SSF", 0), ("Wang-Mendel", 0))
PEER_ROWS = 5000
PEER_NUMBERS = 50_000
"""ex-fuzzy takes minutes on larger tables, where boosting is the baseline."""


def _steady(call: Callable[[], object]) -> float:
    return min(seconds(call), seconds(call))


def _predictions(estimator: Any, other: Any, rows: int, columns: int, folder: Path) -> Result:
    """Beside ex-fuzzy's model of as many rules; or for a grid of rules, beside pyfuzzylite on the same ones."""
    new = simulated(rows, columns)[0].to_numpy()
    work, predict = f"`{type(estimator).__name__}.predict`; {rows:,} rows", partial(estimator.predict, new)
    if not isinstance(estimator, SSFRegressor | WangMendelRegressor):
        return race("estimator", work, predict, {"ex-fuzzy": partial(other.predict, new)}, 2)
    fz.save(estimator.model_, folder / "grid.fll")
    engine = partial(pyfuzzylite, fl.FllImporter().from_file(folder / "grid.fll"), new[:PEER_ROWS])
    result = race("estimator", work, predict, {"pyfuzzylite": engine}, 2)
    return result._replace(theirs=result.theirs * rows / PEER_ROWS)


def _fitted(name: str, rows: int, columns: int, classes: int) -> tuple[Any, float, float]:
    """A model, the seconds of the quicker of two fresh fits, and its R² or accuracy on new rows."""
    X, y = (part.to_numpy() for part in simulated(rows + 2000, columns, classes))
    models = [build(name, bool(classes)) for _ in range(2)]
    time = min(seconds(partial(model.fit, X[:rows], y[:rows])) for model in models)
    predicted = np.nan_to_num(np.ravel(models[0].predict(X[rows:])), nan=y[:rows].mean())
    return models[0], time, np.mean(predicted == y[rows:]) if classes else r2_score(y[rows:], predicted)


def estimators(folder: Path) -> Iterator[Result]:
    for (rows, columns), classes in product(((200, 3), (4000, 9), (300_000, 6), (2000, 300)), (0, 3)):
        name = "ex-fuzzy" if rows * columns <= PEER_NUMBERS else "boosting"
        other, theirs, their_score = _fitted(name, rows, columns, classes)
        for learner in (learner for learner, own in LEARNERS if own == classes):
            if learner in GRIDS and columns > MAX_GRID_INPUTS:
                continue
            ours, time, score = _fitted(learner, rows, columns, classes)
            work = f"`{type(ours).__name__}.fit`; {rows:,} × {columns} (scores {score:.2f})"
            target = batched(rows) if name == "ex-fuzzy" and learner not in GRIDS else None
            yield Result("estimator", work, time, f"{name} ({their_score:.2f})", theirs, target)
            if rows == 4000:
                yield _predictions(ours, other, 50_000, columns, folder)


def _train(loader: DataLoader, inputs: int, rules: int, *kinds: type) -> None:
    torch.manual_seed(0)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = pl.Trainer(max_epochs=21, callbacks=[kind() for kind in kinds], accelerator="cpu", **quiet)
    trainer.fit(RegressionTask(fz.MamdaniLayer(inputs, 1, rules)), loader)


def callbacks(_: Path) -> Iterator[Result]:
    for rows, inputs, rules in ((500, 4, 16), (20_000, 48, 128)):
        x, y = (torch.tensor(part.to_numpy(), dtype=torch.float32) for part in simulated(rows, inputs))
        train = partial(_train, DataLoader(TensorDataset(x, y), 256, shuffle=True), inputs, rules)
        alone = _steady(train)
        for kind in (SupportPruning, RuleMerging, SimulatedAnnealing):
            work = f"`{kind.__name__}`; 21 epochs, {rows:,} × {inputs}, {rules} rules"
            yield Result("callback", work, _steady(partial(train, kind)), "the same fit without it", alone)
