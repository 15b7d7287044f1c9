import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import tagwright
from tagwright import DataError, SettingsError
from tagwright.core.posts import Posts
from tagwright.engine import predict
from tagwright.feedback.snapshot import Snapshot
from tagwright.io.inputs import ReadReport
from tagwright.io.read import Chunk

LOAF = "My sourdough loaf is flat"


def names(suggestions):
    return [tag for tag, _ in suggestions]


def test_suggestions_are_pairs_best_first(tagger):
    suggestions = tagger.suggest(LOAF)
    scores = [suggestion.score for suggestion in suggestions]
    assert len(suggestions) == 5
    assert {"bread", "sourdough"} <= set(names(suggestions[:3]))
    assert tagger.suggest("My espresso is bitter")[0].tag == "coffee"
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] <= scores[0] <= 1


def test_the_first_chunks_of_a_long_input_are_freed(tagger, monkeypatch):
    alive = weakref.WeakValueDictionary()
    runs = (alive.setdefault(number, Posts(1, {"text": [LOAF]})) for number in range(6))
    monkeypatch.setattr("tagwright.io.read.read", lambda *_: (Chunk(run, ReadReport("")) for run in runs))
    results = tagger.iter_results([])
    for _ in range(4):
        next(results)
    assert list(alive) == [3]


def test_a_huge_k_gives_each_tag_once(tagger):
    tags = names(tagger.suggest(LOAF, k=10**30))
    assert len(tags) == len(set(tags)) == tagger.info()["tags"]


def test_a_score_equal_to_the_threshold_is_kept(tagger):
    best = tagger.suggest(LOAF)
    assert tagger.suggest(LOAF, threshold=best[1].score) == best[:2]


@pytest.mark.parametrize("option", ["known", "exclude"])
def test_tags_are_removed_before_the_cut_however_they_are_typed(tagger, option):
    best = tagger.suggest(LOAF, k=7)
    unwanted = [f" {best[0].tag.upper()} ", best[1].tag, "no such tag"]
    assert tagger.suggest(LOAF, **{option: unwanted}) == best[2:]
    assert tagger.suggest(LOAF, **{option: best[0].tag}) == best[1:6]


def test_excluding_everything_leaves_nothing(tagger):
    assert tagger.suggest(LOAF, exclude=names(tagger.suggest(LOAF, k=1000))) == []


def test_deprecated_tags_are_never_suggested_however_many_lead():
    old = [f"old-{number}" for number in range(30)]
    posts = [{"text": "loaf", "tags": old}, {"text": "espresso", "tags": ["coffee"]}] * 3
    vocabulary = [{"tag": tag, "deprecated": True} for tag in old]
    tagger = tagwright.train(posts, "label-tree", vocabulary=vocabulary)
    assert names(tagger.suggest("loaf", k=1)) == ["coffee"]


def test_many_posts_get_what_each_gets_alone(tagger, posts, monkeypatch):
    monkeypatch.setattr(predict, "MAX_BATCH_POSTS", 7)
    for post in posts[::3]:
        post["known"] = post["tags"][:1]
    alone = [tagger.suggest(post["text"], title=post["title"], known=post.get("known")) for post in posts]
    assert tagger.suggest_many(posts) == alone


def test_no_posts_get_no_results(tagger):
    assert tagger.suggest_many([]) == []


def test_results_echo_ids(tagger):
    (best,) = tagger.suggest(LOAF, k=1)
    results = tagger.iter_results([{"id": "a", "body": LOAF}], k=1, columns={"text": "body"})
    assert list(results) == [{"id": "a", "tags": [{"tag": best.tag, "score": best.score}]}]


def test_threads_may_share_a_tagger(tagger, posts):
    texts = [post["text"] for post in posts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tagger.suggest, texts)) == list(map(tagger.suggest, texts))


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 2.5}, {"threshold": -1}, {"threshold": "high"}])
def test_wrong_options_are_named(tagger, options):
    with pytest.raises(SettingsError, match=f"^{next(iter(options))} must be"):
        tagger.suggest(LOAF, **options)


def test_a_list_of_posts_is_pointed_to_suggest_many(tagger):
    with pytest.raises(DataError, match="suggest_many"):
        tagger.suggest([{"text": LOAF}])


def test_one_post_is_read_as_a_row_of_a_file_is(monkeypatch, tagger):
    seen, encode = [], Snapshot.encode
    monkeypatch.setattr(Snapshot, "encode", lambda *given: seen.append(given[1]) or encode(*given))
    post = {"text": "<p>A <b>flat</b> loaf &amp; crust</p>", "title": "Help", "user": 7.0, "item": "i1"}
    post |= {"time": "2024-01-31T09:30", "lang": "en", "category": "baking", "known": ["bread"]}
    tagger.suggest(**post)
    tagger.suggest_many([post])
    assert seen[0] == seen[1]


def test_a_wrong_time_gets_an_example(tagger):
    with pytest.raises(DataError, match="'soon'; write 2024-01-31"):
        tagger.suggest(LOAF, time="soon")
