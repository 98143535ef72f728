"""What a page shows of a classifier's probabilities and mistakes."""

from dataclasses import dataclass

import numpy as np

from torchfuzzy.analysis.scores import Answers
from torchfuzzy.report import pictures
from torchfuzzy.spec import Variable

MAX_TABULATED = 5
MAX_DRAWN = 40
MAX_LISTED = 8


@dataclass(frozen=True)
class Mistakes:
    """A classifier's calibration and confusion matrix.

    Attributes:
        names: The classes, with a last one for any that the model does not know.
        counts: The rows of each actual and each predicted class.
        event: The class whose probability is checked, or ``None`` if it is each row's likeliest.
        calibration: The picture of that check.
        picture: The commonest classes' part of ``counts``, if there are too many for a table.
        commonest: The actual class, the predicted class and the rows of the commonest mistakes.
        never_predicted: The classes that occur, and are no row's likeliest.
    """

    names: list[str]
    counts: np.ndarray
    event: str | None
    calibration: str
    picture: str | None
    commonest: list[tuple[str, str, int]]
    never_predicted: list[str]


def mistakes(output: Variable, answers: Answers) -> Mistakes:
    """Of two classes, the rarer one's probability is checked. Of more, that of the predicted class."""
    counts = answers.confusion()
    names = [*output.terms, "(other)"][: len(counts)]
    sizes = counts.sum(1)
    probabilities = answers.filled()
    if output.columns == 2:
        rarer = int(sizes[:2].argmin())
        event = names[rarer]
        calibration = pictures.calibration(probabilities[:, rarer], answers.actual == rarer, event)
    else:
        event = None
        is_right = answers.actual == probabilities.argmax(1)
        calibration = pictures.calibration(probabilities.max(1), is_right, "the predicted class")
    picture = None
    if len(names) > MAX_TABULATED:
        drawn = np.sort(np.argsort(-sizes, kind="stable")[:MAX_DRAWN])
        picture = pictures.confusion(counts[np.ix_(drawn, drawn)], [names[at] for at in drawn])
    wrong = [(names[a], names[p], int(counts[a, p])) for a, p in np.argwhere(counts).tolist() if a != p]
    commonest = sorted(wrong, key=lambda mistake: -mistake[2])[:MAX_LISTED]
    never = [name for at, name in enumerate(output.terms) if sizes[at] and not counts[:, at].any()]
    return Mistakes(names, counts, event, calibration, picture, commonest, never)
