"""The c-means and rough-set classifier as an estimator."""

from dataclasses import replace
from typing import Any, Self

from torchfuzzy.estimators.base import RuleClassifier, all_or_nothing
from torchfuzzy.estimators.columns import numeric_inputs
from torchfuzzy.learn import descend, rough_classifier
from torchfuzzy.learn.edit.annealing import Progress


class RoughFuzzyClassifier(RuleClassifier):
    """Rules from c-means centres, reduced by rough sets. Inputs are numeric, and labels of any type.

    Args:
        terms: Gaussian terms for each feature.
        clusters: C-means centres for each feature within each class. By default held-out rows choose.
        universe: ``"feature"`` lays the terms over each feature's range; ``"shared"``, as the paper does, over one.
        reduce: Whether to reduce the decision table.
        extend: Whether to keep what held-out training rows need. ``False`` is the paper's procedure.
        fine_tune: Whether to tune the terms and the rules' weights by gradient descent afterwards.
        random_state: The seed.

    Attributes:
        stages_: The centres, decision table and reduct; see :class:`~torchfuzzy.learn.rough.RoughFit`.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> RoughFuzzyClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self,
        *,
        terms: int = 9,
        clusters: int | None = None,
        universe: str = "feature",
        reduce: bool = True,
        extend: bool = True,
        fine_tune: bool = False,
        random_state: Any = None,
    ) -> None:
        self.terms = terms
        self.clusters = clusters
        self.universe = universe
        self.reduce = reduce
        self.extend = extend
        self.fine_tune = fine_tune
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, progress: Progress | None = None) -> Self:
        """Learn the rules. ``progress`` is called with the share of the work that is done."""
        frame = self._training_frame(X, y)
        x = numeric_inputs(frame)
        (classes, output) = self._classes(y, frame)
        seed = self._seed()
        settings = {name: getattr(self, name) for name in ("terms", "clusters", "universe", "reduce", "extend")}
        self.stages_ = rough_classifier(
            x, classes, input_names=list(frame.columns), output=output, seed=seed, **settings
        )
        model = self.stages_.model().compact()
        if self.fine_tune:
            model.rebuild(replace(model.system, train_weights=True))
            descend(model, x, classes, seed=seed, progress=progress)
            model.compact()
        self.model_ = model
        if progress:
            progress(1.0)
        return self
