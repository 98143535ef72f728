"""``torchfuzzy predict``: copy a table block by block, with the predictions beside it."""

import json
from pathlib import Path

import torchfuzzy as fz
from torchfuzzy.analysis.writing import write_predictions
from torchfuzzy.cli.outputs import writing
from torchfuzzy.cli.terminal import note, say
from torchfuzzy.data.encoding import needed_columns
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.inputs import InputReader
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import counted
from torchfuzzy.errors import FuzzyError


def run(model_path: Path, data: Path, out: Path, settings: ReadSettings, *, probabilities: bool, as_json: bool) -> None:
    """Write ``out``, and warn of rows that the model does not cover."""
    model = fz.load(model_path)
    outputs = model.outputs
    if probabilities and not any(output.is_categorical for output in outputs):
        raise FuzzyError(f"--probabilities needs a model of classes, but {model_path} predicts numbers.")
    table = Table(data, needed_columns(model.runtime.system), settings)
    reader = InputReader(model.system, table)
    with writing(out):
        added, count, unanswered = write_predictions(model, reader, out, probabilities=probabilities)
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
            "filled": reader.filled,
        }
        say(json.dumps(result, indent=2))
    else:
        say(f"Wrote {counted(count, 'row')} with {', '.join(added)} to {out}")
