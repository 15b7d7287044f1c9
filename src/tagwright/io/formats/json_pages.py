"""JSON objects that are not posts themselves, but hold a list of them, as an API's pages do."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from tagwright.core.posts import MEDIA_FIELDS, VECTOR
from tagwright.io.dialects import find_dialect
from tagwright.io.files import File
from tagwright.io.inputs import Record, quote
from tagwright.io.layout import follow_path, format_path
from tagwright.io.schema import ColumnPath, Schema, normalise_name

CONTENT_FIELDS = {"title", "text", "tags", "tag"}

_SIGNS_OF_POST = {*CONTENT_FIELDS, *MEDIA_FIELDS, VECTOR, "id", "item"}
_SAMPLED_RECORDS = 20

_Lists = dict[ColumnPath, list[Record]]


def find_list_of_posts(file: File, first: list[Record], schema: Schema) -> ColumnPath:
    """Return the path to the posts within a file's first one or two objects, or () if those are posts."""
    lists = dict(_find_lists(first[0], ())) if first else {}
    own_fields = _find_fields(first, schema) & _SIGNS_OF_POST
    if file.options.follows_old_manifest:
        tops = [path for path in lists if len(path) == 1]
        return tops[0] if len(first) == len(tops) == 1 and not own_fields & CONTENT_FIELDS else ()
    if path := _find_named_list(lists, own_fields, schema):
        return path
    if not (best := _find_best_lists(lists, schema)):
        return ()
    inner_fields = _find_fields(lists[best[0]], schema) & CONTENT_FIELDS
    if _has_dialect(lists[best[0]]) and own_fields <= {"tags"}:  # A search lists the tags that it found.
        is_page = True
    elif len(first) > 1:
        is_page = not own_fields and len(inner_fields) > 1
    elif own_fields & CONTENT_FIELDS:  # A feed has a title of its own, but no id.
        is_page = own_fields <= {"title", "text", "image"} and inner_fields > {"tags"}
    else:
        is_page = bool(inner_fields) or len(lists) == 1
    if is_page and len(best) > 1:
        columns = schema.match({key: None for post in lists[best[0]] for key in post})
        field, key = next(pair for pair in columns.items() if pair[0] in inner_fields)
        choices = " or ".join(quote(format_path(path)) for path in best[:4])
        example = f"--column {field}={format_path((*best[0], key))}"
        raise file.error(f"the posts may be under {choices}; give one's path, as in {example}")
    return best[0] if is_page else ()


def read_pages(file: File, pages: Iterable[Record], schema: Schema) -> Iterator[Record]:
    """Yield the posts under `file.list_path`. A cell that `--column` names by its path gets that name."""
    path = file.list_path
    inner_paths = {
        name: rest for name in chain(*schema.overrides.values()) if (rest := _remove_start(name, path))
    }
    renamed = {rest[0] for rest in inner_paths.values() if len(rest) == 1}
    for number, page in enumerate(pages, 1):
        posts = follow_path(page, path)
        if posts != [] and not is_list_of_objects(posts):
            raise file.error(
                f"object {number} has no list of posts under {quote(format_path(path))}; remove it"
            )
        for post in posts:
            named = {name: follow_path(post, rest) for name, rest in inner_paths.items()}
            kept = {key: cell for key, cell in post.items() if key not in renamed}
            yield kept | {name: cell for name, cell in named.items() if cell is not None}


def is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _find_lists(page: Record, path: ColumnPath) -> Iterator[tuple[ColumnPath, list[Record]]]:
    """Yield each list of objects that only objects enclose, with its path."""
    for key, value in page.items():
        if isinstance(value, dict):
            yield from _find_lists(value, (*path, key))
        elif is_list_of_objects(value):
            nodes = [item.get("node") for item in value]  # GraphQL's edges each hold one.
            yield ((*path, key, "node"), nodes) if is_list_of_objects(nodes) else ((*path, key), value)


def _find_named_list(lists: _Lists, own_fields: set[str], schema: Schema) -> ColumnPath:
    """Return the list that `--column` leads into, unless that may be one post's list of tags."""
    for path in lists:
        overrides = schema.overrides.items()
        named = {field for field, names in overrides if any(_remove_start(name, path) for name in names)}
        if named & {"title", "text"} or (named and own_fields <= named):
            return path
    return ()


def _find_best_lists(lists: _Lists, schema: Schema) -> list[ColumnPath]:
    """Return the lists that are most like posts and, among those, least deep."""

    def rank(path: ColumnPath) -> tuple[bool, int, int]:
        return _has_dialect(lists[path]), len(_find_fields(lists[path], schema) & CONTENT_FIELDS), -len(path)

    ranks = {path: rank(path) for path in lists}
    best = max(ranks.values(), default=None)
    return [path for path in lists if ranks[path] == best]


def _has_dialect(records: list[Record]) -> bool:
    return bool(find_dialect({*map(normalise_name, records[0])}))


def _find_fields(records: list[Record], schema: Schema) -> set[str]:
    return {field for record in records[:_SAMPLED_RECORDS] for field in schema.match(record)}


def _remove_start(name: str, path: ColumnPath) -> ColumnPath:
    """Return the rest of a dotted name that starts with `path` and goes on by a key, or else ()."""
    steps = name.split(".")
    start, rest = steps[: len(path)], tuple(steps[len(path) :])
    is_inside = list(map(normalise_name, start)) == list(map(normalise_name, path))
    return rest if is_inside and rest and not rest[0].isdecimal() else ()
