"""The mechanism of each tag module."""

import numpy as np
import pytest
import torch

from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.neural import tag_graph
from tagwright.methods.published.neural.hierarchy import Hierarchy
from tagwright.methods.published.neural.parts.hyperbolic import distances, into_ball
from tests.methods.corpus import best_tags, posts_of, rank
from tests.methods.published.neural.networks import batch_of, differ, network_of, tagged, untrained

KINDS = {"food": ("bread", "cake", "soup"), "drink": ("tea", "wine", "milk")}
TREE = [
    TagEntry("all"),
    *(TagEntry(kind, parents=("all",)) for kind in KINDS),
    *(TagEntry(leaf, parents=(kind,)) for kind, leaves in KINDS.items() for leaf in leaves),
]
POSTS = [tagged(f"about {leaf}", leaf) for leaves in KINDS.values() for leaf in leaves]


def pairs_in(graph, vocabulary):
    return {"-".join(map(vocabulary.name, pair)) for pair in zip(*graph.to_scipy().nonzero(), strict=True)}


def test_seq2seq_decodes_a_whole_pair_and_never_a_mixture():
    model = network_of("seq2seq", [tagged("same", "a", "b"), tagged("same", "c", "d")] * 40)
    assert set(best_tags(model, {"text": "same"}, 2)) in ({"a", "b"}, {"c", "d"})
    assert (rank(model, posts_of({"text": "same"}), 4).scores > 0.5).sum() == 2


def test_seq2seq_copies_a_tag_that_no_post_has():
    posts = [tagged(f"about w{number}", f"w{number}") for number in range(200)]
    model = network_of("seq2seq", posts, [TagEntry("unused")], passes=4)
    assert best_tags(model, {"text": "about unused"}, 1) == ["unused"]


def test_a_level_hears_the_one_above_and_no_child_outscores_its_parent():
    model = network_of("chained-hierarchy", POSTS * 10, TREE)
    network, find = model.method.network, model.vocabulary.find
    assert best_tags(model, {"text": "about tea"}, 1) == ["tea"]
    assert not {"all", *KINDS} & set(best_tags(model, {"text": "about tea"}, 9))
    vector, chain = network(batch_of(model, *POSTS)).vector, network.tags
    scores, children = chain.chained(vector), chain.parents >= 0
    assert (scores[:, children] <= scores[:, chain.parents[children]]).all()
    before = chain.level_logits(vector)[:, find("tea")]
    chain.bias[find("drink")] -= 10
    assert differ(chain.level_logits(vector)[:, find("tea")], before)


def test_a_cycle_of_parents_is_no_hierarchy():
    entries = [TagEntry("a", parents=("b",)), TagEntry("b", parents=("a",)), TagEntry("c", parents=("d",))]
    vocabulary = Vocabulary.build([], [*entries, TagEntry("d")])
    parents = Hierarchy.of(vocabulary).parents
    assert [parents[vocabulary.find(tag)] for tag in "abc"] == [-1, -1, vocabulary.find("d")]


def test_a_rare_tag_borrows_from_its_relatives():
    posts = [tagged(f"about w{number}", f"w{number}") for number in range(12)] * 10 + [tagged("odd", "rare")]
    place = {}
    for parent in ("w0", "w1"):
        model = network_of("tag-gcn", posts, [TagEntry("rare", parents=(parent,))])
        place[parent] = [
            best_tags(model, {"text": f"about {each}"}, 13).index("rare") for each in ("w0", "w1")
        ]
    assert place["w0"][0] < place["w1"][0]
    assert place["w1"][1] < place["w0"][1]


def test_the_edges_between_tags():
    chain = [TagEntry(child, parents=(parent,)) for parent, child in ("ab", "bc", "cd", "de", "ef", "eg")]
    vocabulary = Vocabulary.build([], [TagEntry("a"), *chain])
    hierarchy = Hierarchy.of(vocabulary)
    assert {"a-b", "b-a", "e-g"} <= pairs_in(tag_graph.by_descent(hierarchy), vocabulary)
    similar = pairs_in(tag_graph.by_similarity(hierarchy), vocabulary)
    assert {"f-g", "c-d"} <= similar  # 10/12 and 6/7
    assert not {"a-b", "c-f"} & similar  # 2/3 and 6/9
    names = Csr.from_pairs(np.array([0, 1, 1, 2]), np.array([0, 0, 1, 2]), 3, 3)
    assert tag_graph.by_composition(names).to_scipy().toarray().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_each_tag_weighs_the_words_by_its_name():
    model = untrained("label-attention", POSTS)
    network, tags = model.method.network, torch.arange(2)
    post = network(batch_of(model, {"text": "about bread and tea"}))
    by_name, by_attention = (each[0] for each in network.tags.word_weights(post, tags))
    assert differ(*by_name)
    assert differ(*by_attention)
    network.tags.names[:2] = network.tags.names[:2].flip(0)
    assert not differ(network.tags.word_weights(post, tags)[0][0], by_name.flip(0))


def test_the_distance_from_the_origin_of_the_ball():
    points = into_ball(torch.tensor([[0.3, 0.4], [1.0, -2.0]], dtype=torch.float64))
    expected = 2 * points.norm(dim=1).atanh()
    assert distances(points[:1] * 0, points)[0].tolist() == pytest.approx(expected.tolist())
    assert into_ball(torch.tensor([1e3, 0])).norm() < 1


def test_the_root_lies_nearer_the_origin_than_the_leaves():
    model = untrained("hyperbolic", POSTS, TREE)
    lengths = into_ball(model.method.network.tags.points).norm(dim=1)
    leaves = [model.vocabulary.find(post["tags"][0]) for post in POSTS]
    assert lengths[model.vocabulary.find("all")] < lengths[leaves].mean()
