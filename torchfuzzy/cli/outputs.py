"""The files that commands write: what is refused before any work, and what a failed write says."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchfuzzy.errors import FuzzyError, alternatives, check_choice
from torchfuzzy.files import WRITTEN_SUFFIXES

_OPTIONS = {
    ".fis": ("fill", "fallback", "dialect"),
    ".fll": ("fill", "fallback", "resolution"),
    ".fcl": ("fill", "fallback"),
    ".sql": ("table", "dialect", "keep"),
}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_output(out: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of the inputs."""
    target = out.resolve()
    if target.exists():
        if any(path.exists() and target.samefile(path) for path in inputs):
            raise FuzzyError(f"Writing {out} would overwrite an input. Choose another name.")
        if not target.is_file():
            raise FuzzyError(f"Cannot write {out}: it is a folder or a device. Give a file name.")
    if not target.parent.is_dir():
        raise FuzzyError(f"Cannot write {out}: its folder does not exist.")
    if not os.access(target.parent, os.W_OK | os.X_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise FuzzyError(f"Cannot write {out}: permission denied.")


def check_text_output(out: Path) -> None:
    """Refuse a name that promises another format than CSV or TSV."""
    if out.suffix.lower() in (*WRITTEN_SUFFIXES, ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"):
        raise FuzzyError(f"--out {out}: predictions are written as text, so end the name with .csv or .tsv.")


def writer_options(out: Path, *, no_fill: bool, no_fallback: bool, **given: Any) -> dict[str, Any]:
    """The options of ``save`` for these flags. Refuses an unknown format, and a flag that it has no use for."""
    suffix = out.suffix.lower()
    if suffix not in WRITTEN_SUFFIXES:
        endings = alternatives(WRITTEN_SUFFIXES)
        raise FuzzyError(f"Cannot write {out}: the suffix picks the format, so end the name with {endings}.")
    if given["dialect"] is not None and suffix == ".fis":
        check_choice("dialect", given["dialect"], ("matlab", "octave", "fuzzylite"))
    options: dict[str, Any] = {name: False for name, off in (("fill", no_fill), ("fallback", no_fallback)) if off}
    options |= {name: value for name, value in given.items() if value}
    for name, value in options.items():
        if name not in _OPTIONS.get(suffix, ()):
            raise FuzzyError(f"--{'no-' * (value is False)}{name} does not apply to a {suffix} file. Leave it out.")
    _check_shipping(out, options)
    return options


def _check_shipping(out: Path, options: dict[str, Any]) -> None:
    """Refuse now what the writer of C, SQL or ONNX would refuse after a long fit."""
    match out.suffix.lower():
        case ".c":
            from torchfuzzy.deploy.c import header_of

            check_output(header_of(out))
        case ".sql":
            from torchfuzzy.deploy.sql import check_options

            check_options(**options)
        case ".onnx":
            from torchfuzzy.deploy.onnx import check_installed

            check_installed()


@contextmanager
def writing(out: Path) -> Iterator[None]:
    """Name ``out`` when the disk has no room for it. The system's own error names no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise FuzzyError(f"Cannot write {out}: {error.strerror}. No file was changed.") from None
