import pytest

import tagwright
from tagwright.engine.edit import TagEditor

COUNTS = {
    "bread": 5,
    "sourdough-starter": 4,
    "sour cream": 3,
    "c++": 2,
    "Crème brûlée": 1,
    "緑茶": 1,
    ".net": 1,
}
VOCABULARY = [
    {"tag": "bread", "id": "urn:bread", "aliases": ["loaves", "loaf"], "labels": {"de": "Brot"}},
    {"tag": "sourness", "deprecated": True},
]


@pytest.fixture
def path(tmp_path):
    posts = [{"text": "x", "tags": [tag]} for tag, count in COUNTS.items() for _ in range(count)]
    tagwright.train(posts, "mp", vocabulary=VOCABULARY).save(tmp_path / "own.model")
    return tmp_path / "own.model"


def completed(tagger, *arguments, **options):
    return [hit.tag for hit in tagger.complete(*arguments, **options)]


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        (" SOUR", ["sourdough-starter", "sour cream"]),
        ("sour ", ["sour cream"]),
        ("sourdough st", ["sourdough-starter"]),
        ("cre", ["sour cream", "Crème brûlée"]),
        ("loa", ["bread"]),
        ("c+", ["c++"]),
        (".n", [".net"]),
        ("net", [".net"]),
        ("茶", ["緑茶"]),
        ("read", []),
        (".*", []),
        ("bread\nsour", []),
    ],
)
def test_a_prefix_matches_the_start_of_any_word(learner, prefix, expected):
    assert completed(learner, prefix) == expected


def test_completions_have_scores_ids_and_labels(learner):
    assert learner.complete("", 2) == [("bread", 5 / 17), ("sourdough-starter", 4 / 17)]
    (hit,) = learner.complete("bro", language="de")
    assert (hit.tag, hit.id) == ("Brot", "urn:bread")


def test_completion_counts_feedback(learner):
    assert completed(learner, "sou", 1) == ["sourdough-starter"]
    for text in "xy":
        learner.learn(text, ["Sour Cream", "soup"], ["souffle"])
        learner.complete("")
    assert learner.complete("sou") == [
        ("sour cream", 5 / 19),
        ("sourdough-starter", 4 / 19),
        ("soup", 2 / 19),
    ]


def test_completion_follows_tag_edits(path, learner):
    TagEditor(path).rename("c++", "cpp")
    TagEditor(path).merge(["sour cream"], "crème brûlée")
    TagEditor(path).block(["sourdough-starter", "sou"])
    TagEditor(path).unblock(["sou"])
    assert completed(learner, "c+") == completed(learner, "cp") == ["cpp"]
    assert learner.complete("sou") == [("Crème brûlée", 4 / 17)]
