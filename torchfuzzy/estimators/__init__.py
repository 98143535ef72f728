"""scikit-learn estimators. After ``fit``, ``.model_`` is the model in the data's units and ``.rules_`` its rules."""

from torchfuzzy.estimators.anfis import ANFISRegressor
from torchfuzzy.estimators.default import FuzzyClassifier, FuzzyRegressor
from torchfuzzy.estimators.grids import SSFRegressor, WangMendelRegressor
from torchfuzzy.estimators.rough import RoughFuzzyClassifier

__all__ = [
    "ANFISRegressor",
    "FuzzyClassifier",
    "FuzzyRegressor",
    "RoughFuzzyClassifier",
    "SSFRegressor",
    "WangMendelRegressor",
]
