import os
import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest

from tagwright.core.files import atomic_write, temporary_folder


def test_the_old_file_stays_until_the_end_and_its_permissions_are_kept(saved):
    path = saved("old")
    path.chmod(0o600)
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(path.parent.iterdir()) == [path]


def test_a_failure_to_flush_leaves_the_old_file_and_no_draft(saved, monkeypatch):
    def full(descriptor):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", full)
    path = saved("old")
    with pytest.raises(OSError, match="no space"), atomic_write(path) as file:
        file.write(b"new")
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_link_is_followed(saved, tmp_path):
    path, link = saved("old"), tmp_path / "link"
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert path.read_text() == "new"


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


WRITER = """
import os, sys
from tagwright.core.files import atomic_write
from tagwright.core.files import temporary_folder
if sys.argv[1] == "named":
    vars(os).pop("O_TMPFILE", None)
with atomic_write("out") as file, temporary_folder() as folder:
    file.write(b"new")
    (folder / "part").touch()
    print(flush=True)
    sys.stdin.read()
"""


def files_left_after(number, draft, folder):
    (folder / "out").write_text("old")
    (temporary := folder / "tmp").mkdir()
    command, environment = [sys.executable, "-c", WRITER, draft], os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        writer.send_signal(number)
        assert writer.wait(30) == -number
    assert (folder / "out").read_text() == "old"
    return sorted(path.name for path in folder.iterdir()), list(temporary.iterdir())


@pytest.mark.parametrize(("number", "draft"), [(signal.SIGTERM, "named"), (signal.SIGHUP, "as usual")])
def test_a_signal_leaves_no_temporary_file(tmp_path, number, draft):
    assert files_left_after(number, draft, tmp_path) == (["out", "tmp"], [])


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without names")
def test_not_even_sigkill_leaves_a_draft(tmp_path):
    assert files_left_after(signal.SIGKILL, "as usual", tmp_path)[0] == ["out", "tmp"]


@pytest.mark.parametrize("own", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_the_programs_handling_of_signals_is_kept(own):
    before = signal.signal(signal.SIGHUP, own)
    try:
        with temporary_folder() as folder:
            assert (signal.getsignal(signal.SIGHUP) is own) == (own is not signal.SIG_DFL)
        assert signal.getsignal(signal.SIGHUP) is own
        assert not folder.exists()
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize(("private", "mode"), [(False, 0o640), (True, 0o600)])
@pytest.mark.parametrize("lacking", ["unnamed files", "links"])
def test_atomic_write_works_without_unnamed_files_or_links(tmp_path, monkeypatch, private, mode, lacking):
    if lacking == "links":
        monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError))
    else:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (path := tmp_path / "out").touch(0o640)
    with atomic_write(path, private=private) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("new", mode, [path])
