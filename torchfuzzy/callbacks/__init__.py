"""Lightning callbacks that edit the fuzzy layers inside any ``LightningModule``, without gradients."""

from torchfuzzy.callbacks.annealing import SimulatedAnnealing
from torchfuzzy.callbacks.base import FuzzyCallback
from torchfuzzy.callbacks.merging import RuleMerging
from torchfuzzy.callbacks.pruning import SupportPruning

__all__ = ["FuzzyCallback", "RuleMerging", "SimulatedAnnealing", "SupportPruning"]
