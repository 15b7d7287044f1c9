import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tests.methods.corpus import best_tags, encode, fit, posts_of, synthetic_posts, tagged


def test_neighbours_go_by_the_most_similar_post_and_name_it():
    model = fit(
        "neighbours",
        posts_of(
            tagged("bread", id="a", text="flat sourdough loaf"),
            tagged("cake", id="b", text="flat sponge"),
            tagged("tea", id="c", text="green leaves"),
        ),
    )
    query = {"text": "flat sourdough"}
    assert best_tags(model, query) == ["bread", "cake"]
    tags = np.array([model.vocabulary.find(tag) for tag in ("bread", "tea")], np.int32)
    bread, tea = model.method.explain(encode(model, posts_of(query)), tags, Runtime(1))
    assert [post.id for post in bread.similar_posts] == ["a"]
    assert tea.similar_posts == ()


def test_neighbours_with_a_full_budget_are_the_exact_ones():
    train, queries = synthetic_posts(400), synthetic_posts(20, seed=1)
    model = fit("neighbours", train, neighbours=5, budget=10**9)
    features, asked = (encode(model, posts).views["tfidf"].to_scipy() for posts in (train, queries))
    exact = -np.sort(-(asked @ features.T).toarray())[:, :5]
    assert model.method.find_neighbours(encode(model, queries)).scores == pytest.approx(exact, abs=1e-5)
