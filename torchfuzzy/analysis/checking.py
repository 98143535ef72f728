"""A saved model's answers beside the true values in a table, which is read a block at a time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from torchfuzzy.analysis.model import Model, chunks, declared
from torchfuzzy.analysis.prediction import by_output, evaluate
from torchfuzzy.analysis.scores import Answers
from torchfuzzy.data import encoding
from torchfuzzy.data.cells.labels import LabelReader
from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.files.names import find_column, name_key
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.inputs import InputReader
from torchfuzzy.data.wording import counted, listed
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import System, Variable
from torchfuzzy.spec.rules import Evidence

MAX_NUMBERS = 2**23
"""The most true values and answers that are kept. Beyond that, the rows are sampled."""


def chosen_output(system: System, target: str | None) -> Variable:
    """The output that ``target`` names. A lone output may have any name in the table."""
    outputs = system.outputs
    named = [output for output in outputs if target is None or name_key(output.name) == name_key(target)]
    if not named and len(outputs) > 1:
        raise FuzzyError(f"--target must be one of the model's outputs: {listed([v.name for v in outputs])}.")
    return (named or outputs)[0]


def output_values(model: Model, output: Variable, inputs: pd.DataFrame) -> np.ndarray:
    """One output's columns of the model's result, ``(rows, columns)``."""
    results = by_output(declared(model).outputs, evaluate(model, inputs))
    return next(values for own, values in results if own.name == output.name)


def _answers(output: Variable, actual: np.ndarray, values: np.ndarray) -> Answers:
    """``actual`` is as :func:`_true_values` gives it."""
    if output.is_categorical:
        return Answers.of_classes(pd.Series(actual.astype(int)), range(output.columns), values)
    return Answers(actual, values[:, 0])


def _true_values(output: Variable, target: pd.Series) -> np.ndarray:
    """A target without gaps as numbers. A class is its place among the output's, or -1."""
    if output.is_categorical:
        return pd.Index(list(output.terms)).get_indexer(pd.Index(target.map(encoding.label)))
    return target.to_numpy(float)


def answers_on(model: Model, output: Variable, inputs: pd.DataFrame, target: pd.Series) -> Answers:
    """The model's answers for rows in memory, all of which have a target."""
    return _answers(output, _true_values(output, target), output_values(model, output, inputs))


def training_evidence(system: System, output: Variable) -> tuple[Evidence, str] | None:
    """What a learned model's start records of all its training rows, and the class that this is about, if any."""
    for rule in system.rules:
        if rule.is_start and rule.evidence and rule.conclusions[0].variable == output.name:
            return rule.evidence, rule.conclusions[0].term
    return None


def looks_like_training(system: System, output: Variable, answers: Answers) -> bool:
    """Whether these rows are as many as the training rows, with the same mean to the digits that the model keeps."""
    recorded = training_evidence(system, output)
    if recorded is None:
        return False
    evidence, term = recorded
    if evidence.rows != len(answers.actual):
        return False
    guess = answers.constant()[0]
    if output.is_categorical:
        return bool(abs(guess[list(output.terms).index(term)] - evidence.observed) <= 1e-4)
    spread = answers.constant_score()["rmse"] or 0
    return bool(abs(guess - evidence.observed) <= spread / 50)


class Check:
    """Gathers a model's answers for ``output`` beside the column called ``name``.

    ``rows`` counts the rows that were added, and ``empty`` those of them that have no target.
    """

    def __init__(self, model: Model, output: Variable, name: str, inputs: InputReader) -> None:
        table = inputs.numbers.table
        self._model = model
        self._output = output
        self._name = name
        self._at = find_column(name, table.names)
        if self._at in inputs.columns.values():
            raise FuzzyError(f"{name!r} is an input of the model, so it cannot be the target.")
        self._labels = LabelReader(table)
        self._numbers = NumberReader(table, {output.name: self._at})
        self._random = np.random.default_rng(0)
        self._most = MAX_NUMBERS // (output.columns + 1)
        self._kept = [np.empty((0, output.columns + 2))]  # a random key, the true value, and the answer
        self.rows = 0
        self.empty = 0

    def target(self, rows: Rows) -> pd.Series:
        """The true values, with classes in the model's spelling."""
        if self._output.is_categorical:
            return self._labels.match(rows, self._at, self._output.terms).rename(self._output.name)
        return self._numbers.read(rows)[self._output.name]

    def add(self, rows: Rows, inputs: pd.DataFrame) -> None:
        """Answer one block, whose ``inputs`` have been read."""
        target = self.target(rows)
        known = np.flatnonzero(target.notna())
        self.rows += len(target)
        self.empty += len(target) - len(known)
        if not len(known):
            return
        for part in chunks(len(known), self._output.columns):
            actual = _true_values(self._output, target.iloc[known[part]])
            values = output_values(self._model, self._output, inputs.iloc[known[part]])
            self._kept.append(np.column_stack([self._random.random(len(actual)), actual, values]))
            if sum(map(len, self._kept)) > 1.25 * self._most:
                self._thin()

    def _thin(self) -> np.ndarray:
        """Keep the rows with the smallest keys, which are an even sample of all so far."""
        kept = np.concatenate(self._kept)
        self._kept.clear()
        if len(kept) > self._most:
            kept = kept[np.sort(np.argpartition(kept[:, 0], self._most)[: self._most])]
        self._kept.append(kept)
        return kept

    @property
    def is_sample(self) -> bool:
        return self.rows - self.empty > self._most

    def answers(self) -> Answers | None:
        """The answers so far, or ``None`` if no row has a target."""
        kept = self._thin()
        if not len(kept):
            return None
        if self._output.is_categorical and (kept[:, 1] < 0).all():
            raise FuzzyError(f"{self._name!r} holds none of the model's classes: {listed(list(self._output.terms))}.")
        return _answers(self._output, kept[:, 1], kept[:, 2:])

    def notes(self, answers: Answers | None) -> Iterator[str]:
        """What to tell the user beside the scores of ``answers``."""
        output = self._output
        if len(declared(self._model).outputs) > 1:
            yield f"The model has several outputs, and the scores are for {output.name!r}. --target picks another."
        if self.empty:
            yield f"The scores leave out {counted(self.empty, 'row')} with an empty target."
        if answers is None:
            return
        if unanswered := int(answers.unanswered.sum()):
            yield f"The model has no answer for {counted(unanswered, 'row')}, where the constant guess stands in."
        if output.is_categorical and (unknown := int((answers.actual == output.columns).sum())):
            yield f"The model does not know the class of {counted(unknown, 'row')}, and is scored as wrong there."
