"""What the rules do on a table: their support and coverage, and their parts in a few predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani, tables
from torchfuzzy.spec import Variable

STRONG, WEAK = 0.5, 0.1
EXAMPLES = 3
MAX_PARTS = 6


@dataclass(frozen=True)
class Example:
    """One row. ``parts`` has the largest rules' places and values, with ``None`` for what comes from no rule.

    Where ``additive``, they and ``rest`` sum to the prediction or its probability. If not, they are strengths.
    """

    title: str
    place: int
    predicted: Any
    parts: list[tuple[int | None, float]]
    rest: float
    additive: bool

    @property
    def total(self) -> float:
        """The sum of all rules' parts."""
        return sum(value for _, value in self.parts) + self.rest


@torch.no_grad()
def _firing(model: Mamdani, inputs: pd.DataFrame) -> np.ndarray:
    return model.firing(tables.encode(model.inputs, inputs).to(model.device)).cpu().numpy()


def concerned(model: Mamdani, output: Variable) -> np.ndarray:
    """Which rules conclude something about ``output``."""
    return np.array([any(c.variable == output.name for c in rule.conclusions) for rule in model.rules], dtype=bool)


def support_and_coverage(model: Mamdani, output: Variable, inputs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each rule's mean truth, and each row's greatest truth among ``output``'s rules with conditions.

    Weights do not count.
    """
    rules = model.rules
    weights = np.array([rule.weight or 1.0 for rule in rules])
    conditional = np.array([bool(rule.conditions) for rule in rules], dtype=bool) & concerned(model, output)
    total, best = np.zeros(len(rules)), np.zeros(len(inputs))
    size = max(1, tables.CHUNK_NUMBERS // max(len(rules), inputs.shape[1]))
    for start in range(0, len(inputs), size):
        truth = np.nan_to_num(_firing(model, inputs.iloc[start : start + size])) / weights
        total += truth.sum(0)
        best[start : start + size] = truth[:, conditional].max(1, initial=0)
    return total / len(inputs), best


def coverage_shares(best: np.ndarray) -> dict[str, float]:
    """The share of rows in each band of their best rule's truth."""
    return {
        f"Well: {STRONG:.0%} or more": float(np.mean(best >= STRONG)),
        f"Partly: {WEAK:.0%} to {STRONG:.0%}": float(np.mean((best >= WEAK) & (best < STRONG))),
        f"Barely: under {WEAK:.0%}": float(np.mean((best > 0) & (best < WEAK))),
        "Not at all": float(np.mean(best == 0)),
    }


def _chosen_rows(predicted: pd.Series, target: pd.Series | None, classes: bool) -> dict[int, str]:
    """Rows with different predictions, and one that the model gets wrong."""
    answers = predicted.reset_index(drop=True).dropna()
    if answers.empty:
        return {}
    actual = None if target is None else target.iloc[answers.index].set_axis(answers.index).dropna()
    chosen: dict[Any, str] = {}
    if classes:
        answers = answers.astype(str)
        for label in answers.value_counts().index[:EXAMPLES]:
            chosen[(answers == label).idxmax()] = f"A row predicted as {label}"
        if actual is not None and (wrong := actual.map(tables.label) != answers[actual.index]).any():
            chosen[wrong.index[wrong][-1]] = "A mistake"
        return chosen
    ranked = answers.sort_values(kind="stable").index
    for share, word in ((0.1, "low"), (0.5, "middling"), (0.9, "high")):
        chosen.setdefault(ranked[int(share * len(ranked))], f"A {word} prediction")
    if actual is not None and len(actual):
        chosen[(actual - answers[actual.index]).abs().idxmax()] = "The largest error"
    return chosen


def examples(
    model: Mamdani, output: Variable, inputs: pd.DataFrame, predicted: pd.Series, target: pd.Series | None
) -> list[Example]:
    """A few rows, each with the rules that count most in it."""
    found = []
    for place, title in _chosen_rows(predicted, target, output.is_categorical).items():
        row = inputs.iloc[[place]]
        try:
            values, additive = model.explain(row, output=output.name).to_numpy()[0], True
        except FuzzyError:
            values, additive = np.nan_to_num(_firing(model, row)[0]) * concerned(model, output), False
        sizes = np.abs(values)
        top = [int(at) for at in np.argsort(-sizes, kind="stable")[:MAX_PARTS] if sizes[at] > sizes.max() / 1000]
        parts = [(at if at < len(model.rules) else None, float(values[at])) for at in top]
        rest = float(np.delete(values, top).sum())
        found.append(Example(title, place, predicted.iloc[place], parts, rest, additive))
    return found
