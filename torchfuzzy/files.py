"""The suffixes of model files, and writing a file so that a failure leaves the earlier one whole."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO
from uuid import uuid4

READ_SUFFIXES = (".json", ".fis", ".fll", ".fcl")
WRITTEN_SUFFIXES = (*READ_SUFFIXES, ".c", ".sql", ".onnx")


def _copy_access(source: Path, copy: Path) -> None:
    """Give ``copy`` the mode of ``source``, and its group and owner as far as this user may."""
    if hasattr(os, "chown"):
        status = source.stat()
        with suppress(OSError):
            os.chown(copy, -1, status.st_gid)
            os.chown(copy, status.st_uid, -1)
    shutil.copymode(source, copy)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Yield a UTF-8 text file that takes the place of ``path`` once the block ends without an error.

    As with ``open``, a symbolic link is followed, permissions stay, a read-only file is refused, and a pipe or a
    device is written to directly.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "w", encoding="utf-8", newline="") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if target.exists():
                _copy_access(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write each file by :func:`atomic_write`. None takes its place before all are written."""
    with ExitStack() as stack:
        for path, data in contents.items():
            file = stack.enter_context(atomic_write(path))
            file.buffer.write(data)
            file.flush()
