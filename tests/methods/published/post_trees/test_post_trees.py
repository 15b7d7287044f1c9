"""The mechanism of each forest over posts."""

import numpy as np
import pytest
from scipy import sparse

from tagwright import TagClassifier
from tagwright.core.metrics import inverse_propensities
from tagwright.core.runtime import Runtime
from tagwright.methods.published.post_trees import fastxml
from tagwright.methods.published.post_trees.fastxml import PfastreXml
from tests.methods.corpus import WORDS, best_tags, encode, fit, posts_of, rank, synthetic_posts

NAMES = ["fastxml", "pfastrexml", "mlrf"]


def two_groups():
    """Even posts have two of the tags 0-3, and odd ones two of 4-7. Most words are noise."""
    random, records = np.random.default_rng(0), []
    for number in range(200):
        tags = 4 * (number % 2) + random.choice(4, 2, False)
        words = [WORDS[number % 2], *random.choice(WORDS[10:40], 5)]
        records.append({"text": " ".join(words), "tags": tuple(f"tag {tag}" for tag in tags)})
    return posts_of(*records)


def leaves_reached(model, posts):
    return model.method.forest.find_leaves(encode(model, posts).views["tfidf"])


def test_the_root_of_fastxml_separates_two_groups_of_tags_from_a_random_start():
    posts = two_groups()
    reached = leaves_reached(fit("fastxml", posts, trees=20, leaf_size=199), posts)
    on_first_side = reached == reached[0]
    clean = on_first_side[::2].all(0) & ~on_first_side[1::2].any(0)
    # The alternation is a local search, so some starts end elsewhere.
    assert clean.mean() >= 0.5


def test_with_all_features_offered_the_root_of_mlrf_picks_the_planted_one():
    posts = two_groups()
    model = fit("mlrf", posts, trees=3, leaf_size=199, features=10**6)
    planted = encode(model, posts_of({"text": WORDS[0]}, {"text": WORDS[1]})).views["tfidf"].indices
    assert model.method.forest.weights.lengths().tolist() == [1, 1, 1]
    assert set(model.method.forest.weights.indices) <= set(planted)


@pytest.mark.parametrize("name", ["fastxml", "mlrf"])
def test_a_score_is_the_mean_share_of_the_posts_in_the_same_leaves(name):
    posts = synthetic_posts(300)
    model = fit(name, posts, trees=3, leaf_tags=1000)
    dataset, reached = encode(model, posts), leaves_reached(model, posts)
    tags = dataset.tags.to_scipy().toarray()
    expected = np.mean([[tags[leaves == leaf].mean(0) for leaf in leaves] for leaves in reached.T], axis=0)
    asked = np.arange(tags.shape[1], dtype=np.int32)[::-2].copy()
    assert len(np.unique(reached)) > 60
    assert model.method.score(dataset, asked, Runtime(2)) == pytest.approx(expected[:, asked], abs=1e-6)


def test_a_leaf_keeps_its_commonest_tags():
    posts = [{"text": "loaf", "tags": tags} for tags in (("rye",), ("bread", "yeast"), ("bread", "yeast"))]
    model = fit("fastxml", posts_of(*posts), leaf_tags=2)
    assert sorted(best_tags(model, {"text": "loaf"})) == ["bread", "yeast"]


def test_of_two_tags_that_the_trees_tie_pfastrexml_prefers_the_nearer():
    posts = posts_of(
        *[{"text": "flat loaf", "tags": ("bread",)}, {"text": "green pot", "tags": ("tea",)}] * 3
    )
    reranked, plain = (fit("pfastrexml", posts, tree_weight=weight) for weight in (0.8, 1))
    assert best_tags(reranked, {"text": "loaf"}) == ["bread", "tea"]
    assert best_tags(reranked, {"text": "pot"}) == ["tea", "bread"]
    first, second = rank(plain, posts_of({"text": "pot"}), 2).scores[0]
    assert first == second


