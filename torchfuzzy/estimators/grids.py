"""Regressors whose rules are cells of a grid."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.utils import Tags

from torchfuzzy.estimators.base import RuleRegressor, all_or_nothing
from torchfuzzy.estimators.columns import numeric_inputs
from torchfuzzy.learn import Schedule, ssf, wang_mendel
from torchfuzzy.learn.edit.annealing import Progress


class SSFRegressor(RuleRegressor):
    """A grid of rules, pruned by support, on triangles placed by simulated annealing. Up to 10 numeric inputs.

    Args:
        conjunction: ``"einstein"`` (the paper's SSF1 and SSF2) or ``"product"`` (SSF3 and SSF4).
        reextract: Extract and prune the rules anew for each candidate partition (SSF1 and SSF3).
        terms: Triangles for each input, or a list in which 1 leaves an input out. By default 3 to 9, by the size of
            the table; under ``max_rules`` or ``refit``, held-out rows choose for each input.
        support: ``"mass"`` is a rule's mean contribution, and ``"rows"`` the share of rows that contribute.
        threshold: The least support that a rule needs.
        max_rules: The most rules to keep. With no threshold either, half of Wang-Mendel's number, and
            without ``terms`` at most 200.
        refit: Solve the conclusions by least squares, where the paper takes each cell's mean.
        schedule: How the search cools.
        random_state: The seed of the search.

    Attributes:
        history_: The training error that the search held after each draw, as a share of the variance.

    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(200, 5, random_state=0)
    >>> SSFRegressor(max_rules=30, random_state=0).fit(X, y).predict(X).shape
    (200,)
    """

    def __init__(
        self,
        conjunction: str = "einstein",
        reextract: bool = True,
        *,
        terms: int | Sequence[int] | None = None,
        support: str = "mass",
        threshold: float | None = None,
        max_rules: int | None = None,
        refit: bool = False,
        schedule: Schedule | None = None,
        random_state: Any = None,
    ) -> None:
        self.conjunction = conjunction
        self.reextract = reextract
        self.terms = terms
        self.support = support
        self.threshold = threshold
        self.max_rules = max_rules
        self.refit = refit
        self.schedule = schedule
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called with the share of the work that is done."""
        frame = self._training_frame(X, y)
        targets, names = self._targets(y, frame)
        settings = {key: value for key, value in self.get_params(deep=False).items() if key != "random_state"}
        self.model_, self.history_ = ssf(
            numeric_inputs(frame),
            targets,
            input_names=list(frame.columns),
            output_names=names,
            seed=self._seed(),
            progress=progress,
            **settings,
        )
        return self


class WangMendelRegressor(RuleRegressor):
    """Wang and Mendel's baseline: one rule for each cell that is some row's best match. Up to 10 numeric inputs.

    Args:
        terms: Triangles for each variable. The default is that of :class:`SSFRegressor`.
        random_state: Unused, since the method draws nothing.
    """

    def __init__(self, *, terms: int | None = None, random_state: Any = None) -> None:
        self.terms = terms
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: Any, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called once, at the end."""
        frame = self._training_frame(X, y)
        targets, names = self._targets(y, frame)
        self.model_ = wang_mendel(
            numeric_inputs(frame), targets, self.terms, input_names=list(frame.columns), output_names=names
        )
        if progress:
            progress(1.0)
        return self
