"""The row of totals below a spreadsheet's table, which a fit must not learn from."""

import re

import numpy as np
import pandas as pd

from torchfuzzy.data.files.rows import Rows
from torchfuzzy.errors import FuzzyError

_LABEL = re.compile(r"\W*((grand )?totals?|sum|summe|gesamt|totale|totaal)\W*", re.IGNORECASE)


def refuse_totals(rows: Rows, numbers: pd.DataFrame) -> None:
    """Refuse a last row that is labelled as a total, and that holds the sum of one of the columns of ``numbers``."""
    if len(rows) < 3 or not any(_LABEL.fullmatch(column[-1].as_py()) for column in rows.cells.columns):
        return
    for name, column in numbers.items():
        if column.iloc[-1] and np.isclose(column.iloc[:-1].sum(), column.iloc[-1], rtol=1e-3, atol=0):
            raise FuzzyError(f"Row {rows.numbers[-1]} holds totals, such as the sum of {name!r}. Delete the row.")
