import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.methods import base
from tagwright.methods.proposals import all_pairs
from tests.methods.corpus import best_tags, encode, fit, posts_of, rank, tagged

HABITS = posts_of(
    *[tagged("rock", user="u1")] * 3, *[tagged("pop", user="u2")] * 2, tagged("jazz", user="u3")
)


def test_co_occurrence_scores_the_share_of_the_known_tags_posts():
    posts = [tagged("bread", "yeast")] * 3 + [tagged("bread", "rye")] + [tagged("tea")] * 9
    model = fit("co-occurrence", posts_of(*posts))
    assert best_tags(model, {"known": ("bread",)}) == ["yeast", "rye"]
    assert rank(model, posts_of({"known": ("bread",)}), 2).scores[0] == pytest.approx([0.75, 0.25])
    assert best_tags(model, {}, 1) == ["tea"]


def test_mp_gives_everyone_the_same_list():
    model = fit("mp", HABITS)
    assert best_tags(model, {"user": "u3"}) == best_tags(model, {}) == ["rock", "pop", "jazz"]


def test_mp_tells_how_common_a_tag_was_at_a_posts_time(monkeypatch):
    monkeypatch.setattr(base, "_MAX_SMALL_POSTS", 10)
    dated = [tagged("disc", time=1e8), tagged("stream", time=9e8)] * 20
    model = fit("mp", posts_of(*dated, tagged("disc", time=np.nan)))
    queries = encode(model, posts_of({"time": 0.0}, {"time": 1e9}, {"time": np.nan})).as_queries()
    features = model.method.propose(queries, 0, Runtime(1)).features(all_pairs(3, np.int32([0, 1])))
    assert model.vocabulary.name(0) == "disc"
    assert np.sign(features["lift at the time"]).tolist() == [1, -1, -1, 1, 0, 0]


def test_mp_u_puts_a_habit_above_the_favourite():
    model = fit("mp-u", HABITS)
    assert best_tags(model, {"user": "u3"}) == ["jazz", "rock", "pop"]
    assert best_tags(model, {"user": "new"}) == ["rock", "pop", "jazz"]


def test_mp_c_goes_by_category_then_by_language():
    posts = [tagged("rock")] * 3 + [tagged("schlager", lang="de")] * 2 + [tagged("fugue", category="old")]
    model = fit("mp-c", posts_of(*posts))
    assert best_tags(model, {"lang": "de", "category": "old"}) == ["fugue", "schlager", "rock"]
    assert best_tags(model, {"lang": "de", "category": "new"}) == ["schlager", "rock", "fugue"]
