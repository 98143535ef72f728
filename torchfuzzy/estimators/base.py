"""What all the estimators share: tables in, and a ``Mamdani`` in the data's own units as the result."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from torchfuzzy.analysis import prediction
from torchfuzzy.data import encoding, frames
from torchfuzzy.errors import FuzzyError
from torchfuzzy.estimators.columns import numeric_inputs
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Rule, Variable
from torchfuzzy.spec.names import default_names


def all_or_nothing[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Runs ``fit`` on a copy and then takes its state, so that a failed or interrupted fit changes nothing."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        self.__dict__ = vars(fit(copy.copy(self), *args, **kwargs))
        return self

    return cast(Fit, guarded)


def _as_pandas(table: Any, names: Sequence[str] = ()) -> Any:
    """A table or a row that names its values as a DataFrame. Anything else is left for scikit-learn to check."""
    table = frames.native(table)
    is_row = isinstance(table, pd.Series) and not set(names).isdisjoint(map(str, table.index))
    is_by_name = isinstance(table, Mapping) and not hasattr(table, "toarray")  # a sparse matrix may be a dict too
    return frames.as_frame(table, names) if is_row or is_by_name else table


class RuleEstimator(BaseEstimator):
    """Base of the estimators.

    Attributes:
        model_: The fitted :class:`~torchfuzzy.Mamdani`. It alone makes the predictions.
    """

    model_: Mamdani
    random_state: Any
    _takes_text = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def rules_(self) -> tuple[Rule, ...]:
        """The model's rules."""
        check_is_fitted(self)
        return self.model_.rules

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _array(self, X: Any, *, reset: bool) -> np.ndarray:
        """A table with no column names, checked."""
        if self._takes_text and isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.asarray(X, dtype=object)
        return validate_data(
            self, X, dtype=None if self._takes_text else "numeric", reset=reset, ensure_all_finite=False
        )

    def _training_frame(self, X: Any, y: Any) -> pd.DataFrame:
        """``X`` with a distinct name for each column."""
        if y is None:
            raise FuzzyError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not isinstance(X := _as_pandas(X), pd.DataFrame):
            X = self._array(X, reset=True)
            frame = pd.DataFrame(X, columns=default_names("x", X.shape[1]), copy=False)
        elif X.empty:
            raise FuzzyError(f"The table is empty: it has {X.shape[0]} rows and {X.shape[1]} input columns.")
        else:
            unnamed = isinstance(X.columns, pd.RangeIndex)
            frame = X.set_axis(default_names("x", X.shape[1]) if unnamed else list(map(str, X.columns)), axis=1)
            for name, count in Counter(frame.columns).most_common(1):
                if count > 1:
                    raise FuzzyError(f"The table has {count} columns called {name!r}. Rename or drop one.")
            validate_data(self, X if unnamed else frame, skip_check_array=True)
        self._columns = list(frame.columns)
        check_consistent_length(frame, y if hasattr(y, "__len__") else np.asarray(y))
        return frame

    def _frame(self, X: Any) -> pd.DataFrame:
        """The model's inputs: by name from a table with column names, else by their place in the training table."""
        check_is_fitted(self)
        system = self.model_.runtime.system
        if not isinstance(X := _as_pandas(X, self._columns), pd.DataFrame):
            X = pd.DataFrame(self._array(X, reset=False), columns=self._columns, copy=False)
        elif isinstance(X.columns, pd.RangeIndex) or not self._has_names_of(X):
            validate_data(self, X, reset=False, skip_check_array=True)  # warns that names go unmatched
            X = X.set_axis(self._columns, axis=1)
        else:
            return encoding.read(system, X)
        # A number that could name a category does so, as it did in the training table.
        return encoding.with_category_names(system.inputs, encoding.read(system, X), numerals=False)

    def _has_names_of(self, X: pd.DataFrame) -> bool:
        """Whether the fit's columns had names, or ``X`` uses those that they were given."""
        present = set(map(str, X.columns))
        needed = set(encoding.needed_columns(self.model_.runtime.system))
        return hasattr(self, "feature_names_in_") or needed <= present

    def explain(
        self, X: Any, *, by: str = "rule", output: str | None = None, label: Any = None, scores: bool = False
    ) -> pd.DataFrame:
        """Each rule's or input's part of each prediction; see :meth:`torchfuzzy.Mamdani.explain`."""
        frame = self._frame(X)
        return self.model_.explain(frame, by=by, output=output, label=label, scores=scores)


def _target_names(y: Any, count: int, inputs: pd.Index) -> list[str]:
    """The targets' own names where they have some, else ``y``; never the name of an input."""
    given = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    usable = all(isinstance(name, str) and name for name in given) and len(set(given)) == count
    names = list(map(str, given)) if usable else default_names("y", count)
    while not set(names).isdisjoint(inputs):
        names = [f"{name} (target)" if name in inputs else name for name in names]
    return names


class RuleRegressor(RegressorMixin, RuleEstimator):
    """Base of the regressors, which take one target or several."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any, frame: pd.DataFrame) -> tuple[torch.Tensor, list[str]]:
        """The targets ``(rows, outputs)`` and their names."""
        values = numeric_inputs(pd.DataFrame(y)).numpy() if isinstance(y, pd.Series | pd.DataFrame) else y
        values = check_array(values, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y")
        self._is_flat = isinstance(y, pd.Series) or values.ndim == 1
        targets = torch.tensor(np.ascontiguousarray(values)).reshape(len(values), -1)
        names = _target_names(y, targets.shape[1], frame.columns)
        for name, target in zip(names, targets.T, strict=True):
            if not target.isfinite().all():
                raise FuzzyError(f"The target {name!r} holds NaN or an infinity. Leave those rows out.")
        return targets, names

    def predict(self, X: Any) -> np.ndarray:
        """The predictions, shaped like the ``y`` given to ``fit``."""
        frame = self._frame(X)
        predictions = prediction.evaluate(self.model_, frame)
        return predictions[:, 0] if self._is_flat else predictions


class RuleClassifier(ClassifierMixin, RuleEstimator):
    """Base of the classifiers."""

    classes_: np.ndarray

    def _classes(self, y: Any, frame: pd.DataFrame) -> tuple[torch.Tensor, Variable]:
        """Each row's class as a number, and the output variable. Sets ``classes_``."""
        (name,) = _target_names(y, 1, frame.columns)
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise FuzzyError("The target y has NaN or empty values. Leave those rows out.")
        if labels.dtype.kind == "f" and np.isinf(labels).any():
            raise FuzzyError("The target y holds an infinity, which is no class. Leave those rows out.")
        if labels.dtype.kind != "O":
            check_classification_targets(labels)
        elif any(isinstance(label, float) for label in labels) and not any(isinstance(v, str) for v in labels):
            raise FuzzyError("Unknown label type: y holds floats as objects. Convert it to whole numbers or text.")
        codes, classes = pd.factorize(labels, sort=True)
        self.classes_ = classes.astype(labels.dtype)
        return torch.from_numpy(codes), Variable.categorical(name, map(encoding.label, self.classes_))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, in the order of ``classes_``."""
        frame = self._frame(X)
        return prediction.evaluate(self.model_, frame)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class."""
        probabilities = self.predict_proba(X)
        for row in np.flatnonzero(np.isnan(probabilities[:, 0]))[:1]:
            raise FuzzyError(f"Row {row} has a gap, and the training table had none, so it has no class. Fill it in.")
        return self.classes_[probabilities.argmax(1)]
