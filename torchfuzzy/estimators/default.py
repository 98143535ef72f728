"""The default estimators: a few short rules for any table."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted

from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.estimators.base import RuleClassifier, RuleEstimator, RuleRegressor, all_or_nothing
from torchfuzzy.estimators.columns import read_columns
from torchfuzzy.estimators.inputs import input_variables
from torchfuzzy.estimators.intervals import Calibration
from torchfuzzy.estimators.rows import Rows, checked_weights
from torchfuzzy.estimators.summary import rules_table
from torchfuzzy.learn import grow
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.grid.extract import output_variable
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Rule, Variable
from torchfuzzy.spec.printing import describe


@dataclass(frozen=True)
class _Recipe:
    """All that a fit needs besides its rows."""

    inputs: list[Variable]
    outputs: list[Variable]
    settings: dict[str, Any]

    def __call__(self, rows: Rows, progress: Progress | None = None) -> Mamdani:
        x, y, weights = map(torch.from_numpy, rows)
        return grow(self.inputs, self.outputs, x, y, sample_weight=weights, progress=progress, **self.settings)


class _GrownEstimator(RuleEstimator):
    """What the default regressor and classifier share."""

    _takes_text = True

    def __init__(
        self,
        max_rules: int = 20,
        max_conditions: int = 3,
        *,
        variables: Sequence[Variable] | None = None,
        rules: str | Sequence[str | Rule] | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.variables = variables
        self.rules = rules
        self.random_state = random_state

    def _weighted(self, X: Any, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, Any, np.ndarray]:
        """The rows whose weight is not zero."""
        frame = self._training_frame(X, y)
        weights = checked_weights(sample_weight, len(frame))
        if weights.all():
            return frame, y, weights
        kept = np.flatnonzero(weights)
        y = y.iloc[kept] if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)[kept]
        return frame.iloc[kept], y, weights[kept]

    def _given(self, names: list[str]) -> dict[str, Variable]:
        variables = () if self.variables is None else self.variables
        if not isinstance(variables, Iterable) or not all(isinstance(v, Variable) for v in variables):
            raise FuzzyError("variables must be a list of Variable, each named after a column.")
        given = {variable.name: variable for variable in variables}
        if len(given) < len(variables):
            raise FuzzyError("Two of the variables have the same name. Keep one.")
        for name in given:
            if name not in names:
                raise FuzzyError(f"variables has {name!r}, which is no input column.{suggest(name, names)}")
        # A variable with no terms says nothing that the column does not, as in the inputs of a fitted model.
        return {name: variable for name, variable in given.items() if variable.terms}

    def _prepare(self, frame: pd.DataFrame, y: torch.Tensor, weights: np.ndarray) -> tuple[Rows, Rows, list[Variable]]:
        """The rows as given, the rows to learn from, and the inputs."""
        names = list(frame.columns)
        x, settled, self.ignored_ = read_columns(frame, weights, self._given(names))
        rows = Rows(x, y.numpy(), weights)
        distinct = rows.canonical()
        return rows, distinct, input_variables(names, distinct, settled)

    def _grow(self, inputs: list[Variable], outputs: list[Variable], rows: Rows, progress: Progress | None) -> _Recipe:
        """Sets ``model_`` and ``rules_table_``."""
        rules = self.rules if isinstance(self.rules, str) else tuple(() if self.rules is None else self.rules)
        sizes = {"max_rules": self.max_rules, "max_conditions": self.max_conditions}
        recipe = _Recipe(inputs, outputs, {**sizes, "rules": rules, "seed": self._seed()})
        self.model_ = recipe(rows, progress)
        self.rules_table_ = rules_table(self.model_, rows)
        return recipe

    def describe(self) -> str:
        """The printed model, with each rule's support as a comment. :func:`torchfuzzy.from_text` reads it."""
        check_is_fitted(self)
        return describe(self.model_.system, [f"support {share:.1%}" for share in self.rules_table_["support"]])


class FuzzyRegressor(_GrownEstimator, RuleRegressor):
    """A few short rules for one numeric target or several. Columns may hold numbers, text, booleans and gaps.

    Args:
        max_rules: The most rules, besides ``otherwise``.
        max_conditions: The most conditions in a learned rule.
        variables: Input variables, named after columns, whose terms are kept as they are.
        rules: Rules on those terms or on categories, which are kept and count towards ``max_rules``.
        random_state: The seed.

    Attributes:
        rules_table_: Each rule's text, support and importance.
        ignored_: The columns that were taken for identifiers.

    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(200, 5, random_state=0)
    >>> FuzzyRegressor(random_state=0).fit(X, y).score(X, y) > 0.8
    True
    """

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called with the share of the work that is done."""
        frame, y, weights = self._weighted(X, y, sample_weight)
        targets, names = self._targets(y, frame)
        rows, distinct, inputs = self._prepare(frame, targets, weights)
        outputs = [output_variable(*pair) for pair in zip(names, torch.from_numpy(distinct.y).T, strict=True)]
        recipe = self._grow(inputs, outputs, distinct, progress)
        self._calibration = Calibration(rows, recipe, recipe.settings["seed"])
        return self

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Conformal bounds, ``(rows, 2)`` or ``(rows, targets, 2)``, that hold ``coverage`` of new rows' targets.

        The first call refits on five folds of up to 4,000 training rows, which the estimator keeps.
        """
        predictions = self.predict(X)
        widths = self._calibration.half_widths(self.model_, coverage)
        return np.stack([predictions - widths, predictions + widths], axis=-1)


class FuzzyClassifier(_GrownEstimator, RuleClassifier):
    """A few short rules for classes, with probabilities fitted by log loss.

    The arguments and attributes are those of :class:`FuzzyRegressor`.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> FuzzyClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called with the share of the work that is done."""
        frame, y, weights = self._weighted(X, y, sample_weight)
        classes, output = self._classes(y, frame)
        _, distinct, inputs = self._prepare(frame, classes, weights)
        self._grow(inputs, [output], distinct, progress)
        # Each rule votes on one class, as does ``otherwise``, and the classes that get no vote are tied.
        if len(self.classes_) > self.max_rules + 2:
            warnings.warn(
                f"With max_rules={self.max_rules}, some of the {len(self.classes_)} classes are never predicted. "
                "Raise it to a few rules for each class.",
                stacklevel=3,
            )
        return self
