"""Each user module has the mechanism that sets it apart."""

import pytest
import torch
from torch.nn.functional import cosine_similarity

from tagwright.methods.published.neural.parts.base import part_names
from tagwright.methods.published.neural.parts.users import UserEncoder
from tagwright.methods.registry import method_names
from tests.methods.corpus import best_tags
from tests.methods.published.neural.networks import differ, fit_small, fit_untrained, make_batch, post

TASTES = {"a": ("rock", "punk"), "b": ("jazz", "soul")}
HABITS = [
    post("a song", *tags, user=f"{taste}{number}")
    for taste, tags in TASTES.items()
    for number in range(4)
    for _ in range(8)
]
POSTS = [
    post("loud guitars", "rock", user="u1", time=1.0),
    post("soft horns", "jazz", user="u1", time=2.0),
    post("soft horns", "jazz", user="u2", time=3.0),
    post("loud guitars", "rock", user="u2", time=4.0),
    post("soft horns", "rock", user="u3", time=5.0),
    post("loud guitars", "jazz", user="u3", time=6.0),
    post("other words", "rock", user="u4", time=7.0),
    post("other words", "jazz", user="u4", time=8.0),
    post("loud guitars", "punk", user="u5", time=9.0),
    post("soft horns", "punk", user="u5", time=10.0),
]


def user_vectors(model, *users, text="loud guitars"):
    return model.method.network(make_batch(model, *({"text": text, "user": user} for user in users))).users


@pytest.mark.parametrize("name", [name for name in method_names() if name.startswith("user-")])
def test_the_same_text_gets_each_users_own_tags(name):
    model = fit_small(name, HABITS)
    for taste, tags in TASTES.items():
        assert set(best_tags(model, {"text": "a song", "user": f"{taste}0"}, 2)) == set(tags)
    assert not user_vectors(model, "new").any()


def test_users_who_share_tags_lie_closer():
    first, alike, other = user_vectors(fit_untrained("user-node2vec", HABITS), "a0", "a1", "b0")
    assert cosine_similarity(first, alike, 0) > cosine_similarity(first, other, 0) + 0.5


def test_equal_counts_of_tags_give_equal_codes():
    first, alike, other = user_vectors(fit_untrained("user-autoencoder", POSTS), "u1", "u4", "u5")
    assert not differ(first, alike)
    assert differ(first, other)


def test_the_memory_recalls_the_tags_of_the_most_similar_past_post():
    model = fit_untrained("user-memory", POSTS)
    rows = model.method.network.user_module.tag_values
    rock, jazz = (rows[model.vocabulary.find(tag)] for tag in ("rock", "jazz"))
    own, swapped = user_vectors(model, "u1", "u3")
    assert (own - rock).norm() < (own - jazz).norm()
    assert (swapped - jazz).norm() < (swapped - rock).norm()


def test_a_training_posts_history_holds_only_earlier_posts():
    model = fit_untrained("user-memory", POSTS)
    history = model.method.network.user_module.history
    assert history.recent_rows(make_batch(model, *POSTS, training=True), 2)[2:4].tolist() == [
        [-1, -1],
        [2, -1],
    ]
    assert history.recent_rows(make_batch(model, {"user": "u2"}, {"user": "new"}), 3).tolist() == [
        [3, 2, -1],
        [-1] * 3,
    ]


def test_past_words_and_past_tags_both_count_but_their_order_does_not():
    first, reordered, other_words, other_tags = user_vectors(
        fit_untrained("user-history-mlp", POSTS), "u1", "u2", "u4", "u5"
    )
    assert not differ(first, reordered)
    assert differ(first, other_words)
    assert differ(first, other_tags)


def test_the_graph_scores_new_posts_and_a_users_vector_depends_on_their_edges():
    model = fit_small("user-item-tag-gcn", POSTS[:4] * 20)
    assert best_tags(model, {"text": "horns", "user": "u1"}, 1) == ["jazz"]
    assert best_tags(model, {"text": "guitars", "user": "u1"}, 1) == ["rock"]
    before, history = user_vectors(model, "u1"), model.method.network.user_module.history
    history.indptr = torch.zeros_like(history.indptr)
    assert differ(user_vectors(model, "u1"), before)


@pytest.mark.parametrize("module", sorted({*part_names("user_module")} - {"none", "id", "personal"}))
def test_no_training_post_sees_its_own_tags(module, monkeypatch):
    """Each user has one post, so only its tags could tell the users apart."""
    posts, seen = [post("same", "ab"[number % 2], user=str(number)) for number in range(16)], []
    forward = UserEncoder.forward

    def record_users(self, content, batch, known):
        if module == "item-tag-gcn":
            self.user_nodes.data.zero_()
        seen.append(self.encode_users(content, batch))
        return forward(self, content, batch, known)

    monkeypatch.setattr(UserEncoder, "forward", record_users)
    fit_untrained("user-id", posts, user_module=module)
    assert len(seen[0]) == len(posts)
    assert not differ(seen[0], seen[0][:1])


def test_a_tags_node_leaves_out_the_posts_of_the_training_batch():
    model = fit_untrained("user-item-tag-gcn", POSTS)
    module, tag_ids = model.method.network.user_module, torch.arange(3)
    training, queries = make_batch(model, *POSTS, training=True), make_batch(model, *POSTS)
    assert not differ(module.encode_tags(tag_ids, training), module.tag_nodes)
    assert differ(module.encode_tags(tag_ids, queries), module.tag_nodes)


def test_the_user_adapts_the_post_as_well_as_the_tags():
    model = fit_untrained("user-item-tag-gcn", POSTS)
    network = model.method.network
    posts = network(make_batch(model, {"text": "loud guitars", "user": "u1"}))
    network.tag_module.user_layer.weight.zero_()
    assert differ(*(network.tag_module.scores(each) for each in (posts, posts._replace(users=-posts.users))))


def test_queries_reuse_the_tags_vectors_until_the_weights_change(monkeypatch):
    model = fit_untrained("user-item-tag-gcn", POSTS)
    network, calls = model.method.network, []
    batch, encode_tags = make_batch(model, *POSTS), network.user_module.encode_tags
    expected = network.tag_module(network(batch), torch.arange(3)).softmax(1)
    monkeypatch.setattr(
        network.user_module, "encode_tags", lambda *args: calls.append(1) or encode_tags(*args)
    )
    assert not any(differ(network.scores(batch), expected) for _ in range(2))
    assert len(calls) == 1
    network.tag_module.refresh(None)
    network.scores(batch)
    assert len(calls) == 2
