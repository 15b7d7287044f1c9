"""Changing the tags of a folder as `apply` does, with no model."""

from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.io.schema import ReadOptions
from tagwright.tools.apply.changes import make_plan
from tagwright.tools.apply.collection import FileCollection


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def read_files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".tagwright" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def read_tags(place, **options):
    posts = FileCollection(place, ReadOptions(**options)).posts
    return dict(zip(posts.strings("id"), posts.tag_lists(), strict=True))


def adding(*tags, paths=None):
    return TagChange(added=list(tags), paths=paths or {})


def removing(*tags):
    return TagChange(set(map(tag_key, tags)))


def change_tags(place, changes, **options):
    """Write each post's change, given by its id, and return the problems by id."""
    collection = FileCollection(place, ReadOptions(**options))
    ids = list(collection.posts.strings("id"))
    plan = make_plan(collection, {ids.index(name): change for name, change in changes.items()})
    plan.write()
    return {ids[row]: problem for row, problem in plan.problems.items()}
