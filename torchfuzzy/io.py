"""Saving and loading models."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from torchfuzzy.errors import FuzzyError, alternatives, suggest
from torchfuzzy.files import READ_SUFFIXES, WRITTEN_SUFFIXES, write_together
from torchfuzzy.formats import fcl, fis, fll, model_file, printed
from torchfuzzy.limits import MAX_FILE_BYTES, MAX_JSON_VALUES, check_limit
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import System
from torchfuzzy.spec.operators import FIRST_MAXIMUM

if TYPE_CHECKING:
    from torchfuzzy.deploy.native import Compiled

_READERS = {".fis": fis.loads, ".fll": fll.loads, ".fcl": fcl.loads}
_WRITERS = {
    ".fis": "formats.fis",
    ".fll": "formats.fll",
    ".fcl": "formats.fcl",
    ".c": "deploy.c",
    ".sql": "deploy.sql",
    ".onnx": "deploy.onnx",
}
"""The module whose ``dumps`` writes each. Some load large libraries, so none is imported before it is needed."""
# A few names have too few letters to tell one code page from another, so only the commonest is offered.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def _suffix(path: Path, known: Sequence[str]) -> str:
    if path.suffix.lower() not in known:
        raise FuzzyError(f"{path} is not the name of a model file, which ends with {alternatives(known)}.")
    return path.suffix.lower()


def _system(model: Mamdani, call: str) -> System:
    if not isinstance(model, Mamdani):
        raise FuzzyError(f"{call} takes a Mamdani, not {type(model).__name__}. An estimator's is its .model_.")
    return model.system


def _precision(model: Mamdani) -> str:
    return "float64" if model.dtype == torch.float64 else "float32"


def save(model: Mamdani, path: str | os.PathLike[str], **options: Any) -> None:
    """Write ``model``'s terms and active rules. A failure leaves an earlier file whole.

    The suffix chooses the format, and ``options`` go to its writer:

    | Suffix | Format | Options |
    |---|---|---|
    | ``.json`` | The model file | |
    | ``.fis``, ``.fll``, ``.fcl`` | MATLAB, fuzzylite, IEC 61131-7 | See ``docs/export.md`` |
    | ``.c`` | C99, with a header beside it | ``name``, ``dtype`` |
    | ``.sql`` | One ``SELECT`` | ``table``, ``dialect``, ``keep`` |
    | ``.onnx`` | A graph with named inputs | |
    """
    system = _system(model, "save")
    path = Path(path)
    suffix = _suffix(path, WRITTEN_SUFFIXES)
    dumps: Callable[..., Any] = (
        import_module(f"torchfuzzy.{_WRITERS[suffix]}").dumps if suffix in _WRITERS else model_file.dumps
    )
    known = (
        [] if suffix == ".json" else [name for name in signature(dumps).parameters if name not in ("system", "path")]
    )
    for option in options:
        if option not in known:
            raise FuzzyError(f"A {suffix} file has no option {option!r}.{suggest(option, known)}")
    if suffix == ".c":
        files = dumps(system, path, **options)
    else:
        files = {path: dumps(system, _precision(model)) if suffix == ".json" else dumps(system, **options)}
    contents = {place: text.encode() if isinstance(text, str) else text for place, text in files.items()}
    if len(contents[path]) > MAX_FILE_BYTES:
        raise FuzzyError(f"The model is over the file limit of {MAX_FILE_BYTES >> 20} MB. Save its state_dict.")
    write_together(contents)


def compile(model: Mamdani, dtype: str | None = None) -> Compiled:
    """``model`` as it is now, as a native function for one row or a batch. It has no gradients.

    It is the C that :func:`save` writes, built by the system's compiler and kept in a cache.

    Args:
        model: Any model.
        dtype: ``"float32"`` or ``"float64"``. By default it is the model's.

    >>> model = from_text("y starts at 1\\nif x is high then add 4\\nx: low 0, high 10")
    >>> compile(model)([2.5])
    [2.0]
    """
    from torchfuzzy.deploy.native import Compiled

    return Compiled(_system(model, "compile"), dtype or _precision(model))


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
    """Read a ``.json`` model, a MATLAB ``.fis``, a fuzzylite ``.fll`` or an ``.fcl``. Nothing in it is run as code.

    An imported model is float64, and samples its outputs as its home tool does. With ``exact``, it integrates
    them exactly instead.
    """
    path = Path(path)
    suffix = _suffix(path, READ_SUFFIXES)
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FuzzyError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    try:
        if suffix == ".json":
            check_limit(data.count(b","), MAX_JSON_VALUES, "values in it")
            system, dtype = model_file.loads(data.decode(json.detect_encoding(data)))
        else:
            system = _READERS[suffix](_decode(data))
            dtype = "float64"
        if exact:
            outputs = (replace(output, resolution=None, sampling="midpoints", cutoff=0.0) for output in system.outputs)
            system = replace(system, outputs=tuple(outputs)).with_defuzzifier(FIRST_MAXIMUM, "mean_of_maximum")
        return Mamdani.from_system(system, dtype=getattr(torch, dtype))
    except (FuzzyError, UnicodeDecodeError) as error:
        raise FuzzyError(f"Cannot load {path}. {error}") from None
