"""The columns and rows of a table that a fit learns from."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from torchfuzzy.data.cells.labels import LabelReader
from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.cells.totals import refuse_totals
from torchfuzzy.data.column_types import ColumnType, file_column_type
from torchfuzzy.data.files.names import find_column, name_key
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.settings import TASKS, ReadSettings
from torchfuzzy.data.targets import class_labels, holds_codes, task_options
from torchfuzzy.data.wording import counted, listed
from torchfuzzy.errors import FuzzyError


@dataclass(frozen=True)
class TrainingData:
    """Inputs and target, with the columns left out (and why) and the rows that had no target.

    ``classes`` says whether the target holds class labels. ``spellings`` has, by column and label, the other
    spellings that were read as that label. ``reason`` says why the task was chosen, where the target decided it.
    ``mixed`` names the columns of both words and numbers that were read as labels unasked, and ``dates`` those
    that were read as decimal years.
    """

    inputs: pd.DataFrame
    target: pd.Series
    units: dict[str, str]
    columns_left_out: dict[str, str]
    rows_left_out: list[int]
    classes: bool
    spellings: dict[str, dict[str, list[str]]]
    reason: str | None = None
    mixed: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()

    @property
    def task(self) -> str:
        """The task's name, as ``--task`` takes it."""
        return "classification" if self.classes else "regression"

    def notes(self) -> Iterator[str]:
        """What to tell the user of how labels were read."""
        for column in self.mixed:
            yield f"{column!r} has more words than numbers, so its numbers are read as labels too."
        for column, merged in self.spellings.items():
            pairs = [f"{other!r} as {label!r}" for label, others in merged.items() for other in others]
            yield f"in {column!r}, read {listed(pairs)}."

    def left_out(self, identifiers: Sequence[str]) -> dict[str, str]:
        """The unused columns and why, with those that the learner took for ``identifiers``."""
        return self.columns_left_out | dict.fromkeys(identifiers, "an identifier")


def positions(options: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns that ``options`` name. Each is a whole name, or several joined by commas."""
    keys = set(map(name_key, names))
    parts = (part for text in options for part in ([text] if name_key(text) in keys else text.split(",")))
    return list(dict.fromkeys(find_column(part.strip(), names) for part in parts))


def _refuse_text(reader: NumberReader, rows: Rows, columns: list[int], target_at: int, tasks: Sequence[str]) -> None:
    at = target_at if target_at in columns else columns[0]
    names = ",".join(reader.table.names[column] for column in columns)
    fix = f"Leave text out with --drop {shlex.quote(names)}, or take it as categories with --method auto"
    if at == target_at:
        fix = f"Regression needs a numeric target. To predict classes, give {task_options('classification', tasks)}"
    filled = reader.text(rows, at).is_valid().to_numpy()
    reader.refuse(rows, at, filled, f"is not a number, nor is any cell below it.\n{fix}")


def load(
    path: Path,
    target: str,
    only: Sequence[str],
    drop: Sequence[str],
    settings: ReadSettings,
    *,
    tasks: Sequence[str] = TASKS,
    text_inputs: bool = True,
    task: str | None = None,
    categorical: Sequence[str] = (),
) -> TrainingData:
    """Read ``path`` for a fit. The inputs are the columns in ``only``, or else all named ones, less ``drop``.

    The learner can do ``tasks``, and ``text_inputs`` says whether it takes categories and dates. With no ``task``,
    the learner or else the target decides it. The inputs in ``categorical`` are read as labels.
    """
    table = Table(path, [target], settings)
    names = table.names
    target_at = find_column(target, names)
    chosen = positions(only, names)
    dropped = positions(drop, names)
    if target_at in dropped:
        raise FuzzyError(f"{names[target_at]!r} is the target, so --drop cannot leave it out.")
    declared = positions(categorical, names)
    if target_at in declared:
        raise FuzzyError(f"{names[target_at]!r} is the target. To read it as classes, give --task classification.")
    candidates = [at for at in chosen or range(len(names)) if names[at] and at not in (target_at, *dropped)]

    rows = table.read()
    survey = NumberReader(table, {})
    unnamed = [at for at, name in enumerate(names) if not name]
    types = {at: file_column_type(survey.text(rows, at)) for at in (*candidates, *unnamed, target_at)}
    if types[target_at] is ColumnType.EMPTY:
        raise FuzzyError(f"The target {names[target_at]!r} is empty in every row.")
    if task is None and len(tasks) == 1:
        (task,) = tasks
    open_to_text = [*(candidates if text_inputs else []), *([] if task else [target_at])]
    mixed = [at for at in open_to_text if types[at] is ColumnType.MOSTLY_WORDS and at not in declared]
    for at in (*mixed, *declared):
        if at in types and types[at] is not ColumnType.EMPTY:
            types[at] = ColumnType.CATEGORY
    advice = {at: f" If it is a category, give --categorical {shlex.quote(names[at])}." for at in open_to_text}
    advice[target_at] = "" if task else " If it is a class, give --task classification."
    classes = task == "classification" if task else types[target_at] is ColumnType.CATEGORY
    numeric = [*([] if text_inputs else candidates), *([] if classes else [target_at])]
    if text := [at for at in numeric if types[at] is ColumnType.CATEGORY]:
        _refuse_text(survey, rows, text, target_at, tasks)
    used = [at for at in candidates if types[at] is not ColumnType.EMPTY]
    if not used:
        raise FuzzyError(
            f"No column{'' if text_inputs else ' of numbers'} is left to predict {names[target_at]!r} from."
        )

    left_out = {f"column {at + 1}": "no name" for at in unnamed if types[at] is not ColumnType.EMPTY}
    for at, name in enumerate(names):
        if name and at not in (*used, target_at):
            left_out[name] = "empty" if at in candidates else "as asked"

    # Looking each name up again refuses one that occurs twice.
    columns = {names[at]: find_column(names[at], names) for at in (*used, target_at)}
    labelled = [
        name for name, at in columns.items() if (classes if at == target_at else types[at] is ColumnType.CATEGORY)
    ]
    calendar = [at for at in used if text_inputs and types[at] is ColumnType.DATE]
    reader = NumberReader(table, {name: at for name, at in columns.items() if name not in labelled}, advice, calendar)
    labels = LabelReader(table)
    frame = reader.read(rows)
    spellings = {}
    refuse_totals(rows, frame.select_dtypes("number"))
    for name in labelled:
        frame[name], merged = labels.read(rows, columns[name])
        if merged:
            spellings[name] = merged
    frame = frame[list(columns)]
    known = frame[names[target_at]].notna()
    if known.sum() < 2:
        raise FuzzyError(f"{path} has {counted(known.sum(), 'row')} with a target. A fit needs at least 2.")
    inputs = frame[known].reset_index(drop=True)
    values = inputs.pop(names[target_at])
    # As pandas categories, labels that look like numbers stay labels in the estimator.
    inputs = inputs.astype({name: "category" for name in labelled if name in inputs})
    reason = None if task else "the target holds text"
    if classes:
        values = class_labels(values, labels, tasks)
    elif not task:
        classes, reason = holds_codes(values)
        if classes:
            values = values.map(int)
    units = {names[at]: unit for at, unit in reader.units.items()}
    return TrainingData(
        inputs,
        values,
        units,
        left_out,
        frame.index[~known].tolist(),
        classes,
        spellings,
        reason,
        tuple(names[at] for at in mixed),
        tuple(names[at] for at in reader.dates if at not in calendar),
    )
