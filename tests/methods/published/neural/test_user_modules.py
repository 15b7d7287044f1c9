"""The mechanism of each user module."""

import pytest
import torch
from torch.nn.functional import cosine_similarity

from tagwright.methods.published.neural.network import USER_MODULES
from tagwright.methods.registry import method_names
from tests.methods.corpus import best_tags
from tests.methods.published.neural.networks import batch_of, differ, network_of, tagged, untrained

TASTES = {"a": ("rock", "punk"), "b": ("jazz", "soul")}
HABITS = [
    tagged("a song", *tags, user=f"{taste}{number}")
    for taste, tags in TASTES.items()
    for number in range(4)
    for _ in range(8)
]
POSTS = [
    tagged("loud guitars", "rock", user="u1", time=1.0),
    tagged("soft horns", "jazz", user="u1", time=2.0),
    tagged("soft horns", "jazz", user="u2", time=3.0),
    tagged("loud guitars", "rock", user="u2", time=4.0),
    tagged("soft horns", "rock", user="u3", time=5.0),
    tagged("loud guitars", "jazz", user="u3", time=6.0),
    tagged("other words", "rock", user="u4", time=7.0),
    tagged("other words", "jazz", user="u4", time=8.0),
    tagged("loud guitars", "punk", user="u5", time=9.0),
    tagged("soft horns", "punk", user="u5", time=10.0),
]


def vectors(model, *users, text="loud guitars"):
    return model.method.network(batch_of(model, *({"text": text, "user": user} for user in users))).user


@pytest.mark.parametrize("name", [name for name in method_names() if name.startswith("user-")])
def test_one_post_gets_each_users_own_tags(name):
    model = network_of(name, HABITS)
    for taste, tags in TASTES.items():
        assert set(best_tags(model, {"text": "a song", "user": f"{taste}0"}, 2)) == set(tags)
    assert not vectors(model, "new").any()


@pytest.mark.parametrize("module", [name for name in USER_MODULES if name != "id"])
def test_no_training_post_sees_its_own_tags(module, monkeypatch):
    """Each user has one post, so there is nothing else to tell the users apart by."""
    posts, seen = [tagged("same", "ab"[number % 2], user=str(number)) for number in range(16)], []
    forward = USER_MODULES[module].forward

    def watched(self, content, batch, past):
        if module == "item-tag-gcn":
            self.users.data.zero_()
        seen.append(forward(self, content, batch, past))
        return seen[-1]

    monkeypatch.setattr(USER_MODULES[module], "forward", watched)
    untrained("user-id", posts, user_module=module)
    assert len(seen[0]) == len(posts)
    assert not differ(seen[0], seen[0][:1])


def test_users_who_share_tags_lie_closer():
    first, alike, other = vectors(untrained("user-node2vec", HABITS), "a0", "a1", "b0")
    assert cosine_similarity(first, alike, 0) > cosine_similarity(first, other, 0) + 0.5


def test_equal_counts_of_tags_give_equal_codes():
    first, alike, other = vectors(untrained("user-autoencoder", POSTS), "u1", "u4", "u5")
    assert not differ(first, alike)
    assert differ(first, other)


def test_the_memory_follows_the_past_post_that_is_alike():
    model = untrained("user-memory", POSTS)
    rows = model.method.network.user.tags
    rock, jazz = (rows[model.vocabulary.find(tag)] for tag in ("rock", "jazz"))
    own, swapped = vectors(model, "u1", "u3")
    assert (own - rock).norm() < (own - jazz).norm()
    assert (swapped - jazz).norm() < (swapped - rock).norm()


def test_a_past_holds_only_earlier_posts():
    model = untrained("user-memory", POSTS)
    past = model.method.network.past
    assert past.latest(batch_of(model, *POSTS, learning=True), 2)[2:4].tolist() == [[-1, -1], [2, -1]]
    assert past.latest(batch_of(model, {"user": "u2"}, {"user": "new"}), 3).tolist() == [[3, 2, -1], [-1] * 3]


def test_both_halves_of_a_history_count_but_not_their_order():
    first, reordered, other_words, other_tags = vectors(
        untrained("user-history-mlp", POSTS), "u1", "u2", "u4", "u5"
    )
    assert not differ(first, reordered)
    assert differ(first, other_words)
    assert differ(first, other_tags)


def test_a_user_of_the_graph_changes_with_their_edges_and_a_new_post_is_read():
    model = network_of("user-item-tag-gcn", POSTS[:4] * 20)
    assert best_tags(model, {"text": "horns", "user": "u1"}, 1) == ["jazz"]
    assert best_tags(model, {"text": "guitars", "user": "u1"}, 1) == ["rock"]
    before, past = vectors(model, "u1"), model.method.network.past
    past.starts = torch.zeros_like(past.starts)
    assert differ(vectors(model, "u1"), before)
