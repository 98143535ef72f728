"""What the user can say about a table where the file itself leaves doubt."""

from dataclasses import dataclass

from torchfuzzy.errors import FuzzyError, check_choice

TASKS = ("regression", "classification")


@dataclass(frozen=True)
class ReadSettings:
    """Each field that is left as ``None`` is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n\0'):
            raise FuzzyError(f"--separator takes one character, such as ';', or 'tab', not {self.separator!r}.")
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, ("point", "comma"))
        if self.dates is not None:
            check_choice("date order", self.dates, ("dmy", "mdy"))
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except LookupError:
                raise FuzzyError(
                    f"Unknown encoding {self.encoding!r}. Give a name such as utf-8, cp1251 or shift_jis."
                ) from None
