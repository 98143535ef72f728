"""Learning, as plain functions on tensors and models."""

from torchfuzzy.learn.additive import grow
from torchfuzzy.learn.anfis import anfis
from torchfuzzy.learn.cmeans import cmeans
from torchfuzzy.learn.conclusions import fit_conclusions
from torchfuzzy.learn.descent import data_loss, descend
from torchfuzzy.learn.edit.annealing import PAPER_SCHEDULE, Schedule, anneal
from torchfuzzy.learn.edit.merging import MergeReport, merge
from torchfuzzy.learn.edit.pruning import prune, support
from torchfuzzy.learn.grid.extract import extract_rules, grid_model
from torchfuzzy.learn.grid.reextraction import reextract
from torchfuzzy.learn.grid.ssf import ssf
from torchfuzzy.learn.grid.wang_mendel import wang_mendel
from torchfuzzy.learn.partition import Partition, even_partition
from torchfuzzy.learn.rough import DecisionTable, rough_classifier
from torchfuzzy.learn.starting import start_from_data
from torchfuzzy.learn.tuning import tune

__all__ = [
    "PAPER_SCHEDULE",
    "DecisionTable",
    "MergeReport",
    "Partition",
    "Schedule",
    "anfis",
    "anneal",
    "cmeans",
    "data_loss",
    "descend",
    "even_partition",
    "extract_rules",
    "fit_conclusions",
    "grid_model",
    "grow",
    "merge",
    "prune",
    "reextract",
    "rough_classifier",
    "ssf",
    "start_from_data",
    "support",
    "tune",
    "wang_mendel",
]
