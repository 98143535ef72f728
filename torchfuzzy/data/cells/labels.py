"""Text cells as the names of classes or categories, however each is spelled."""

import re
from collections.abc import Collection
from decimal import Decimal

import numpy as np
import pandas as pd

from torchfuzzy.data.cells.numbers import MISSING
from torchfuzzy.data.cells.spelling import label_key, tidy
from torchfuzzy.data.files.rows import Rows
from torchfuzzy.data.files.table import Table


class LabelReader:
    """Reads columns as labels, with ``None`` for missing cells.

    Stray spaces, letter case and width, and the way that a number is written do not make two labels differ.
    """

    def __init__(self, table: Table) -> None:
        settings = table.settings
        self._declared = {tidy(mark).lower() for mark in settings.missing}
        self._grouping = {"point": ",", "comma": "."}.get(
            settings.decimal or "", ".," if table.layout.separator == ";" else ","
        )

    def key(self, label: str) -> str | Decimal:
        """What the spellings of one label share: its value, if it is a number."""
        return label_key(label, self._grouping)

    def read(self, rows: Rows, at: int) -> tuple[pd.Series, dict[str, list[str]]]:
        """A column with each label in its commonest spelling, and the other spellings of those that have some."""
        places, cells = self._distinct(rows, at)
        counts = pd.Series(np.bincount(places)).groupby(np.array(cells, dtype=object), sort=False).sum()
        spellings: dict[str | Decimal, list[str]] = {}
        for cell in counts.sort_values(ascending=False, kind="stable").index:
            if cell.lower() not in self._declared and (cell.lower() == "none" or cell.lower() not in MISSING):
                spellings.setdefault(self.key(cell), []).append(cell)
        # Among words, "none" is an answer like any other. Among numbers it is a gap.
        if all(isinstance(key, Decimal) or key == "none" for key in spellings):
            spellings.pop("none", None)
        names = dict[str, str]()
        merged = {}
        for key, group in spellings.items():
            name = group[0]
            if isinstance(key, Decimal) and key == int(key) and re.fullmatch(r"[-+]?\d*[.,]0*", name):
                name = str(int(key))
            names |= dict.fromkeys(group, name)
            if len(group) > 1:
                merged[name] = [cell for cell in group if cell != name]
        return self._column(rows, places, [names.get(cell) for cell in cells]), merged

    def match(self, rows: Rows, at: int, known: Collection[str]) -> pd.Series:
        """A column in the spellings of ``known``, where an exact match wins. Other labels stay as they are."""
        by_key = {self.key(tidy(name)): name for name in reversed(list(known))}
        places, cells = self._distinct(rows, at)
        return self._column(rows, places, [self._known_label(cell, known, by_key) for cell in cells])

    def _known_label(self, cell: str, known: Collection[str], by_key: dict[str | Decimal, str]) -> str | None:
        if cell.lower() in self._declared:
            return None
        if cell in known:
            return cell
        return by_key.get(self.key(cell), None if cell.lower() in MISSING else cell)

    @staticmethod
    def _distinct(rows: Rows, at: int) -> tuple[np.ndarray, list[str]]:
        encoded = rows.cells.column(at).combine_chunks().dictionary_encode()
        return encoded.indices.to_numpy(), list(map(tidy, encoded.dictionary.to_pylist()))

    @staticmethod
    def _column(rows: Rows, places: np.ndarray, labels: list[str | None]) -> pd.Series:
        return pd.Series(np.array(labels, dtype=object)[places], index=rows.numbers, dtype=object)
