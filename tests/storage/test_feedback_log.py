import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import tagwright
from tagwright import FeedbackError
from tagwright.engine.edit import TagEditor
from tagwright.engine.erase import erase_user
from tagwright.storage import database
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Feedback
from tagwright.storage.migrations import LOG_VERSION
from tagwright.training import retrain
from tests.storage.samples.write_log import POSTS

SAMPLES = Path(__file__).parent / "samples"
WRITER = """
import itertools, sys
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Feedback
log = FeedbackLog.beside(sys.argv[1])
print(flush=True)
sys.stdin.readline()
for number in itertools.islice(itertools.count(), int(sys.argv[3])):
    key = f"{sys.argv[2]}{number}"
    with log.begin_write() as writer:
        is_new = writer.append(Feedback({"accepted": [key], "rejected": []}, "", "", 0), key)
    if is_new:
        print(key, flush=True)
"""


def row(text="flat loaf", user=""):
    return Feedback({"text": text, "accepted": ["bread"], "rejected": []}, user, "", 0)


def append(log, row, key=None):
    with log.begin_write() as writer:
        return writer.append(row, key)


def contents(log):
    with log.begin_read() as reader:
        return list(reader.all_rows())


def keys(log):
    return [key for _, key, _ in contents(log)]


@pytest.fixture
def model(tmp_path):
    return tmp_path / "a ?#% name.model"


@pytest.fixture
def log(model):
    return FeedbackLog.beside(model)


