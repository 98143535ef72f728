"""``torchfuzzy report``: write one HTML page about a saved model, or about one learned from the table."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import torchfuzzy as fz
from torchfuzzy.cli import training_data
from torchfuzzy.cli.inputs import InputReader
from torchfuzzy.cli.outputs import writing
from torchfuzzy.cli.settings import ReadSettings
from torchfuzzy.cli.tables import LabelReader, NumberReader, Rows, Table, find_column, name_key, sampled
from torchfuzzy.cli.terminal import counted, listed, note, progress_bar, say
from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor
from torchfuzzy.files import atomic_write
from torchfuzzy.report import page


class _Subject(NamedTuple):
    """What the page is about. ``inputs`` and ``target`` are all of the table's ``rows``, or a sample."""

    model: fz.Mamdani
    output: fz.Variable
    inputs: pd.DataFrame
    target: pd.Series | None
    rows: int
    notes: list[str]


def _learned(path: Path, target: str, seed: int, settings: ReadSettings) -> _Subject:
    data = training_data.load(path, target, (), (), settings)
    learner = FuzzyClassifier if data.classes else FuzzyRegressor
    with progress_bar("Fitting") as progress:
        fitted = learner(random_state=seed).fit(data.inputs, data.target, progress=progress)
    notes = [f"The task is {data.task}, since {data.reason}."] if data.reason else []
    notes += data.notes()
    if left_out := data.left_out(list(fitted.ignored_)):
        notes.append(f"Columns left out: {listed([f'{name} ({why})' for name, why in left_out.items()])}.")
    if data.rows_left_out:
        notes.append(f"Rows left out for an empty target: {listed(data.rows_left_out)}.")
    return _Subject(fitted.model_, fitted.model_.outputs[0], data.inputs, data.target, len(data.target), notes)


def _output(model: fz.Mamdani, target: str | None) -> fz.Variable:
    named = [output for output in model.outputs if target is None or name_key(output.name) == name_key(target)]
    if not named and len(model.outputs) > 1:
        raise FuzzyError(f"--target must be one of the model's outputs: {listed([v.name for v in model.outputs])}.")
    return (named or model.outputs)[0]


class _TargetReader:
    """Reads the true values of ``output`` from the column called ``name``."""

    def __init__(self, output: fz.Variable, name: str, inputs: InputReader) -> None:
        table = inputs.numbers.table
        self._output, self._at = output, find_column(name, table.names)
        if self._at in inputs.columns.values():
            raise FuzzyError(f"{name!r} is an input of the model, so it cannot be the target.")
        self._labels, self._numbers = LabelReader(table), NumberReader(table, {output.name: self._at})

    def read(self, rows: Rows) -> pd.Series:
        if self._output.is_categorical:
            return self._labels.match(rows, self._at, self._output.terms).rename(self._output.name)
        return self._numbers.read(rows)[self._output.name]


def _unused_inputs(reader: InputReader, rows: Rows) -> Iterator[tuple[str, pd.Series]]:
    """The inputs with no terms, where they can be read. No rule needs them, but the baselines and the refit do."""
    table = reader.numbers.table
    for name in (variable.name for variable in reader.variables if not variable.terms):
        at = reader.columns[name]
        numbers = NumberReader(table, {name: at})
        with suppress(FuzzyError):
            text = numbers.kind(rows, at) == "text"
            yield name, LabelReader(table).read(rows, at)[0] if text else numbers.read(rows)[name]


def _saved(model_path: Path, path: Path, target: str | None, seed: int, settings: ReadSettings) -> _Subject:
    """Check and count every row, but keep only the sample that the page uses."""
    model = fz.load(model_path)
    output = _output(model, target)
    table = Table(path, model.input_names, settings)
    reader, name = InputReader(model.inputs, table), output.name if target is None else target
    scored = target is not None or name_key(name) in map(name_key, table.names)
    truth = _TargetReader(output, name, reader) if scored else None
    count = empty = 0

    def checked() -> Iterator[Rows]:
        nonlocal count, empty
        for rows in table.blocks():
            count += len(reader.read(rows))
            empty += int(truth.read(rows).isna().sum()) if truth else 0
            yield rows

    rows = sampled(checked(), page.MAX_ROWS, seed)
    notes = list(reader.notes(count))
    inputs, values = reader.read(rows), truth.read(rows) if truth else None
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
    return _Subject(model, output, inputs, values, count, notes)


def run(model_path: Path | None, data: Path, out: Path, target: str | None, seed: int, settings: ReadSettings) -> None:
    """Write the page to ``out``. With no ``model_path``, learn a model of ``target`` first."""
    if model_path is not None:
        model, output, inputs, values, rows, notes = _saved(model_path, data, target, seed, settings)
    elif target is not None:
        model, output, inputs, values, rows, notes = _learned(data, target, seed, settings)
    else:
        raise FuzzyError("With no model, report learns one, so name the column to predict with --target.")
    for text in notes:
        note(text)
    say("Scoring and drawing", aside=True)
    name = model_path.name if model_path else None
    html = page.render(model, output, inputs, values, rows, source=data.name, model_name=name, seed=seed, notes=notes)
    with writing(out), atomic_write(out) as file:
        file.write(html)
    say(f"Wrote a report on {counted(len(model.rules), 'rule')} to {out}")
