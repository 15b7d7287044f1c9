from dataclasses import replace

import numpy as np
import pytest
import torch

from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.galaxc import search
from tagwright.methods.published.galaxc.graph import NO_NODE, Graph, choose_neighbours
from tagwright.methods.published.galaxc.network import GalaxcNetwork
from tagwright.methods.published.galaxc.reranker import Links, Reranker, overlap_features, sigmoid
from tagwright.methods.published.galaxc.settings import COSINE_SCALE, WIDTH, GalaxcSettings
from tagwright.methods.token_vectors import TokenSettings, TokenVectors
from tagwright.storage.model import Model
from tests.methods.corpus import best_tags, encode, fit, posts_of, rank, synthetic_posts

TRAIN, QUERIES = synthetic_posts(300, topics=20), synthetic_posts(100, topics=20, seed=1)
KNOWN_TAG_PARTS = ("graph", "hints", "votes", "overlap")


def fit_galaxc(posts=TRAIN, **settings):
    return fit("galaxc", posts, threads=1, **{"passes": 1, "batch": 64} | settings)


@pytest.fixture(scope="module")
def model():
    return fit_galaxc()


def precision(model):
    return rank(model, QUERIES).found_in(encode(model, QUERIES).tags)[:, 0].mean()


def random_vectors(count, width=8):
    return l2_normalise(np.random.default_rng(0).normal(size=(count, width)))


def ids(*rows):
    return np.array(rows, np.int32)


def test_the_convolutions_match_a_computation_by_hand():
    network = GalaxcNetwork(n_tags=1, width=2, settings=GalaxcSettings())
    network.epsilons.data = torch.tensor([0.05, 0.1, 0.0])
    network.node_vectors = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    network.sampled_neighbours = torch.tensor([[1] * 4, [0, 2, 0, 2], [NO_NODE] * 4])
    first, second, _ = network.convolve(torch.tensor([[2.0, 0]]), torch.tensor([[0, 2, 0, 2]]))
    assert first.tolist() == [[1.5 * 2 + 4, 2]]
    first_hops = {0: np.array([1.5, 4]), 2: np.array([1.5, 1.5])}
    assert second[0].tolist() == pytest.approx(2 * np.array([7, 2]) + 2 * first_hops[0] + first_hops[2])


@pytest.mark.parametrize(("attention", "expected"), [(True, [3, 9]), (False, [6, 6])])
def test_each_tag_weighs_the_hops_in_its_own_way(attention, expected):
    network = GalaxcNetwork(n_tags=2, width=1, settings=GalaxcSettings(attention=attention))
    network.tag_embeddings.data = torch.ones(2, 1)
    network.hop_logits.data = torch.tensor([[30.0, 0, 0], [0, 0, 30]])
    hops, tags = torch.tensor([[[3.0], [6], [9]]]), torch.arange(2)
    assert network.logits(hops, tags)[0].tolist() == pytest.approx(expected)
    assert network.shortlist_logits(hops, tags[None])[0].tolist() == pytest.approx(expected)


def test_pruning_leaves_a_frequent_tag_its_nearest_posts():
    vectors = random_vectors(31)
    graph = Graph.build(Csr.from_sets([[0]] * 30, 1), QuantisedVectors.from_floats(vectors), prune=True)
    assert set(graph.edges.row(0)) == set(1 + np.argsort(vectors[1:] @ vectors[0])[-5:])


def test_without_an_encoder_no_link_leads_to_a_tag_since_its_vector_holds_its_posts(model):
    queries, post = encode(model, QUERIES), len(model.vocabulary)
    nearest = ids([0, NO_NODE, post, post + 1])
    assert choose_neighbours(nearest, queries).tolist() == [[post, post + 1] * 2]
    with_encoder = replace(queries, views={"dense": None})
    assert choose_neighbours(nearest, with_encoder).tolist() == [[0, post, post + 1, 0]]


def test_token_vectors_memorise_even_random_tags_which_a_left_out_vector_partly_forgets(model):
    dataset = encode(model, TRAIN)
    dataset = replace(dataset, tags=dataset.tags.take(np.random.default_rng(0).permutation(len(TRAIN))))

    def losses(n_epochs):
        settings = TokenSettings(WIDTH, n_epochs, COSINE_SCALE, 256, 256, uses_names=False)
        vectors = TokenVectors.fit(dataset, np.arange(len(TRAIN)), None, settings, Runtime(1))[
            1
        ].node_vectors()
        is_true = dataset.tags.to_scipy().toarray() > 0
        tables = (np.exp(COSINE_SCALE * each @ vectors.tags.T) for each in (vectors.posts, vectors.left_out))
        return [np.log1p((each * ~is_true).sum(1, keepdims=True) / each)[is_true].mean() for each in tables]

    (untrained, _), (trained, left_out) = losses(0), losses(4)
    assert 1.2 * trained < left_out < untrained


