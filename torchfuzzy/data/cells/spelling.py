"""What the spellings of one label have in common."""

import re
import unicodedata
from decimal import Decimal

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,3})?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # full-width forms; NFKC would also make m² and m2 one
TRUTHS = {"false": 0, "true": 1}


def tidy(cell: str) -> str:
    """A cell without its stray spaces."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def label_key(label: str, grouping: str = ",") -> str | Decimal:
    """A label's value if it is a number, else its text in one case and width. ``grouping`` marks thousands."""
    grouped = _MAYBE_THOUSANDS.fullmatch(label)
    if _NUMBER.fullmatch(label) and not (grouped and grouped[1] in grouping):
        return Decimal(label.replace(",", "."))
    return label.translate(_NARROW).casefold()


def category_key(label: str) -> str | Decimal:
    """What a category keeps in any type and letter case.

    >>> category_key(" TRUE") == category_key("1.0") != category_key("False")
    True
    """
    key = label_key(tidy(label))
    return Decimal(TRUTHS[key]) if isinstance(key, str) and key in TRUTHS else key
