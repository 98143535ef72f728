"""The library's own error, and help in wording it."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches


class FuzzyError(ValueError):
    """Bad input. The message names the cause and the fix."""


def shown(text: str) -> str:
    """``text`` in quotes, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")


def suggest(name: str, options: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest of ``options`` or lists the first few."""
    known = list(options)
    folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold()[:100], folded, n=1):
        return f" Did you mean {folded[nearest[0]]!r}?"
    listed = ", ".join(map(repr, known[:12])) + (", ..." if len(known) > 12 else "")
    return f" Choose from {listed}." if known else ""


def alternatives(words: Sequence[str]) -> str:
    """``a, b or c``."""
    return f"{', '.join(words[:-1])} or {words[-1]}"


def check_choice(what: str, value: str, options: Collection[str]) -> None:
    """Refuse a ``value`` that is not one of ``options``."""
    if not isinstance(value, str) or value not in options:
        raise FuzzyError(f"Unknown {what} {value!r}.{suggest(str(value), options)}")
