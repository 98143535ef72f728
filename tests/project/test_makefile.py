"""The Makefile finds a Python, or names the one to install. Shell scripts stand in for the interpreters."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ("make", "cat", "mkdir", "cp", "rm", "touch")
PYTHON = """#!/bin/sh
case "$1 $2" in
-c*) exec {real} -S -c "import sys; sys.version_info = (3, {minor}, 0); $2" ;;
"-m venv")
    [ "$3" = --clear ] && rm -r .venv
    mkdir -p .venv/bin && cp "$0" .venv/bin/python && touch .venv/pyvenv.cfg ;;
*) echo "3.{minor} $*" >> calls ;;
esac
"""

pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason="needs make and a POSIX shell")


@pytest.fixture
def clone(tmp_path):
    for name in ("Makefile", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for tool in TOOLS:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    return tmp_path


def install(path, minor):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(PYTHON.format(real=sys.executable, minor=minor))
    path.chmod(0o755)


def make(clone, *words):
    """What went to standard error, and the calls of Python."""
    (clone / "calls").write_text("")
    env = {"PATH": str(clone / "bin"), "HOME": str(clone)}
    result = subprocess.run(["make", *words], cwd=clone, env=env, capture_output=True, text=True, timeout=60)
    assert bool(result.returncode) == bool(result.stderr)
    return result.stderr, (clone / "calls").read_text().splitlines()


@pytest.mark.parametrize(
    ("pythons", "release"),
    [
        ({"bin/python3": 15, "bin/python3.14": 14}, "3.14"),
        ({"bin/python3": 14}, "3.14"),
        ({"bin/python3": 15}, "3.15"),
        ({"bin/python3": 9, "bin/python3.15": 15}, "3.15"),
        ({".pyenv/versions/3.15.1/bin/python3": 15}, "3.15"),
    ],
)
def test_the_demo_finds_a_python_and_installs_once(clone, pythons, release):
    for name, minor in pythons.items():
        install(clone / name, minor)
    demo = f"{release} -m experiments.demo"
    assert make(clone, "demo") == ("", [f"{release} -m pip --disable-pip-version-check install -e .", demo])
    assert make(clone, "demo") == ("", [demo])


@pytest.mark.parametrize(("goal", "minor"), [("demo", 13), ("test", 13), ("test", 15)])
def test_one_line_names_the_python_to_install(clone, goal, minor):
    install(clone / "bin/python3", minor)
    error, _ = make(clone, goal)
    assert error.count("\n") == 1
    assert "Install Python 3.14" in error
    assert not (clone / ".venv").exists()


@pytest.mark.parametrize("is_gone", [False, True])
def test_an_environment_of_another_python_is_rebuilt(clone, is_gone):
    install(clone / "bin/python3", 15)
    make(clone, "demo")
    (clone / ".venv/old").touch()
    if is_gone:
        (clone / ".venv/bin/python").unlink()
    install(clone / "bin/python3.14", 14)
    _, calls = make(clone, "demo")
    assert [call.split()[:3] for call in calls] == [["3.14", "-m", "pip"], ["3.14", "-m", "experiments.demo"]]
    assert not (clone / ".venv/old").exists()
