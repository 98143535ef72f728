"""Runs the repository's scripts as a user does, in a process of their own."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_python(*arguments, fails=False):
    """Run Python in the repository's root, check that it succeeds or ``fails``, and return the finished process."""
    command = [sys.executable, "-X", "utf8", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", timeout=300)
    assert (done.returncode != 0) == fails, done.stderr
    return done
