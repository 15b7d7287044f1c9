import shutil
from pathlib import Path

import pytest

from tagwright.cli.app import run
from tagwright.io.schema import ReadOptions
from tagwright.storage.journal import find_journal
from tagwright.storage.peoples_tags import read_with_peoples_tags
from tagwright.tools.apply.collection import open_collection
from tagwright.tools.apply.kept import count_kept
from tagwright.tools.apply.undo import undo
from tagwright.tools.review.session import Review, Verdict
from tests.servers.github import GitHub

SAMPLE = Path(__file__).parent / "samples" / "site-journal-v1.jsonl"


@pytest.fixture
def github(monkeypatch):
    with GitHub() as github:
        monkeypatch.setenv("GITHUB_TOKEN", github.environment["GITHUB_TOKEN"])
        yield github


def test_a_stored_journal_gives_its_states_and_its_undo(github):
    """A run under a person's token tagged 1 and 2, was refused on 3, and was killed before writing 4.

    Then a person was seen to remove a tag from 5.
    """
    for name in ("bread", "tea"):
        github.create_label(name)
    for labels in (["bread"], ["tea"], [], [], ["bread"]):
        github.open("A question", labels=labels)
    github.unlabel(2, "tea")
    github.rename_label("bread", "baking")
    for event in (event for issue in github.issues.values() for event in issue.events):
        event["label"] = event["label"].replace("bread", "baking")
    journal = find_journal(place := Path(github.address))
    journal.parent.mkdir(parents=True)
    shutil.copy(SAMPLE, journal)
    collection = open_collection(place, ReadOptions())
    assert collection.with_peoples_tags().tag_lists() == [(), (), (), (), ("baking",)]
    assert [collection.get_refused(row) for row in range(5)] == [set(), {"tea"}, set(), set(), {"tea"}]
    kept = count_kept(collection.histories.values())
    assert (kept.by_tag, kept.by_month) == ({"tea": (0, 1), "baking": (1, 1)}, {"2027-01": (1, 2)})
    undo(place)
    assert [issue.labels for issue in github.issues.values()] == [[], [], [], [], ["baking"]]


def test_a_review_writes_what_a_person_decides_and_learns_it(github):
    for number in range(3):
        github.open(f"My loaf has a hard crust {number}", labels=["bread"])
        github.open(f"A cup of espresso {number}", labels=["coffee"])
    github.unlabel(1, "bread")
    review = Review(place := Path(github.address), ReadOptions())
    review.decide([Verdict(0, "bread", True), Verdict(1, "coffee", False), Verdict(2, "rye", True)])
    assert list(review.plan().format_diff()) == [
        *("@@ 1 @@ My loaf has a hard crust 0", "+bread"),
        *("@@ 2 @@ A cup of espresso 0", "-coffee"),
    ]
    assert "--new-tags" in review.write(review.plan().hash()).problems[2]
    Review(place, ReadOptions(), new_tags=True).write()
    expected = [("bread",), (), ("bread", "rye")]
    assert [tuple(github.issues[number].labels) for number in (1, 2, 3)] == expected
    assert read_with_peoples_tags(place, ReadOptions()).tag_lists()[:3] == expected
    undo(place), undo(place)
    assert [github.issues[number].labels for number in (1, 2, 3)] == [[], ["coffee"], ["bread"]]


def test_a_site_can_be_split_and_read_beside_a_file(github, tmp_path, saved):
    for number in range(10):
        github.open(f"Loaf number {number}", labels=["bread"])
    assert run(["split", github.address, "-o", str(tmp_path / "split")]) == 0
    posts = read_with_peoples_tags(
        [github.address, saved("id,text,tags\n1,Green leaves,tea\n")], ReadOptions()
    )
    assert sorted(posts.tag_lists()) == [("bread",)] * 10 + [("tea",)]
