"""A pasted table, cut into cells."""

import re

from torchfuzzy.errors import FuzzyError
from torchfuzzy.limits import MAX_FILE_BYTES, check_limit
from torchfuzzy.spec.rules import QUOTED, unquoted

_COMMENT = re.compile(rf"({QUOTED})|(?:^|\s)# .*")
_WORD = re.compile(rf"{QUOTED}|[^\s|]+")
_RULING = re.compile(r"(?=.*(?:--|==|:-|-:))[-=+|:\s]+")
_SHORT_RULING = re.compile(r"[-|\s]+")


def words(line: str) -> list[str]:
    """The cells of a line, between spaces or bars. A cell that holds either is in double quotes."""
    return [_cell(word) for word in _WORD.findall(line)]


def _cell(text: str) -> str:
    """A cell without its quotes, or Markdown's bold and code marks."""
    text = text.strip()
    if re.fullmatch(QUOTED, text):
        return unquoted(text)
    marked = re.fullmatch(r"(\*\*|`)(.+)\1", text)
    return marked[2] if marked else text


def _split(line: str, separator: str) -> list[str]:
    cells = [""]
    for piece in re.findall(rf'{QUOTED}|[^"|\t;,]+|.', line):
        if piece == separator:
            cells.append("")
        else:
            cells[-1] += piece
    return list(map(_cell, cells))


def _markdown(lines: list[str], height: int) -> list[list[str]]:
    lines = [line.strip() for line in lines]
    if len(lines) > height and _SHORT_RULING.fullmatch(lines[1]):
        del lines[1]
    if all(line.startswith("|") for line in lines):
        lines = [line[1:].removesuffix("|") for line in lines]
    return [_split(line, "|") for line in lines]


def cells_of(text: str, height: int, width: int) -> list[list[str]]:
    """The rows of cells in ``text``, which should hold ``height`` by ``width`` of them, and perhaps their labels."""
    check_limit(len(text), MAX_FILE_BYTES, "characters in a table")
    lines = [_COMMENT.sub(r"\1", line) for line in text.removeprefix("\ufeff").splitlines()]
    lines = [line for line in lines if not _RULING.fullmatch(line)]
    filled = [line for line in lines if line.strip()]
    if not filled:
        raise FuzzyError("The table is empty.")
    bare = "\n".join(re.sub(QUOTED, "_", line).strip() for line in filled)
    if "|" in bare:
        rows = _markdown(filled, height)
        # A bar may also just set the labels off from cells that have spaces between them.
        is_cut = max(map(len, rows)) > 2 or all(len(words(line)) <= 2 for line in filled[1:])
        return rows if is_cut or (len(rows[-1]) == width and len(words(filled[-1])) != width + 1) else _spaced(filled)
    if "\t" in bare:
        # A spreadsheet's blank row is a line of tabs.
        return [_split(line, "\t") for line in lines if line.strip() or line.count("\t") >= max(1, width - 1)]
    if width > 2 and not re.search(";.", bare):
        # MATLAB ends each row with a semicolon.
        filled = [line.rstrip().removesuffix(";") for line in filled]
        bare = bare.replace(";", "")
    for separator in ";,":
        if separator in bare:
            return [_split(line, separator) for line in filled]
    return _spaced(filled)


def _spaced(lines: list[str]) -> list[list[str]]:
    return list(map(words, lines))
