"""What a report is about: a model, saved or learned on the spot, and the rows of a table."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import torchfuzzy as fz
from torchfuzzy.data import training
from torchfuzzy.data.cells.labels import LabelReader
from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.column_types import ColumnType, file_column_type
from torchfuzzy.data.encoding import needed_columns
from torchfuzzy.data.files.names import find_column, name_key
from torchfuzzy.data.files.rows import Rows, sampled
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.inputs import InputReader
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import counted, listed
from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.report import page


class Subject(NamedTuple):
    """What the page is about. ``inputs`` and ``target`` are all of the table's ``rows``, or a sample."""

    model: fz.Mamdani
    output: fz.Variable
    inputs: pd.DataFrame
    target: pd.Series | None
    rows: int
    notes: list[str]


def learned(path: Path, target: str, seed: int, settings: ReadSettings, progress: Progress) -> Subject:
    """Fit the default learner on the table."""
    data = training.load(path, target, (), (), settings)
    learner = FuzzyClassifier if data.classes else FuzzyRegressor
    fitted = learner(random_state=seed).fit(data.inputs, data.target, progress=progress)
    notes = [f"The task is {data.task}, since {data.reason}."] if data.reason else []
    notes += data.notes()
    if left_out := data.left_out(list(fitted.ignored_)):
        notes.append(f"Columns left out: {listed([f'{name} ({why})' for name, why in left_out.items()])}.")
    if data.rows_left_out:
        notes.append(f"Rows left out for an empty target: {listed(data.rows_left_out)}.")
    return Subject(fitted.model_, fitted.model_.outputs[0], data.inputs, data.target, len(data.target), notes)


def _output(model: fz.Mamdani, target: str | None) -> fz.Variable:
    named = [output for output in model.outputs if target is None or name_key(output.name) == name_key(target)]
    if not named and len(model.outputs) > 1:
        raise FuzzyError(f"--target must be one of the model's outputs: {listed([v.name for v in model.outputs])}.")
    return (named or model.outputs)[0]


class _TargetReader:
    """Reads the true values of ``output`` from the column called ``name``."""

    def __init__(self, output: fz.Variable, name: str, inputs: InputReader) -> None:
        table = inputs.numbers.table
        self._output = output
        self._at = find_column(name, table.names)
        if self._at in inputs.columns.values():
            raise FuzzyError(f"{name!r} is an input of the model, so it cannot be the target.")
        self._labels = LabelReader(table)
        self._numbers = NumberReader(table, {output.name: self._at})

    def read(self, rows: Rows) -> pd.Series:
        if self._output.is_categorical:
            return self._labels.match(rows, self._at, self._output.terms).rename(self._output.name)
        return self._numbers.read(rows)[self._output.name]


def _unused_inputs(reader: InputReader, rows: Rows) -> Iterator[tuple[str, pd.Series]]:
    """The inputs that no rule needs, where they can be read. The baselines and the refit use them."""
    table = reader.numbers.table
    for name in reader.unused:
        with suppress(FuzzyError):
            at = find_column(name, table.names)
            numbers = NumberReader(table, {name: at})
            text = file_column_type(numbers.text(rows, at)) is ColumnType.CATEGORY
            yield name, LabelReader(table).read(rows, at)[0] if text else numbers.read(rows)[name]


def _checked_blocks(reader: InputReader, truth: _TargetReader | None, counts: Counter[str]) -> Iterator[Rows]:
    """The table's blocks, each read once so that a bad cell is refused. Counts the rows and the empty targets."""
    for rows in reader.numbers.table.blocks():
        counts["rows"] += len(reader.read(rows))
        if truth:
            counts["empty"] += int(truth.read(rows).isna().sum())
        yield rows


def saved(model_path: Path, path: Path, target: str | None, seed: int, settings: ReadSettings) -> Subject:
    """Check and count every row, but keep only the sample that the page uses."""
    model = fz.load(model_path)
    output = _output(model, target)
    table = Table(path, needed_columns(model.runtime.system), settings)
    reader = InputReader(model.system, table)
    name = output.name if target is None else target
    scored = target is not None or name_key(name) in map(name_key, table.names)
    truth = _TargetReader(output, name, reader) if scored else None
    counts = Counter[str]()
    rows = sampled(_checked_blocks(reader, truth, counts), page.MAX_ROWS, seed)
    count = counts["rows"]
    empty = counts["empty"]
    notes = list(reader.notes(count))
    inputs = reader.read(rows)
    values = truth.read(rows) if truth else None
    for unused, column in _unused_inputs(reader, rows):
        inputs[unused] = column
    if len(model.outputs) > 1:
        notes.append(f"The model has several outputs, and this report scores {output.name!r}. --target picks another.")
    if values is None:
        notes.append(f"The table has no column {name!r}, so there are no scores. --target names another.")
    elif output.is_categorical and values.notna().any() and not values.isin(list(output.terms)).any():
        raise FuzzyError(f"{name!r} holds none of the model's classes: {listed(list(output.terms))}.")
    if empty:
        notes.append(f"The scores leave out {counted(empty, 'row')} with an empty target.")
    return Subject(model, output, inputs, values, count, notes)
