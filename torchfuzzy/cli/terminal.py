"""What the commands share in talking to the user. Results go to stdout, all else to stderr."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _abandon(stream: IO[str]) -> None:
    """Send a broken stream nowhere. Python would try its unwritten text again at exit, and complain."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def say(text: str, *, aside: bool = False) -> None:
    """Print ``text`` as it is, but for characters that would steer the terminal or that it lacks."""
    stream = sys.stderr if aside else sys.stdout
    if stream is None:  # closed before the program began
        return
    encoding = stream.encoding or "utf-8"
    try:
        print(_CONTROL.sub("?", text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        _abandon(stream)
        if not aside:
            raise OSError(error.errno, error.strerror, "standard output") from None


def note(text: str) -> None:
    """Print a remark that is no part of the result."""
    say(f"Note: {text}", aside=True)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on with the work when nobody reads its progress."""
        _abandon(self.file)
        self.quiet = True


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the fraction done. The bar appears on its first call."""
    columns = TextColumn(label), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=_Console(stderr=True), redirect_stdout=False)
    task = bar.add_task(label, total=1.0)

    def report(done: float) -> None:
        bar.start()
        bar.update(task, completed=done)

    try:
        yield report
        report(1.0)
    finally:
        if bar.live.is_started:
            bar.stop()
