"""What every method must do. A method inherits these tests by being in the registry."""

import numpy as np
import pytest

from tagwright.core.posts import MEDIA_FIELDS, Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.errors import SettingsError
from tagwright.methods.proposals import all_pairs, split_tables
from tagwright.methods.registry import find_method, method_names
from tagwright.storage.model import Model
from tests.every_method import needs_hierarchy, quick, threads_for, with_media, with_vectors
from tests.media import media_for
from tests.methods.corpus import (
    encode,
    fit,
    hierarchy_of,
    posts_of,
    rank,
    synthetic_posts,
    with_columns,
    with_first_tag_known,
)
from tests.methods.ranker_columns import feature_names

TRAIN = with_columns(synthetic_posts(1500), lang=["en"] * 1500)
QUERIES = with_vectors(with_media(synthetic_posts(150, seed=1)))
UNUSUAL_SETTINGS = {
    "three small trees": ("label-tree", {"trees": 3, "branching": 2, "leaf_size": 8}),
    "unbalanced tree": ("label-tree", {"balanced": False, "branching": 40, "leaf_size": 3, "max_depth": 3}),
}
CASES = {name: (name, {}) for name in method_names()} | UNUSUAL_SETTINGS
CONTENT_FIELDS = ("title", "text", *MEDIA_FIELDS)
CONTEXT_FIELDS = ("user", "item", "category", "lang")
SLOW_LEARNERS = {"cnn-permlp": {"passes": 10, "rate": 0.005}, "pairwise-cnn": {"passes": 6, "rate": 0.005}}
"""These learn convolutions from scratch, and the quick settings stop them before they can read a picture."""


@pytest.fixture(scope="module", params=CASES)
def refit(request):
    name, settings = CASES[request.param]
    defaults = {"entries": hierarchy_of(TRAIN) if needs_hierarchy(name) else [], "threads": threads_for(name)}
    train = with_media(TRAIN, name)
    with pytest.MonkeyPatch.context() as patch:
        # These posts are so easy that auto's stage for known tags might gain nothing, and be dropped.
        patch.setattr("tagwright.methods.auto.ranker_training._measure_gain", lambda *_: (0, 0))
        yield lambda posts=train, **options: fit(name, posts, **defaults | quick(name) | settings | options)


@pytest.fixture(scope="module")
def model(refit):
    return refit()


def assert_same(left, right):
    assert np.array_equal(left.tags, right.tags)
    assert np.array_equal(left.scores, right.scores)


def assert_well_formed(ranking, rows, k, model):
    assert ranking.tags.shape == ranking.scores.shape == (rows, k)
    assert (ranking.tags.dtype, ranking.scores.dtype) == (np.int32, np.float32)
    assert np.all((ranking.scores >= 0) & (ranking.scores <= 1))
    assert np.all(np.diff(ranking.scores) <= 0)
    for tags, scores in zip(ranking.tags, ranking.scores, strict=True):
        filled = np.count_nonzero(tags != PADDING)
        assert len(set(tags[:filled].tolist()) & set(range(len(model.vocabulary)))) == filled
        assert not scores[filled:].any()


def precision_at_1(model, queries):
    ranking = rank(model, queries)
    assert_well_formed(ranking, len(queries), 5, model)
    return ranking.found_in(encode(model, queries).tags)[:, 0].mean()


def popular_precision_at_1(model, queries):
    """Return the precision of always suggesting the commonest tag."""
    commonest = model.vocabulary.name(int(model.tag_counts.argmax()))
    return np.mean([commonest in tags for tags in queries.tag_lists()])


def test_it_clearly_beats_the_commonest_tag_on_each_signal_that_it_reads(model, refit):
    """Each signal is tested alone, so that no method passes on the strength of another."""
    method = model.method
    if method.name == "mp":
        assert precision_at_1(model, QUERIES) == popular_precision_at_1(model, QUERIES)
        return
    if method.name in SLOW_LEARNERS:
        model = refit(**SLOW_LEARNERS[method.name])
    needs_context = [need.description.split()[0] in CONTEXT_FIELDS for need in method.needs]
    signals = {}
    if method.needs_known_tags:
        signals["known tags"] = with_first_tag_known(QUERIES).without(*CONTENT_FIELDS, *CONTEXT_FIELDS)
    elif method.views or not all(needs_context):
        signals["content"] = QUERIES.without(*CONTEXT_FIELDS)
    if any(needs_context):
        signals["context"] = QUERIES.without(*CONTENT_FIELDS)
    assert signals
    for signal, queries in signals.items():
        # A network that reads both has little reason to lean on the user.
        factor = 1.5 if signal == "context" and len(signals) > 1 else 2
        assert precision_at_1(model, queries) > factor * popular_precision_at_1(model, queries), (
            f"from the {signal} alone, a method's first tag must be right over {factor} times as often as "
            "the commonest tag; see synthetic_posts in tests/methods/corpus.py for what can be learnt"
        )