def writers(model, prefixes, rows):
    """They start at the same moment."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = [
        subprocess.Popen([sys.executable, "-c", WRITER, model, each, str(rows)], **pipes) for each in prefixes
    ]
    for writer in started:
        writer.stdout.readline()
    for writer in started:
        writer.stdin.close()
    return started


def test_reading_creates_nothing(log, tmp_path):
    with log.begin_read() as reader:
        assert reader is None
    assert not list(tmp_path.iterdir())


def test_processes_that_race_to_create_it_count_each_key_once(model, log):
    counted = []
    for writer in writers(model, "kkkk", 30):
        with writer:
            counted += writer.stdout.read().split()
        assert writer.returncode == 0
    assert sorted(counted) == sorted(keys(log)) == sorted(f"k{number}" for number in range(30))


def test_killed_writers_lose_no_acknowledged_row(model, log):
    acknowledged = []
    for turn in range(20):
        (writer,) = writers(model, [f"{turn}-"], 10**9)
        with writer:
            acknowledged += [writer.stdout.readline().strip() for _ in range(1 + turn % 5)]
            writer.kill()
            acknowledged += writer.stdout.read().split()
    assert set(acknowledged) <= set(keys(log))
    with closing(sqlite3.connect(log.path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_erasing_leaves_no_trace_though_others_have_it_open(model, log, tmp_path):
    other = FeedbackLog.beside(model)
    for number in range(60):
        append(log, row("confidential " * 20 * number, "erased-person") if number % 2 else row(user="u2"))
    assert len(keys(other)) == 60
    assert erase_user(log.path, "erased-person").n_rows == 30
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"flat loaf" in stored
    assert b"confidential" not in stored
    assert b"erased-person" not in stored
    assert len(keys(other)) == 30


def test_stamps_come_after_the_watermark_whatever_the_clock_says(model):
    log = FeedbackLog.beside(model)
    with log.begin_write() as writer:
        writer.advance_to(2**62)
    append(log, row())
    append(log, row())
    assert [stamp - 2**62 for stamp, _, _ in contents(log)] == [1, 2]


def test_merging_adds_only_the_missing_rows(log, tmp_path):
    other = FeedbackLog.beside(tmp_path / "other.model")
    append(other, row(), "own")
    append(log, row())
    other.merge(log)
    other.merge(log)
    assert keys(other) == ["own", *keys(log)]


def test_a_full_disk_is_an_error_and_loses_nothing(log):
    append(log, row(), "before")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(FeedbackError, match="the disk's room"):
            append(log, row("long " * 100_000), "retried")
        assert keys(log) == ["before"]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert append(log, row(), "retried")


def test_a_locked_log_refuses_writers_and_serves_readers(log, monkeypatch):
    monkeypatch.setattr(database, "TIMEOUT_SECONDS", 0.05)
    append(log, row(), "first")
    with closing(sqlite3.connect(log.path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(FeedbackError, match="another program holds it"):
            append(log, row())
        assert keys(log) == ["first"]


@pytest.mark.skipif(os.geteuid() == 0, reason="permissions do not bind root")
def test_a_read_only_folder_is_read(model, tmp_path):
    append(FeedbackLog.beside(model), row(), "first")
    Path(f"{model}.feedback").chmod(0o444)
    tmp_path.chmod(0o555)
    try:
        assert keys(FeedbackLog.beside(model)) == ["first"]
        with pytest.raises(FeedbackError, match="permissions"):
            append(FeedbackLog.beside(model), row())
    finally:
        tmp_path.chmod(0o755)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (f"PRAGMA user_version = {LOG_VERSION + 1}", "upgrade"),
        ("PRAGMA application_id = 1", "another program"),
    ],
)
def test_a_log_that_is_not_understood_is_left_alone(log, statement, words):
    append(log, row())
    with closing(sqlite3.connect(log.path)) as connection:
        connection.execute(statement)
        for use in (lambda: append(log, row()), lambda: keys(log)):
            with pytest.raises(FeedbackError, match=words):
                use()
        assert connection.execute("SELECT count(*) FROM feedback").fetchone() == (1,)


def test_a_damaged_row_is_named_as_such(log):
    append(log, row())
    with closing(sqlite3.connect(log.path, isolation_level=None)) as connection:
        connection.execute("UPDATE feedback SET posted = substr(posted, 2)")
    with pytest.raises(FeedbackError, match="a row is damaged"):
        keys(log)


@pytest.mark.parametrize("version", range(1, LOG_VERSION + 1))
def test_a_stored_log_gives_what_it_did(version, tmp_path):
    path = shutil.copytree(SAMPLES / f"log-v{version}", tmp_path / "copy") / "sample.model"
    expected, tagger = json.loads(path.with_suffix(".json").read_text("utf-8")), tagwright.load(path)
    assert [row.posted for _, _, row in contents(FeedbackLog.beside(path))] == expected["rows"]
    assert list(TagEditor(path).list_tags()) == expected["tags"]
    assert {text: tagger.suggest(text)[0].tag for text in expected["best"]} == expected["best"]
    assert tagger.info()["feedback"] == expected["waiting"]
    assert not tagger.learn("again", ["tea"], key="learnt")
    assert tagger.learn("anew", ["tea"])
    assert [row.posted for _, _, row in contents(FeedbackLog.beside(path))][:-1] == expected["rows"]
    retrain(path, path, POSTS).save(path)
    assert all(tag in dict(tagwright.load(path).suggest(text, k=2)) for text, tag in expected["best"].items())


def test_a_log_of_format_1_is_migrated_by_its_first_write_and_not_before(tmp_path):
    path = shutil.copytree(SAMPLES / "log-v1", tmp_path / "copy") / "sample.model"
    log = Path(f"{path}.feedback")
    log.chmod(0o644)
    before, reader = log.read_bytes(), tagwright.load(path)
    assert reader.suggest("scoby")[0].tag == "Kombucha"
    assert (log.read_bytes(), log.stat().st_mode & 0o777) == (before, 0o600)
    tagwright.load(path).learn({"id": 7}, [], ["kombucha"])
    assert "Kombucha" not in dict(reader.suggest("Mouldy scoby", threshold=0.1))
    with closing(sqlite3.connect(log)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (LOG_VERSION,)
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_rows_that_a_killed_release_left_in_its_write_ahead_file_are_kept(tmp_path):
    path = shutil.copytree(SAMPLES / "log-v1", tmp_path / "live") / "sample.model"
    with closing(sqlite3.connect(f"{path}.feedback", isolation_level=None)) as connection:
        connection.execute("UPDATE feedback SET key = 'ahead' WHERE key = 'waiting'")
        killed = FeedbackLog.beside(shutil.copytree(path.parent, tmp_path / "killed") / path.name)
    append(killed, row(), "later")
    assert keys(killed)[-2:] == ["ahead", "later"]


def test_a_new_log_is_private(log):
    append(log, row())
    assert log.path.stat().st_mode & 0o777 == 0o600


def test_a_copy_of_an_open_log_has_every_row(log, tmp_path):
    for number in range(5):
        append(log, row(), str(number))
        assert keys(FeedbackLog(shutil.copy(log.path, tmp_path / f"{number}.feedback"))) == keys(log)


def grown(log, rows):
    """The log's bytes, with that many more rows."""
    with log.begin_write() as writer:
        for _ in range(rows):
            writer.append(row(f"post {writer.position().last_row} " + "word " * 700))
    return log.path.read_bytes()


@pytest.mark.parametrize("share", [0.01, 0.3, 0.6, 0.9, 0.999])
def test_a_copy_that_writes_overtook_has_every_row_from_before_it(log, tmp_path, share):
    before, acknowledged, after = grown(log, 500), keys(log), grown(log, 600)
    cut, copy = int(share * len(before)) // 4096 * 4096, FeedbackLog(tmp_path / "copy.feedback")
    copy.path.write_bytes(before[:cut] + after[cut:])
    assert keys(copy)[:500] == acknowledged
    assert append(copy, row())
    with closing(sqlite3.connect(copy.path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("damage", ["cut short", "torn, with a page lost"])
def test_a_damaged_log_is_not_passed_off_as_whole(log, tmp_path, damage):
    content, copy = grown(log, 100), FeedbackLog(tmp_path / "copy.feedback")
    middle = content.index(b"post 50 ") // 4096 * 4096
    rest = b"" if damage == "cut short" else bytes(4096) + grown(log, 10)[middle + 4096 :]
    copy.path.write_bytes(cut := content[:middle] + rest)
    with pytest.raises(FeedbackError, match="restore it from a backup"):
        keys(copy)
    assert copy.path.read_bytes() == cut
