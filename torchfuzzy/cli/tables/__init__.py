"""Tables as people save them: finding the cells, reading them as numbers or labels, and writing them again."""

from torchfuzzy.cli.tables.labels import LabelReader
from torchfuzzy.cli.tables.names import find_column, name_key
from torchfuzzy.cli.tables.numbers import NumberReader
from torchfuzzy.cli.tables.reading import Table
from torchfuzzy.cli.tables.rows import Rows, sampled
from torchfuzzy.cli.tables.totals import refuse_totals
from torchfuzzy.cli.tables.writing import csv_text, label_cells, number_cells, number_rows

__all__ = [
    "LabelReader",
    "NumberReader",
    "Rows",
    "Table",
    "csv_text",
    "find_column",
    "label_cells",
    "name_key",
    "number_cells",
    "number_rows",
    "refuse_totals",
    "sampled",
]
