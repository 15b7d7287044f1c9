import pytest

from tagwright.tools.inspect.lookalikes import joined_differently, plurals, typos

FINDERS = (joined_differently, plurals, typos)


@pytest.mark.parametrize(
    ("find", "common", "rare"),
    [
        (joined_differently, "sourdough", "sour-dough"),
        (joined_differently, "Ice Cream", "ice_cream"),
        (joined_differently, "python-3", "python3"),
        (joined_differently, "node.js", "nodejs"),
        (plurals, "egg", "eggs"),
        (plurals, "tomatoes", "tomato"),
        (plurals, "berry", "berries"),
        (plurals, "glass", "glasses"),
        (plurals, "web-service", "webservices"),
        (plurals, "network", "networks"),
        (typos, "sourdough", "sourdogh"),
        (typos, "sourdough", "sourdoughh"),
        (typos, "sourdough", "sourdaugh"),
        (typos, "sourdough", "suordough"),
        (typos, "sourdough", "sourdouhg"),
    ],
)
def test_a_pair_is_found_in_one_way(find, common, rare):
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
def test_tags_that_differ_on_purpose_are_left_alone(tags):
    common, *rare = tags.split()
    assert not any(find({common: 1000} | dict.fromkeys(rare, 1)) for find in FINDERS)


@pytest.mark.parametrize("counts", [{"butter": 10, "batter": 1}, {"butter": 1000, "batter": 10}])
def test_a_typo_is_rare_and_far_rarer_than_its_tag(counts):
    assert typos(counts) == []