@pytest.mark.parametrize("names", [True, False])
def test_a_tag_with_no_posts_is_found_by_the_subwords_of_its_name(names):
    entries = [TagEntry(tag) for tag in ("Quantenoptik", "Baustatik", "Hydrologie")]
    model = fit_galaxc(TRAIN.take(range(20)), entries=entries, names=names, votes=False, refining_passes=0)
    titles = ("quantenoptische", "baustatische", "hydrologische")
    found = [best_tags(model, {"title": title}, 1)[0] for title in titles]
    assert (found == [entry.tag for entry in entries]) == names


@pytest.mark.parametrize("part", [*KNOWN_TAG_PARTS, None])
def test_each_part_reads_known_tags_by_itself(part):
    pairs = {"rye": "bread", "green": "tea", "red": "wine"}
    posts = posts_of(*[{"text": "the same", "tags": pair} for pair in pairs.items()] * 20)
    model = fit_galaxc(posts, batch=8, passes=2, **{each: each == part for each in KNOWN_TAG_PARTS})
    queries = encode(model, posts_of({"text": "the same"}, {"text": "the same", "known": ("rye",)}))
    cold, warm = model.method.score(queries, np.arange(6, dtype=np.int32), Runtime(1))
    assert np.allclose(cold, warm) == (part is None)
    if part in ("hints", "votes"):
        found = [best_tags(model, {"text": "the same", "known": (known,)}, 1)[0] for known in pairs]
        assert found == list(pairs.values())


def test_votes_match_a_computation_by_hand_and_no_post_votes_for_itself():
    reranker = Reranker.untrained(Csr.from_sets([[0, 1], [1, 2], [0, 3]], 4))
    nodes = QuantisedVectors.from_floats(np.array([[0, 0]] * 4 + [[1, 0], [1, 0], [0, 1]], np.float32))
    vectors = np.array([[1, 0]] * 3, np.float32)
    links = Links(vectors, ids([4, 5, 2], [5, -1, -1], [4, 5, -1]), ids([-1], [0], [0]), ids(-1, -1, 4))
    votes = reranker.votes(links, nodes).to_scipy().toarray()
    assert votes[0].tolist() == pytest.approx([0.5, 1, 0.5, 0])
    first, second, third = np.exp([14 + 5, 14, 5]) / np.exp([14 + 5, 14, 5]).sum()
    assert votes[1].tolist() == pytest.approx([first + third, first + second, second, third], rel=1e-3)
    assert votes[2].tolist() == pytest.approx([0, 1, 1, 0], abs=1e-3)


def test_the_overlap_is_a_projection_onto_the_known_tags():
    tags, post = random_vectors(5), random_vectors(6)[5:]
    links = Links(post, ids([-1]), ids([3, 4, -1]), ids(-1))
    found = overlap_features(links, QuantisedVectors.from_floats(tags), ids([0, 1, 2]))[0]
    known = tags[3:]
    projected = tags[:3] @ known.T @ np.linalg.inv(known @ known.T + 0.3 * np.eye(2)) @ known
    expected = [projected @ post[0], (projected * tags[:3]).sum(1), tags[:3] @ known.mean(0)]
    np.testing.assert_allclose(found.T, expected, atol=0.02)


def test_the_reranker_learns_probabilities_from_held_out_posts():
    random, reranker = np.random.default_rng(0), Reranker.untrained(Csr.empty(0, 1))
    features = random.normal(size=(500, 20, 5))
    chances = sigmoid(features @ [0.2, 0, 1, 0, -1] - 3)
    labels = random.random(chances.shape) < chances
    fitted = reranker.fit(True, features, labels, np.ones_like(labels))
    assert np.abs(sigmoid(fitted.logits(features, np.ones(500, bool))) - chances).mean() < 0.015
    assert np.array_equal(fitted.weights[0], reranker.weights[0])


def test_the_second_phase_changes_only_the_tags_weights(model):
    first = fit_galaxc(refining_passes=0)
    before, after = first.method.network.state_dict(), model.method.network.state_dict()
    assert {name for name in before if not np.array_equal(before[name], after[name])} == {
        "hop_logits",
        "tag_embeddings",
        "known_tag_embeddings",
        "bias",
    }
    assert precision(model) > 0.9 * precision(first) > 0.4


def test_clusters_find_nearly_the_nearest_vectors_without_searching_them_all(monkeypatch):
    monkeypatch.setattr(search, "_MIN_VECTORS", 10)
    vectors = random_vectors(2000)
    vectors[0] = 0
    clustered = search.Search.build(vectors, Runtime(1))
    found, exact = (each.nearest(vectors, 5) for each in (clustered, clustered._replace(clusters=None)))
    assert (found[0] == -1).all()
    assert 0.95 < np.mean(found == exact) < 1


def test_only_the_shortlist_is_scored_and_clusters_are_stored(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "_MIN_VECTORS", 10)
    monkeypatch.setattr(search, "_COMPARISONS_PER_RESULT", 1)
    model = fit_galaxc(shortlist=8)
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.method.node_clusters
    assert loaded.method.tag_clusters
    assert ((rank(loaded, QUERIES, k=10).tags >= 0).sum(1) == 8).all()
    assert precision(loaded) == precision(model) > 0.4
