"""The Fuzzy Control Language of IEC 61131-7, with jFuzzyLogic's additions."""

from torchfuzzy.formats.fcl.reader import loads
from torchfuzzy.formats.fcl.writer import dumps

__all__ = ["dumps", "loads"]
