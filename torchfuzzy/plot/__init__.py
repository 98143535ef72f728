"""Plots of a model. Each draws on the Matplotlib ``Axes`` that it is given, or on a new one, and returns it."""

from torchfuzzy.plot.before_after import comparison
from torchfuzzy.plot.history import annealing_history, pruning_history
from torchfuzzy.plot.input_effects import effects
from torchfuzzy.plot.matrix import rule_matrix
from torchfuzzy.plot.one_row import contributions, rule_viewer
from torchfuzzy.plot.responses import response, surface
from torchfuzzy.plot.similarity import similarity_matrix
from torchfuzzy.plot.table import rule_table
from torchfuzzy.plot.variables import terms

__all__ = [
    "annealing_history",
    "comparison",
    "contributions",
    "effects",
    "pruning_history",
    "response",
    "rule_matrix",
    "rule_table",
    "rule_viewer",
    "similarity_matrix",
    "surface",
    "terms",
]