def test_pfastrexml_blends_inverse_propensities_with_the_distance_to_the_mean():
    texts = {"flat loaf": "bread", "crusty loaf": "bread", "flat crust": "bread", "dark loaf": "rye"}
    posts = posts_of(*[{"text": text, "tags": (tag,)} for text, tag in texts.items()] * 2)
    model = fit("pfastrexml", posts, propensity_a=0.9, propensity_b=0.5)
    dataset = encode(model, posts)
    rows, tags = (matrix.to_scipy().toarray() for matrix in (dataset.views["tfidf"], dataset.tags))
    from_trees = tags.mean(0) * inverse_propensities(tags.sum(0), 8, (0.9, 0.5))
    distances = ((rows[:, None] - tags.T @ rows / tags.sum(0)[:, None]) ** 2).sum(2)
    blend = from_trees**0.8 / (1 + np.exp(15 * distances)) ** 0.2
    scores = model.method.score(dataset, np.arange(2, dtype=np.int32), Runtime(1))
    assert scores == pytest.approx(blend / (1 + blend), rel=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_dense_features_of_either_sign_are_learnt(name):
    features = np.random.default_rng(0).normal(size=(700, 4))
    quadrants = 2 * (features[:, 0] > -0.4) + (features[:, 1] > 0.4)
    tags = sparse.csr_array(np.eye(4)[quadrants])
    model = TagClassifier(method=name, threads=1, settings={"trees": 10}).fit(features[:600], tags[:600])
    assert np.mean(model.top_k(features[600:], 1)[0][:, 0] == quadrants[600:]) > 0.8


@pytest.mark.parametrize("scale", [3, 1e6])
def test_pfastrexml_still_orders_the_tags_of_rows_far_from_unit_length(scale):
    random, classes = np.random.default_rng(0), np.arange(90) % 3
    features = scale * (random.normal(size=(90, 30)) + 8 * np.eye(30)[classes])
    model = TagClassifier("pfastrexml", 1, settings={"trees": 1, "leaf_size": 90})
    tags, scores = model.fit(features, np.eye(3)[classes]).top_k(features, 3)
    assert np.array_equal(tags[:, 0], classes)
    assert scores.min() > 0


def test_pfastrexml_counts_the_tags_means_in_its_memory():
    posts = synthetic_posts(100)
    model = fit("pfastrexml", posts, trees=1)
    given = encode(model, posts), model.method.settings, Runtime(1)
    extra = PfastreXml.footprint(*given).bytes - fastxml.FastXml.footprint(*given).bytes
    assert extra >= 8 * len(model.method.tag_means.indices)


@pytest.mark.parametrize(
    ("name", "of_first_post"),
    [("fastxml", [1 / (1 + 1 / np.log2(3))] * 2), ("pfastrexml", inverse_propensities([12, 1], 12))],
)
def test_a_split_weighs_tags_by_the_ideal_gain_or_by_their_rarity(monkeypatch, name, of_first_post):
    seen, partition = [], fastxml.partition_by_ndcg
    monkeypatch.setattr(
        fastxml, "partition_by_ndcg", lambda gains, *rest: seen.append(gains) or partition(gains, *rest)
    )
    posts = [{"text": "loaf", "tags": ("bread", "rye")}] + [{"text": "loaf", "tags": ("bread",)}] * 11
    fit(name, posts_of(*posts), trees=1)
    assert seen[0].values[:2] == pytest.approx(of_first_post)


def test_by_default_mlrf_tries_so_few_features_that_only_some_roots_find_the_planted_one():
    model = fit("mlrf", two_groups(), trees=20, leaf_size=199)
    planted = encode(model, posts_of({"text": WORDS[0]}, {"text": WORDS[1]})).views["tfidf"].indices
    assert 0 < np.isin(model.method.forest.weights.indices, planted).mean() < 1
