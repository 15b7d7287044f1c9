import os

import pytest

from tagwright.core.atomic import replacing


def test_the_old_file_stands_until_the_end_and_passes_on_its_mode(saved):
    path = saved("old")
    path.chmod(0o600)
    with replacing(path) as file:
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
    with pytest.raises(OSError, match="no space"), replacing(path) as file:
        file.write(b"new")
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_link_is_followed(saved, tmp_path):
    path, link = saved("old"), tmp_path / "link"
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert path.read_text() == "new"


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()
