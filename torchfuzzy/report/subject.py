"""What a report is about: a model, saved or learned on the spot, and the rows of a table."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import torchfuzzy as fz
from torchfuzzy.analysis.checking import Check, answers_on, chosen_output
from torchfuzzy.analysis.holdout import MIN_ROWS_TO_SCORE, Split, split_table, table_dates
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
from torchfuzzy.data.wording import listed
from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators import FuzzyClassifier, FuzzyRegressor
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.report.scoring import Trial, known_split

MAX_ROWS = 20_000


class Subject(NamedTuple):
    """What the page is about. ``inputs`` and ``target`` are all of the table's ``rows``, or a sample."""

    model: fz.Mamdani
    output: fz.Variable
    inputs: pd.DataFrame
    target: pd.Series | None
    rows: int
    notes: list[str]
    trial: Trial | None


def learned(path: Path, target: str, seed: int, settings: ReadSettings, progress: Progress) -> Subject:
    """Fit the default learner on all but the held-out rows, so that the rules on the page are the ones scored."""
    data = training.load(path, target, (), (), settings)
    count = len(data.target)
    split = Split(np.arange(count), np.arange(0))
    if count >= MIN_ROWS_TO_SCORE:
        split = split_table(data.inputs, data.target, data.classes, seed)
    learner = (FuzzyClassifier if data.classes else FuzzyRegressor)(random_state=seed)
    fitted = learner.fit(data.inputs.iloc[split.train], data.target.iloc[split.train], progress=progress)
    model = fitted.model_
    output = model.outputs[0]

    notes = [f"The task is {data.task}, since {data.reason}."] if data.reason else []
    notes += data.notes()
    if left_out := data.left_out(list(fitted.ignored_)):
        notes.append(f"Columns left out: {listed([f'{name} ({why})' for name, why in left_out.items()])}.")
    if data.rows_left_out:
        notes.append(f"Rows left out for an empty target: {listed(data.rows_left_out)}.")

    sample = np.sort(np.random.default_rng(seed).choice(count, min(count, MAX_ROWS), replace=False))
    trial = None
    if len(split.test):
        answers = answers_on(model, output, data.inputs.iloc[split.test], data.target.iloc[split.test])
        is_test = np.isin(sample, split.test)
        within_sample = Split(np.flatnonzero(~is_test), np.flatnonzero(is_test), split.latest_by)
        trial = Trial(answers, within_sample, held_out=True, ignored=tuple(fitted.ignored_))
    return Subject(model, output, data.inputs.iloc[sample], data.target.iloc[sample], count, notes, trial)


def _unused_inputs(reader: InputReader, rows: Rows) -> Iterator[tuple[str, pd.Series]]:
    """The inputs that no rule needs, where they can be read. The baselines use them."""
    table = reader.numbers.table
    for name in reader.unused:
        with suppress(FuzzyError):
            at = find_column(name, table.names)
            numbers = NumberReader(table, {name: at})
            text = file_column_type(numbers.text(rows, at)) is ColumnType.CATEGORY
            yield name, LabelReader(table).read(rows, at)[0] if text else numbers.read(rows)[name]


def _checked_blocks(reader: InputReader, check: Check | None, sizes: list[int]) -> Iterator[Rows]:
    """The table's blocks, each read once so that it is scored and a bad cell is refused. Adds to ``sizes``."""
    for rows in reader.numbers.table.blocks():
        inputs = reader.read(rows)
        sizes.append(len(inputs))
        if check:
            check.add(rows, inputs)
        yield rows


def saved(model_path: Path, path: Path, target: str | None, seed: int, settings: ReadSettings) -> Subject:
    """Check, count and score every row, but keep only the sample that the page uses."""
    model = fz.load(model_path)
    output = chosen_output(model.system, target)
    table = Table(path, needed_columns(model.runtime.system), settings)
    reader = InputReader(model.system, table)
    name = output.name if target is None else target
    scored = target is not None or name_key(name) in map(name_key, table.names)
    check = Check(model, output, name, reader) if scored else None
    sizes: list[int] = []
    rows = sampled(_checked_blocks(reader, check, sizes), MAX_ROWS, seed)
    count = sum(sizes)
    notes = list(reader.notes(count))
    inputs = reader.read(rows)
    for unused, column in _unused_inputs(reader, rows):
        inputs[unused] = column
    if check is None:
        if len(model.outputs) > 1:
            notes.append(f"The model has several outputs, and this report is on {output.name!r}.")
        notes.append(f"The table has no column {name!r}, so there are no scores. --target names another.")
        return Subject(model, output, inputs, None, count, notes, None)
    values = check.target(rows)
    answers = check.answers()
    notes += check.notes(answers)
    trial = None
    if answers is not None:
        trial = Trial(answers, known_split(table_dates(table, rows), values, output, seed), is_sample=check.is_sample)
    return Subject(model, output, inputs, values, count, notes, trial)
