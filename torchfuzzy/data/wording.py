"""Counts and lists in messages, and the class of warnings about a table."""

from collections.abc import Sequence


class TableWarning(UserWarning):
    """A table holds what the model never saw: an unknown category, or a gap."""


def counted(count: int, noun: str) -> str:
    """Such as ``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[object], most: int = 20) -> str:
    """The first few ``items``, and how many more there are."""
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")
