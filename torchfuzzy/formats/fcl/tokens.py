"""The words of an FCL file, each with its line, and without the comments."""

import re
from collections.abc import Iterator, Mapping

from torchfuzzy.errors import shown
from torchfuzzy.formats.reading import Entry, LineError, at, error_at, lines, look_up, number
from torchfuzzy.limits import check_size

_TOKEN = re.compile(r":=|\.\.|(?:\d++(?:\.(?!\.)\d*+)?+|\.\d++)(?:[eE][-+]?\d++)?+(?!\w)|\w++|\S")
_OPENING = re.compile(r"\(\*|/\*|//")
_CLOSING = {"(*": "*)", "/*": "*/"}
_END = r"([-+]?\d++(?:\.\d++)?+(?:e[-+]?\d++)?+)"
_RANGE_COMMENT = re.compile(rf"\s*+RANGE\s*+\(\s*+{_END}\s*+\.\.\s*+{_END}\s*+\)\s*+\*\)", re.IGNORECASE)


class _Comments:
    """Takes the comments out of each line in turn. ``ranges`` keeps, by line, those like ``(* RANGE(0 .. 9) *)``."""

    def __init__(self) -> None:
        self.line = 0
        self.open: Entry | None = None
        self.ranges: dict[int, tuple[float, float]] = {}

    def remove(self, text: str) -> str:
        self.line += 1
        kept = []
        place = 0
        while True:
            if self.open:
                end = text.find(_CLOSING[self.open.text], place)
                if end < 0:
                    break
                self.open = None
                place = end + 2
            opening = _OPENING.search(text, place)
            kept.append(text[place : opening.start() if opening else None])
            if not opening or opening[0] == "//":
                break
            self.open = Entry(self.line, opening[0])
            place = opening.end()
            if ends := _RANGE_COMMENT.match(text, place):
                self.ranges[self.line] = (float(ends[1]), float(ends[2]))
        return " ".join(kept)


def is_name(text: str) -> bool:
    """Whether a token may name something."""
    return text[:1].isalpha() or text[:1] == "_"


class Tokens:
    """A cursor on the file.

    Attributes:
        text: The next token, which is empty at the end of the file.
        word: The same in upper case.
        line: Its line.
        ranges: The ranges that comments give, by line.
    """

    def __init__(self, text: str) -> None:
        comments = _Comments()
        entries = lines(text, comments.remove)
        if comments.open:
            raise error_at(comments.open.line, f"The comment is never closed. Add {_CLOSING[comments.open.text]!r}.")
        _check_counts(entries)
        self.ranges = comments.ranges
        self._rest: Iterator[tuple[int, str]] = (
            (line, token[0]) for line, content in entries for token in _TOKEN.finditer(content)
        )
        self.line = self._line_before = 1
        self.text = self.word = ""
        self.take()

    def take(self) -> str:
        """Move on, and give the token that was passed."""
        passed = self.text
        self._line_before = self.line
        self.line, self.text = next(self._rest, (self.line, ""))
        self.word = self.text.upper()
        return passed

    def accept(self, word: str) -> bool:
        """Pass ``word``, if it comes next."""
        return self.word == word and bool(self.take())

    def expect(self, *words: str) -> None:
        """Pass each of ``words``."""
        for word in words:
            if not self.accept(word):
                raise self.unexpected(repr(word), self._line_before if word == ";" else None)

    def unexpected(self, wanted: str, line: int | None = None) -> LineError:
        """The error for a token that is not ``wanted``."""
        if not self.text:
            return error_at(self.line, f"The file ends where {wanted} should follow. It may be cut short.")
        hint = " A decimal mark is a point, and spaces separate a shape's numbers." * (self.text == ",")
        return error_at(line or self.line, f"Expected {wanted}, not {shown(self.text)}.{hint}")

    def name(self, what: str) -> str:
        """Pass a name."""
        if not is_name(self.text):
            raise self.unexpected(what)
        return self.take()

    def number(self) -> float:
        """Pass a number and its sign."""
        sign = self.take() if self.text in ("+", "-") else ""
        if not self.text.lstrip(".")[:1].isdigit() and self.word not in ("NAN", "INF"):
            raise self.unexpected("a number")
        with at(self.line):
            return number(sign + self.take())

    def setting(self, what: str, table: Mapping[str, str]) -> Entry:
        """Pass the rest of a line like ``AND : MIN;``, and give its choice."""
        if not self.accept(":="):
            self.expect(":")
        chosen = Entry(self.line, self.name(f"the {what}").upper())
        with at(chosen.line):
            look_up(what, chosen.text, table)
        self.expect(";")
        return chosen


def _check_counts(entries: list[Entry]) -> None:
    """Refuse a file past the limits before any of it is parsed."""
    text = "\n".join(content for _, content in entries).upper()

    def count(word: str) -> int:
        return sum(1 for _ in re.finditer(rf"{word}\b(?<!\w{word})", text))

    with at(entries[-1].line):
        check_size(rules=count("RULE"), terms=count("TERM"), conditions=count("IS"))
