"""ANFIS as a regressor."""

from typing import Any, Self

from torchfuzzy.estimators.base import RuleRegressor, all_or_nothing
from torchfuzzy.estimators.columns import numeric_inputs
from torchfuzzy.learn import anfis
from torchfuzzy.learn.edit.annealing import Progress


class ANFISRegressor(RuleRegressor):
    """Jang's ANFIS, for numeric inputs: rules with linear conclusions; see :func:`torchfuzzy.learn.anfis`.

    Args:
        start: ``"grid"`` or ``"clusters"``. ``"auto"`` takes the grid if only ``terms`` is given, clusters if only
            ``rules`` is, and otherwise the grid if that has at most 16 rules.
        terms: Bells on each input of the grid, 2 by default.
        rules: The number of clusters, 6 by default.
        steps: The most steps of tuning.
        random_state: The seed of the clusters.

    >>> import numpy as np
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> ANFISRegressor(terms=3).fit(X, np.sin(X[:, 0])).predict([[1.57]]).round(2)
    array([1.])
    """

    def __init__(
        self,
        start: str = "auto",
        *,
        terms: int | None = None,
        rules: int | None = None,
        steps: int = 300,
        random_state: Any = None,
    ) -> None:
        self.start = start
        self.terms = terms
        self.rules = rules
        self.steps = steps
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called with the share of the work that is done."""
        frame = self._training_frame(X, y)
        targets, names = self._targets(y, frame)
        self.model_ = anfis(
            numeric_inputs(frame),
            targets,
            self.start,
            terms=self.terms,
            rules=self.rules,
            steps=self.steps,
            input_names=list(frame.columns),
            output_names=names,
            seed=self._seed(),
            progress=progress,
        )
        return self
