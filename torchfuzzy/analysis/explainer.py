"""Each rule's part in a model's predictions, as arrays and as records."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from torchfuzzy.analysis.explanation import ADDITIVE_DEFUZZIFIERS, explain, rest_name
from torchfuzzy.analysis.model import Model, rules_for
from torchfuzzy.analysis.prediction import predict
from torchfuzzy.data.encoding import encode, used_inputs
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.spec import Variable
from torchfuzzy.spec.printing import rule_text


@dataclass(frozen=True)
class Explained:
    """``parts`` has a column for each rule and, unless they are strengths, a last one for no rule."""

    inputs: pd.DataFrame
    predicted: pd.Series
    parts: np.ndarray


class Explainer:
    """Splits one output's predictions among the rules or, where they are no sum, gives the rules' strengths."""

    def __init__(self, model: Model, output: Variable) -> None:
        system = model.system
        self.model = model
        self.output = output
        self.rules = list(map(rule_text, system.rules))
        self._system = system
        self._own_rules = rules_for(system, output)
        self.measure = "strength"
        if system.method(output).defuzzifier in ADDITIVE_DEFUZZIFIERS:
            self.measure = "probability" if output.is_categorical else "contribution"

    @torch.no_grad()
    def __call__(self, inputs: pd.DataFrame) -> Explained:
        model = self.model
        if self.measure == "strength":
            x = on_device(encode(self._system, inputs), model.device)
            parts = model.firing(x).cpu().numpy() * self._own_rules
        else:
            parts = explain(model, inputs, self.output.name, None, scores=False).to_numpy()
            parts = np.pad(parts, ((0, 0), (0, len(self.rules) + 1 - parts.shape[1])))
        return Explained(inputs, predict(model, inputs)[self.output.name], parts)

    def headings(self) -> list[str]:
        """A name for each column of the parts."""
        strengths = self.measure == "strength"
        names = [f"{'strength of ' * strengths}rule {n}: {text}" for n, text in enumerate(self.rules, start=1)]
        return names if strengths else [*names, rest_name(self.output)]

    def records(self, explained: Explained) -> Iterator[dict[str, Any]]:
        """Each row with the rules that matter to it, the largest first."""
        inputs = explained.inputs[[variable.name for variable in used_inputs(self._system)]]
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
                    "text": self.rules[place] if place < len(self.rules) else rest_name(self.output),
                    "value": float(parts[place]),
                }
                for place in np.argsort(-np.abs(parts), kind="stable").tolist()
                if parts[place] and math.isfinite(parts[place])
            ]
            yield record


def _plain(value: Any) -> str | float | None:
    return value if isinstance(value, str) else None if pd.isna(value) else float(value)
