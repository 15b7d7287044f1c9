import pytest

from tagwright.core.tag_change import TagChange
from tagwright.io.schema import ReadOptions
from tagwright.tools.apply.changes import make_plan
from tagwright.tools.apply.collection import FileCollection


@pytest.fixture
def edit(tmp_path):
    """Write a file, change its tags, and return its new contents and the problems by row.

    Each row's change is a `TagChange`, or a list in which `-rye` removes a tag and `rye` adds it.
    """

    def parse(change):
        if isinstance(change, TagChange):
            return change
        return TagChange(
            {tag[1:] for tag in change if tag[0] == "-"}, [tag for tag in change if tag[0] != "-"]
        )

    def edit(name, content, changes, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        collection = FileCollection(path, ReadOptions(**options))
        plan = make_plan(collection, {row: parse(change) for row, change in changes.items()})
        plan.write()
        return path.read_bytes().decode() if isinstance(content, str) else path.read_bytes(), plan.problems

    return edit


@pytest.fixture
def check(edit):
    """Check that adding tags turns one text into another, and that removing them turns it back."""

    def check(name, before, added, after, is_reversible=True, **options):
        assert edit(name, before, added, **options) == (after, {})
        if is_reversible:
            removed = {row: [f"-{tag.lower()}" for tag in tags] for row, tags in added.items()}
            assert edit(name, after, removed, **options) == (before, {})

    return check
