"""Commands that cannot finish: signals, a full disk, and output that nobody reads."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import torchfuzzy as fz
from torchfuzzy.cli import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")

ROOT = Path(__file__).parents[2]
WRITERS = [
    "fit data.csv --target y --method wang-mendel --out out.json",
    "fit data.csv --target y --from model.json --out out.json",
    "predict model.json data.csv --out out.csv",
    "explain model.json data.csv --out out.csv",
    "report model.json data.csv --out out.html",
    "convert model.json out.fll",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = (fz.Variable(name, (0, 4), {"low": fz.Triangle(0, 0, 4), "high": fz.Triangle(0, 4, 4)}) for name in "xy")
    fz.save(fz.Mamdani([x], [y], "if x is low then y is low\nif x is high then y is high"), "model.json")
    Path("data.csv").write_text("x,y\n" + "".join(f"{n / 2},{n / 3}\n" for n in range(8)))
    return tmp_path


@pytest.fixture
def fail(folder, monkeypatch, capsys):
    """Runs a command, with ``fault`` just before its file is complete. Gives the status and the last message."""

    def fail(command, fault):
        Path(command.split()[-1]).write_text("earlier")
        before = {path: path.read_bytes() for path in folder.iterdir()}
        monkeypatch.setattr(os, "fsync", lambda _: fault())
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        assert {path: path.read_bytes() for path in folder.iterdir()} == before
        out, err = capsys.readouterr()
        assert not out
        return stop.value.code, err.splitlines()[-1]

    return fail


@pytest.fixture
def heard():
    """Signals as in a foreground job, however the tests were started."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    earlier = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    yield
    restored = [signal.signal(number, handler) for number, handler in earlier.items()]
    assert restored == [signal.default_int_handler] * 3


@pytest.mark.usefixtures("heard")
@pytest.mark.parametrize(
    ("command", "name", "status"),
    [*((command, "SIGTERM", 143) for command in WRITERS), (WRITERS[2], "SIGINT", 130), (WRITERS[2], "SIGHUP", 129)],
)
def test_a_signal_changes_no_file(fail, command, name, status):
    found = fail(command, lambda: signal.raise_signal(getattr(signal, name)))
    assert found == (status, f"Stopped by {name}. No file is left half written.")


@pytest.mark.usefixtures("heard")
def test_an_error_that_an_interrupt_causes_is_not_shown(fail):
    def load_a_library():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    assert fail(WRITERS[2], load_a_library)[0] == 130


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_changes_no_file(fail, command):
    def no_room():
        raise OSError(errno.ENOSPC, "No space left on device")

    message = f"Error: Cannot write {command.split()[-1]}: No space left on device. No file was changed."
    assert fail(command, no_room) == (1, message)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        yield pipe


def version(stdout):
    command = [sys.executable, "-m", "torchfuzzy", "--version"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, cwd=ROOT, env=env)
    return done.returncode, done.stderr


def test_a_closed_pipe_ends_quietly(closed_pipe):
    assert version(closed_pipe) == (1, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_results_that_do_not_fit_are_an_error():
    with open("/dev/full", "w") as full:
        assert version(full) == (1, "Error: standard output: No space left on device.\n")


def test_a_fit_is_saved_though_nobody_reads_its_progress(folder, closed_pipe, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", closed_pipe)
        with pytest.raises(SystemExit) as stop:
            main(WRITERS[0].split())
    assert stop.value.code == 0
    assert fz.load("out.json").rules
