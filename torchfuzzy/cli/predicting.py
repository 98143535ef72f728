"""``torchfuzzy predict``: copy a table block by block, with the predictions beside it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import torchfuzzy as fz
from torchfuzzy.cli.copying import ADDED_CELLS, new_names, table_copy
from torchfuzzy.cli.inputs import InputReader
from torchfuzzy.cli.settings import ReadSettings
from torchfuzzy.cli.tables import Table
from torchfuzzy.cli.terminal import counted, note, say
from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn.tables import as_table, evaluate


def _columns(outputs: Sequence[fz.Variable], predicted: pd.DataFrame, shares: np.ndarray | None) -> Iterator[pd.Series]:
    """The added columns. ``shares`` is the model's whole result, where probabilities are wanted."""
    start = 0
    for output in outputs:
        if output.is_categorical and shares is not None:
            yield from map(pd.Series, shares.T[start : start + output.columns])
        yield predicted[output.name]
        start += output.columns


def run(model_path: Path, data: Path, out: Path, settings: ReadSettings, *, probabilities: bool, as_json: bool) -> None:
    """Write ``out``, and warn of rows that the model does not cover."""
    model = fz.load(model_path)
    outputs = model.outputs
    if probabilities and not any(output.is_categorical for output in outputs):
        raise FuzzyError(f"--probabilities needs a model of classes, but {model_path} predicts numbers.")
    table = Table(data, model.input_names, settings)
    reader = InputReader(model.inputs, table)
    added = new_names(outputs, table.names, probabilities)
    size = max(1, ADDED_CELLS // sum(output.columns for output in outputs))
    count = unanswered = 0
    with table_copy(out, reader.numbers, added) as copy:
        for rows in table.blocks():
            inputs = reader.read(rows)
            for start in range(0, len(rows), size):
                part = slice(start, start + size)
                values = evaluate(model, inputs.iloc[part])
                predicted = as_table(outputs, values, inputs.index[part])
                copy.write(rows[part], _columns(outputs, predicted, values if probabilities else None))
                unanswered += int(predicted.isna().any(axis=1).sum())
            count += len(rows)

    for text in reader.notes(count):
        note(text)
    if unanswered:
        note(f"no prediction for {counted(unanswered, 'row')}: an input is missing or no rule fires.")
    if table.empty_rows:
        note(f"skipped {counted(table.empty_rows, 'empty row')}.")
    if as_json:
        result = {
            "out": str(out),
            "rows": count,
            "columns": added,
            "unanswered": unanswered,
            "clamped": reader.clamped,
            "unknown": reader.unknown,
        }
        say(json.dumps(result, indent=2))
    else:
        say(f"Wrote {counted(count, 'row')} with {', '.join(added)} to {out}")
