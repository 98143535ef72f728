"""Ending a command on a signal, in a way that lets it delete its unfinished files."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torchfuzzy.cli.terminal import say

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """Unwind on an interrupt, a ``kill`` or a hang-up, and exit as a shell does: with 128 plus the signal's number."""
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # Only the main thread gets signals, and one that the caller ignores, as `nohup` does, stays ignored.
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    earlier = {n: signal.signal(n, unwind) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    try:
        yield
    except BaseException as error:
        # A library that is interrupted, above all while it loads, may raise an error of its own instead.
        finished = isinstance(error, SystemExit) and not error.code
        if finished or not received:
            raise
        say(f"Stopped by {signal.Signals(received[0]).name}. No file is left half written.", aside=True)
        sys.exit(128 + received[0])
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
