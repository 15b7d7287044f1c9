"""The mechanism of each method that `auto` draws on."""

import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.methods.registry import method_names
from tests.every_method import quick, threads_for, with_media
from tests.methods.corpus import best_tags, encode, fit, posts_of, rank, synthetic_posts

DAY = 86_400.0


def tagged(*tags, **fields):
    return {"tags": tags, **fields}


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


def test_a_centroid_puts_a_rare_tag_at_no_loss():
    posts = [tagged("bread", text=f"loaf crust {word}") for word in "abcdefgh"] + [
        tagged("rye", text="loaf rye")
    ]
    assert best_tags(fit("centroid", posts_of(*posts)), {"text": "rye loaf"}) == ["rye", "bread"]


def test_softmax_learns_what_no_linear_model_can():
    truth = {"sweet hot": "chutney", "sour cold": "chutney", "sweet cold": "sorbet", "sour hot": "sorbet"}
    words = [text.split() for text in truth]
    posts = [
        tagged(tag, text=taste, category=heat)
        for (taste, heat), tag in zip(words, truth.values(), strict=True)
    ]
    model = fit("softmax", posts_of(*posts * 300))
    found = [best_tags(model, {"text": taste, "category": heat}, 1)[0] for taste, heat in words]
    assert found == list(truth.values())


def test_softmax_shares_one_chance_among_the_commonest_tags():
    posts = (
        [tagged("bread", text="loaf")] * 3 + [tagged("cake", text="bun")] * 2 + [tagged("tea", text="pot")]
    )
    model = fit("softmax", posts_of(*posts), tags=2)
    assert sorted(best_tags(model, {"text": "pot"})) == ["bread", "cake"]
    assert rank(model, posts_of({"text": "pot"}), 2).scores.sum() == pytest.approx(1)


@pytest.mark.parametrize("field", ["user", "category", "item"])
def test_a_personal_tree_lets_a_field_decide_between_equal_words(field):
    posts = [tagged(tag, text="same words", **{field: tag[0]}) for tag in ("bread", "cake")] * 5
    model = fit("personal-tree", posts_of(*posts, *[tagged("tea", text="green leaves")] * 5))
    assert best_tags(model, {"text": "same words", field: "b"}, 1) == ["bread"]
    assert best_tags(model, {"text": "same words", field: "c"}, 1) == ["cake"]
    assert best_tags(model, {"text": "green leaves", field: "new"}, 1) == ["tea"]


def test_a_trigger_is_the_smoothed_share_of_a_words_posts():
    posts = [tagged("bread", text="loaf")] * 5 + [tagged("cake", text="loaf")] * 2
    ranking = rank(fit("triggers", posts_of(*posts)), posts_of({"text": "loaf"}), 2)
    assert ranking.scores[0] == pytest.approx([5 / 10, 2 / 10])


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("Is this food safety advice right?", "food-safety"),
        ("my aubergines are bitter", "eggplant"),
        ("Fachwerkgebäude und Holzfäulen", "Holzfäule"),
        ("a script in python", "Python (language)"),
        ("dough raised by wild yeast", "sourdough"),
        ("緑茶の入れ方", "緑茶"),
    ],
)
def test_name_match_finds_names_aliases_and_descriptions_without_posts(text, tag):
    entries = [
        *map(TagEntry, ("food-safety", "Holzfäule", "Python (language)", "緑茶", "food-colouring")),
        TagEntry("eggplant", aliases=("aubergine",)),
        TagEntry("sourdough", text="Bread raised by wild yeast."),
    ]
    assert (
        best_tags(fit("name-match", posts_of(tagged()).take([]), entries=entries), {"text": text})[0] == tag
    )


@pytest.mark.parametrize(("title", "text"), [("eggplant", "aubergine"), ("aubergine", "eggplant")])
def test_a_name_in_the_title_counts_though_the_text_has_another(title, text):
    entries = [TagEntry("eggplant", aliases=("aubergine",))]
    model = fit("name-match", posts_of(tagged()).take([]), entries=entries)
    queries = posts_of({"title": title, "text": text}, {"title": title}, {"text": text})
    both, in_title, in_text = rank(model, queries, 1).scores[:, 0]
    assert both == pytest.approx(in_title)
    assert both > in_text


def test_name_match_learns_which_names_mislead():
    posts = [tagged("rice", text="help with rice")] * 5 + [tagged("help", text="assistance")]
    assert best_tags(fit("name-match", posts_of(*posts)), {"text": "help rice"}) == ["rice", "help"]


def test_co_occurrence_scores_the_share_of_the_known_tags_posts():
    posts = [tagged("bread", "yeast")] * 3 + [tagged("bread", "rye")] + [tagged("tea")] * 9
    model = fit("co-occurrence", posts_of(*posts))
    assert best_tags(model, {"known": ("bread",)}) == ["yeast", "rye"]
    assert rank(model, posts_of({"known": ("bread",)}), 2).scores[0] == pytest.approx([0.75, 0.25])
    assert best_tags(model, {}, 1) == ["tea"]


HABITS = posts_of(
    *[tagged("rock", user="u1")] * 3, *[tagged("pop", user="u2")] * 2, tagged("jazz", user="u3")
)


def test_mp_gives_everyone_the_same_list():
    model = fit("mp", HABITS)
    assert best_tags(model, {"user": "u3"}) == best_tags(model, {}) == ["rock", "pop", "jazz"]


def test_mp_u_puts_a_habit_above_the_favourite():
    model = fit("mp-u", HABITS)
    assert best_tags(model, {"user": "u3"}) == ["jazz", "rock", "pop"]
    assert best_tags(model, {"user": "new"}) == ["rock", "pop", "jazz"]


def test_mp_c_goes_by_category_then_by_language():
    posts = [tagged("rock")] * 3 + [tagged("schlager", lang="de")] * 2 + [tagged("fugue", category="old")]
    model = fit("mp-c", posts_of(*posts))
    assert best_tags(model, {"lang": "de", "category": "old"}) == ["fugue", "schlager", "rock"]
    assert best_tags(model, {"lang": "de", "category": "new"}) == ["schlager", "rock", "fugue"]


def test_history_prefers_the_recent_to_the_frequent_and_knows_the_item():
    old = [tagged("rock", user="u1", time=day * DAY) for day in range(3)]
    model = fit(
        "history", posts_of(*old, tagged("jazz", user="u1", time=900 * DAY), tagged("pop", item="i1"))
    )
    assert best_tags(model, {"user": "u1", "time": 901 * DAY}) == ["jazz", "rock"]
    assert best_tags(model, {"user": "new", "item": "i1"}) == ["pop"]


@pytest.mark.parametrize("name", method_names())
def test_scoring_given_tags_agrees_with_ranking(name):
    model = fit(name, with_media(synthetic_posts(300), name), threads=threads_for(name), **quick(name))
    query = with_media(synthetic_posts(1, seed=1), name)
    ranking = rank(model, query, 3)
    tags, scores = (each[ranking.tags >= 0] for each in (ranking.tags, ranking.scores))
    assert model.method.score(encode(model, query).as_queries(), tags, Runtime(1))[0] == pytest.approx(
        scores, abs=1e-5
    )
