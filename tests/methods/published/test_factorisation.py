"""The mechanism of `pitf` and `fm`."""

from itertools import combinations, product

import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.methods.published import factorisation
from tests.methods.corpus import best_tags, encode, fit, posts_of, synthetic_posts

# Each user has one word for what all agree on. The first item of each genre is new to the first of each kind.
WORDS = {"loud": ("metal", "heavy"), "calm": ("ambient", "chill")}
POSTS = posts_of(
    *[
        {"user": f"u{user}", "item": f"{genre}{item}", "tags": (WORDS[genre][user % 2],)}
        for user, genre, item in product(range(9), WORDS, range(6))
        if (user > 1 or item) and (genre == "loud" or user > 0)
    ]
)


@pytest.fixture(scope="module", params=["pitf", "fm"])
def model(request):
    return fit(request.param, POSTS, rank=8)


def logits(model, *records):
    """(records, tags), each row up to a constant."""
    tags = np.arange(len(model.vocabulary), dtype=np.int32)
    logs = np.log(model.method.score(encode(model, posts_of(*records)), tags, Runtime(1)))
    return logs - logs.mean(1, keepdims=True)


def test_the_item_chooses_the_genre_and_the_user_the_word(model):
    assert best_tags(model, {"user": "u1", "item": "loud0"}, 1) == ["heavy"]
    assert best_tags(model, {"user": "u1", "item": "calm0"}, 1) == ["chill"]
    assert best_tags(model, {"user": "u0", "item": "loud0"}, 1) == ["metal"]


def test_two_items_differ_in_the_same_way_for_every_user(model):
    table = logits(model, *({"user": u, "item": i} for u in ("u1", "u2") for i in ("loud1", "calm1")))
    assert np.abs(table[0] - table[1]).max() > 1
    assert table[0] - table[1] == pytest.approx(table[2] - table[3], abs=1e-3)


def test_a_new_item_ranks_by_the_user_alone(model):
    new, none = logits(model, {"user": "u1", "item": "new"}, {"user": "u1"})
    assert np.array_equal(new, none)
    assert set(best_tags(model, {"user": "u1", "item": "new"}, 2)) == {"heavy", "chill"}


def test_an_unknown_user_and_item_rank_by_the_biases_which_only_fm_learns(model):
    biases = model.method.biases
    assert logits(model, {"user": "new", "item": "new"})[0] == pytest.approx(biases - biases.mean(), abs=1e-5)
    assert np.allclose(biases, np.log(model.tag_counts)) == (model.method.name == "pitf")


def test_it_says_how_often_the_user_and_the_item_had_a_tag(model):
    tags = np.array([model.vocabulary.find(tag) for tag in ("metal", "heavy")], np.int32)
    evidence = model.method.explain(
        encode(model, posts_of({"user": "u1", "item": "loud0"})), tags, Runtime(1)
    )
    assert [(each.user_uses, each.item_uses) for each in evidence] == [(0, 4), (5, 3)]


def test_fm_ranks_as_the_full_pairwise_formula_does():
    model = fit("fm", POSTS, rank=8)
    fm = model.method
    user, item = fm.entity_embeddings[
        [fm.users.index.find("u2"), len(fm.users.index) + fm.items.index.find("calm3")]
    ]
    full = fm.biases + [
        sum(a @ b for a, b in combinations((user, item, tag), 2)) for tag in fm.tag_embeddings[0].T
    ]
    assert logits(model, {"user": "u2", "item": "calm3"})[0] == pytest.approx(full - full.mean(), abs=1e-3)


@pytest.mark.parametrize("name", ["pitf", "fm"])
def test_batches_that_threads_share_give_the_same_bits(name, monkeypatch):
    monkeypatch.setattr(factorisation, "_MIN_POSTS_PER_JOB", 2)
    one, three = (fit(name, synthetic_posts(200), threads=threads, passes=2).arrays() for threads in (1, 3))
    assert [key for key in one if one[key].tobytes() != three[key].tobytes()] == []


def test_sampling_common_negatives_more_often_leaves_the_scores_at_the_true_shares():
    posts = posts_of(*[{"user": "u", "tags": (tag,)} for tag in "aaaaaabbbc" * 1000])
    shares = np.exp(logits(fit("pitf", posts, passes=3), {"user": "u"})[0])
    assert shares / shares.sum() == pytest.approx([0.6, 0.3, 0.1], abs=0.1)


def test_a_user_who_fills_every_batch_does_not_overshoot():
    posts = [{"user": "u", "item": f"i{at % 50}", "tags": (f"t{at % 50}",)} for at in range(8000)]
    model = fit("fm", posts_of(*posts), passes=2)
    assert np.ptp(logits(model, {"user": "u"})) < 3


def test_the_ridge_shrinks_the_embeddings():
    weak, strong = (fit("pitf", POSTS, rank=8, ridge=ridge).method for ridge in (0, 1))
    assert np.linalg.norm(strong.entity_embeddings) < np.linalg.norm(weak.entity_embeddings) / 2
