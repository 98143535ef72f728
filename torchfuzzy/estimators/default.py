"""The default estimators: a start, and a few short rules that each have an effect."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted

from torchfuzzy.analysis import prediction
from torchfuzzy.data import encoding
from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators.base import RuleClassifier, RuleEstimator, RuleRegressor, all_or_nothing
from torchfuzzy.estimators.columns import read_inputs
from torchfuzzy.estimators.constraints import class_weights, directions
from torchfuzzy.estimators.fills import with_fills
from torchfuzzy.estimators.intervals import measure_errors
from torchfuzzy.estimators.rows import Rows, checked_weights
from torchfuzzy.estimators.summary import rules_table
from torchfuzzy.learn import grow
from torchfuzzy.learn.additive.sampling import row_counts
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.partition import check_scale
from torchfuzzy.spec import Rule, Variable

_MEASURED_ROWS = 20_000


class _GrownEstimator(RuleEstimator):
    """What the default regressor and classifier share."""

    max_rules: int | None
    max_conditions: int
    monotonic_cst: Any
    variables: Sequence[Variable] | None
    rules: str | Sequence[str | Rule] | None
    _takes_text = True

    def _weighted(self, X: Any, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, Any, np.ndarray]:
        """The rows whose weight is not zero, with their weights."""
        frame = self._training_frame(X, y)
        weights = checked_weights(sample_weight, len(frame))
        if weights.all():
            return frame, y, weights
        kept = np.flatnonzero(weights)
        y = y.iloc[kept] if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)[kept]
        return frame.iloc[kept], y, weights[kept]

    def _given(self) -> dict[str, Variable]:
        variables = () if self.variables is None else self.variables
        if not isinstance(variables, Iterable) or not all(isinstance(v, Variable) for v in variables):
            raise FuzzyError("variables must be a list of Variable, each named after a column.")
        given = {variable.name: variable for variable in variables}
        if len(given) < len(variables):
            raise FuzzyError("Two of the variables have the same name. Keep one.")
        # A variable with no terms says nothing that the column does not.
        return {name: variable for name, variable in given.items() if variable.terms}

    def _grow(
        self, frame: pd.DataFrame, outputs: list[Variable], y: np.ndarray, weights: np.ndarray, **settings: Any
    ) -> Rows:
        """Sets ``model_``, ``rules_table_`` and ``ignored_``. Gives a shuffled sample of the model's own inputs."""
        monotonic = directions(self.monotonic_cst, list(frame.columns))
        inputs = read_inputs(frame, row_counts(weights), self._given(), [output.name for output in outputs])
        names = [variable.name for variable in inputs.variables]
        rows = Rows(inputs.x, y, weights).sorted()
        self.model_ = grow(
            with_fills(inputs.variables, rows, inputs.ordered),
            outputs,
            torch.from_numpy(rows.x),
            torch.from_numpy(rows.y),
            sample_weight=torch.from_numpy(rows.weights),
            max_rules=self.max_rules,
            max_conditions=self.max_conditions,
            monotonic={name: sign for name, sign in monotonic.items() if name in names},
            ordered=inputs.ordered,
            rules=self.rules if isinstance(self.rules, str) else tuple(() if self.rules is None else self.rules),
            **settings,
        )
        sample = rows.sample(_MEASURED_ROWS, list(map(names.index, self.model_.input_names)))
        self.rules_table_ = rules_table(self.model_, sample)
        self.ignored_ = inputs.identifiers
        return sample

    def describe(self) -> str:
        """The printed model, which :func:`torchfuzzy.from_text` reads back."""
        check_is_fitted(self)
        return str(self.model_)


