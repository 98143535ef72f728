"""The c-means and rough-set classifier, and the decision tables that it reduces."""

from torchfuzzy.learn.rough.classifier import RoughFit, rough_classifier
from torchfuzzy.learn.rough.decision_table import DecisionTable

__all__ = ["DecisionTable", "RoughFit", "rough_classifier"]
