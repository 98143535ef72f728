"""The FuzzyLite Language."""

from torchfuzzy.formats.fll.reader import loads
from torchfuzzy.formats.fll.writer import dumps

__all__ = ["dumps", "loads"]
