import pytest

import tagwright
from tagwright import SettingsError


@pytest.fixture(scope="module")
def tagger():
    posts = [{"text": "loaf", "tags": ["bread", "baking"]}, {"text": "espresso", "tags": ["coffee"]}]
    return tagwright.train(posts * 5, "label-tree")


def test_tags_that_the_model_has_never_seen_are_misses(tagger, caplog):
    metrics = tagger.evaluate([{"text": "espresso", "tags": ["COFFEE", "milk", "Milk"]}], k=[1, 5])
    assert (metrics["P@1"], metrics["P@5"], metrics["R@5"]) == pytest.approx((1, 1 / 5, 1 / 2))
    assert "1 of 2 true tags" in caplog.text


def test_known_tags_are_neither_suggested_nor_left_to_find(tagger):
    posts = [{"text": "loaf", "tags": ["bread", "baking"], "known": [tag]} for tag in ("bread", "baking")]
    metrics = tagger.evaluate(posts, k=1)
    assert (metrics["P@1"], metrics["R@1"]) == (1, 1)


def test_untagged_posts_do_not_count(tagger):
    metrics = tagger.evaluate([{"text": "espresso", "tags": ["coffee"]}, {"text": "loaf"}])
    assert (metrics["posts"], metrics["P@1"]) == (1, 1)


def test_wrong_suggestions_score_nothing(tagger):
    metrics = tagger.evaluate([{"text": "espresso", "tags": ["bread"]}], k=1)
    assert {value for key, value in metrics.items() if "@" in key} == {0}


@pytest.mark.parametrize("k", [0, [], [1, -1]])
def test_a_wrong_k(tagger, k):
    with pytest.raises(SettingsError, match=r"^k "):
        tagger.evaluate([{"text": "loaf", "tags": ["bread"]}], k=k)
