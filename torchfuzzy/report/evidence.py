"""What the rules do on a table: their support and coverage, and their parts in a few predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from torchfuzzy.analysis.explainer import Explainer
from torchfuzzy.analysis.support import best_truth, complete_rows, support
from torchfuzzy.data import encoding
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Variable

STRONG = 0.5
WEAK = 0.1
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


def support_and_coverage(model: Mamdani, output: Variable, inputs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each rule's mean truth, and each row's greatest truth among ``output``'s rules with conditions."""
    x = encoding.encode(model.runtime.system, inputs)
    best = best_truth(model, output, x).numpy()
    if not complete_rows(model, x).any():
        return np.zeros(len(model.rules)), best
    return support(model, x, "truth").numpy(), best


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
        if actual is not None and (wrong := actual.map(encoding.label) != answers[actual.index]).any():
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
    explainer = Explainer(model, output)
    additive = explainer.measure != "strength"
    found = []
    for place, title in _chosen_rows(predicted, target, output.is_categorical).items():
        values = np.nan_to_num(explainer(inputs.iloc[[place]]).parts[0])
        sizes = np.abs(values)
        top = [int(at) for at in np.argsort(-sizes, kind="stable")[:MAX_PARTS] if sizes[at] > sizes.max() / 1000]
        parts = [(at if at < len(model.rules) else None, float(values[at])) for at in top]
        rest = float(np.delete(values, top).sum())
        found.append(Example(title, place, predicted.iloc[place], parts, rest, additive))
    return found
