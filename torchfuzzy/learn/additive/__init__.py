"""The default learner: a start plus the effects of a few short rules. ``docs/learning.md`` has the method."""

from torchfuzzy.learn.additive.growing import grow

__all__ = ["grow"]
