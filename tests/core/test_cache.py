import errno
import os
import pickle
import sqlite3
import stat
import sys
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest

from tagwright.core.cache import DiskCache, make_key
from tagwright.core.runtime import Runtime
from tagwright.errors import SettingsError

LARGE = os.urandom(1 << 20)


def disk_usage(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def edit_index(cache, statement, *values):
    with closing(sqlite3.connect(next(cache.rglob("cache.db")))) as index, index:
        index.execute(statement, values)


@pytest.mark.parametrize("value", [b"", b"small", LARGE], ids=len)
def test_a_value_is_found_in_its_own_namespace_until_it_is_deleted(cache, value):
    DiskCache("a").set("key", value)
    assert (DiskCache("a").get("key"), DiskCache("b").get("key")) == (value, None)
    DiskCache("a").delete("key", "another")
    assert DiskCache("a").get("key") is None
    assert disk_usage(cache) < len(LARGE)


def test_arrays_come_back_with_their_types_and_shapes(cache):
    DiskCache("a").set_arrays("key", {"x.y": np.ones((2, 3), np.float16), "n": np.array(7)})
    found = DiskCache("a").get_arrays("key")
    assert (found["x.y"].shape, found["x.y"].dtype, found["n"]) == ((2, 3), np.float16, 7)


def test_threads_share_a_cache(cache):
    shared, keys = DiskCache("a"), list(map(str, range(50)))
    Runtime(4).map(lambda key: shared.set(key, key.encode()), keys)
    assert [shared.get(key).decode() for key in keys] == keys


def test_reading_creates_nothing(cache):
    assert DiskCache("a").get("key") is None
    DiskCache("a").delete("key")
    assert not cache.parent.exists()


@pytest.mark.parametrize("size", [20_000, len(LARGE)])
def test_the_oldest_entries_make_room_for_the_newest(cache, monkeypatch, size):
    monkeypatch.setenv("TAGWRIGHT_CACHE_GB", "0.005")
    n_entries, writer = 12_000_000 // size, DiskCache("a")
    for key in range(n_entries):
        writer.set(str(key), LARGE[:size])
        assert writer.get(str(key))
    assert writer.get("0") is None
    del writer  # Closing the index folds its write-ahead log in.
    assert disk_usage(cache) < 5_100_000


def test_a_value_that_would_evict_most_others_is_not_stored(cache, monkeypatch, caplog):
    monkeypatch.setenv("TAGWRIGHT_CACHE_GB", "0.002")
    DiskCache("a").set("small", b"kept")
    DiskCache("a").set("large", LARGE)
    assert (DiskCache("a").get("small"), DiskCache("a").get("large")) == (b"kept", None)
    assert "raise TAGWRIGHT_CACHE_GB" in caplog.text


def test_a_limit_of_zero_turns_the_cache_off(cache, monkeypatch, caplog):
    monkeypatch.setenv("TAGWRIGHT_CACHE_GB", "0")
    DiskCache("a").set("key", b"value")
    assert not cache.exists()
    assert not caplog.text


@pytest.mark.parametrize("limit", ["10GB", "-1", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, limit):
    monkeypatch.setenv("TAGWRIGHT_CACHE_GB", limit)
    with pytest.raises(SettingsError, match="TAGWRIGHT_CACHE_GB must be a number"):
        DiskCache("a")


@pytest.mark.parametrize(
    "damage", [LARGE[:-1], b"x" + LARGE[1:-1] + b"y", None], ids=["cut", "changed", "gone"]
)
def test_a_damaged_file_is_a_miss(cache, damage):
    DiskCache("a").set_many({"large": LARGE, "small": b"kept"})
    (path,) = cache.rglob("*.val")
    path.write_bytes(damage) if damage else path.unlink()
    assert (DiskCache("a").get("large"), DiskCache("a").get("small")) == (None, b"kept")


def test_nothing_is_unpickled(cache, monkeypatch):
    DiskCache("a").set("key", b"value")
    edit_index(cache, "UPDATE Cache SET mode = 4, value = ?", pickle.dumps(b"value"))
    monkeypatch.setattr(pickle, "load", load := Mock())
    assert DiskCache("a").get("key") is None
    load.assert_not_called()


@pytest.mark.parametrize("kept_bytes", [0, 5000])
def test_a_damaged_index_is_replaced_and_its_files_are_deleted(cache, kept_bytes, caplog):
    DiskCache("a").set("old", LARGE)
    (index,) = cache.rglob("cache.db")
    index.write_bytes(index.read_bytes()[:kept_bytes] + b"not a database" * 100)
    reopened = DiskCache("a")
    assert reopened.get("old") is None
    reopened.set("new", b"value")
    assert reopened.get("new") == b"value"
    assert disk_usage(cache) < len(LARGE)
    assert not caplog.text


def test_an_interrupted_write_leaves_no_file(cache, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        DiskCache("a").set("key", LARGE)
    assert disk_usage(cache) < len(LARGE)


def test_a_folder_that_cannot_be_written_gets_one_warning(cache, caplog):
    cache.parent.write_text("not a folder")
    for namespace in "ab":
        DiskCache(namespace).set("key", b"value")
        assert DiskCache(namespace).get("key") is None
    (warning,) = caplog.messages
    assert "set XDG_CACHE_HOME to a writable folder" in warning


def test_a_full_disk_stops_the_writes_but_not_the_reads(cache, monkeypatch, caplog):
    (writer := DiskCache("a")).set("old", b"value")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(28, "No space left")))
    writer.set("new", LARGE)
    assert (writer.is_writable, writer.get("old"), writer.get("new")) == (False, b"value", None)
    assert "No space left" in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_other_users_cannot_open_the_cache(cache):
    cache.mkdir(0o755, parents=True)
    DiskCache("a").set("key", b"value")
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700


def test_the_unbounded_caches_of_the_first_release_are_deleted(cache):
    for name in ("vectors/a.sqlite", "checkpoints/run/job.npz", "compare/a.npz", "notes/kept.txt"):
        (cache / name).parent.mkdir(parents=True)
        (cache / name).touch()
    DiskCache("a").set("key", b"value")
    assert sorted(path.name for path in cache.iterdir()) == ["notes", "tagwright.cache"]


def test_a_folder_that_the_user_names_keeps_its_files_and_permissions(cache, tmp_path):
    (folder := tmp_path / "mine").mkdir(0o755)
    (folder / "compare").mkdir()
    DiskCache("a", folder).set("key", b"value")
    assert (DiskCache("a", folder).get("key"), DiskCache("a").get("key")) == (b"value", None)
    assert (folder / "compare").exists()
    assert (folder.stat().st_mode & 0o077, (folder / "tagwright.cache").stat().st_mode & 0o077) == (0o055, 0)


def test_a_key_depends_on_each_part_and_on_where_it_ends():
    long = np.zeros(5000)
    inputs = [
        ("ab", "c"),
        ("a", "bc"),
        (long,),
        (np.r_[long[:2500], 1, long[2501:]],),
        (long.view(np.int64),),
    ]
    assert len({make_key(*parts) for parts in inputs}) == len(inputs)
    assert make_key(long[::2]) == make_key(np.zeros(2500))


def test_a_cache_that_cannot_be_opened_is_reported_by_a_write_and_not_by_a_read(cache, monkeypatch, caplog):
    DiskCache("a").set("key", b"value")

    def fail(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tagwright.core.cache._open_store", fail)
    unopened = DiskCache("a")
    assert unopened.get("key") is None
    unopened.delete("key")
    assert not caplog.messages
    unopened.set("key", b"value")
    assert "No space left on device" in caplog.text
