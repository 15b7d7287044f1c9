import pytest

from tagwright.tools.spelling import find_plurals, find_separator_variants, find_typos

FINDERS = (find_separator_variants, find_plurals, find_typos)


@pytest.mark.parametrize(
    ("find", "common", "rare"),
    [
        (find_separator_variants, "sourdough", "sour-dough"),
        (find_separator_variants, "Ice Cream", "ice_cream"),
        (find_separator_variants, "python-3", "python3"),
        (find_separator_variants, "node.js", "nodejs"),
        (find_plurals, "egg", "eggs"),
        (find_plurals, "tomatoes", "tomato"),
        (find_plurals, "berry", "berries"),
        (find_plurals, "glass", "glasses"),
        (find_plurals, "web-service", "webservices"),
        (find_plurals, "network", "networks"),
        (find_typos, "sourdough", "sourdogh"),
        (find_typos, "sourdough", "sourdoughh"),
        (find_typos, "sourdough", "sourdaugh"),
        (find_typos, "sourdough", "suordough"),
        (find_typos, "sourdough", "sourdouhg"),
    ],
)
def test_a_pair_is_found_by_exactly_one_check(find, common, rare):
    counts = {common: 100, rare: 1, "bread": 50}
    assert [(finder, set(group)) for finder in FINDERS for group in finder(counts)] == [
        (find, {common, rare})
    ]


@pytest.mark.parametrize(
    "tags",
    [
        "c c++ c#",
        "objective-c objective-c++",
        "python-2 python-3",
        "python-3.1 python-31",
        "net .net",
        "cs css",
        "not notes",
        "vitamin-a vitamin-b",
        "roasting toasting",
        "beer beef",
        "windows7 windows8",
    ],
)
def test_tags_that_differ_on_purpose_are_not_reported(tags):
    common, *rare = tags.split()
    assert not any(find({common: 1000} | dict.fromkeys(rare, 1)) for find in FINDERS)


@pytest.mark.parametrize("counts", [{"butter": 10, "batter": 1}, {"butter": 1000, "batter": 10}])
def test_a_typo_is_rare_and_far_rarer_than_its_tag(counts):
    assert find_typos(counts) == []
