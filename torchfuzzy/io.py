"""Saving and loading models."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import torch

from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.files import atomic_write
from torchfuzzy.formats import fis, fll, model_file, printed
from torchfuzzy.limits import MAX_FILE_BYTES, MAX_JSON_VALUES, check_limit
from torchfuzzy.nn import Mamdani

_SUFFIXES = (".json", ".fis", ".fll")
# A few names have too few letters to tell one code page from another, so only the commonest is offered.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in _SUFFIXES:
        raise FuzzyError(f"{path} is not the name of a model file, which ends with .json, .fis or .fll.")
    return path.suffix.lower()


def save(model: Mamdani, path: str | os.PathLike[str], **options: Any) -> None:
    """Write ``model``'s terms and active rules. A failure leaves an earlier file whole.

    The suffix chooses the format: ``.json``, MATLAB's ``.fis`` or fuzzylite's ``.fll``. ``options`` go to the
    writer of the last two.
    """
    if not isinstance(model, Mamdani):
        raise FuzzyError(f"save takes a Mamdani, not {type(model).__name__}. An estimator's is its .model_.")
    suffix = _suffix(Path(path))
    dumps: Callable[..., str] = {".json": model_file, ".fis": fis, ".fll": fll}[suffix].dumps
    known = [] if suffix == ".json" else list(signature(dumps).parameters)[1:]
    for option in options:
        if option not in known:
            raise FuzzyError(f"A {suffix} file has no option {option!r}.{suggest(option, known)}")
    if suffix == ".json":
        text = dumps(model.system, "float64" if model.dtype == torch.float64 else "float32")
    else:
        text = dumps(model.system, **options)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise FuzzyError(f"The model is over the file limit of {MAX_FILE_BYTES >> 20} MB. Save its state_dict.")
    with atomic_write(path) as file:
        file.write(text)


def from_text(text: str) -> Mamdani:
    """Build a float64 model from what ``str(model)`` prints, edited or not. ``#`` starts a comment.

    >>> model = from_text('''
    ...     conjunction: product, defuzzifier: center_average
    ...     input heat in [0, 40]
    ...       hot: Triangle(0, 40, 40)
    ...     output fan in [0, 9]
    ...     if heat is hot then fan is 9
    ...     otherwise fan is 1  # always fires
    ... ''')
    >>> round(model(torch.tensor([40.0])).item(), 3)
    5.0
    """
    if not isinstance(text, str):
        raise FuzzyError(f"from_text takes the text of a printed model, not {type(text).__name__}.")
    return Mamdani.from_system(printed.loads(text), dtype=torch.float64)


def _decode(data: bytes) -> str:
    """A byte that fits no encoding is replaced, so that the reader can name its line if it matters."""
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    return data.decode(encoding or "utf-8", errors="replace")


def load(path: str | os.PathLike[str], exact: bool = False) -> Mamdani:
    """Read a ``.json`` model, a MATLAB ``.fis`` or a fuzzylite ``.fll``. Nothing in the file is run as code.

    An imported model is float64, and samples its outputs as its home tool does. With ``exact``, it integrates
    them exactly instead.
    """
    path = Path(path)
    suffix = _suffix(path)
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FuzzyError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    try:
        if suffix == ".json":
            check_limit(data.count(b","), MAX_JSON_VALUES, "values in it")
            system, dtype = model_file.loads(data.decode(json.detect_encoding(data)))
        else:
            system = (fis if suffix == ".fis" else fll).loads(_decode(data))
            dtype = "float64"
        if exact:
            outputs = (replace(output, resolution=None, sampling="midpoints", cutoff=0.0) for output in system.outputs)
            system = replace(system, outputs=tuple(outputs))
        return Mamdani.from_system(system, dtype=getattr(torch, dtype))
    except (FuzzyError, UnicodeDecodeError) as error:
        raise FuzzyError(f"Cannot load {path}. {error}") from None
