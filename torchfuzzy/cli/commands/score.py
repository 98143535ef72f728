"""``torchfuzzy score``: a saved model's own scores on a table."""

import json
from pathlib import Path

import torchfuzzy as fz
from torchfuzzy.analysis.checking import Check, chosen_output, looks_like_training
from torchfuzzy.analysis.scores import SCORE_NAMES, figure_text
from torchfuzzy.cli.terminal import note, say
from torchfuzzy.data.encoding import needed_columns
from torchfuzzy.data.files.names import name_key
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.inputs import InputReader
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import counted
from torchfuzzy.errors import FuzzyError

_SEEN = "Not held out: these look like the training rows, with the same count and mean. New rows may score worse."
_UNKNOWN = "Held out only if the model never learned from these rows. A model file does not record its rows."


def run(model_path: Path, data: Path, target: str | None, settings: ReadSettings, *, as_json: bool) -> None:
    """Print the scores, beside those of a constant guess."""
    model = fz.load(model_path)
    output = chosen_output(model.system, target)
    table = Table(data, needed_columns(model.runtime.system), settings)
    if target is None and name_key(output.name) not in map(name_key, table.names):
        raise FuzzyError(f"{data} has no column {output.name!r}. Name the column of true values with --target.")
    name = output.name if target is None else target
    reader = InputReader(model.system, table)
    check = Check(model, output, name, reader)
    for rows in table.blocks():
        check.add(rows, reader.read(rows))
    answers = check.answers()
    if answers is None:
        raise FuzzyError(f"The target {name!r} is empty in every row, so there is nothing to score.")
    for text in (*reader.notes(check.rows), *check.notes(answers)):
        note(text)
    summary = answers.summary()
    seen = looks_like_training(model.system, output, answers)
    if as_json:
        about = {
            "target": name,
            "table_rows": check.rows,
            "sampled": check.is_sample,
            "unanswered": int(answers.unanswered.sum()),
            "held_out": False if seen else None,
        }
        say(json.dumps(summary | about, indent=2))
        return
    count = counted(check.rows - check.empty, "row")
    scope = f"a random {summary['rows']:,} of the {count}" if check.is_sample else f"all {count}"
    lines = [f"{model_path} on {scope} of {data}{' with a target' * bool(check.empty)}, predicting {name}", ""]
    lines.append(f"{'':18}{'Model':>12}{'Constant guess':>17}")
    for key, constant in summary["constant"].items():
        lines.append(f"{SCORE_NAMES[key]:18}{figure_text(key, summary[key]):>12}{figure_text(key, constant):>17}")
    say("\n".join([*lines, "", _SEEN if seen else _UNKNOWN]))
