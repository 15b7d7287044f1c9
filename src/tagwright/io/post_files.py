"""Writing posts as the lines of a file that reads back to the same posts."""

import html
import json
import math
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

from tagwright.core.posts import (
    EXCLUDED,
    FIELDS,
    MEDIA_FIELDS,
    OTHER_COLUMNS,
    TAG_FIELDS,
    TAG_IDS,
    VECTOR,
    Posts,
    placeholder_feature_names,
)
from tagwright.core.vectors import list_numbers
from tagwright.errors import DataError
from tagwright.io.formats.json import Number
from tagwright.io.markup import strip_html
from tagwright.io.outputs import dump_json
from tagwright.io.schema import POSTS, ReadOptions, normalise_name
from tagwright.kernels.sparse import Csr

Strip = Callable[[str], str]

SUFFIXES = (".jsonl", ".txt", ".arff")
"""The suffixes that `choose_format` may return."""

_LABEL_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
_MAX_NUMBER_LENGTH = 100
_MAX_CHECKED_COLUMNS = 100  # A dialect is known by several columns together.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ARFF_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})


def choose_format(
    parts: Sequence[Posts], strip: Strip = strip_html
) -> tuple[str, Callable[[Posts], Iterator[str]]]:
    """Choose one format for all the parts of a data set, so that their headers agree.

    Text goes in JSON Lines. Ready features go in the Extreme Classification format if the tags are numbers,
    and otherwise in ARFF, which has a place for their names. `strip` is what the reader will do to a text.

    Returns:
        The files' suffix, and a function that yields a part's lines without their endings.
    """
    if parts[0].features is None:
        new_names = _name_other_columns(parts)
        return ".jsonl", lambda posts: map(dump_json, _add_other_columns(posts, strip, new_names))
    tags = sorted({tag for part in parts for tag in chain.from_iterable(part.tag_lists())})
    if all(map(_LABEL_NUMBER.fullmatch, tags)):
        return ".txt", partial(_format_xc, n_labels=max(map(int, tags)) + 1)
    return ".arff", partial(_format_arff, tags=tags)


def to_records(posts: Posts, strip: Strip = strip_html) -> Iterator[dict[str, Any]]:
    """Yield each post's fields that are not empty, as values that JSON can hold."""
    columns = {name: posts.columns[name] for name in FIELDS if posts.has(name)}
    if any(isinstance(media, bytes) for field in MEDIA_FIELDS for media in columns.get(field, ())):
        raise DataError(
            "JSON Lines has no place for a medium's bytes; save them as files, and give their paths"
        )
    if "text" in columns:
        columns["text"] = [_escape_markup(text, strip) for text in columns["text"]]
    if posts.has(TAG_IDS):
        columns["tags"] = list(map(_add_ids, posts.tag_lists(), posts.columns[TAG_IDS]))
    if VECTOR in columns:
        columns[VECTOR] = list(map(list_numbers, columns[VECTOR]))
    if "time" in columns:
        columns["time"] = ["" if math.isnan(seconds) else format_time(seconds) for seconds in columns["time"]]
    for values in zip(*columns.values(), strict=True):
        yield {name: value for name, value in zip(columns, values, strict=True) if value}


def format_time(seconds: float) -> str:
    """Return seconds since 1970 in ISO 8601."""
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def format_xc_json(posts: Posts, strip: Strip = strip_html) -> Iterator[str]:
    """Yield the posts in the Extreme Classification JSON layout, the only JSON that takes a filter file."""
    for record in to_records(posts, strip):
        tags = [int(tag) if _LABEL_NUMBER.fullmatch(tag) else tag for tag in record.pop("tags", ())]
        if "title" in record:  # This format's reader strips HTML from titles too.
            record["title"] = _escape_markup(record["title"], strip)
        yield dump_json({"target_ind": tags, **record})


def format_xc_filter(posts: Posts) -> Iterator[str]:
    """Yield a `row label` line for each tag that must not be suggested for a post."""
    return (f"{row} {tag}" for row, tags in enumerate(posts.tag_lists(EXCLUDED)) for tag in tags)


