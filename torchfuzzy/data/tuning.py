"""The rows of a table that an existing system is tuned on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.cells.totals import refuse_totals
from torchfuzzy.data.encoding import encode, needed_columns
from torchfuzzy.data.files.names import find_column, name_key
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.inputs import InputReader
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import counted
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import System


class TuningData(NamedTuple):
    """Inputs ``(rows, inputs)``, targets ``(rows, outputs)``, the rows with a missing cell, and notes for the user."""

    x: torch.Tensor
    y: torch.Tensor
    rows_left_out: list[int]
    notes: list[str]


def _target_names(system: System, target: str) -> list[str]:
    """The column of each output. A lone output takes ``target`` whatever its own name is."""
    for output in system.outputs:
        if output.is_categorical:
            raise FuzzyError(f"--from tunes outputs that are numbers, and {output.name!r} holds classes.")
    names = [output.name for output in system.outputs]
    if len(names) == 1:
        return [target]
    if sorted(map(name_key, target.split(","))) != sorted(map(name_key, names)):
        raise FuzzyError(f"The system has {len(names)} outputs. Name them all: --target {','.join(names)!r}.")
    return names


def read_tuning_data(system: System, path: Path, target: str, settings: ReadSettings) -> TuningData:
    """The rows of ``path`` that have every target, and every input that the system cannot fill."""
    targets = _target_names(system, target)
    table = Table(path, [*needed_columns(system), *targets], settings)
    rows = table.read()
    reader = InputReader(system, table)
    columns = {name: find_column(name, table.names) for name in targets}
    for name, at in columns.items():
        if at in reader.columns.values():
            raise FuzzyError(f"{name!r} is an input of the system, so it cannot be the target.")
    frame = reader.read(rows)
    x = encode(system, frame)
    truth = NumberReader(table, columns).read(rows)[targets]
    refuse_totals(rows, truth)
    y = torch.tensor(truth.to_numpy(np.float64))
    needed = [variable.default is None for variable in system.inputs]
    whole = ~(x[:, needed].isnan().any(1) | y.isnan().any(1))
    if whole.sum() < 2:
        raise FuzzyError(f"{path} has {counted(int(whole.sum()), 'complete row')}. Tuning needs at least 2.")
    left_out = frame.index[~whole.numpy()].tolist()
    return TuningData(x[whole], y[whole], left_out, list(reader.notes(len(x))))
