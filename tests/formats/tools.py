"""Running exported files in the C++ fuzzylite and in Octave's fuzzy-logic-toolkit."""

import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

_NO_TOOLKIT = 77
_EVALUATE_ALL = f"""
    warning("off", "all");
    try, pkg load fuzzy-logic-toolkit; catch, exit({_NO_TOOLKIT}); end
    for name = glob("*.fis")'
      try
        values = evalfis(load([name{{1}} ".rows"]), readfis(name{{1}}));
        save("-ascii", "-double", [name{{1}} ".values"], "values");
      catch problem
        printf("%s: %s\\n", name{{1}}, problem.message);
      end
    end
"""


def _program(name: str, package: str) -> str:
    return shutil.which(name) or pytest.skip(f"needs Debian's package {package}")


def in_fuzzylite(path: Path, rows: np.ndarray) -> np.ndarray:
    """The outputs of a ``.fis`` or ``.fll`` file on each row."""
    data = path.with_suffix(".fld")
    np.savetxt(data, rows)
    options = ["-of", "fld", "-d", data, "-dheader", "false", "-dinputs", "false", "-decimals", "12"]
    command = [_program("fuzzylite", "fuzzylite"), "-i", path, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return np.loadtxt(io.StringIO(done.stdout), ndmin=2)


def in_octave(folder: Path, rows: dict[str, np.ndarray]) -> dict[str, np.ndarray | str]:
    """The outputs of each named ``.fis`` file of ``folder`` on its rows, or else Octave's errors. Starts it once."""
    for name, table in rows.items():
        np.savetxt(folder / f"{name}.rows", table)
    command = [_program("octave-cli", "octave-fuzzy-logic-toolkit"), "--norc", "--eval", _EVALUATE_ALL]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False, timeout=300)
    if done.returncode == _NO_TOOLKIT:
        pytest.skip("needs Debian's package octave-fuzzy-logic-toolkit")
    results = {name: folder / f"{name}.values" for name in rows}
    return {name: np.loadtxt(path, ndmin=2) if path.exists() else done.stdout for name, path in results.items()}
