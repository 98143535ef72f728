"""Lines, numbers and terms, as the readers of ``.fis``, FLL and FCL need them."""

import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from torchfuzzy.errors import FuzzyError, shown, suggest
from torchfuzzy.formats.dialects import Shape
from torchfuzzy.limits import MAX_LINE_LENGTH, MAX_LINES, check_limit
from torchfuzzy.spec.terms import Term, make_term

# Where a width is only ever squared or taken without its sign. Training in MATLAB leaves some negative.
_UNSIGNED = {"Gaussian": (1,), "GaussianProduct": (1, 3), "Bell": (1,), "Spike": (1,)}
_TIGHT_COMMA = re.compile(r"(?<![\d.])\d++,\d++(?!\.)")


class LineError(FuzzyError):
    """An error whose message already names its line."""


def error_at(line: int, message: str) -> LineError:
    """The error to raise for a line."""
    return LineError(f"Line {line}: {message}")


@contextmanager
def at(line: int) -> Iterator[None]:
    """Give ``line`` to any error that has none."""
    try:
        yield
    except LineError:
        raise
    except FuzzyError as error:
        raise error_at(line, str(error)) from None


class Entry(NamedTuple):
    """Some text, and the line that it came from."""

    line: int
    text: str

    def read[T](self, convert: Callable[[str], T]) -> T:
        """The converted text. An error names the line."""
        with at(self.line):
            return convert(self.text)

    def choice[T](self, what: str, table: Mapping[str, T]) -> T:
        """What the text stands for in ``table``."""
        return self.read(lambda word: look_up(what, word, table))


def lines(text: str, uncomment: Callable[[str], str]) -> list[Entry]:
    """The lines that hold more than comments and spaces, with each accent joined to its letter."""
    found = []
    for count, line in enumerate(io.StringIO(text.lstrip("\ufeff").rstrip("\x1a"), newline=None), start=1):
        if count > MAX_LINES or len(line) > MAX_LINE_LENGTH:
            with at(count):
                check_limit(count, MAX_LINES, "lines")
                check_limit(len(line.rstrip("\n")), MAX_LINE_LENGTH, "characters in a line")
        if kept := uncomment(line).strip():
            found.append(Entry(count, unicodedata.normalize("NFC", kept)))
    if not found:
        raise error_at(1, "The file is empty.")
    return found


def look_up[T](what: str, word: str, table: Mapping[str, T]) -> T:
    """``table[word]``, in any letter case."""
    if word in table:
        return table[word]
    for key, value in table.items():
        if key.lower() == word.lower():
            return value
    raise FuzzyError(f"Unknown {what} {shown(word)}.{suggest(word, table)}")


def number(word: str) -> float:
    """One number, which may be ``nan`` or ``inf``."""
    try:
        return float(word.replace("_", "?"))
    except ValueError:
        raise FuzzyError(f"Expected a number, not {shown(word)}.") from None


def whole(word: str) -> int:
    """A count."""
    value = number(word)
    if value < 0 or not value.is_integer():
        raise FuzzyError(f"Expected a whole number, not {shown(word)}.")
    return int(value)


def numbers(text: str, needed: float = math.inf) -> list[float]:
    """Numbers between spaces or commas.

    A comma between two whole numbers may be a decimal mark. It is refused where other numbers have a space
    between them, or where there would be more numbers than ``needed``.
    """
    words = text.replace(",", " ").split()
    comma = _TIGHT_COMMA.search(text)
    if comma and (len(text.split()) > 1 or len(words) > needed):
        raise FuzzyError(
            f"{shown(comma[0])} looks like a number with a decimal comma. Write {shown(comma[0].replace(',', '.'))}, "
            "or put a space between two numbers."
        )
    return [number(word) for word in words]


def parameters(text: str, shape: Shape) -> list[float]:
    """The numbers of a term of this shape."""
    return numbers(text, len(shape.order) if shape.order else math.inf)


def interval(text: str) -> tuple[float, float]:
    """The two ends of a range."""
    ends = numbers(text, 2)
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise FuzzyError(f"A range is two numbers, the lower first, not {shown(text)}.")
    return ends[0], ends[1]


def flag(word: str) -> bool:
    """A switch."""
    return look_up("switch", word, {"true": True, "false": False, "1": True, "0": False})


def read_term(shape: Shape, written: Sequence[float], inputs: int, *, fuzzylite: bool, height: float = 1) -> Term | str:
    """A term, or the reason why a well-formed one cannot be represented.

    A surplus number is a height to fuzzylite, which must be ``height``, and nothing to MATLAB.
    """
    name = shape.name
    count = len(written)
    if name == "Linear":
        values = [*written, 0.0] if fuzzylite and count == inputs else list(written)
        if len(values) != inputs + 1:
            raise FuzzyError(f"A linear term needs {inputs} coefficients and a constant, not {count} numbers.")
        return make_term(name, values)
    order = shape.order or range(count - count % 2)
    if count < len(order) or (fuzzylite and count > len(order) + 1):
        raise FuzzyError(f"{name} needs {len(order)} parameter{'s' * (len(order) > 1)}, not {count}.")
    own_height = written[-1] if count > len(order) else 1
    if fuzzylite and name != "Constant" and own_height != height:
        return f"has a height of {own_height:g}, and only {height:g} is supported"
    values = [written[index] for index in order]
    for index in _UNSIGNED.get(name, ()):
        values[index] = abs(values[index])
    if name == "Binary" and not math.isnan(values[1]):
        values[1] = 1.0 if values[1] > values[0] else -1.0
    elif name in ("Triangle", "Trapezoid") and values[0] == -math.inf:
        return _edge(values[-1], values[-2], -1.0)
    elif name in ("Triangle", "Trapezoid") and values[-1] == math.inf:
        return _edge(values[0], values[1], 1.0)
    elif name in ("SShape", "ZShape") and not fuzzylite and values[0] >= values[1]:
        return make_term("Binary", [values[0] / 2 + values[1] / 2, 1.0 if name == "SShape" else -1.0])
    return make_term(name, values)


def _edge(foot: float, top: float, direction: float) -> Term:
    """The one side of a polygon whose other foot is at infinity."""
    return make_term("Binary", [top, direction]) if foot == top else make_term("Ramp", [foot, top])
