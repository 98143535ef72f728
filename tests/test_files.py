"""Writing a file in place of another."""

import errno
import os
import stat
import subprocess
import sys

import pytest

from torchfuzzy.files import atomic_write

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "a.txt").write_text("earlier")
    return tmp_path / "a.txt"


def write(path):
    with atomic_write(path) as file:
        file.write("later")


def contents(folder):
    return [path.read_text() for path in folder.iterdir()]


@pytest.mark.parametrize("step", ["shutil.copymode", "os.fsync", "os.replace"])
def test_an_interrupt_leaves_only_the_earlier_file(step, earlier, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(earlier)
    assert contents(earlier.parent) == ["earlier"]


@posix
def test_running_out_of_room_leaves_only_the_earlier_file(earlier):
    script = """
import resource, sys
from torchfuzzy.files import atomic_write
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
with atomic_write(sys.argv[1]) as file:
    file.write("x" * 2000)
"""
    run = subprocess.run([sys.executable, "-c", script, earlier], capture_output=True, text=True, check=False)
    assert f"Errno {errno.EFBIG}" in run.stderr
    assert contents(earlier.parent) == ["earlier"]


@posix
def test_a_link_and_its_target_s_mode_stay(earlier):
    link = earlier.with_name("link.txt")
    link.symlink_to(earlier.name)
    earlier.chmod(0o640)
    write(link)
    assert (link.is_symlink(), earlier.read_text(), stat.S_IMODE(earlier.stat().st_mode)) == (True, "later", 0o640)


def test_a_new_file_has_the_usual_mode(earlier):
    write(earlier.with_name("new.txt"))
    assert earlier.with_name("new.txt").stat().st_mode == earlier.stat().st_mode


def test_a_read_only_file_is_refused(earlier):
    earlier.chmod(0o444)
    if os.access(earlier, os.W_OK):
        pytest.skip("this user may write any file")
    with pytest.raises(PermissionError, match=r"a\.txt"):
        write(earlier)
    assert contents(earlier.parent) == ["earlier"]


@posix
def test_a_read_only_folder_is_reported_under_the_file_s_name(tmp_path):
    tmp_path.chmod(0o555)
    if os.access(tmp_path, os.W_OK):
        pytest.skip("this user may write any folder")
    with pytest.raises(PermissionError, match=r"new\.txt"):
        write(tmp_path / "new.txt")


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(tmp_path / "pipe")
        assert (reader.read(), (tmp_path / "pipe").is_fifo()) == ("later", True)
