"""The rule for what an output may replace."""

import os
import stat
from pathlib import Path

import pytest

from tagwright.errors import SettingsError
from tagwright.io.outputs import OutputKind, check_output, open_output

COUNT = OutputKind("a count", "count.txt", lambda path: int(path.read_bytes()) >= 0)
REVIEW = OutputKind("a review", "review.txt")


def write(path, kind=COUNT, overwrite=False):
    with open_output(path, kind, overwrite=overwrite) as file:
        file.write(b"2")


@pytest.mark.parametrize("old", [None, b"", b"1"])
def test_nothing_an_empty_file_and_an_earlier_output_are_replaced(tmp_path, old):
    if old is not None:
        (tmp_path / "out").write_bytes(old)
    write(tmp_path / "out")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"out": b"2"}


@pytest.mark.parametrize(("kind", "old"), [(COUNT, b"-1"), (COUNT, b"\xff mine"), (REVIEW, b"2")])
@pytest.mark.parametrize("name", ["out", "link"])
def test_anything_else_needs_overwrite(tmp_path, kind, old, name):
    (tmp_path / "out").write_bytes(old)
    (tmp_path / "link").symlink_to("out")
    with pytest.raises(SettingsError, match=f"{name} exists, and .*add --overwrite"):
        write(tmp_path / name, kind)
    assert (tmp_path / "out").read_bytes() == old
    write(tmp_path / name, kind, overwrite=True)
    assert (tmp_path / "out").read_bytes() == b"2"
    assert (tmp_path / "link").is_symlink()


def test_a_file_that_is_saved_during_the_work_is_kept(tmp_path):
    with pytest.raises(SettingsError, match="is not a count"), open_output(tmp_path / "out", COUNT):
        (tmp_path / "out").write_bytes(b"mine")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"out": b"mine"}


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_refused_even_with_overwrite(tmp_path, link):
    (tmp_path / "in").write_bytes(b"1")
    link(tmp_path / "out", tmp_path / "in")
    with pytest.raises(SettingsError, match="would overwrite the input"):
        check_output(tmp_path / "out", COUNT, overwrite=True, inputs=[None, tmp_path / "in"])


@pytest.mark.parametrize("name", ["m.model.feedback", "m.model.feedback-wal", "link"])
def test_the_place_of_a_feedback_log_is_refused_even_with_overwrite(tmp_path, name):
    (tmp_path / "m.model").write_bytes(b"a model")
    (tmp_path / "link").symlink_to("m.model.feedback")
    with pytest.raises(SettingsError, match=r"feedback log of .*m\.model;"):
        write(tmp_path / name, overwrite=True)


def test_a_private_output_is_private_even_where_the_old_one_was_not(tmp_path):
    write(tmp_path / "out")
    (tmp_path / "out").chmod(0o644)
    write(tmp_path / "out", COUNT._replace(private=True))
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600


def test_a_descriptor_that_appends_to_a_file_keeps_what_is_there(tmp_path):
    (tmp_path / "out").write_bytes(b"mine ")
    with (tmp_path / "out").open("ab") as file:
        write(f"/dev/fd/{file.fileno()}")
    write(os.devnull)
    assert (tmp_path / "out").read_bytes() == b"mine 2"
