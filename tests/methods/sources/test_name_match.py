import pytest

from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.methods.sources.name_match import FEW_NAMES
from tests.methods.corpus import best_tags, encode, fit, posts_of, rank, tagged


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


def test_a_few_candidates_are_the_rarest_names_that_occur():
    common = ["salt", "egg", "oil", "rice", "milk", "corn", "beef", "soup"]
    posts = posts_of(*({"text": " ".join(common), "tags": (tag,)} for tag in [*common, "kohlrabi"]))
    model = fit("name-match", posts)
    queries = encode(model, posts_of({"text": " ".join([*common, "kohlrabi"])})).as_queries()
    best = model.method.propose(queries, FEW_NAMES, Runtime(1)).ranking.tags[0, 0]
    assert model.vocabulary.name(int(best)) == "kohlrabi"
