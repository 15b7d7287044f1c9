import numpy as np
import pytest
import torch

from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.published.galaxc import galaxc
from tagwright.methods.published.galaxc.graph import NO_NODE, Graph, first_linkable_node, nearest_nodes
from tagwright.methods.published.galaxc.network import GalaxcNetwork
from tagwright.methods.sources.vector_index import VectorIndex
from tests.encoders import tiny_encoder
from tests.methods.corpus import best_tags, encode, fit, posts_of, rank, synthetic_posts

TRAIN, QUERIES = synthetic_posts(800, topics=20), synthetic_posts(100, topics=20, seed=1)


def fit_galaxc(posts=TRAIN, **settings):
    return fit("galaxc", posts, threads=1, **{"passes": 6, "batch": 64, "encoder": tiny_encoder()} | settings)


def precision(model):
    return rank(model, QUERIES).found_in(encode(model, QUERIES).tags)[:, 0].mean()


def build_graph(posts, prune=False):
    dataset = encode(fit("mp", posts), posts)
    vectors = l2_normalise(np.random.default_rng(0).random((dataset.tags.width + len(posts), 8), np.float32))
    return Graph.build(dataset, dataset.tags, QuantisedVectors.from_floats(vectors), prune), vectors


def test_the_convolutions_match_a_computation_by_hand():
    network = GalaxcNetwork(n_tags=1, width=2, dropout=0, attention=True)
    network.epsilons.data = torch.tensor([0.05, 0.1, 0.0])
    network.node_vectors = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    network.sampled_neighbours = torch.tensor([[1] * 4, [0, 2, 0, 2], [NO_NODE] * 4])
    first, second, _ = network.convolve(torch.tensor([[2.0, 0]]), torch.tensor([[0, 2, 0, 2]]))
    assert first.tolist() == [[1.5 * 2 + 4, 2]]
    first_hops = {0: np.array([1.5, 4]), 2: np.array([1.5, 1.5])}
    assert second[0].tolist() == pytest.approx(2 * np.array([7, 2]) + 2 * first_hops[0] + first_hops[2])


@pytest.mark.parametrize(("attention", "expected"), [(True, [3, 9]), (False, [6, 6])])
def test_each_tag_weighs_the_hops_in_its_own_way(attention, expected):
    network = GalaxcNetwork(n_tags=2, width=1, dropout=0, attention=attention)
    network.tag_embeddings.data = torch.ones(2, 1)
    network.hop_logits.data = torch.tensor([[30.0, 0, 0], [0, 0, 30]])
    hops, tags = torch.tensor([[[3.0], [6], [9]]]), torch.arange(2)
    assert network.logits(hops, tags)[0].tolist() == pytest.approx(expected)
    assert network.shortlist_logits(hops, tags[None])[0].tolist() == pytest.approx(expected)


def test_a_post_that_is_a_tags_name_shares_its_node():
    graph, _ = build_graph(
        posts_of({"text": "Bread", "tags": ("bread", "rye")}, {"text": "x", "tags": ("rye",)})
    )
    assert graph.post_nodes[1] == 3
    assert graph.edges.lengths().tolist() in ([1, 2, 0, 1], [2, 1, 0, 1])


def test_pruning_leaves_a_frequent_tag_its_nearest_posts():
    graph, vectors = build_graph(posts_of(*[{"text": "x", "tags": ("bread",)}] * 30), prune=True)
    assert set(graph.edges.row(0)) == set(1 + np.argsort(vectors[1:] @ vectors[0])[-5:])


def test_without_an_encoder_no_link_leads_to_a_tag_since_its_vector_holds_its_posts():
    model = fit_galaxc(encoder="", passes=1)
    posts, nodes, tags = encode(model, TRAIN), model.method.node_index, len(model.vocabulary)
    own = nodes.vectors.to_floats()[tags:]
    assert (nearest_nodes(nodes, own, 0) < tags).any()
    links = nearest_nodes(nodes, own, first_linkable_node(posts))
    assert links[links != NO_NODE].min() >= tags


def test_a_known_tag_decides_between_equal_texts_but_only_through_the_graph():
    pairs = {"rye": "bread", "green": "tea", "red": "wine"}
    posts = posts_of(*[{"text": "the same", "tags": pair} for pair in pairs.items()] * 60)
    for graph in (True, False):
        model = fit_galaxc(posts, graph=graph, batch=16)
        found = [best_tags(model, {"text": "the same", "known": (known,)}, 1)[0] for known in pairs]
        assert (found == list(pairs.values())) == graph


def test_the_second_phase_changes_only_the_tags_weights():
    first, second = (fit_galaxc(refining_passes=passes) for passes in (0, 2))
    before, after = first.method.network.state_dict(), second.method.network.state_dict()
    assert {name for name in before if not np.array_equal(before[name], after[name])} == {
        "hop_logits",
        "tag_embeddings",
        "known_tag_embeddings",
        "bias",
    }
    assert precision(second) > 0.9 * precision(first) > 0.4


def test_only_the_shortlist_is_scored_and_an_hnsw_index_finds_nearly_the_same_one(monkeypatch):
    exact = fit_galaxc(shortlist=8)
    monkeypatch.setattr(galaxc, "_MAX_TAGS_FOR_EXACT_SEARCH", 10)
    model = fit_galaxc(shortlist=8)
    assert exact.method.tag_index.graph is None
    assert model.method.tag_index.graph is not None
    found, expected = (rank(each, QUERIES, k=10).tags for each in (model, exact))
    assert ((found >= 0).sum(1) == 8).all()
    assert np.mean(found[:, :8] == expected[:, :8]) > 0.95


def test_a_post_is_never_its_own_nearest_node():
    vectors = l2_normalise(np.random.default_rng(0).random((10, 8), np.float32))
    index, own = VectorIndex.build(vectors, Runtime(1)), np.arange(10, dtype=np.int32)
    assert np.array_equal(nearest_nodes(index, vectors, 0)[:, 0], own)
    assert not (nearest_nodes(index, vectors, 0, own) == own[:, None]).any()
