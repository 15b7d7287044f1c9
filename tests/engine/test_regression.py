import json
import random
from dataclasses import replace

import pytest

import tagwright
from tagwright.core.runtime import Runtime
from tagwright.engine.erase import erase_user
from tagwright.engine.regression import find_regression
from tagwright.errors import DataError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.storage.model import Provenance
from tagwright.training import retrain, train_to_file


def invent(count, seed=0, topics=range(8)):
    """Return posts whose topic mostly shows in their words."""
    draw, posts = random.Random(seed), []
    for _ in range(count):
        topic = draw.choice(topics)
        words = [f"filler{draw.randrange(200)}" for _ in range(6)]
        words += [f"cue{topic if draw.random() < 0.85 else draw.choice(topics)}"] * 3
        posts.append({"text": " ".join(words), "tags": [f"topic {topic}"]})
    return posts


def shuffle(posts, step=1):
    """Shuffle the tags of every `step`th post."""
    tags = [post["tags"] for post in posts[::step]]
    random.Random(0).shuffle(tags)
    return [post if at % step else post | {"tags": tags.pop()} for at, post in enumerate(posts)]


def retag(find_tags):
    return [post | {"tags": find_tags(at, int(post["tags"][0][-1]))} for at, post in enumerate(POSTS)]


def train(posts, method="label-tree", seed=0):
    return tagwright.train(posts, method, seed=seed).model


def compare(old, posts, method="label-tree"):
    return find_regression(old, train(posts, method, 1), read_posts(posts, ReadOptions()), Runtime())


POSTS = invent(200)
WORSE = {
    "shuffled": (shuffle(POSTS), "cross-validated P@1"),
    "half shuffled": (shuffle(POSTS, 2), "cross-validated P@1"),
    "shuffled, with new texts": (
        [post | {"text": f"{post['text']} footer"} for post in shuffle(POSTS)],
        "cross-validated P@1",
    ),
    "misaligned": (
        [post | {"text": f"{POSTS[at - 1]['text']} {at}"} for at, post in enumerate(POSTS)],
        "cross-validated P@1",
    ),
    "swapped for ids": (retag(lambda at, _: [f"id {at}"]), "main tag"),
    "swapped for a constant": (retag(lambda *_: ["en"]), "main tag"),
    "swapped for a state": (retag(lambda at, _: ["open" if at % 3 else "closed"]), "main tag"),
    "cut short": (POSTS[:40], "tagged posts learnt from: 200 before, 40 now"),
}
NO_WORSE = {
    "the same": POSTS,
    "grown": POSTS + invent(200, 1),
    "drifted": POSTS[100:] + invent(200, 1, range(8, 60)),
    "new texts": [post | {"text": f"{post['text']} footer"} for post in POSTS],
    "other posts": invent(200, 1),
    "renamed": retag(lambda _, topic: [f"subject {topic}"]),
    "names exchanged": retag(lambda _, topic: [f"topic {7 - topic}"]),
    "merged": retag(lambda _, topic: [f"pair {topic // 2}"]),
    "rare tags": retag(lambda at, topic: [f"topic {topic}", f"rare {at}"]),
}


@pytest.fixture(scope="module", params=["present", "0.1.0"])
def old(request):
    return train(POSTS) if request.param == "present" else replace(train(POSTS), provenance=Provenance())


@pytest.mark.parametrize("case", WORSE)
def test_damaged_data_gives_a_worse_model(old, case):
    posts, words = WORSE[case]
    assert words in str(compare(old, posts))


@pytest.mark.parametrize("case", NO_WORSE)
def test_ordinary_changes_do_not(old, case):
    assert compare(old, NO_WORSE[case]) is None


def test_nor_does_a_repair_a_better_method_or_dropping_copies():
    assert compare(train(shuffle(POSTS, 2)), POSTS) is None
    assert compare(train(POSTS, "mp"), POSTS) is None
    assert compare(train(POSTS * 3), POSTS) is None


def test_a_method_that_learns_next_to_nothing_is_worse():
    assert "the method's" in str(compare(train(POSTS), POSTS, "mp"))
    assert compare(train(POSTS), POSTS, "centroid") is None


def test_held_out_figures_judge_models_that_share_no_post():
    old = train(POSTS[:80], "auto")
    assert compare(old, invent(80, 1), "auto") is None
    assert compare(old, shuffle(invent(80, 1)), "auto")


def test_wrong_tags_are_noticed_when_the_new_model_does_not_learn_them_by_heart(posts):
    old = train(posts, "auto")
    for method in ("auto", "label-tree"):
        assert "cross-validated" in str(compare(old, shuffle(posts, 2), method))


def test_an_old_model_that_cannot_read_the_data_is_replaced(monkeypatch, caplog):
    def fail(*_):
        raise DataError("the encoder is gone")

    monkeypatch.setattr("tagwright.engine.regression.rank_posts", fail)
    assert compare(train(POSTS), POSTS) is None
    assert "the encoder is gone" in caplog.text


def test_a_vector_of_another_length_in_feedback_does_not_stop_the_comparison(tmp_path):
    (tagger := tagwright.train(POSTS, "label-tree")).save(path := tmp_path / "a.model")
    tagger.learn({"text": "cue0", "vector": [0, 1]}, ["topic 0"])
    with pytest.raises(DataError, match="clearly worse"):
        retrain(path, path, [post | {"vector": [1, 2, 3]} for post in shuffle(POSTS)])


def test_a_refusal_leaves_the_model_and_its_feedback(path, posts, tmp_path):
    tagwright.load(path).learn({"text": "mouldy scoby"}, ["kombucha"])
    before = path.read_bytes()
    with pytest.raises(DataError, match=r"\d+% before, \d+% now.*--allow-worse"):
        retrain(path, path, shuffle(posts))
    assert path.read_bytes() == before
    assert tagwright.load(path).info()["feedback"] == 1
    assert retrain(path, path, shuffle(posts), allow_worse=True).info()["posts"] == len(posts) + 1


@pytest.mark.parametrize("uses_from", [True, False])
def test_an_erasure_lets_one_worse_model_through(path, posts, saved, tmp_path, caplog, uses_from):
    tagwright.load(path).learn({"text": "mouldy scoby", "user": "alice"}, ["kombucha"])
    retrain(path, path, posts).save(path)
    erase_user(path, "alice")
    retrain(path, tmp_path / "worse.model", shuffle(posts))
    assert "a user has been erased" in caplog.text

    data = saved("\n".join(map(json.dumps, posts)), "posts.jsonl")
    train_to_file([data], path, from_model=path if uses_from else None, method="label-tree")
    with pytest.raises(DataError, match="clearly worse"):
        retrain(path, path, shuffle(posts))
