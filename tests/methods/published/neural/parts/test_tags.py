"""Each tag module has the mechanism that sets it apart."""

import numpy as np
import pytest
import torch

from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.neural.parts.tag_relations import (
    TagForest,
    co_occurrence_edges,
    composition_edges,
    parent_edges,
    poincare_distances,
    similarity_edges,
    to_ball,
)
from tests.methods.corpus import best_tags, posts_of, rank
from tests.methods.published.neural.networks import differ, fit_small, fit_untrained, make_batch, post

KINDS = {"food": ("bread", "cake", "soup"), "drink": ("tea", "wine", "milk")}
TREE = [
    TagEntry("all"),
    *(TagEntry(kind, parents=("all",)) for kind in KINDS),
    *(TagEntry(leaf, parents=(kind,)) for kind, leaves in KINDS.items() for leaf in leaves),
]
POSTS = [post(f"about {leaf}", leaf) for leaves in KINDS.values() for leaf in leaves]


def edge_names(graph, vocabulary):
    return {"-".join(map(vocabulary.name, pair)) for pair in zip(*graph.to_scipy().nonzero(), strict=True)}


def test_seq2seq_decodes_a_whole_pair_and_never_a_mixture():
    model = fit_small("seq2seq", [post("same", "a", "b"), post("same", "c", "d")] * 40)
    assert set(best_tags(model, {"text": "same"}, 2)) in ({"a", "b"}, {"c", "d"})
    assert (rank(model, posts_of({"text": "same"}), 4).scores > 0.5).sum() == 2


def test_seq2seq_copies_a_tag_that_no_post_has():
    posts = [post(f"about w{number}", f"w{number}") for number in range(200)]
    model = fit_small("seq2seq", posts, [TagEntry("unused")], passes=4)
    assert best_tags(model, {"text": "about unused"}, 1) == ["unused"]


def test_a_cycle_of_parents_is_no_hierarchy():
    entries = [TagEntry("a", parents=("b",)), TagEntry("b", parents=("a",)), TagEntry("c", parents=("d",))]
    vocabulary = Vocabulary.build([], [*entries, TagEntry("d")])
    parents = TagForest.from_vocabulary(vocabulary).parents
    assert [parents[vocabulary.find(tag)] for tag in "abc"] == [-1, -1, vocabulary.find("d")]


def test_a_rare_tag_borrows_from_its_relatives():
    posts = [post(f"about w{number}", f"w{number}") for number in range(12)] * 10 + [post("odd", "rare")]
    place = {}
    for parent in ("w0", "w1"):
        model = fit_small("tag-gcn", posts, [TagEntry("rare", parents=(parent,))])
        place[parent] = [
            best_tags(model, {"text": f"about {each}"}, 13).index("rare") for each in ("w0", "w1")
        ]
    assert place["w0"][0] < place["w1"][0]
    assert place["w1"][1] < place["w0"][1]


def test_tags_are_linked_by_parent_by_similarity_and_by_name():
    chain = [TagEntry(child, parents=(parent,)) for parent, child in ("ab", "bc", "cd", "de", "ef", "eg")]
    vocabulary = Vocabulary.build([], [TagEntry("a"), *chain])
    forest = TagForest.from_vocabulary(vocabulary)
    assert {"a-b", "b-a", "e-g"} <= edge_names(parent_edges(forest), vocabulary)
    similar = edge_names(similarity_edges(forest), vocabulary)
    assert {"f-g", "c-d"} <= similar  # 10/12 and 6/7
    assert not {"a-b", "c-f"} & similar  # 2/3 and 6/9
    names = Csr.from_pairs(np.array([0, 1, 1, 2]), np.array([0, 0, 1, 2]), 3, 3)
    assert composition_edges(names).to_scipy().toarray().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_each_tag_weighs_the_words_by_its_name():
    model = fit_untrained("label-attention", POSTS)
    network, tags = model.method.network, torch.arange(2)
    encoded = network(make_batch(model, {"text": "about bread and tea"}))
    by_name, by_query = (each[0] for each in network.tag_module.attention_weights(encoded, tags))
    assert differ(*by_name)
    assert differ(*by_query)
    network.tag_module.name_words[:2] = network.tag_module.name_words[:2].flip(0)
    assert not differ(network.tag_module.attention_weights(encoded, tags)[0][0], by_name.flip(0))


def test_the_distance_from_the_origin_is_twice_the_artanh_of_the_length():
    points = to_ball(torch.tensor([[0.3, 0.4], [1.0, -2.0]], dtype=torch.float64))
    expected = 2 * points.norm(dim=1).atanh()
    assert poincare_distances(points[:1] * 0, points)[0].tolist() == pytest.approx(expected.tolist())
    assert to_ball(torch.tensor([1e3, 0])).norm() < 1


def test_the_root_lies_nearer_the_origin_than_the_leaves():
    model = fit_untrained("hyperbolic", POSTS, TREE)
    lengths = to_ball(model.method.network.tag_module.points).norm(dim=1)
    leaves = [model.vocabulary.find(leaf) for leaves in KINDS.values() for leaf in leaves]
    assert lengths[model.vocabulary.find("all")] < lengths[leaves].mean()


def test_a_heading_that_no_post_has_is_never_suggested():
    model = fit_small("chained-hierarchy", POSTS * 10, TREE)
    assert best_tags(model, {"text": "about tea"}, 1) == ["tea"]
    assert not {"all", *KINDS} & set(best_tags(model, {"text": "about tea"}, 9))


def test_a_level_depends_on_the_one_above_and_no_child_outscores_its_parent():
    model = fit_small("chained-hierarchy", POSTS * 10, TREE)
    module, find = model.method.network.tag_module, model.vocabulary.find
    encoded, children = model.method.network(make_batch(model, *POSTS)), module.parents >= 0
    module.used = torch.ones_like(module.used)
    scores = module.scores(encoded)
    assert (scores[:, children] <= scores[:, module.parents[children]]).all()
    before = module.conditional_logits(encoded.vectors)[:, find("tea")]
    module.bias[find("drink")] -= 10
    assert differ(module.conditional_logits(encoded.vectors)[:, find("tea")], before)


def test_a_tag_is_linked_to_the_eight_that_it_occurs_with_most():
    others = np.repeat(np.arange(1, 11), np.arange(1, 11))  # Tag t shares t posts with tag 0.
    rows = np.arange(len(others))
    tags = Csr.from_pairs(np.tile(rows, 2), np.append(others, 0 * others), len(rows), 11)
    assert co_occurrence_edges(tags).row(0).tolist() == list(range(3, 11))


def test_a_constant_partner_is_linked_before_tags_that_are_on_every_post():
    table = np.ones((20, 11))
    table[2:, 0] = table[1:, 10] = 0
    assert 10 in co_occurrence_edges(Csr.from_pairs(*table.nonzero(), 20, 11)).row(0)


def test_seq2seq_ranks_its_set_by_confidence_and_not_by_frequency():
    posts = (
        [post("same", "common", "sure")] * 28 + [post("same", "sure")] * 12 + [post("else", "common")] * 40
    )
    assert best_tags(fit_small("seq2seq", posts), {"text": "same"}, 2) == ["sure", "common"]
