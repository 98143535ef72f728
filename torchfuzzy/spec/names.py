"""How numbers and terms are put into words."""

import math
import re
from collections.abc import Container

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_BY_VALUE = re.compile(rf"about ({NUMBER})(?: \[\d+\])?")
_SCALES = {
    1: ("any",),
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very_low", "low", "high", "very_high"),
    5: ("very_low", "low", "medium", "high", "very_high"),
    6: ("very_low", "low", "fairly_low", "fairly_high", "high", "very_high"),
    7: ("very_low", "low", "fairly_low", "medium", "fairly_high", "high", "very_high"),
}


def ordered_names(count: int) -> tuple[str, ...]:
    """Plain names for ``count`` terms, from lowest to highest."""
    if count in (8, 9):
        return ("lowest", *_SCALES[count - 2], "highest")
    return _SCALES.get(count) or tuple(f"level_{rank}" for rank in range(1, count + 1))


def default_names(stem: str, count: int) -> list[str]:
    """``x0, x1, ...``; a single output is just ``y``."""
    return ["y"] if (stem, count) == ("y", 1) else [f"{stem}{index}" for index in range(count)]


def rounded(value: float, span: float) -> float:
    """``value`` with just the digits that resolve a ten-thousandth of ``span``."""
    return round(value, 4 - math.floor(math.log10(span))) + 0.0


def rounded_range(low: float, high: float) -> tuple[float, float]:
    """The narrowest range of :func:`rounded` numbers that holds ``low`` and ``high``."""
    span = high - low
    step = 10.0 ** (math.floor(math.log10(span)) - 4)
    first = rounded(low, span)
    last = rounded(high, span)
    return rounded(first - step * (first > low), span), rounded(last + step * (last < high), span)


def number_text(value: float) -> str:
    """The shortest text that reads back as ``value``."""
    return repr(value).removesuffix(".0")


def unused_name(stem: str, taken: Container[str]) -> str:
    """``stem``, with a counter if it is ``taken``."""
    name = stem
    count = 1
    while name in taken:
        count += 1
        name = f"{stem} [{count}]"
    return name


def value_name(value: float, span: float, taken: Container[str] = ()) -> str:
    """An unused name such as ``about 14.2``."""
    return unused_name(f"about {number_text(rounded(value, span))}", taken)


def named_value(name: str) -> float | None:
    """The number in a name such as ``about 14.2``, or ``None`` for any other name.

    Such a term belongs to no ordered scale: training moves it freely, and its name follows it.
    """
    match = _BY_VALUE.fullmatch(name)
    return float(match[1]) if match else None
