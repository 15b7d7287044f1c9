"""Posts as the lines of a file that reads back to the same posts."""

import html
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from typing import Any

from tagwright.core.posts import EXCLUDED, FIELDS, MEDIA_FIELDS, Posts, placeholder_feature_names
from tagwright.errors import DataError
from tagwright.io.markup import plain_text
from tagwright.kernels.sparse import Csr

SUFFIXES = (".jsonl", ".txt", ".arff")

_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def format_for(parts: Sequence[Posts]) -> tuple[str, Callable[[Posts], Iterator[str]]]:
    """One suffix and one writer for all the parts, so that their headers agree."""
    if parts[0].features is None:
        return ".jsonl", _jsonl
    tags = sorted({tag for part in parts for tag in chain.from_iterable(part.tag_lists())})
    if all(map(_NUMBER.fullmatch, tags)):
        return ".txt", partial(_xc, labels=max(map(int, tags)) + 1)
    return ".arff", partial(_arff, tags=tags)


def iso_time(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def as_records(posts: Posts) -> Iterator[dict[str, Any]]:
    """Each post's fields that are not empty, as values of JSON."""
    columns = {name: posts.columns[name] for name in FIELDS if posts.has(name)}
    if any(isinstance(medium, bytes) for field in MEDIA_FIELDS for medium in columns.get(field, ())):
        raise DataError(
            "JSON Lines has no place for a medium's bytes; save them as files, and give their paths"
        )
    if "text" in columns:
        columns["text"] = list(map(_kept_from_markup, columns["text"]))
    if "time" in columns:
        columns["time"] = ["" if math.isnan(seconds) else iso_time(seconds) for seconds in columns["time"]]
    for values in zip(*columns.values(), strict=True):
        yield {name: value for name, value in zip(columns, values, strict=True) if value}


def xc_json_lines(posts: Posts) -> Iterator[str]:
    """Yield the posts as the XC repository's JSON. Plain JSON Lines is read without a filter file."""
    for record in as_records(posts):
        tags = [int(tag) if _NUMBER.fullmatch(tag) else tag for tag in record.pop("tags", ())]
        if "title" in record:  # This format's titles are reduced from HTML too.
            record["title"] = _kept_from_markup(record["title"])
        yield _as_json({"target_ind": tags, **record})


def filter_lines(posts: Posts) -> Iterator[str]:
    """Yield a `row label` line for each tag that must not be suggested for a post."""
    return (f"{row} {tag}" for row, tags in enumerate(posts.tag_lists(EXCLUDED)) for tag in tags)


def _jsonl(posts: Posts) -> Iterator[str]:
    return map(_as_json, as_records(posts))


def _kept_from_markup(text: str) -> str:
    """A text that quotes HTML must not be reduced a second time when it is read."""
    return text if plain_text(text) == text else html.escape(text, quote=False)


def _xc(posts: Posts, labels: int) -> Iterator[str]:
    assert posts.features is not None
    yield f"{len(posts)} {posts.features.width} {labels}"
    for row, tags in enumerate(posts.tag_lists()):
        cells = (f"{column}:{value}" for column, value in _cells(posts.features, row))
        yield " ".join([",".join(tags), *cells])


def _arff(posts: Posts, tags: list[str]) -> Iterator[str]:
    """As MEKA has it, with the tags first. The XC format has no place for their names."""
    assert posts.features is not None
    number_of = {tag: number for number, tag in enumerate(tags)}
    yield f"@relation 'posts: -C {len(tags)}'"
    yield from (f"@attribute {_quoted(tag)} {{0,1}}" for tag in tags)
    names = list(map(_quoted, posts.feature_names)) or placeholder_feature_names(posts.features.width)
    yield from (f"@attribute {name} numeric" for name in names)
    yield "@data"
    for row, given in enumerate(posts.tag_lists()):
        cells = [f"{number} 1" for number in sorted({number_of[tag] for tag in given})]
        cells += (f"{len(tags) + column} {value}" for column, value in _cells(posts.features, row))
        yield f"{{{','.join(cells)}}}"


def _quoted(name: str) -> str:
    return "'" + name.translate(str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})) + "'"


def _cells(features: Csr, row: int) -> Iterator[tuple[int, str]]:
    """Nine digits tell any two 32-bit floats apart."""
    span = slice(*features.indptr[row : row + 2])
    values = map("{:.9g}".format, features.values[span].tolist())
    return zip(features.indices[span].tolist(), values, strict=True)
