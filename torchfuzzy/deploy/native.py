"""A model's C, built with the system's compiler and called from Python."""

import ctypes
import hashlib
import os
import shlex
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import platformdirs
import torch

from torchfuzzy.data import encoding, frames
from torchfuzzy.deploy import c
from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import System

_FLAGS = ["-std=c99", "-O3", "-shared", "-fPIC", "-fno-math-errno", "-fno-trapping-math", "-fno-signed-zeros"]
_GCC_FLAGS = [
    "-fno-semantic-interposition",
    "-funroll-loops",
    "-fno-thread-jumps",
    "-fno-tree-pre",
    "--param=max-completely-peel-times=64",
    "--param=max-completely-peeled-insns=40000",
    "--param=max-peel-branches=1000",
]
"""They keep a row's code free of loops and branches, so that the loop over rows can be vectorised."""

_NATIVE_FLAGS = ["-march=native", "-mcpu=native"]
"""The first that the compiler takes tunes the code to this processor."""

_SMALL = 600
"""Up to this many conditions and conclusions, a model with no long loops is unrolled into the loop over rows."""

_NUMBERS_AT_ONCE = 2**17
_TRIAL_ROWS = 512
_SECONDS_FOR_A_THREAD = 1e-4
"""A batch is split only into parts that take about this long, or longer."""

_CALLERS = """
{inlined} void batch(const {real} *restrict rows, long long count, {real} *restrict results)
{{
    for (long long row = 0; row < count; row++) {{
        model(rows + row * MODEL_INPUTS, results + row * MODEL_OUTPUTS);
    }}
}}
"""


@cache
def _compiler(chosen: str, search_path: str) -> tuple[list[str], str]:
    """The compiler's command, and its macros, which tell one compiler and one processor from another."""
    candidates = [shlex.split(chosen)] if chosen.strip() else [["cc"], ["gcc"], ["clang"]]
    for command in (command for command in candidates if shutil.which(command[0], path=search_path)):
        for tuning in (*([flag] for flag in _NATIVE_FLAGS), []):
            probe = [*command, *tuning, "-dM", "-E", "-x", "c", os.devnull]
            found = subprocess.run(probe, capture_output=True, text=True, errors="replace", check=False)
            if not found.returncode:
                return [*command, *tuning], "".join(sorted(found.stdout.splitlines()))
    raise FuzzyError(
        f"fz.compile needs a C compiler, and found no working {' or '.join(each[0] for each in candidates)}. Install "
        "gcc or clang: 'apt install gcc' on Debian and Ubuntu, 'xcode-select --install' on macOS, MinGW-w64 on "
        "Windows. The variable CC may name another."
    )


