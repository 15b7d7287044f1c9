from dataclasses import replace

import numpy as np
import pytest

import tagwright
from benchmarks.synthetic import World
from tagwright import TagClassifier
from tagwright.core.checkpoints import Checkpoint
from tagwright.core.runtime import Runtime
from tagwright.kernels.tree_weights import Layout
from tagwright.methods.sources.tree_clustering import TreeShape, cluster_tags, tag_vectors
from tests.kernels import twins
from tests.methods.corpus import best_tags, encode, fit, posts_of, rank, synthetic_posts, tagged

TRAIN = synthetic_posts(1200)
QUERIES = synthetic_posts(40, seed=1)


def build_tree(posts, shape):
    dataset = encode(fit("one-vs-all", posts, passes=1), posts)
    vectors = tag_vectors(dataset.views["tfidf"], dataset.tags.transpose(), Runtime(2))
    return dataset, cluster_tags(
        np.arange(vectors.height, dtype=np.int32), vectors, shape, Checkpoint(()), Runtime(2)
    )


def test_parabels_siblings_differ_by_one_tag_at_most():
    dataset, root = build_tree(TRAIN, TreeShape(branching=2, leaf_size=10, balanced=True, max_depth=32))
    leaves = [node.tags for node in root.breadth_first() if not node.children]
    assert sorted(np.concatenate(leaves)) == list(range(len(dataset.vocabulary)))
    assert max(map(len, leaves)) <= 10
    for node in root.breadth_first():
        if node.children:
            left, right = node.children
            assert abs(len(left.tags) - len(right.tags)) <= 1


def test_bonsais_depth_is_limited_and_its_clusters_are_uneven():
    _, root = build_tree(TRAIN, TreeShape(branching=12, leaf_size=2, balanced=False, max_depth=2))
    assert not any(child.children for child in root.children)
    assert np.ptp([len(child.tags) for child in root.children]) > 1


def test_a_large_tree_fills_the_lanes_of_its_upper_nodes():
    shape = TreeShape(branching=64, leaf_size=128, balanced=True, max_depth=32, large=True)
    assert [shape.count_children(tags) for tags in (1_000_000, 31_250, 977)] == [32, 32, 8]


@pytest.mark.parametrize("sliced", [False, True])
def test_tags_that_occur_together_share_a_leaf(sliced, monkeypatch):
    monkeypatch.setattr("tagwright.methods.sources.tree_clustering._MIN_TAGS_PER_CLUSTER_TO_SLICE", 1)
    monkeypatch.setattr("tagwright.kernels.clustering._N_MINI_BATCHES", 3)
    monkeypatch.setattr("tagwright.kernels.clustering._MINI_BATCH_ROUNDS", 12)
    dataset, root = build_tree(
        TRAIN, TreeShape(branching=8, leaf_size=20, balanced=True, max_depth=2, large=sliced)
    )
    leaf_of = np.empty(len(dataset.vocabulary), int)
    for number, leaf in enumerate(root.children):
        leaf_of[leaf.tags] = number
    pairs = leaf_of[dataset.tags.indices.reshape(-1, 2)]
    # Chance is 1 in 8, and leaves of 18 or 19 tags must cut through some of the topics of 5.
    assert np.mean(pairs[:, 0] == pairs[:, 1]) > (0.5 if sliced else 0.7)


@pytest.mark.parametrize("settings", [{"branching": 2}, {"branching": 40, "leaf_size": 3}, {"trees": 3}])
def test_a_beam_over_all_leaves_equals_scoring_every_tag(settings):
    model = fit("label-tree", TRAIN, **{"beam": 1000, "leaf_size": 10, **settings})
    queries, tags = twins.dense(encode(model, QUERIES).views["tfidf"]), len(model.vocabulary)
    expected = np.mean([np.exp(twins.score_every_tag(tree, queries, tags)) for tree in model.method.trees], 0)
    ranking = rank(model, QUERIES, tags)
    assert np.all(ranking.tags >= 0)
    np.testing.assert_allclose(ranking.scores, np.take_along_axis(expected, ranking.tags, 1), rtol=1e-3)


