"""A copy of a table's file with predictions or explanations beside its rows, written block by block."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from torchfuzzy.analysis.explainer import Explainer
from torchfuzzy.analysis.model import Model, declared
from torchfuzzy.analysis.prediction import as_table, by_output, evaluate
from torchfuzzy.data.copying import ADDED_CELLS, new_names, table_copy
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.inputs import InputReader
from torchfuzzy.spec import Variable


class Written(NamedTuple):
    """The names of the added columns, the count of rows, and the count of those that got no prediction."""

    columns: list[str]
    rows: int
    unanswered: int


def _added_columns(
    outputs: Sequence[Variable], values: np.ndarray, predicted: pd.DataFrame, probabilities: bool
) -> Iterator[pd.Series]:
    for output, own in by_output(outputs, values):
        if probabilities and output.is_categorical:
            yield from map(pd.Series, own.T)
        yield predicted[output.name]


def write_predictions(model: Model, reader: InputReader, out: Path, *, probabilities: bool) -> Written:
    """Copy ``reader``'s table to ``out``, with a column for each output and, if asked, for each class."""
    table = reader.numbers.table
    outputs = declared(model).outputs
    names = new_names(outputs, table.names, probabilities)
    size = max(1, ADDED_CELLS // sum(output.columns for output in outputs))
    count = 0
    unanswered = 0
    with table_copy(out, reader.numbers, names) as copy:
        for rows in table.blocks():
            inputs = reader.read(rows)
            for start in range(0, len(rows), size):
                part = slice(start, start + size)
                values = evaluate(model, inputs.iloc[part])
                predicted = as_table(outputs, values, inputs.index[part])
                copy.write(rows[part], _added_columns(outputs, values, predicted, probabilities))
                unanswered += int(predicted.isna().any(axis=1).sum())
            count += len(rows)
    return Written(names, count, unanswered)


def write_explanations(explainer: Explainer, reader: InputReader, blocks: Iterable[Rows], out: Path) -> int:
    """Copy ``blocks`` to ``out``, with the prediction and a column for each rule. Gives the count of rows."""
    names = new_names([explainer.output], reader.numbers.table.names, probabilities=False)
    count = 0
    with table_copy(out, reader.numbers, [*names, *explainer.headings()]) as copy:
        for rows in blocks:
            explained = explainer(reader.read(rows))
            copy.write(rows, [explained.predicted], explained.parts)
            count += len(rows)
    return count
