"""MATLAB's ``.fis`` files, and the dialects of Octave and fuzzylite."""

from torchfuzzy.formats.fis.reader import loads
from torchfuzzy.formats.fis.writer import dumps

__all__ = ["dumps", "loads"]
