"""The fuzzy module."""

from torchfuzzy.inference.runtime import general_form
from torchfuzzy.inference.truth import memberships
from torchfuzzy.nn.layer import MamdaniLayer, ShortRuleLayer
from torchfuzzy.nn.mamdani import Mamdani

__all__ = ["Mamdani", "MamdaniLayer", "ShortRuleLayer", "general_form", "memberships"]
