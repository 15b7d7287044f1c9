"""The mechanism of each embedding, on planted data."""

from dataclasses import replace

import numpy as np
import pytest

from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.errors import DataError, SettingsError
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import CentredMatrix
from tagwright.methods.fitting import check_fit
from tagwright.methods.published.embeddings.sleec import build_neighbour_graph, complete_matrix
from tagwright.methods.registry import find_method
from tests.methods.corpus import encode, fit, rank, synthetic_posts

LINEAR = ["low-rank", "cplst", "leml"]
ALL = [*LINEAR, "sleec"]
RUNTIME = Runtime(1)


def dataset_of(features, tags):
    vocabulary = Vocabulary.build([], [TagEntry(f"tag {tag}") for tag in range(tags.shape[1])])
    views = {"tfidf": Csr.from_scipy(features)}
    return Dataset(Posts(len(tags)), vocabulary, Csr.from_scipy(tags), Csr.empty(*tags.shape), views)


def fitted(name, features, tags, **settings):
    method = find_method(name)
    return method.fit(dataset_of(features, tags), method.Settings.parse(settings), RUNTIME)


def weights_of(name, features, tags, **settings):
    """Return the (features, tags) weights, before they are quantised."""
    method, matrices = (
        find_method(name),
        (CentredMatrix.from_csr(Csr.from_scipy(each)) for each in (features, tags)),
    )
    encoder, decoder = method.factorise(*matrices, method.Settings.parse(settings), RUNTIME)
    return encoder.astype(np.float64) @ decoder.T


def planted(posts=200, width=12, count=8):
    random = np.random.default_rng(0)
    features = random.normal(0.3, 1, (posts, width))
    tags = features @ random.normal(size=(width, count)) + random.normal(size=(posts, count)) > 1
    return features, tags.astype(float)


def centred(matrix):
    return matrix - matrix.mean(0)


def ridge_weights(features, tags, ridge):
    rows = centred(features)
    return np.linalg.solve(rows.T @ rows + ridge * np.eye(rows.shape[1]), rows.T @ tags)


@pytest.mark.parametrize("name", LINEAR)
def test_the_scores_have_the_given_rank(name):
    features, tags = planted()
    assert np.linalg.matrix_rank(features @ weights_of(name, features, tags, rank=3), 1e-3) == 3


@pytest.mark.parametrize("name", ["low-rank", "cplst"])
def test_at_full_rank_the_scores_are_those_of_ridge_regression(name):
    features, tags = planted()
    model = fitted(name, features, tags, rank=12, ridge=30)
    scores = model.score(dataset_of(features, tags).as_queries(), np.arange(8, dtype=np.int32), RUNTIME)
    exact = centred(features) @ ridge_weights(features, tags, 30) + tags.mean(0)
    np.testing.assert_allclose(scores, exact.clip(0, 1), atol=0.025)


def test_low_rank_regresses_between_principal_components():
    features, tags = planted()
    features *= 0.7 ** np.arange(12)
    of_features, of_tags = (np.linalg.svd(centred(each))[2][:3].T for each in (features, tags))
    exact = of_features @ ridge_weights(features @ of_features, tags @ of_tags, 1) @ of_tags.T
    np.testing.assert_allclose(weights_of("low-rank", features, tags, rank=3), exact, atol=1e-3)


def test_cplst_favours_a_predictable_tag_over_a_random_one_of_more_variance():
    random = np.random.default_rng(0)
    features = random.normal(size=(500, 3))
    tags = np.c_[features[:, 0] > 1.2, random.random(500) < 0.5]
    predictable, noise = np.abs(fitted("cplst", features, tags, rank=1).model.decoder[0])
    assert predictable > 5 * noise
    predictable, noise = np.abs(fitted("low-rank", features, tags, rank=1).model.decoder[0])
    assert noise > 5 * predictable


def test_lemls_objective_never_rises_and_ends_at_a_stationary_point():
    features, tags = planted()
    rows, ridge = centred(features), 20

    def objective(weights):
        # The least |W|^2 + |H|^2 for a product is twice its nuclear norm.
        return ((centred(tags) - rows @ weights) ** 2).sum() + 2 * ridge * np.linalg.norm(weights, "nuc")

    found = [weights_of("leml", features, tags, rank=3, ridge=ridge, passes=n) for n in (1, 2, 3, 5, 8, 60)]
    values = [objective(weights) for weights in found]
    assert np.all(np.diff(values) < 1e-3)
    assert values[-1] < values[0] - 0.1
    left, _, right = np.linalg.svd(found[-1])
    slope = rows.T @ (centred(tags) - rows @ found[-1])
    np.testing.assert_allclose(slope @ right[:3].T, ridge * left[:, :3], atol=0.05)


def test_tag_neighbours_are_symmetric_and_share_a_tag():
    graph = build_neighbour_graph(Csr.from_sets([[0], [0], [0, 1], [2], []], 3), 2).to_scipy().toarray()
    half = 0.5**0.5
    expected = [[1, 1, half, 0, 0], [1, 1, 0, 0, 0], [half, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0] * 5]
    np.testing.assert_allclose(graph, expected, atol=1e-6)


