"""Tuning a model as it stands: on rows, or on any cost."""

from torchfuzzy.learn.tuning.call import tune

__all__ = ["tune"]
