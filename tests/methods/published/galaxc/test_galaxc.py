import numpy as np
import pytest
import torch

from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.published.galaxc import shortlist
from tagwright.methods.published.galaxc.graph import NONE, Graph, cold_links, first_linked
from tagwright.methods.published.galaxc.network import GalaxcNetwork
from tagwright.methods.published.galaxc.settings import GalaxcSettings
from tests.encoders import tiny_encoder
from tests.methods.corpus import best_tags, encode, fit, posts_of, rank, synthetic_posts

TRAIN, QUERIES = synthetic_posts(800, topics=20), synthetic_posts(100, topics=20, seed=1)


def galaxc(posts=TRAIN, **settings):
    return fit("galaxc", posts, threads=1, **{"passes": 6, "batch": 64, "encoder": tiny_encoder()} | settings)


def precision(model):
    return rank(model, QUERIES).found_in(encode(model, QUERIES).tags)[:, 0].mean()


def graph_of(posts, prune=False):
    dataset = encode(fit("mp", posts), posts)
    vectors = l2_normalise(np.random.default_rng(0).random((dataset.tags.width + len(posts), 8), np.float32))
    return Graph.of(dataset, dataset.tags, QuantisedVectors.of(vectors), prune), vectors


def test_the_convolutions_match_a_computation_by_hand():
    network = GalaxcNetwork(GalaxcSettings(), tags=1, width=2)
    network.selves.data = torch.tensor([0.05, 0.1, 0.0])
    network.vectors = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    network.links = torch.tensor([[1] * 4, [0, 2, 0, 2], [NONE] * 4])
    first, second, _ = network.sums(torch.tensor([[2.0, 0]]), torch.tensor([[0, 2, 0, 2]]))
    assert first.tolist() == [[1.5 * 2 + 4, 2]]
    of_nodes = {0: np.array([1.5, 4]), 2: np.array([1.5, 1.5])}
    assert second[0].tolist() == pytest.approx(2 * np.array([7, 2]) + 2 * of_nodes[0] + of_nodes[2])


@pytest.mark.parametrize(("attention", "expected"), [(True, [3, 9]), (False, [6, 6])])
def test_each_tag_weighs_the_hops_in_its_own_way(attention, expected):
    network = GalaxcNetwork(GalaxcSettings(attention=attention), tags=2, width=1)
    network.rows.data, network.heed.data = torch.ones(2, 1), torch.tensor([[30.0, 0, 0], [0, 0, 30]])
    hops, tags = torch.tensor([[[3.0], [6], [9]]]), torch.arange(2)
    assert network.logits(hops, tags)[0].tolist() == pytest.approx(expected)
    assert network.listed_logits(hops, tags[None])[0].tolist() == pytest.approx(expected)


def test_a_post_that_is_a_tags_name_shares_its_node():
    graph, _ = graph_of(
        posts_of({"text": "Bread", "tags": ("bread", "rye")}, {"text": "x", "tags": ("rye",)})
    )
    assert graph.nodes[1] == 3
    assert graph.edges.lengths().tolist() in ([1, 2, 0, 1], [2, 1, 0, 1])


def test_pruning_leaves_a_crowded_tag_its_nearest_posts():
    graph, vectors = graph_of(posts_of(*[{"text": "x", "tags": ("bread",)}] * 30), prune=True)
    assert set(graph.edges.row(0)) == set(1 + np.argsort(vectors[1:] @ vectors[0])[-5:])


def test_without_an_encoder_no_link_leads_to_a_tag_since_its_vector_holds_its_posts():
    model = galaxc(encoder="", passes=1)
    posts, nodes, tags = encode(model, TRAIN), model.method.nodes, len(model.vocabulary)
    own = nodes.vectors.to_floats()[tags:]
    assert (cold_links(nodes, own, 0) < tags).any()
    links = cold_links(nodes, own, first_linked(posts))
    assert links[links != NONE].min() >= tags


def test_a_known_tag_decides_between_equal_texts_but_only_through_the_graph():
    pairs = {"rye": "bread", "green": "tea", "red": "wine"}
    posts = posts_of(*[{"text": "the same", "tags": pair} for pair in pairs.items()] * 60)
    for graph in (True, False):
        model = galaxc(posts, graph=graph, batch=16)
        found = [best_tags(model, {"text": "the same", "known": (known,)}, 1)[0] for known in pairs]
        assert (found == list(pairs.values())) == graph


def test_the_second_phase_moves_the_tags_alone():
    first, second = (galaxc(refining_passes=passes) for passes in (0, 2))
    before, after = first.method.weights.to_dict(), second.method.weights.to_dict()
    assert {name for name in before if not np.array_equal(before[name], after[name])} == {
        "heed",
        "rows",
        "hints",
        "bias",
    }
    assert precision(second) > 0.9 * precision(first) > 0.4


def test_only_the_shortlist_is_scored_and_it_can_come_from_a_graph_of_neighbours(monkeypatch):
    exact = galaxc(shortlist=8)
    monkeypatch.setattr(shortlist, "_MOST_SEARCHED_WHOLE", 10)
    model = galaxc(shortlist=8)
    assert exact.method.tags.graph is None
    assert model.method.tags.graph is not None
    queries = encode(model, QUERIES).as_queries()
    listed = model.method.shortlists(queries)
    assert np.array_equal(np.sort(rank(model, QUERIES, 10).tags)[:, 2:], np.sort(listed))
    assert np.mean(listed == exact.method.shortlists(queries)) > 0.95
