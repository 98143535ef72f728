"""``torchfuzzy show``: a saved model as text."""

import json
from pathlib import Path

import torchfuzzy as fz
from torchfuzzy.cli.terminal import say


def summary(model: fz.Mamdani) -> dict[str, list[str]]:
    """The part of ``--json`` output that describes a model."""
    return {
        "inputs": list(model.input_names),
        "outputs": list(model.output_names),
        "rules": [str(rule) for rule in model.rules],
    }


def run(path: Path, *, as_json: bool) -> None:
    """Print the model, then what ``validate`` finds."""
    model = fz.load(path)
    findings = [str(finding) for finding in model.validate()]
    if as_json:
        say(json.dumps(summary(model) | {"findings": findings}, indent=2))
    else:
        say("\n".join([str(model), *(["", *findings] if findings else [])]))
