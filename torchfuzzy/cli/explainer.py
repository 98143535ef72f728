"""Each rule's part in a model's predictions, as arrays and as records."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

import torchfuzzy as fz
from torchfuzzy.cli.terminal import listed
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.nn.explaining import NO_RULE
from torchfuzzy.nn.tables import encode
from torchfuzzy.report.evidence import concerned
from torchfuzzy.spec.printing import rule_text


@dataclass(frozen=True)
class Explained:
    """``parts`` has a column for each rule and, unless they are strengths, a last one for no rule."""

    inputs: pd.DataFrame
    predicted: pd.Series
    parts: np.ndarray


class Explainer:
    """Splits one output's predictions among the rules or, where they are no sum, gives the rules' strengths."""

    def __init__(self, model: fz.Mamdani, name: str | None) -> None:
        names = list(model.output_names)
        if name is None and len(names) > 1:
            raise FuzzyError(f"The model has several outputs. Choose one with --output: {listed(names)}.")
        name = names[0] if name is None else name
        check_choice("output", name, names)
        self.model, self.output = model, model.outputs[names.index(name)]
        self.rules = list(map(rule_text, model.system.rules))
        self._concerned = concerned(model, self.output)
        self.measure = "strength"
        if model.system.method(self.output).defuzzifier in ("center_average", "softmax"):
            self.measure = "probability" if self.output.is_categorical else "contribution"

    def __call__(self, inputs: pd.DataFrame) -> Explained:
        model, name = self.model, self.output.name
        if self.measure == "strength":
            with torch.no_grad():
                parts = model.firing(encode(model.inputs, inputs)).numpy() * self._concerned
        else:
            parts = model.explain(inputs, output=name).to_numpy()
            parts = np.pad(parts, ((0, 0), (0, len(self.rules) + 1 - parts.shape[1])))
        return Explained(inputs, model.predict(inputs)[name], parts)

    def headings(self) -> list[str]:
        """A name for each column of the parts."""
        strengths = self.measure == "strength"
        names = [f"{'strength of ' * strengths}rule {n}: {text}" for n, text in enumerate(self.rules, start=1)]
        return names if strengths else [*names, NO_RULE]

    def records(self, explained: Explained) -> Iterator[dict[str, Any]]:
        """Each row with the rules that matter to it, the largest first."""
        inputs = explained.inputs[[variable.name for variable in self.model.inputs if variable.terms]]
        for at, (row, parts) in enumerate(zip(inputs.index, explained.parts, strict=True)):
            record = {
                "row": int(row),
                "inputs": {name: _plain(column.iloc[at]) for name, column in inputs.items()},
                "prediction": _plain(explained.predicted.iloc[at]),
            }
            if self.measure == "probability":
                record["probability"] = _plain(parts.sum())
            record["rules"] = [
                {
                    "rule": place + 1 if place < len(self.rules) else None,
                    "text": self.rules[place] if place < len(self.rules) else NO_RULE,
                    "value": float(parts[place]),
                }
                for place in np.argsort(-np.abs(parts), kind="stable").tolist()
                if parts[place] and math.isfinite(parts[place])
            ]
            yield record


def _plain(value: Any) -> str | float | None:
    return value if isinstance(value, str) else None if pd.isna(value) else float(value)