def _build(program: c.Program, *, is_small: bool) -> Path:
    """The shared library of ``program``, from the cache if it has been built before."""
    command, macros = _compiler(os.environ.get("CC", ""), os.environ.get("PATH", os.defpath))
    unrolls = is_small and not program.has_long_loops
    if unrolls and "__GNUC__" in macros and "__clang__" not in macros:
        command = [*command, *_GCC_FLAGS]
    code = program.source + _CALLERS.format(real=program.real, inlined="__attribute__((flatten))" * unrolls)
    key = hashlib.sha256("\0".join([code, program.header, macros, *command, *_FLAGS]).encode()).hexdigest()
    folder = Path(os.environ.get("TORCHFUZZY_CACHE") or platformdirs.user_cache_dir("torchfuzzy"))
    library = folder / f"{key[:32]}.so"
    if library.exists():
        return library
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        workshop = tempfile.TemporaryDirectory(dir=folder)
    except OSError as error:
        raise FuzzyError(
            f"Cannot write to {folder}: {error.strerror}. Set TORCHFUZZY_CACHE to another folder."
        ) from None
    with workshop as place:
        Path(place, "model.h").write_text(program.header, encoding="utf-8")
        Path(place, "model.c").write_text(code, encoding="utf-8")
        building = [*command, *_FLAGS, str(Path(place, "model.c")), "-o", str(Path(place, "model.so")), "-lm"]
        built = subprocess.run(building, capture_output=True, text=True, errors="replace", check=False)
        if built.returncode:
            raise FuzzyError(f"{command[0]} could not build the model:\n{built.stderr[-2000:]}")
        Path(place, "model.so").replace(library)
    return library


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A forked ``process`` needs its own."""
    return ThreadPoolExecutor(os.process_cpu_count(), "torchfuzzy")


class Compiled:
    """What :func:`torchfuzzy.compile` gives: the model as it was then, as a native function.

    A list or tuple of numbers gives a list. An array or tensor ``(*, inputs)`` gives an array ``(*, outputs)``. So does
    a table or its row, whose columns are matched by name. Several threads may call it at once, and it can be pickled.
    """

    def __init__(self, system: System, dtype: str) -> None:
        self.system = system
        self.dtype = dtype
        self.in_features = len(system.inputs)
        self.out_features = sum(output.columns for output in system.outputs)
        is_small = sum(rule.size for rule in system.rules) <= _SMALL
        path = str(_build(c.generate(system, "model", "model.h", dtype), is_small=is_small))
        self._pack = struct.Struct(f"{self.in_features}{np.dtype(dtype).char}").pack
        self._results = np.ctypeslib.as_ctypes_type(np.dtype(dtype)) * self.out_features
        # One row is over sooner than the interpreter's lock could change hands.
        self._one_row = ctypes.PyDLL(path).model
        self._one_row.restype = None
        self._many_rows = ctypes.CDLL(path).batch
        self._many_rows.argtypes = [ctypes.c_void_p, ctypes.c_longlong, ctypes.c_void_p]
        self._many_rows.restype = None
        self._rows_for_a_thread = self._time_a_trial()

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.system, self.dtype)

    def __repr__(self) -> str:
        return f"Compiled(inputs={self.in_features}, outputs={self.out_features}, rules={len(self.system.rules)})"

    def __call__(self, x: Any) -> Any:
        if type(x) is list or type(x) is tuple:
            try:
                row = self._pack(*x)
            except struct.error, OverflowError:  # Such as a list of rows, or one of the wrong length.
                return self._batch(x)
            results = self._results()
            self._one_row(row, results)
            return results[:]
        return self._batch(x)

    def _time_a_trial(self) -> int:
        ranges = np.array([variable.range for variable in self.system.inputs])
        rows = np.linspace(ranges[:, 0], ranges[:, 1], _TRIAL_ROWS)
        results = np.empty((_TRIAL_ROWS, self.out_features), self.dtype)
        self._run(rows[:1], results)
        start = perf_counter()
        self._run(rows, results)
        return max(1, int(_TRIAL_ROWS * _SECONDS_FOR_A_THREAD / (perf_counter() - start + 1e-9)))

    def _run(self, rows: np.ndarray, results: np.ndarray) -> None:
        """Rows of another type or layout are converted a piece at a time, while that is in the cache."""
        size = max(1, _NUMBERS_AT_ONCE // self.in_features)
        for start in range(0, len(rows), size):
            with np.errstate(over="ignore"):
                piece = np.require(rows[start : start + size], self.dtype, ["C", "A"])
            self._many_rows(piece.ctypes.data, len(piece), results[start:].ctypes.data)

    def _by_name(self, x: Any) -> Any:
        """A table, or one of its rows, as numbers. Anything else stays."""
        if isinstance(x, pd.Series):
            is_named = any(isinstance(name, str) for name in x.index)
            return encoding.encode(self.system, x.to_frame().T).numpy()[0] if is_named else x
        return encoding.encode(self.system, x).numpy() if isinstance(x, pd.DataFrame | Mapping) else x

    def _as_array(self, x: Any) -> np.ndarray:
        if isinstance(x, torch.Tensor):
            x = (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)
        elif isinstance(x, np.ma.MaskedArray):
            x = np.where(np.ma.getmaskarray(x), np.nan, x.data)
        elif not isinstance(x, np.ndarray):
            x = self._by_name(frames.native(x))
        try:
            array = np.asarray(x)
            if array.dtype.kind not in "fiubO":
                raise TypeError
            array = array.astype(float) if array.dtype.kind == "O" else array
        except TypeError, ValueError, OverflowError:
            raise FuzzyError(
                "A compiled model takes rows of real numbers, all of one length. For categories by name, pass a "
                "DataFrame or a dict."
            ) from None
        if array.shape[-1:] != (self.in_features,):
            names = ", ".join(variable.name for variable in self.system.inputs[:8]) + ", ..." * (self.in_features > 8)
            raise FuzzyError(
                f"The input has shape {array.shape}, but its last axis must hold the {self.in_features} "
                f"input{'s' * (self.in_features > 1)}: {names}."
            )
        return array

    def _batch(self, x: Any) -> np.ndarray:
        array = self._as_array(x)
        rows = array.reshape(-1, self.in_features)
        results = np.empty((len(rows), self.out_features), self.dtype)
        parts = max(1, min(os.process_cpu_count() or 1, len(rows) // self._rows_for_a_thread))
        own, *others = (slice(*ends) for ends in pairwise(len(rows) * part // parts for part in range(parts + 1)))
        running = [_threads(os.getpid()).submit(self._run, rows[part], results[part]) for part in others]
        self._run(rows[own], results[own])
        for future in running:
            future.result()
        return results.reshape(*array.shape[:-1], self.out_features)
