"""The ways to write a number. Each function works on a whole column of text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

UNIT = r"[A-Z]{0,2}\p{Sc}|%"
_GROUPING = {"point": r"[, '’]", "comma": r"[. '’]"}


def _grammar(mark: str, grouping: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|[1-9]\d?(?:{grouping}\d\d)+{grouping}\d{{3}})"
    return rf"^[-+]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?$"


NUMBER = {"point": _grammar(r"\.", _GROUPING["point"]), "comma": _grammar(",", _GROUPING["comma"])}
EITHER = "|".join(NUMBER.values())


def matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells match ``pattern``. A null does not."""
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy()


def plain(text: pa.ChunkedArray) -> np.ndarray | None:
    """The values of a column written as programs write it, else ``None``."""
    try:
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def bare(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """``text`` without its currency or percent sign, and with an accountant's ``(5)`` or ``5-`` as ``-5``."""
    text = pc.utf8_trim(pc.utf8_normalize(text, "NFKC"), '"')
    for pattern, replacement in (
        ("[−–]", "-"),
        (rf"^([-+(]?) *(?:{UNIT}) *(.*)$", r"\1\2"),
        (rf" *(?:{UNIT})(\)?)$", r"\1"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.+)-$", r"-\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def convert(text: pa.ChunkedArray, mark: str) -> np.ndarray:
    """The values of cells that all match ``NUMBER[mark]``, each the nearest float to its digits."""
    digits = pc.replace_substring(pc.replace_substring_regex(text, _GROUPING[mark], ""), ",", ".")
    return pc.cast(digits, pa.float64()).to_numpy()
