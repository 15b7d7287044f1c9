"""What `auto` does beyond the contract of every method."""

import logging

import numpy as np
import pytest

import tagwright
from tagwright.core.calibration import ReliabilityCurve
from tagwright.core.posts import Posts
from tagwright.core.vocabulary import TagEntry
from tagwright.kernels.scratch import borrow_zeros
from tagwright.methods.registry import AUTO_SOURCES
from tagwright.storage.model import Model
from tests.every_method import as_if_many_posts
from tests.methods.corpus import (
    WORDS,
    best_tags,
    encode,
    fit,
    posts_of,
    rank,
    synthetic_posts,
    with_columns,
    with_first_tag_known,
)


def text_only(posts):
    return posts.without("user", "item", "time", "category")


def hits(model, posts, k=5):
    return rank(model, posts, k).found_in(encode(model, posts).tags)


TRAIN, QUERIES = synthetic_posts(1500).without("item"), synthetic_posts(500, seed=1).without("item")

UNUSED = [TagEntry("zymurgy")]


@pytest.fixture(scope="module")
def model():
    return fit("auto", TRAIN)


@pytest.fixture(scope="module", params=["forests", "networks"])
def either(request):
    """A model of each kind: with the stages for few posts, and with those for many."""
    if request.param == "forests":
        return request.getfixturevalue("model")
    with as_if_many_posts():
        model = fit("auto", synthetic_posts(5000).without("item"), entries=UNUSED, include="token-vectors")
    assert model.method.ranker.stages[0].network
    return model


@pytest.mark.parametrize("lacking", [(), ("user", "time", "category"), ("title",), ("title", "text")])
def test_scores_are_probabilities_whatever_a_query_lacks(either, lacking):
    queries = QUERIES.without(*lacking)
    found = hits(either, queries)
    assert found[:, 0].mean() > 0.4
    assert ReliabilityCurve.from_scores(rank(either, queries).scores.ravel(), found.ravel()).error() < 0.08


def test_no_kernel_leaves_the_shared_scratch_space_changed(either):
    rank(either, with_first_tag_known(QUERIES.take(range(20))), threads=1)
    scratch = borrow_zeros(0, np.uint32)
    assert len(scratch)
    assert not scratch.any()


@pytest.mark.parametrize("either", ["networks"], indirect=True)
def test_a_network_finds_a_listed_tag_that_no_post_has(either):
    ranking = rank(either, posts_of({"title": "zymurgy", "text": "zymurgy"}))
    assert either.vocabulary.name(int(ranking.tags[0, 0])) == "zymurgy"
    assert ranking.scores[0, 0] > 0.01


@pytest.mark.parametrize("fields", [{}, {"title": "qwrt"}, {"title": WORDS[2500]}, {"user": "newcomer"}])
def test_known_tags_alone_bring_up_the_tags_that_go_with_them(either, fields):
    columns = {name: [value] * len(QUERIES) for name, value in fields.items()}
    posts = with_first_tag_known(with_columns(text_only(QUERIES).without("title", "text"), **columns))
    assert hits(either, posts).any(1).mean() > 0.85


def test_gibberish_gets_low_scores(either):
    ranking = rank(either, posts_of({"text": "qwrt zxcv plmk"}, {"title": "asdf asdf", "text": "jjjj"}, {}))
    assert ranking.scores[:2].max() < 0.1
    assert ranking.scores[2].max() < 1.5 * either.tag_counts.max() / either.n_posts  # The tags' shares.


def test_function_words_alone_give_no_sure_tag(examples):
    tagger = tagwright.train(examples / "cooking.jsonl", threads=1)
    for text in ("My car is in the garage.", "Why does the train not stop in Paris?"):
        assert tagger.suggest(text)[0].score < 0.25


def test_no_evidence_comes_from_a_posts_own_tags():
    """With the tags shuffled there is nothing to learn, so any leak would show as confidence."""
    order = np.random.default_rng(0).permutation(len(TRAIN))
    model = fit("auto", with_columns(TRAIN, tags=TRAIN.take(order).tag_lists()))
    assert model.method.held_out().hits[:, 0].mean() < 0.25
    assert rank(model, QUERIES).scores[:, 0].mean() < 0.25


def test_the_held_out_posts_foretell_the_accuracy(either):
    assert either.method.held_out().hits[:, :2].mean() == pytest.approx(
        hits(either, QUERIES, 2).mean(), abs=0.05
    )


def test_a_known_tag_tells_what_the_text_does_not():
    def posts(seed):
        numbers = np.random.default_rng(seed).integers(20, size=600)
        return Posts(600, {"text": ["same"] * 600, "tags": [(f"a{at}", f"b{at}") for at in numbers]})

    model = fit("auto", posts(0))
    ranking = rank(model, posts_of({"text": "same", "known": ("a7",)}), 1)
    assert model.vocabulary.name(ranking.tags[0, 0]) == "b7"
    assert ranking.scores[0, 0] > 0.7


