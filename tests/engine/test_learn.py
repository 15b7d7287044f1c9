from datetime import date
from pathlib import Path

import pytest

import tagwright
from tagwright import DataError
from tagwright.storage.feedback_log import FeedbackLog
from tests.feedback.scoby import LOAF, SCOBIES, SCOBY, teach


def test_a_key_counts_once(learner):
    assert learner.learn(SCOBY, ["kombucha"], key="a")
    once = learner.suggest(SCOBIES[0])
    assert not learner.learn(SCOBY, ["kombucha"], key="a")
    assert learner.suggest(SCOBIES[0]) == once


def test_saving_keeps_what_was_learnt_and_goes_on_in_the_file(posts, tmp_path):
    tagger = tagwright.train(posts, "label-tree")
    teach(tagger)
    tagger.save(tmp_path / "a.model")
    tagger.learn("soggy chips", ["air-fryer"])
    tagwright.load(tmp_path / "a.model").save(tmp_path / "b.model")
    for name in ("a.model", "b.model"):
        loaded = tagwright.load(tmp_path / name)
        assert loaded.info()["feedback"] == 4
        assert loaded.suggest(SCOBY) == tagger.suggest(SCOBY)


def test_a_post_is_kept_as_it_was_given(path, learner):
    post = {"id": 7, "text": "<p>half \ud83d</p>", "time": date(2024, 1, 31), "other": 1, "tags": ["x"]}
    learner.learn(post, "bread")
    with FeedbackLog.beside(path).begin_read() as reader:
        ((_, _, row),) = reader.all_rows()
    assert row.posted == {
        "id": 7,
        "text": post["text"],
        "time": "2024-01-31",
        "accepted": ["bread"],
        "rejected": [],
    }
    assert learner.suggest("half")[0].tag == "bread"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((LOAF, []), "nothing to learn"),
        ((LOAF, ["Bread"], ["bread"]), "both accepted and rejected"),
        ((LOAF, [" "]), "from 1 to 500"),
        ((LOAF, ["\ud83d"]), "cut in half"),
        ((LOAF, list(range(1001))), "1,000 at most"),
        ((LOAF, 7), "list of tags"),
        (([LOAF], ["bread"]), "not list"),
        (({"text": 7}, ["bread"]), "must be a string"),
        (({"time": "soon"}, ["bread"]), "cannot read the time"),
    ],
)
def test_bad_feedback_is_refused_and_writes_nothing(path, learner, arguments, words):
    with pytest.raises(DataError, match=words):
        learner.learn(*arguments)
    assert not Path(f"{path}.feedback").exists()