def _add_ids(tags: Sequence[str], ids: Mapping[str, str]) -> list[Any]:
    return [{"tag": tag, "id": ids[tag]} if tag in ids else tag for tag in tags] if ids else list(tags)


def _name_other_columns(parts: Sequence[Posts]) -> dict[Any, str]:
    """Name each column that is not a field: as it was, unless it would then be read as one."""
    schema = ReadOptions().post_schema
    fields = [name for name in FIELDS if parts[0].has(name)]
    expected = {name: [(name,)] for name in fields}
    columns = {
        key: None for part in parts for cells in part.columns.get(OTHER_COLUMNS, ()) for key in cells or ()
    }
    new_names: dict[Any, str] = {}
    for column in columns:
        name, earlier = str(column), list(islice(new_names.values(), _MAX_CHECKED_COLUMNS))
        while normalise_name(name) in FIELDS or schema.locate([*fields, *earlier, name]) != expected:
            name = f"original_{name}"
            name += "_" * (name in columns)
        new_names[column] = name
    return new_names


def _add_other_columns(posts: Posts, strip: Strip, new_names: Mapping[Any, str]) -> Iterator[dict[str, Any]]:
    # A row without `tags` would have its `keywords` read in their place.
    blanks = {name: [] if name in TAG_FIELDS else "" for name in POSTS.match(new_names.values())}
    for record, cells in zip(
        to_records(posts, strip), posts.columns.get(OTHER_COLUMNS, repeat(None)), strict=False
    ):
        others = {new_names[key]: _to_json(cell) for key, cell in (cells or {}).items()}
        yield record | {name: blank for name, blank in blanks.items() if name not in record} | others


def _to_json(cell: Any) -> Any:
    """Return a cell of any format as a value that JSON can hold."""
    if isinstance(cell, Number):
        is_exact = len(cell) < _MAX_NUMBER_LENGTH and Decimal(str(json.loads(cell))) == Decimal(cell)
        cell = json.loads(cell) if is_exact else str(cell)
    if isinstance(cell, Mapping):
        return {str(key): _to_json(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_to_json, cell))
    if isinstance(cell, bytes):
        return b64encode(cell).decode()
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell if isinstance(cell, str | int | float | None) else str(cell)


def _escape_markup(text: str, strip: Strip) -> str:
    """Keep a text that quotes HTML from being stripped a second time when it is read."""
    return text if strip(text) == text else html.escape(text, quote=False)


def _format_xc(posts: Posts, n_labels: int) -> Iterator[str]:
    assert posts.features is not None
    yield f"{len(posts)} {posts.features.width} {n_labels}"
    for row, tags in enumerate(posts.tag_lists()):
        cells = (f"{column}:{value}" for column, value in _format_features(posts.features, row))
        yield " ".join([",".join(tags), *cells])


def _format_arff(posts: Posts, tags: list[str]) -> Iterator[str]:
    """Yield sparse ARFF in MEKA's layout, with the tags first."""
    assert posts.features is not None
    tag_ids = {tag: tag_id for tag_id, tag in enumerate(tags)}
    names = list(map(_quote_arff, posts.feature_names)) or placeholder_feature_names(posts.features.width)
    yield f"@relation 'posts: -C {len(tags)}'"
    yield from (f"@attribute {_quote_arff(tag)} {{0,1}}" for tag in tags)
    yield from (f"@attribute {name} numeric" for name in names)
    yield "@data"
    for row, post_tags in enumerate(posts.tag_lists()):
        cells = [f"{tag_id} 1" for tag_id in sorted({tag_ids[tag] for tag in post_tags})]
        cells += (f"{len(tags) + column} {value}" for column, value in _format_features(posts.features, row))
        yield f"{{{','.join(cells)}}}"


def _quote_arff(name: str) -> str:
    return f"'{name.translate(_ARFF_ESCAPES)}'"


def _format_features(features: Csr, row: int) -> Iterator[tuple[int, str]]:
    span = slice(*features.indptr[row : row + 2])
    values = map("{:.9g}".format, features.values[span].tolist())  # Nine digits tell any two float32 apart.
    return zip(features.indices[span].tolist(), values, strict=True)