@pytest.mark.parametrize("field", ["category", "lang", "user", "item"])
def test_any_field_alone_can_decide(field):
    numbers = np.random.default_rng(0).integers(40, size=800)
    columns = {field: [f"v{at}" for at in numbers], "tags": [(f"t{at}",) for at in numbers]}
    model = fit("auto", Posts(800, {"text": ["same"] * 800, **columns}))
    assert [best_tags(model, {"text": "same", field: f"v{at}"}, 1) for at in range(40)] == [
        [f"t{at}"] for at in range(40)
    ]


def test_a_listed_tag_that_no_post_has_is_suggested():
    model = fit("auto", TRAIN, entries=[TagEntry("sourdough")])
    assert "sourdough" in best_tags(model, {"title": "Flat sourdough", "text": "My sourdough will not rise"})


@pytest.mark.parametrize(("count", "measured"), [(5, False), (60, True)])
def test_it_learns_from_a_few_posts_with_no_warning(count, measured, caplog):
    with caplog.at_level(logging.WARNING):
        model = fit("auto", text_only(synthetic_posts(count, topics=1)))
    assert not caplog.text
    assert (model.method.held_out() is not None) == measured
    for tag in np.argsort(-model.tag_counts, kind="stable")[:2]:
        name = model.vocabulary.name(tag)
        assert best_tags(model, {"text": " ".join(WORDS[WORDS.index(name) :][:10])}, 1) == [name]


def test_a_large_k_is_filled_beyond_the_candidates(either):
    assert np.all(rank(either, QUERIES.take(range(20)), np.count_nonzero(either.tag_counts)).tags >= 0)


def test_rare_tags_trades_common_tags_for_rare_ones(model):
    favouring = fit("auto", TRAIN, rare_tags=2)
    plain, rare = (np.log(each.tag_counts[rank(each, QUERIES).tags]).mean() for each in (model, favouring))
    assert rare < plain - 0.05


def test_sources_are_chosen_and_set_and_stay_so_in_a_file(tmp_path):
    settings = {"include": "one-vs-all", "omit": "centroid, triggers, softmax", "neighbours.neighbours": "7"}
    model = fit("auto", text_only(TRAIN.take(range(300))), **settings)
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    sources = loaded.method.settings.sources
    assert {*sources} == {
        "label-tree",
        "neighbours",
        "name-match",
        "word-match",
        "co-occurrence",
        "mp",
        "one-vs-all",
    }
    assert sources["neighbours"]["neighbours"] == 7
    assert "one-vs-all: score" in list(loaded.method.ranker.stages[0].columns)
    assert np.array_equal(rank(loaded, QUERIES).scores, rank(model, QUERIES).scores)


def test_softmax_is_left_out_where_it_cannot_cover_the_tags_unless_it_is_included(model):
    many = Posts(15, {"text": WORDS[:15], "tags": [tuple(WORDS[row::15]) for row in range(15)]})
    assert "softmax" in model.method.settings.sources
    assert "softmax" not in fit("auto", many).method.settings.sources
    assert "softmax" in fit("auto", many, include="softmax").method.settings.sources


def test_it_says_when_an_included_method_has_nothing_to_go_by(caplog):
    fit("auto", text_only(synthetic_posts(5)), include="history, one-vs-all")
    assert "leaves out history" in caplog.text
    assert "one-vs-all" not in caplog.text


@pytest.mark.parametrize("count", [150, 300])
def test_where_nothing_foretells_a_tag_its_score_is_its_share(count):
    posts = Posts(count, {"text": ["same"] * count, "tags": [("abc"[row % 3],) for row in range(count)]})
    assert rank(fit("auto", posts), posts.take([0]), 3).scores[0] == pytest.approx(1 / 3, abs=0.1)


def test_where_no_two_posts_share_a_tag_it_still_finds_a_posts_own():
    model = fit("auto", Posts(200, {"text": WORDS[:200], "tags": [(f"t{row}",) for row in range(200)]}))
    assert best_tags(model, {"text": WORDS[7]}, 1) == ["t7"]


def test_it_learns_from_a_bare_matrix():
    dataset = encode(fit("centroid", TRAIN), TRAIN)
    x, y = dataset.views["tfidf"].to_scipy(), dataset.tags.to_scipy()
    assert tagwright.TagClassifier(method="auto").fit(x[:1000], y[:1000]).score(x[1000:], y[1000:]) > 0.8


def test_networks_give_the_same_bits_on_any_threads_and_in_any_batch(monkeypatch):
    monkeypatch.setattr("tagwright.methods.auto.settings._FEW_TAGS", 0)
    with as_if_many_posts():
        one, two = (fit("auto", TRAIN.take(range(400)), include="token-vectors", threads=n) for n in (1, 2))
    assert not one.method.ranker.stages[0].is_listwise
    assert np.array_equal(rank(one, QUERIES).scores, rank(two, QUERIES).scores)
    assert np.array_equal(rank(one, QUERIES).scores[7], rank(one, QUERIES.take([7])).scores[0])


def test_a_source_that_proposes_nothing_still_ranks_when_it_is_alone():
    others = ",".join(name for name in AUTO_SOURCES if name != "token-vectors")
    model = fit("auto", TRAIN.take(range(300)), include="token-vectors", omit=others)
    assert hits(model, QUERIES, 1).mean() > 0.3
