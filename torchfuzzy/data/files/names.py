"""Matching the names that people type with the names in a header."""

import re
import unicodedata
from collections.abc import Sequence

from torchfuzzy.errors import FuzzyError, suggest

_PANDAS_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?")


def tidy_name(cell: str) -> str:
    """A header cell without stray spaces. It is empty for a column that has no name of its own."""
    name = " ".join(unicodedata.normalize("NFC", cell).split())
    return "" if _PANDAS_INDEX.fullmatch(name) else name


def name_key(name: str) -> str:
    """What two spellings of one name share.

    >>> name_key(" House Age ") == name_key("house_age")
    True
    """
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find_column(name: str, names: Sequence[str]) -> int:
    """The position of ``name`` among ``names``. The exact spelling wins over any other."""
    found = [at for at, other in enumerate(names) if other and other == tidy_name(name)]
    found = found or [at for at, other in enumerate(names) if other and name_key(other) == name_key(name)]
    if len(found) > 1:
        raise FuzzyError(f"Columns {found[0] + 1} and {found[1] + 1} are both called {name!r}. Rename one.")
    if found:
        return found[0]
    message = f"The table has no column {name!r}.{suggest(name, [other[:80] for other in names if other])}"
    if len(names) == 1:
        message += "\nIt reads as one column. If it has more, name their separator with --separator."
    elif not name.isascii() and not all(map(str.isascii, names)):
        message += "\nIf its letters come out wrong, name the file's encoding with --encoding."
    raise FuzzyError(message)
