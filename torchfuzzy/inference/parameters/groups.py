"""Terms of one family, evaluated together."""

from collections.abc import Sequence
from itertools import groupby

from torch import Tensor

from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats, ints
from torchfuzzy.inference.parameters.bank import FEET_FIRST, Key, TermBank, family


class TermGroup(ConstantTables):
    """Takes the numbers ``(numbers, terms)`` of some terms of one family from the decoded vector."""

    def __init__(self, bank: TermBank, keys: Sequence[Key]) -> None:
        self.family = family(bank.term(keys[0]))
        self.count = len(keys)
        self.numbers = RowIndex(bank.table(keys))
        self.reaches = None
        if any(key in bank.reaches for key in keys):
            reaches = [[bank.place(part) for part in bank.reaches.get(key, [bank.zero] * 4)] for key in keys]
            self.reaches = RowIndex(ints(reaches).T[FEET_FIRST])
            self.signs = floats([[-1], [1], [0], [0]])

    def __call__(self, values: Tensor) -> Tensor:
        numbers = self.numbers(values)
        return numbers if self.reaches is None else numbers + self.signs * self.reaches(values)


def term_groups(bank: TermBank, keys: Sequence[Key]) -> list[TermGroup]:
    """A group for each run of ``keys`` of one family."""
    return [TermGroup(bank, list(run)) for _, run in groupby(keys, lambda key: family(bank.term(key)))]
