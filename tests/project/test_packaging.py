"""Installed outside the checkout, from a wheel or a git URL, the command line works."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import torchfuzzy as fz

ROOT = Path(__file__).parents[2]
# Dependencies and the build backend come from the running environment, so no network is needed.
INSTALL = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]


def run(*command, cwd, env=None):
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    (path,) = (source / "dist").glob("torchfuzzy_mamdani-*.whl")
    return str(path)


def git_url(source):
    if shutil.which("git") is None:
        pytest.skip("needs git")
    # Inside a git hook, GIT_DIR and its kin would send these commands to the real repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Snapshot"]):
        run(*git, *step, cwd=source, env=env)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_installed_command_works(package, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "torchfuzzy", source / "torchfuzzy", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, *INSTALL, "--target", site, package(source), cwd=tmp_path)
    shutil.rmtree(source)

    # The installed copy must be the one that runs, not an editable install of the checkout.
    env = os.environ | {"PYTHONPATH": str(site)}
    find = "from importlib.util import find_spec; print(find_spec('torchfuzzy').origin)"
    assert Path(run(sys.executable, "-c", find, cwd=tmp_path, env=env).strip()).is_relative_to(site)

    speed = fz.Variable("speed", (0, 10), {"slow": fz.Triangle(0, 0, 10), "fast": fz.Triangle(0, 10, 10)})
    brake = fz.Variable("brake", (0, 1), {"soft": fz.Triangle(0, 0, 1), "hard": fz.Triangle(0, 1, 1)})
    rules = "if speed is slow then brake is soft\nif speed is fast then brake is hard"
    fz.save(fz.Mamdani([speed], [brake], rules), tmp_path / "model.json")
    shown = run(site / "bin" / "torchfuzzy", "show", "model.json", cwd=tmp_path, env=env)
    assert "if speed is fast then brake is hard" in shown

    # The report's template is data, which a wheel holds only if the build takes it along.
    (tmp_path / "data.csv").write_text("speed\n2\n7\n")
    if package is wheel:
        run(site / "bin" / "torchfuzzy", "report", "model.json", "data.csv", "--out", "r.html", cwd=tmp_path, env=env)
        assert "<h1>Rules for brake</h1>" in (tmp_path / "r.html").read_text(encoding="utf-8")
