"""``torchfuzzy explain``: each rule's part in each prediction, on the terminal or beside the table's rows."""

import json
import math
from collections.abc import Collection
from itertools import product
from pathlib import Path
from typing import Any

import torchfuzzy as fz
from torchfuzzy.analysis.explainer import Explainer
from torchfuzzy.analysis.writing import write_explanations
from torchfuzzy.cli.outputs import writing
from torchfuzzy.cli.terminal import note, say
from torchfuzzy.data.copying import ADDED_CELLS
from torchfuzzy.data.encoding import needed_columns, value_text
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.inputs import InputReader, chosen_rows
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import counted, listed
from torchfuzzy.errors import FuzzyError, check_choice

FIRST_ROWS = 5
MOST_RULES = 10
_LEGENDS = {
    "contribution": "Each number is a rule's part of the prediction. A row's parts add up to it.",
    "probability": "Each number is a rule's part of the predicted class's probability. A row's parts add up to it.",
    "strength": "Each number is how strongly a rule fires. This model's prediction is not a sum of parts.",
}


def _shown(value: str | float | None) -> str:
    return value if isinstance(value, str) else "missing" if value is None else f"{value:.7g}"


def _paragraph(record: dict[str, Any], explainer: Explainer) -> str:
    name = explainer.output.name
    prediction = record["prediction"]
    rules = record["rules"]
    head = f"no prediction for {name}" if prediction is None else f"{name} = {_shown(prediction)}"
    if record.get("probability") is not None:
        head += f", with probability {record['probability']:.3f}"
    inputs = [f"{column} = {_shown(value)}" for column, value in record["inputs"].items()]
    lines = [f"Row {record['row']}: {head}", f"  from {listed(inputs, 12)}"]
    if not rules:
        absent = "An input is missing or no rule fires." if prediction is None else "No rule has a part in it."
        return "\n".join([*lines, f"  {absent}"])
    strengths = explainer.measure == "strength"
    places = 3 if explainer.measure != "contribution" else max(0, 3 - math.floor(math.log10(abs(rules[0]["value"]))))
    style = f"{'' if strengths else '+'}.{places}f" if places < 10 and abs(rules[0]["value"]) < 1e15 else "+.3e"
    entries = [
        (format(rule["value"], style), f"rule {rule['rule']}: {rule['text']}" if rule["rule"] else rule["text"])
        for rule in rules[:MOST_RULES]
    ]
    if rest := [rule["value"] for rule in rules[MOST_RULES:]]:
        entries.append(("" if strengths else format(sum(rest), style), counted(len(rest), "more rule")))
    width = max(len(number) for number, _ in entries)
    return "\n".join([*lines, *(f"  {number:>{width}}  {text}" for number, text in entries)])


def _show_dates(records: list[dict[str, Any]], model: fz.Mamdani) -> None:
    """Put the date in place of each trend's number of days."""
    trends = [variable for variable in model.inputs if variable.date_part == "trend"]
    for record, trend in product(records, trends):
        if isinstance(days := record["inputs"].get(trend.name), float):
            record["inputs"][trend.name] = value_text(trend, days)


def _output(model: fz.Mamdani, name: str | None) -> fz.Variable:
    """The output that ``--output`` names, or the only one."""
    names = list(model.output_names)
    if name is None and len(names) > 1:
        raise FuzzyError(f"The model has several outputs. Choose one with --output: {listed(names)}.")
    name = names[0] if name is None else name
    check_choice("output", name, names)
    return model.outputs[names.index(name)]


def run(
    model_path: Path,
    data: Path,
    wanted: Collection[int],
    out: Path | None,
    output: str | None,
    settings: ReadSettings,
    *,
    as_json: bool,
) -> None:
    """Explain the ``wanted`` rows. With none, print the first few, or write all to ``out``."""
    model = fz.load(model_path)
    explainer = Explainer(model, _output(model, output))
    table = Table(data, needed_columns(model.runtime.system), settings)
    reader = InputReader(model.system, table)
    size = max(1, ADDED_CELLS // (len(explainer.rules) + 1))
    blocks = chosen_rows(reader.numbers, wanted, FIRST_ROWS if out is None else None, size)
    result: dict[str, Any] = {"output": explainer.output.name, "measure": explainer.measure}
    if out is None:
        records = [record for rows in blocks for record in explainer.records(explainer(reader.read(rows)))]
        _show_dates(records, model)
        count = len(records)
        result["explanations"] = records
        text = "\n\n".join([_LEGENDS[explainer.measure], *(_paragraph(record, explainer) for record in records)])
    else:
        with writing(out):
            count = write_explanations(explainer, reader, blocks, out)
        result["out"] = str(out)
        text = f"Wrote {counted(count, 'row')} with a column for each rule to {out}\n{_LEGENDS[explainer.measure]}"
    say(json.dumps(result | {"rows": count}, indent=2) if as_json else text)
    for remark in reader.notes(count):
        note(remark)
    if out is None and not wanted and count == FIRST_ROWS:
        note(f"these are the first {count} rows. Choose others with --row, or write all with --out.")
