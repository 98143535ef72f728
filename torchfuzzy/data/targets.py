"""Whether a target holds classes, and whether they are fit to learn."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from torchfuzzy.data.cells.labels import LabelReader
from torchfuzzy.data.wording import counted
from torchfuzzy.errors import FuzzyError

FEW_CLASSES = 20
MAX_NUMBERED_CLASSES = 100
MIN_ROWS_PER_CLASS = 5  # on average, once there are more than a few classes
CLASS_CODES = ([-1, 0, 1], [0, 1, 2], [1, 2, 3])  # longer runs are as often ratings or counts


def task_options(task: str, tasks: Sequence[str]) -> str:
    """The options that ask for ``task``, for a user whose method can do ``tasks``."""
    return f"--task {task}" if task in tasks else f"--method auto --task {task}"


def holds_codes(target: pd.Series) -> tuple[bool, str]:
    """Whether a numeric target is clearly class codes, and why."""
    values = np.unique(target.dropna())
    whole = bool(((values == values.round()) & (np.abs(values) < 2**53)).all())  # larger ones have lost digits
    repeated = target.count() >= 2 * len(values)
    if whole and repeated and (len(values) == 2 or values.tolist() in CLASS_CODES):
        return True, f"the target holds only {', '.join(str(int(value)) for value in values)}"
    if whole and repeated and 2 < len(values) <= FEW_CLASSES:
        return False, f"the target's {len(values)} whole values may be ratings or counts"
    return False, "the target holds numbers"


def class_labels(target: pd.Series, reader: LabelReader, tasks: Sequence[str]) -> pd.Series:
    """The labels, as integers if that loses nothing. A target that looks like a quantity or a name is refused."""
    labels = list(target.unique())
    count = len(labels)
    rows = len(target)
    if count < 2:
        raise FuzzyError(f"The target {target.name!r} has only one class, {labels[0][:40]!r}. A fit needs 2.")
    numbers = [key for key in map(reader.key, labels) if isinstance(key, Decimal)]
    fractions = any(number != int(number) for number in numbers)
    sparse = count > FEW_CLASSES and rows < MIN_ROWS_PER_CLASS * count
    continuous = fractions and (len(numbers) > FEW_CLASSES or 2 * len(numbers) > rows)
    if sparse or continuous or len(numbers) > MAX_NUMBERED_CLASSES:
        looks = "looks continuous" if 2 * len(numbers) > count else "does not look like classes"
        raise FuzzyError(
            f"The target {target.name!r} {looks}: it has {count:,} different values in {counted(rows, 'row')}.\n"
            f"Group them into classes, or predict a number with {task_options('regression', tasks)}"
        )
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels)
    return target.astype("int64") if whole else target