def test_damping_finds_topics_that_common_words_would_hide(monkeypatch):
    world = World.extreme(20_000)
    features, tags, queries, truth = (
        each.to_scipy() for each in (*world.posts(20_000), *world.posts(500, 1))
    )

    def hits():
        return TagClassifier(threads=1).fit(features, tags).predict(queries, k=5).multiply(truth).sum()

    damped = hits()
    monkeypatch.setattr("tagwright.methods.sources.tree_clustering._DAMPING", 0)
    assert damped > 1.2 * hits()


def test_shards_cost_no_accuracy_though_the_posts_are_sorted_by_tag(monkeypatch):
    world = World(tags=3000, words=3000)
    features, tags, queries, truth = (each.to_scipy() for each in (*world.posts(6000), *world.posts(1000, 1)))
    order = np.argsort(tags.indices[tags.indptr[1:] - 1])

    def hits():
        fitted = TagClassifier(threads=1).fit(features[order], tags[order])
        return fitted.predict(queries, k=3).multiply(truth).sum()

    # Shards are clustered in mini-batches. Real ones have so many tags that they would be in any case.
    monkeypatch.setattr("tagwright.methods.sources.label_tree._LARGE_TREE_TAGS", 0)
    monkeypatch.setattr("tagwright.methods.sources.tree_clustering._MIN_TAGS_PER_CLUSTER_TO_SLICE", 1)
    whole = hits()
    monkeypatch.setattr("tagwright.kernels.shards._SHARD_ENTRIES", features.nnz // 20)
    assert whole != hits() > 0.97 * whole


@pytest.mark.parametrize("layout", [Layout(0, 4, 1), Layout(6, 2, 1)])
def test_neither_the_layout_nor_the_batch_changes_a_bit(layout, monkeypatch):
    queries = synthetic_posts(400, seed=1)
    expected = rank(fit("label-tree", TRAIN), queries, 20)
    monkeypatch.setattr(Layout, "choose", lambda *_: layout)
    model = fit("label-tree", TRAIN)
    assert model.method.trees[0].page_bits == layout.page_bits
    for n_queries in (400, 3):
        ranking = rank(model, queries.take(range(n_queries)), 20)
        assert np.array_equal(ranking.tags, expected.tags[:n_queries])
        assert np.array_equal(ranking.scores, expected.scores[:n_queries])


def test_a_name_teaches_a_word_that_no_post_of_its_tag_has():
    posts = [tagged("bread", text="a flat loaf"), tagged("cake", text="sweet icing")] * 2
    posts = posts_of(*posts, tagged("tea", text="green leaves, and no bread or cake at all"))
    for names, expected in ((False, "tea"), (True, "cake")):
        assert best_tags(fit("label-tree", posts, names=names), {"title": "cake"}, 1) == [expected]


def test_inner_scale_leaves_the_leaves_alone():
    plain, scaled = (
        fit("label-tree", TRAIN, leaf_size=10, inner_scale=each).method.trees[0] for each in (1, 0.5)
    )
    assert np.array_equal(scaled.biases[0], plain.biases[0] / 2)
    assert np.array_equal(scaled.scales[0], plain.scales[0] / 2)
    assert np.array_equal(scaled.scales[1:], plain.scales[1:])


def test_a_narrow_beam_reaches_only_its_leaves():
    model = fit("label-tree", TRAIN, leaf_size=10, beam=2)
    n_found = (rank(model, QUERIES, 100).tags >= 0).sum(1)
    assert 10 < n_found.min() <= n_found.max() <= 20


def test_the_floor_drops_unlikely_leaves_unless_many_tags_are_asked_for():
    whole, best = (fit("label-tree", TRAIN, leaf_size=60, beam_floor=floor) for floor in (0, 1))
    one_leaf = fit("label-tree", TRAIN, leaf_size=60, beam=1)
    assert np.array_equal(rank(best, QUERIES, 10).tags, rank(one_leaf, QUERIES, 10).tags)
    assert not np.array_equal(rank(best, QUERIES, 10).tags, rank(whole, QUERIES, 10).tags)
    assert np.array_equal(rank(best, QUERIES, 11).tags, rank(whole, QUERIES, 11).tags)


def test_each_tree_and_each_seed_clusters_anew():
    first, second = fit("label-tree", TRAIN, leaf_size=10, trees=2).method.trees
    (reseeded,) = fit("label-tree", TRAIN, leaf_size=10, seed=1).method.trees
    assert not np.array_equal(first.children, second.children)
    assert not np.array_equal(first.children, reseeded.children)


def test_one_vs_all_stores_no_weight_below_its_threshold():
    model = fit("one-vs-all", TRAIN, prune=0.05)
    tree = model.method.tree
    sizes = abs(twins.node_weights(tree, 0, encode(model, QUERIES).views["tfidf"].width))
    assert 0.05 - tree.scales.max() <= sizes[sizes > 0].min() < 0.051


def test_one_vs_all_fits_a_tag_without_regard_to_the_others():
    wanted = TRAIN.tag_lists()[0][0]
    only = [tuple(tag for tag in tags if tag == wanted) for tags in TRAIN.tag_lists()]
    scores = []
    for posts in (TRAIN, replace(TRAIN, columns={**TRAIN.columns, "tags": only})):
        model = fit("one-vs-all", posts)
        ranking = rank(model, QUERIES, len(model.vocabulary))
        scores.append(ranking.scores[ranking.tags == model.vocabulary.find(wanted)])
    np.testing.assert_allclose(*scores, atol=0.01)  # The solver skips a row only if all its lanes can.


def test_dense_signed_features_get_a_lower_cost(tmp_path):
    random = np.random.default_rng(0)
    rows = (
        " ".join(f"{at}:{value:.3f}" for at, value in enumerate(row)) for row in random.normal(size=(60, 8))
    )
    path = tmp_path / "train.txt"
    path.write_text("60 8 3\n" + "".join(f"{at % 3} {row}\n" for at, row in enumerate(rows)))

    def figures(**settings):
        return tagwright.train(path, "label-tree", threads=1, settings=settings).evaluate(path)["ECE@1"]

    assert figures() == figures(cost=0.5) != figures(cost=3)


@pytest.mark.parametrize("field", ["user", "category", "item"])
def test_a_personal_tree_lets_a_field_decide_between_equal_words(field):
    posts = [tagged(tag, text="same words", **{field: tag[0]}) for tag in ("bread", "cake")] * 5
    model = fit("personal-tree", posts_of(*posts, *[tagged("tea", text="green leaves")] * 5))
    assert best_tags(model, {"text": "same words", field: "b"}, 1) == ["bread"]
    assert best_tags(model, {"text": "same words", field: "c"}, 1) == ["cake"]
    assert best_tags(model, {"text": "green leaves", field: "new"}, 1) == ["tea"]


def test_another_posts_known_tags_do_not_change_how_hard_it_searches():
    posts = [
        {"text": text, "tags": tags}
        for text, tags in zip(TRAIN.strings("text"), TRAIN.tag_lists(), strict=True)
    ]
    tagger = tagwright.train(posts, "label-tree", settings={"leaf_size": 30, "beam_floor": 1})
    queries = [{"text": post["text"]} for post in posts[:40]]
    beside = {"text": "a", "known": list(posts[0]["tags"])}
    assert list(tagger.suggest_many([*queries, beside]))[:-1] == list(tagger.suggest_many(queries))


def test_a_cost_too_low_for_the_solver_is_raised_with_a_warning(caplog):
    low, lowest = (fit("label-tree", TRAIN, cost=cost, prune=0) for cost in (0.01, 1e-4))
    assert caplog.text.count("too low") == 1
    assert np.array_equal(rank(lowest, TRAIN).scores, rank(low, TRAIN).scores)
