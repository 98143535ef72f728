"""Dates in text. pandas parses them, by explicit formats so that it never guesses the order of day and month.

Each function works on a whole column of text.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_CLEAR = ("%Y-%m-%d", *(f"{day}-{year}" for day in ("%d-%b", "%d-%B", "%b-%d", "%B-%d") for year in ("%Y", "%y")))
_FORMATS = {"dmy": ("%d-%m-%Y", "%d-%m-%y", *_CLEAR), "mdy": ("%m-%d-%Y", "%m-%d-%y", *_CLEAR)}
# Only cells of these shapes reach pandas, which spares it columns of codes and phone numbers.
_DAY_SHAPES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/]\d\d?[-/]\d+",
    r"\d\d?\. ?\d\d?\. ?\d{4}",
    r"\d\d\.\d\d\.\d\d",  # all six digits, unlike a version such as 1.2.10
    r"\d\d?[a-z]*\W+[a-z]{3,9}\W+\d+",
    r"[a-z]{3,9}\W+\d\d?[a-z]*\W+\d+",
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_ZONE = r"z|utc|[-+][\d:]+"
_TIME = rf"\d\d?:[\d:.]+ ?(?:[ap]m)? ?(?:{_ZONE})?"
_CELL = rf"^(?:{_WEEKDAY})?(?P<day>{'|'.join(_DAY_SHAPES)})(?:(?:t|,? +)(?P<time>{_TIME}))?$"
_SPELLINGS = ((r"(\d)(st|nd|rd|th)\b", r"\1"), (r"\bsept\b", "sep"), ("[-/., ]+", "-"))


def _days(text: pa.ChunkedArray, order: str) -> np.ndarray:
    """The days that cells with no time name, with NaT where no format fits."""
    encoded = text.combine_chunks().dictionary_encode(null_encoding="encode")
    distinct = encoded.dictionary
    for pattern, replacement in _SPELLINGS:
        distinct = pc.replace_substring_regex(distinct, pattern, replacement)
    cells = distinct.to_numpy(zero_copy_only=False)
    days = np.full(len(cells), "NaT", dtype="datetime64[us]")
    for form in _FORMATS[order]:
        unread = np.isnat(days)
        days[unread] = pd.to_datetime(cells[unread], format=form, errors="coerce")
    return days[encoded.indices.to_numpy()]


def _times(text: pa.ChunkedArray) -> np.ndarray:
    """The time since midnight in UTC. An empty cell is midnight."""
    places, times = pd.factorize(text.fill_null("").to_numpy())
    moments = [f"1970-01-01 {time.upper()}" for time in times]
    parsed = pd.to_datetime(moments, format="mixed", utc=True, errors="coerce")
    return (parsed.to_numpy("datetime64[us]") - np.datetime64("1970-01-01"))[places]


def _part(text: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """The ``"day"`` or ``"time"`` of each cell, or null if the cell is not shaped like a date."""
    return pc.struct_field(pc.extract_regex(pc.utf8_lower(text), _CELL), name)


def _both_orders(text: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    days = _part(text, "day")
    return _days(days, "dmy"), _days(days, "mdy")


def are_dates(text: pa.ChunkedArray) -> bool:
    """Whether at least half of the cells that are not null are dates, in either order."""
    text = text.drop_null()
    day_first, month_first = _both_orders(text)
    found = ~np.isnat(day_first) | ~np.isnat(month_first)
    return bool(len(text) and 2 * found.sum() >= len(text))


def order_shown(text: pa.ChunkedArray) -> str | None:
    """``"dmy"`` or ``"mdy"``, whichever reads more cells, or ``None``."""
    day_first, month_first = _both_orders(text)
    lead = np.isnat(month_first).sum() - np.isnat(day_first).sum()
    if not lead:
        return None
    return "dmy" if lead > 0 else "mdy"


def need_order(text: pa.ChunkedArray) -> np.ndarray:
    """Which cells mean something else with the day first than with the month first."""
    day_first, month_first = _both_orders(text)
    return (day_first != month_first) & ~(np.isnat(day_first) & np.isnat(month_first))


def local_moments(text: pa.ChunkedArray, order: str) -> np.ndarray:
    """Each date and time as it is written, whatever its time zone. What is no date gives NaT."""
    clock = pc.replace_substring_regex(_part(text, "time"), rf" ?(?:{_ZONE})$", "")
    return _days(_part(text, "day"), order) + _times(clock)


def decimal_years(text: pa.ChunkedArray, order: str) -> np.ndarray:
    """Each date as its year plus the share of that year that has passed. What is no date gives NaN.

    >>> decimal_years(pa.chunked_array([["2011-01-01", "2 Jul 2011 12:00", "31/2/2011"]]), "dmy").tolist()
    [2011.0, 2011.5, nan]
    """
    moments = _days(_part(text, "day"), order) + _times(_part(text, "time"))
    years = moments.astype("datetime64[Y]")
    start = years.astype(moments.dtype)
    end = (years + np.timedelta64(1, "Y")).astype(moments.dtype)
    return 1970 + years.astype(np.int64) + (moments - start) / (end - start)