class FuzzyRegressor(_GrownEstimator, RuleRegressor):
    """A start and a few short rules for one numeric target or several. Each rule adds or multiplies.

    Columns may hold numbers, text, booleans, dates and gaps.

    Args:
        max_rules: The most rules, besides the start. By default 20, and 10 more for each further target.
        max_conditions: The most conditions in a learned rule.
        loss: ``"auto"``, ``"squared_error"``, ``"poisson"``, ``"gamma"`` or ``"quantile"``. Under Poisson and gamma
            a rule multiplies.
        quantile: The quantile that ``loss="quantile"`` predicts.
        monotonic_cst: 1 for a column that never lowers the prediction as it rises, and -1 for one that never raises
            it: a dict by name, or 1, -1 or 0 for each column.
        variables: Input variables, named after columns, whose terms are kept as they are.
        rules: Rules on those terms or on categories, which are kept and count towards ``max_rules``.
        random_state: The seed.

    Attributes:
        rules_table_: Each rule's text, effect, rows, observed mean, support and importance.
        ignored_: The columns that were taken for identifiers.

    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(200, 5, random_state=0)
    >>> FuzzyRegressor(random_state=0).fit(X, y).score(X, y) > 0.8
    True
    """

    def __init__(
        self,
        max_rules: int | None = None,
        max_conditions: int = 3,
        *,
        loss: str = "auto",
        quantile: float = 0.5,
        monotonic_cst: Any = None,
        variables: Sequence[Variable] | None = None,
        rules: str | Sequence[str | Rule] | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.loss = loss
        self.quantile = quantile
        self.monotonic_cst = monotonic_cst
        self.variables = variables
        self.rules = rules
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called with the share of the work that is done."""
        frame, y, counts = self._weighted(X, y, sample_weight)
        targets, names = self._targets(y, frame)
        for name, target in zip(names, targets.T, strict=True):
            check_scale(name, float(target.min()), float(target.max()))
        outputs = [Variable(name, (0, 1)) for name in names]
        seed = self._seed()
        settings = {"loss": self.loss, "quantile": self.quantile, "seed": seed, "progress": progress}
        sample = self._grow(frame, outputs, targets.numpy(), counts, **settings)
        floors = [0.0 if target.min() >= 0 else -math.inf for target in targets.T]
        self._errors = measure_errors(self.model_, sample, len(frame), floors, seed)
        return self

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Bounds, ``(rows, 2)`` or ``(rows, targets, 2)``, that hold about ``coverage`` of new rows' targets.

        They are wider where the errors were larger, and never below 0 for a target that never was.
        """
        frame = self._frame(X)
        x = encoding.encode(self.model_.runtime.system, frame).numpy()
        predictions = prediction.outputs_of(self.model_, x)
        bounds = [errors.bounds(x, own, coverage) for errors, own in zip(self._errors, predictions.T, strict=True)]
        return bounds[0] if self._is_flat else np.stack(bounds, axis=1)


class FuzzyClassifier(_GrownEstimator, RuleClassifier):
    """Starting odds and a few short rules, each of which multiplies the odds of one class.

    The attributes and the other arguments are those of :class:`FuzzyRegressor`.

    Args:
        max_rules: By default 20, or 3 for each class beyond 6 classes.
        class_weight: ``"balanced"``, or a dict of how much each class's rows count.
        monotonic_cst: For two classes, the direction of the probability of ``classes_[1]``.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> FuzzyClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self,
        max_rules: int | None = None,
        max_conditions: int = 3,
        *,
        class_weight: Any = None,
        monotonic_cst: Any = None,
        variables: Sequence[Variable] | None = None,
        rules: str | Sequence[str | Rule] | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.class_weight = class_weight
        self.monotonic_cst = monotonic_cst
        self.variables = variables
        self.rules = rules
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called with the share of the work that is done."""
        frame, y, counts = self._weighted(X, y, sample_weight)
        classes, output = self._classes(y, frame)
        codes = classes.numpy()
        weights = class_weights(self.class_weight, self.classes_, codes, counts)
        self._grow(frame, [output], codes, counts, class_weight=weights, seed=self._seed(), progress=progress)
        return self
