"""The fuzzy module."""

from torchfuzzy.inference.runtime import general_form
from torchfuzzy.inference.truth import memberships
from torchfuzzy.nn.layer import MamdaniLayer
from torchfuzzy.nn.mamdani import Mamdani

__all__ = ["Mamdani", "MamdaniLayer", "general_form", "memberships"]
