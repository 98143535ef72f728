"""scikit-learn's ``monotonic_cst`` and ``class_weight``, as the learner takes them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from torchfuzzy.errors import FuzzyError, suggest


def directions(monotonic_cst: Any, columns: Sequence[str]) -> dict[str, int]:
    """The constrained columns, each with 1 or -1, from a dict by name or a number for each column."""
    if monotonic_cst is None:
        return {}
    if not isinstance(monotonic_cst, Mapping):
        if np.shape(monotonic_cst) != (len(columns),):
            raise FuzzyError(f"monotonic_cst must be a dict by name, or one number for each of {len(columns)} columns.")
        monotonic_cst = dict(zip(columns, np.asarray(monotonic_cst).tolist(), strict=True))
    for name, sign in monotonic_cst.items():
        if name not in columns:
            raise FuzzyError(f"monotonic_cst has {name!r}, which is no input column.{suggest(str(name), columns)}")
        if sign not in (-1, 0, 1):
            raise FuzzyError(f"monotonic_cst takes 1 (increasing), -1 (decreasing) or 0, not {sign!r} for {name!r}.")
    return {name: int(sign) for name, sign in monotonic_cst.items() if sign}


def class_weights(class_weight: Any, classes: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """A weight for each of ``classes``, from ``"balanced"`` or a dict by class. ``codes`` holds each row's class."""
    if class_weight is None:
        return None
    labels = classes.tolist()
    if isinstance(class_weight, str) and class_weight == "balanced":
        return compute_class_weight("balanced", classes=np.arange(len(labels)), y=codes, sample_weight=counts)
    if not isinstance(class_weight, Mapping):
        raise FuzzyError(f"class_weight must be 'balanced', a dict by class or None, not {class_weight!r}.")
    # A fold may lack a rare class, so a spare key is a mistake only while some class has no weight.
    spare = [label for label in class_weight if label not in labels]
    if spare and not all(label in class_weight for label in labels):
        raise FuzzyError(f"class_weight has {spare[0]!r}, which is no class.{suggest(str(spare[0]), map(str, labels))}")
    weights = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise FuzzyError("class_weight must have finite weights, none negative and at least one above zero.")
    return weights
