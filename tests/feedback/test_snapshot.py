from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tagwright
from tagwright import FeedbackError
from tagwright.engine.erase import erase_user
from tagwright.feedback import snapshot
from tagwright.feedback.window import Window
from tests.feedback.scoby import LOAF, SCOBY, names, teach


def test_another_tagger_sees_feedback_at_once_and_after_a_restart(path, learner):
    other = tagwright.load(path)
    before = other.suggest(LOAF)
    assert not Path(f"{path}.feedback").exists()
    teach(learner)
    assert names(other.suggest(SCOBY))[0] == "Kombucha"
    assert other.suggest(SCOBY) == tagwright.load(path).suggest(SCOBY)
    assert names(other.suggest(LOAF))[:2] == names(before)[:2]


def test_old_rows_leave_but_new_tags_stay_and_workers_agree(path, learner, monkeypatch):
    monkeypatch.setattr(snapshot, "WINDOW_ROWS", 8)
    monkeypatch.setattr(snapshot, "WINDOW_STEP", 4)
    teach(learner)
    for number in range(30):
        learner.learn(f"knife {number}", ["knives", f"new-{number % 2}"])
        query = f"{SCOBY} knife"
        assert learner.suggest(query, k=50) == tagwright.load(path).suggest(query, k=50)
    assert len(learner._reader.snapshot().overlay.window) <= 8 + 4 + 3 * 3
    assert names(learner.suggest(SCOBY))[0] == "Kombucha"


def test_an_erased_user_or_a_deleted_log_is_forgotten_at_once(path, learner):
    before = learner.suggest(SCOBY)
    for forget in (lambda: erase_user(path, "u1"), Path(f"{path}.feedback").unlink):
        teach(learner, user="u1")
        assert learner.complete("komb")
        forget()
        assert (learner.suggest(SCOBY), learner.complete("komb")) == (before, [])
    teach(learner)
    assert tagwright.load(path).info()["feedback"] == 3


def test_threads_share_a_tagger(learner):
    def work(number):
        learner.learn(f"word{number}", [f"tag{number}"])
        return learner.suggest(f"word{number}")[0].tag, learner.complete(f"tag{number}")[0].tag

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(10, 50))) == [(f"tag{number}",) * 2 for number in range(10, 50)]


def test_a_damaged_log_stops_feedback_and_not_suggestions(path, learner, tagger, caplog):
    Path(f"{path}.feedback").write_text("not a database " * 100)
    assert learner.suggest(LOAF) == learner.suggest(LOAF) == tagger.suggest(LOAF)
    assert learner.complete("br") == tagger.complete("br")
    assert caplog.text.count("cannot read the feedback log") == 1
    with pytest.raises(FeedbackError, match="restore it from a backup"):
        learner.learn(LOAF, ["bread"])


def test_old_rows_leave_without_the_rest_being_read_again(learner, monkeypatch):
    monkeypatch.setattr(snapshot, "WINDOW_ROWS", 8)
    monkeypatch.setattr(snapshot, "WINDOW_STEP", 4)
    read, build = [], Window.from_rows
    monkeypatch.setattr(Window, "from_rows", lambda rows, *others: read.extend(rows) or build(rows, *others))
    for number in range(30):
        learner.learn(f"loaf {number}", ["bread"])
        learner.suggest(LOAF)
    assert read == list(range(1, 31))
