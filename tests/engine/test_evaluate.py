import pytest

import tagwright
from tagwright import DataError, SettingsError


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


def test_the_share_of_untagged_posts_given_a_tag_is_reported(tagger):
    posts = [{"text": "an espresso", "tags": ["coffee"]}, {"text": "loaf"}, *[{"text": "zebra"}] * 3]
    sure = [bool(hits) for hits in tagger.suggest_many(posts[1:], threshold=0.5)]
    metrics = tagger.evaluate(posts)
    assert (metrics["untagged"], metrics["untagged given a tag"]) == (4, sum(sure) / 4)
    assert sure[0]
    assert "untagged" not in tagger.evaluate(posts[:1])


@pytest.mark.parametrize("row", [{"id": 1}, {"text": " <p>Sour  SHOT</p>", "user": "u1"}, "Sour shot?"])
def test_posts_that_were_fed_back_are_left_out_and_counted(learner, row):
    posts = [{"id": "1", "text": "sour shot", "tags": ["x"]}, {"text": "flat loaf", "tags": ["bread"]}]
    learner.learn(row, ["x"])
    metrics = learner.evaluate(posts)
    assert (metrics["posts"], metrics["fed back"]) == (1, 1)
    with pytest.raises(DataError, match="given to this model as feedback"):
        learner.evaluate(posts[:1])


def test_training_posts_are_counted_and_warned_of(tagger, caplog):
    posts = [{"text": text, "tags": ["coffee"]} for text in ("Espresso", "a new espresso")]
    assert "trained on" not in tagger.evaluate(posts[1:])
    assert tagger.evaluate(posts)["trained on"] == 1
    assert "trained on 1 of these 2 posts" in caplog.text


def test_wrong_suggestions_score_nothing(tagger):
    metrics = tagger.evaluate([{"text": "espresso", "tags": ["bread"]}], k=1)
    assert {value for key, value in metrics.items() if "@" in key and key != "ECE@1"} == {0}
    assert metrics["ECE@1"] == pytest.approx(tagger.suggest("espresso")[0].score)


@pytest.mark.parametrize("k", [0, [], [1, -1]])
def test_a_wrong_k_is_refused(tagger, k):
    with pytest.raises(SettingsError, match=r"^k "):
        tagger.evaluate([{"text": "loaf", "tags": ["bread"]}], k=k)


@pytest.mark.parametrize(
    ("reveal", "counts"), [(0.01, [1, 1]), (0.5, [1, 3]), (0.99, [1, 5]), (1, [1, 1]), (2, [1, 2])]
)
def test_reveal_makes_a_share_or_a_number_of_tags_known(tagger, reveal, counts):
    tag_lists = [["bread", "BREAD"], ["bread", "baking"], [*"abcde", "coffee"]]
    evaluation = tagger.evaluate_in_detail(
        [{"text": "loaf", "tags": tags} for tags in tag_lists], reveal=reveal
    )
    truth = evaluation.ground_truth
    assert [len(known) for known in truth.posts.tag_lists("known")] == counts
    for row, known in enumerate(truth.posts.tag_lists("known")):
        left = map(evaluation.name, truth.tags.row(row).tolist())
        assert sorted(map(str.lower, [*known, *left])) == sorted(tag_lists[row + 1])
    assert (evaluation.metrics()["posts"], evaluation.metrics()["left out"]) == (2, 1)


def test_revealed_tags_lift_recall_above_the_cold_ranking(auto, unseen):
    metrics = auto.evaluate(unseen, k=3, reveal=1)
    assert metrics["R@3"] > metrics["cold R@3"] + 0.05
    assert metrics == auto.evaluate(unseen, k=3, reveal=1) != auto.evaluate(unseen, k=3, reveal=1, seed=1)


def test_a_method_that_ignores_known_tags_has_no_lift(posts):
    metrics = tagwright.train(posts[::2], "label-tree").evaluate(posts[1::2], reveal=0.5)
    assert 0 < metrics["R@1"] == metrics["cold R@1"] < 1


@pytest.mark.parametrize("reveal", [-0.5, 1.5, float("nan"), float("inf"), "half"])
def test_a_wrong_reveal_is_refused(tagger, reveal):
    with pytest.raises(SettingsError, match=r"^reveal must be"):
        tagger.evaluate([{"text": "loaf", "tags": ["bread", "baking"]}], reveal=reveal)


def test_reveal_needs_a_post_with_two_tags(tagger):
    with pytest.raises(DataError, match="no post has two tags"):
        tagger.evaluate([{"text": "loaf", "tags": ["bread"]}], reveal=1)