def test_completion_fits_the_known_entries_and_does_not_take_the_others_for_0():
    random = np.random.default_rng(0)
    truth = random.random((60, 2))
    truth, known = truth @ truth.T, np.triu(random.random((60, 60)) < 0.4)
    embeddings = complete_matrix(Csr.from_scipy(truth * (known | known.T)), 2, 200, RUNTIME)
    assert np.abs(embeddings @ embeddings.T - truth).mean() < 0.01


def test_with_many_rare_tags_sleec_recalls_more_than_low_rank_of_equal_rank():
    train, queries = synthetic_posts(800), synthetic_posts(100, seed=1)

    def recall(name, **settings):
        model = fit(name, train, rank=12, **settings)
        return rank(model, queries).found_in(encode(model, queries).tags).sum() / 200

    assert recall("sleec", learners=1, tag_neighbours=15) > recall("low-rank") + 0.15


def test_only_the_tags_of_sleecs_voters_get_a_score():
    model, query = fit("sleec", synthetic_posts(300), learners=2, neighbours=3), synthetic_posts(1, seed=1)
    voters, _ = model.method.find_voters(encode(model, query).views["tfidf"])
    theirs = {tag for voter in voters[0] for tag in model.method.tags.row(voter).tolist()}
    assert set(rank(model, query, 100).tags[0].tolist()) == theirs | {-1}


def test_sharpness_lets_the_nearest_voter_outweigh_the_many():
    features, tags = np.eye(2)[[0, 1, 1, 1]], np.eye(2)[[0, 1, 1, 1]]
    query = dataset_of(features[:1], tags[:1]).as_queries()
    equal, sharp = (
        fitted("sleec", features, tags, sharpness=sharpness).rank(query, 2, RUNTIME) for sharpness in (0, 20)
    )
    assert (equal.tags[0].tolist(), sharp.tags[0].tolist()) == ([1, 0], [0, 1])
    assert equal.scores[0] == pytest.approx([0.75, 0.25])


def test_sleec_asks_the_querys_own_cluster_in_that_clusters_space():
    """The last feature means one thing in one cluster and the opposite in the other: no linear map fits."""
    side, cue = np.arange(80) % 2, np.arange(80) // 2 % 2
    features = np.c_[np.eye(2)[side] * 0.95, np.eye(2)[cue] * 0.3]
    tags = np.eye(2)[side ^ cue]
    model = fitted("sleec", features, tags, cluster_size=40, learners=1, neighbours=5, rank=4)
    assert np.array_equal(side[model.find_voters(Csr.from_scipy(features))[0]], np.tile(side, (5, 1)).T)
    assert np.array_equal(
        model.rank(dataset_of(features, tags).as_queries(), 1, RUNTIME).tags[:, 0], side ^ cue
    )


def test_sleecs_learners_cluster_anew_and_the_same_on_any_number_of_threads():
    posts, settings = synthetic_posts(300), {"cluster_size": 60, "learners": 2, "rank": 8, "features": 50}
    one, three = (fit("sleec", posts, threads=threads, **settings).method for threads in (1, 3))
    assert not np.array_equal(*(learner.post_ids for learner in one.learners))
    assert one.learners[0].centroids.column_counts().tolist() == [50] * 5
    assert all(np.array_equal(array, three.state()[name]) for name, array in one.state().items())


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("scale", [1, 1000])
def test_it_learns_from_signed_features_with_empty_rows_and_never_offers_an_unused_tag(name, scale):
    features, tags = planted()
    features[:5], tags[5:10], tags[:, 2] = 0, 0, 0
    data = dataset_of(features * scale, tags)
    ranking = fitted(name, features * scale, tags).rank(data.as_queries(), 8, RUNTIME)
    assert ranking.found_in(data.tags)[tags.any(1), 0].mean() > 0.85
    assert 2 not in ranking.tags


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("size", [1.7e9, 1e30])
def test_a_column_that_would_overflow_is_refused(name, size):
    features, tags = planted()
    features[:, 0] *= size
    with pytest.raises(DataError, match=r"as large as .* scale the columns"):
        fitted(name, features, tags)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("posts", [0, 3])
def test_a_fold_without_tags_gives_no_suggestions(name, posts):
    model = fitted(name, np.ones((posts, 2)), np.zeros((posts, 2)))
    assert model.rank(dataset_of(np.ones((1, 2)), np.zeros((1, 2))), 2, RUNTIME).tags.tolist() == [[-1, -1]]


@pytest.mark.parametrize("name", ALL)
def test_what_could_not_fit_in_memory_is_refused(name):
    method, data = find_method(name), dataset_of(*planted())
    check_fit(method, data, method.Settings(), RUNTIME)
    vast = replace(data, views={"tfidf": data.views["tfidf"]._replace(width=2**40)})
    with pytest.raises(SettingsError, match=r"would need about .* lower the setting"):
        check_fit(method, vast, method.Settings(), RUNTIME)


def test_sleec_embeds_a_query_where_it_stored_the_same_post():
    features, tags = planted()
    (learner,) = fitted("sleec", features, tags, learners=1, rank=8).learners
    assert learner.nearest(Csr.from_scipy(features), 1).scores.min() > 0.99
