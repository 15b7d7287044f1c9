import shutil
from pathlib import Path

import pytest

from tagwright.errors import DataError
from tagwright.io.schema import ReadOptions
from tagwright.storage.journal import find_journal
from tagwright.tools.apply.collection import FileCollection
from tagwright.tools.apply.undo import undo


@pytest.fixture
def notes(tmp_path):
    """Two notes got tags. One was renamed, the other lost `tea`, and a third was reviewed."""
    return shutil.copytree(Path(__file__).parent / "samples" / "journal-v1", tmp_path / "notes")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_stored_journal_gives_its_states_and_its_undo(notes, line_end):
    journal = find_journal(notes)
    journal.write_bytes(journal.read_bytes().replace(b"\n", line_end))
    collection = FileCollection(notes, ReadOptions())
    assert collection.with_peoples_tags().tag_lists() == [("soup",), ("coffee",), ()]
    assert [collection.get_refused(row) for row in range(3)] == [{"bread"}, {"tea"}, set()]
    undo(notes)
    assert (notes / "renamed.md").read_text() == "---\ntags: []\n---\nA dark rye loaf\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"version": 1', '"version": 2', "upgrade tagwright"), ("\n", "\n<<<<<<< HEAD\n", "line 2: .*markers")],
)
def test_a_journal_that_cannot_be_read_stops_the_run(notes, old, new, message):
    journal = find_journal(notes)
    journal.write_text(journal.read_text().replace(old, new, 1))
    with pytest.raises(DataError, match=message):
        FileCollection(notes, ReadOptions())