def test_known_tags_change_its_ranking_exactly_if_it_declares_so(model):
    with_known, without = rank(model, with_first_tag_known(QUERIES)), rank(model, QUERIES)
    same = np.array_equal(with_known.tags, without.tags) and np.array_equal(with_known.scores, without.scores)
    assert same != model.method.reads_known_tags, (
        "set reads_known_tags exactly if known tags change the ranking"
    )


def propose_features(model, posts):
    queries = encode(model, posts).as_queries()
    pairs = all_pairs(len(posts), np.arange(len(model.vocabulary), dtype=np.int32))
    return split_tables(model.method.propose(queries, 10, Runtime(1)).features(pairs))


def test_known_tags_change_none_of_its_features_unless_it_declares_so(model):
    """They may add features, which the ranker's early stages never learn from."""
    queries = QUERIES.take(range(10))
    with_known, without = (
        propose_features(model, with_first_tag_known(queries)),
        propose_features(model, queries),
    )
    changed = [name for name in without if not np.array_equal(with_known[name], without[name])]
    assert bool(changed) == model.method.reads_known_tags


def test_its_features_keep_the_names_that_stored_rankers_know(model):
    features = propose_features(model, with_first_tag_known(QUERIES.take(range(3))))
    assert set(features) == feature_names(model.method.name), (
        "list a new method's features in tests/methods/ranker_columns.py; released ones must keep their names"
    )


def test_scoring_given_tags_agrees_with_ranking(model):
    """The query is not the first of its batch, so a mix-up of rows shows too."""
    queries = QUERIES.take([0, 1, int(rank(model, QUERIES).scores[:, 0].argmax())])
    ranking = rank(model, queries, 3)
    is_ranked = ranking.tags[-1] != PADDING
    assert is_ranked.any()
    found = model.method.score(encode(model, queries).as_queries(), ranking.tags[-1, is_ranked], Runtime(1))
    assert found[-1] == pytest.approx(ranking.scores[-1, is_ranked], abs=1e-5)


def test_a_file_gives_the_same_results_and_the_same_file(model, tmp_path):
    model.save(tmp_path / "first")
    loaded = Model.load(tmp_path / "first")
    assert_same(rank(loaded, QUERIES), rank(model, QUERIES))
    loaded.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_empty_and_unknown_queries_get_a_ranking(model):
    unknown = {"text": "ξένες λέξεις", "user": "nobody", "item": "nothing", "lang": "el", "known": ("none",)}
    assert_well_formed(rank(model, posts_of({}, {"text": " ?! "}, unknown)), 3, 5, model)


def test_no_queries_give_no_rows(model):
    assert_well_formed(rank(model, Posts(0)), 0, 5, model)


def test_k_may_exceed_the_number_of_tags(model):
    k = len(model.vocabulary) + 10
    ranking = rank(model, QUERIES.take(range(5)), k)
    assert_well_formed(ranking, 5, k, model)
    assert np.all(ranking.tags[:, -10:] == PADDING)


def test_a_small_k_gives_the_start_of_a_larger_one(model):
    assert_same(rank(model, QUERIES, 3), rank(model, QUERIES, 10).cut(3))


def test_a_row_depends_neither_on_its_batch_nor_on_its_place_nor_on_threads(model):
    together = rank(model, QUERIES)
    assert_same(Ranking.stack([rank(model, QUERIES.take([row])) for row in range(len(QUERIES))]), together)
    order = np.random.default_rng(0).permutation(len(QUERIES))
    shuffled = rank(model, QUERIES.take(order), threads=1)
    assert_same(shuffled, Ranking(together.tags[order], together.scores[order]))


def test_a_querys_id_is_no_evidence(model):
    posts = with_media(TRAIN.take(range(50)), model.method.name)
    assert_same(rank(model, posts.without("id")), rank(model, posts))


def test_the_same_seed_gives_the_same_model_on_any_number_of_threads(model, refit):
    """PyTorch promises that only for the same number."""
    expected, again = model.arrays(), refit(threads=threads_for(model.method.name, 3)).arrays()
    assert expected.keys() == again.keys()
    assert [name for name in expected if expected[name].tobytes() != again[name].tobytes()] == []


@pytest.mark.parametrize("post", [{"text": "flat loaf", "tags": ("bread",)}, {"tags": ("bread",)}])
def test_one_post_is_enough_to_train_on(model, refit, post):
    if model.method.settings.encoder:  # It is refused where there is no text at all.
        post = {"text": "?"} | post
    posts = with_media(posts_of(post), model.method.name) if "text" in post else posts_of(post)
    small = refit(posts, entries=[TagEntry("unused")])
    assert_well_formed(rank(small, posts_of({"text": "flat loaf"} | media_for("bread"))), 1, 5, small)


@pytest.mark.parametrize("name", method_names())
def test_settings_are_described_and_unknown_ones_refused(name):
    method = find_method(name)
    assert method.name == name
    assert all(field.description for field in method.Settings.model_fields.values())
    with pytest.raises(SettingsError, match="unknown setting 'colour'"):
        method.Settings.parse({"colour": "red"})
