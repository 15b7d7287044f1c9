"""A signal leaves no temporary file."""

import os
import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest

from tagwright.core.atomic import replacing
from tagwright.core.temporary import temporary_folder

WRITER = """
import os, sys
from tagwright.core.atomic import replacing
from tagwright.core.temporary import temporary_folder
if sys.argv[1] == "named":
    vars(os).pop("O_TMPFILE", None)
with replacing("out") as file, temporary_folder() as folder:
    file.write(b"new")
    (folder / "part").touch()
    print(flush=True)
    sys.stdin.read()
"""


def left_after(number, draft, folder):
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
def test_a_program_without_a_handler_leaves_nothing(tmp_path, number, draft):
    assert left_after(number, draft, tmp_path) == (["out", "tmp"], [])


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without names")
def test_not_even_sigkill_leaves_a_draft(tmp_path):
    assert left_after(signal.SIGKILL, "as usual", tmp_path)[0] == ["out", "tmp"]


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
def test_a_system_that_lacks_something(tmp_path, monkeypatch, private, mode, lacking):
    if lacking == "links":
        monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError))
    else:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (path := tmp_path / "out").touch(0o640)
    with replacing(path, private=private) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("new", mode, [path])
