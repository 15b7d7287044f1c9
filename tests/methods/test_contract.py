"""What every method must do. A method inherits these tests by being in the registry."""

import numpy as np
import pytest

from tagwright.core.posts import Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.vocabulary import TagEntry
from tagwright.errors import SettingsError
from tagwright.methods.registry import find_method, method_names
from tagwright.storage.model import Model
from tests.every_method import needs_hierarchy, quick, threads_for, with_media
from tests.media import media_for
from tests.methods.corpus import encode, fit, hierarchy_of, posts_of, rank, synthetic_posts

TRAIN = synthetic_posts(1500)
QUERIES = with_media(synthetic_posts(150, seed=1))
UNUSUAL_SETTINGS = {
    "three small trees": ("label-tree", {"trees": 3, "branching": 2, "leaf_size": 8}),
    "unbalanced tree": ("label-tree", {"balanced": False, "branching": 40, "leaf_size": 3, "max_depth": 3}),
}
CASES = {name: (name, {}) for name in method_names()} | UNUSUAL_SETTINGS


@pytest.fixture(scope="module", params=CASES)
def refit(request):
    name, settings = CASES[request.param]
    defaults = {"entries": hierarchy_of(TRAIN) if needs_hierarchy(name) else [], "threads": threads_for(name)}
    train = with_media(TRAIN, name)
    return lambda posts=train, **options: fit(name, posts, **defaults | options, **quick(name), **settings)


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


def test_it_does_far_better_than_chance(model):
    ranking = rank(model, QUERIES)
    assert_well_formed(ranking, len(QUERIES), 5, model)
    chance = 2 / len(model.vocabulary)
    assert ranking.found_in(encode(model, QUERIES).tags)[:, 0].mean() > 5 * chance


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
    if "text" in post:
        (post,) = with_media([post], model.method.name)
    small = refit(posts_of(post), entries=[TagEntry("unused")])
    assert_well_formed(rank(small, posts_of({"text": "flat loaf"} | media_for("bread"))), 1, 5, small)


@pytest.mark.parametrize("name", method_names())
def test_settings_are_described_and_unknown_ones_refused(name):
    method = find_method(name)
    assert method.name == name
    assert all(field.description for field in method.Settings.model_fields.values())
    with pytest.raises(SettingsError, match="unknown setting 'colour'"):
        method.Settings.parse({"colour": "red"})
