"""The formats, and the choice among them."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from tagwright.data.posts import Posts
from tagwright.data.readers import delimited, jsonl, memory, xc
from tagwright.data.readers.account import Account
from tagwright.data.readers.fields import POSTS, VOCABULARY, Schema
from tagwright.data.readers.options import ReadOptions
from tagwright.data.readers.records import entries_from, posts_from
from tagwright.data.readers.source import File, Records, Source, open_file, shown
from tagwright.data.vocabulary import TagEntry
from tagwright.errors import DataError

_PATH = (str, os.PathLike)
_DEFAULTS = ReadOptions()
# Zip (which xlsx is), old Excel, Parquet, xz, Zstandard and bzip2, which no --encoding would help.
_BINARY = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0|PAR1|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY")


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    start: str
    """A pattern for the first line, which decides where the suffix is no format's."""
    records: Callable[[File, Schema], Records] | None = None
    """For a format of named cells, which can hold posts or a vocabulary."""
    posts: Callable[[File], Posts] | None = None
    """For any other."""


FORMATS = (
    Format((".jsonl", ".ndjson"), r"\{|\[\s*(\{|$)", records=jsonl.records),
    Format((), xc.START, posts=xc.posts),
    Format((".csv",), "", records=delimited.records),
)


def read_posts(source: Any, options: ReadOptions = _DEFAULTS) -> Posts:
    """The posts of a path, several paths, dicts, or a pandas or Polars frame, in order."""
    return read_posts_with_accounts(source, options)[0]


def read_posts_with_accounts(source: Any, options: ReadOptions = _DEFAULTS) -> tuple[Posts, list[Account]]:
    """The same posts, and what was understood of each file."""
    schema = replace(POSTS, chosen=options.columns) if options.columns else POSTS
    paths, rows = _paths_or_rows(source)
    if not paths:
        given = Source(Account("the posts", "row"), options)
        parts = [(posts_from(given, memory.records(given, rows), schema), given.account)]
    else:
        parts = [_posts_of(path, options, schema) for path in paths]
    for posts, account in parts:
        account.rows = len(posts)
    return Posts.concatenate([posts for posts, _ in parts]), [account for _, account in parts]


def read_vocabulary(source: Any, options: ReadOptions = _DEFAULTS) -> list[TagEntry]:
    """The rows of a vocabulary, from the same kinds of source. `options.columns` is for posts only."""
    paths, rows = _paths_or_rows(source)
    if not paths:
        given = Source(Account("the vocabulary", "row"), options)
        return entries_from(given, memory.records(given, rows))
    return [entry for path in paths for entry in _entries_of(path, options)]


def _posts_of(path: Path, options: ReadOptions, schema: Schema) -> tuple[Posts, Account]:
    with open_file(path, options) as file:
        kind = _format_of(file)
        if kind.posts:
            return kind.posts(file), file.account
        assert kind.records
        return posts_from(file, kind.records(file, schema), schema), file.account


def _entries_of(path: Path, options: ReadOptions) -> list[TagEntry]:
    with open_file(path, options) as file:
        kind = _format_of(file)
        if not kind.records:
            raise file.error(f"holds posts, not a vocabulary; {VOCABULARY.remedy}")
        return entries_from(file, kind.records(file, VOCABULARY))


def _format_of(file: File) -> Format:
    if _BINARY.match(file.head):
        raise file.error("is not a text file; save it as CSV or JSONL, plain or gzipped")
    name = file.name.lower().removesuffix(".gz")
    by_name = (kind for kind in FORMATS if name.endswith(kind.suffixes))
    by_start = (kind for kind in FORMATS if re.match(kind.start, file.first_line()))
    return next(chain(by_name, by_start))


def _paths_or_rows(source: Any) -> tuple[list[Path], Iterable[Any]]:
    if isinstance(source, _PATH):
        return [_path(source)], ()
    if isinstance(source, Mapping):
        raise DataError("expected a list of dicts but got one dict; put it in a list")
    rows = memory.rows_of(source)
    if rows and all(isinstance(row, _PATH) for row in rows):
        return list(map(_path, rows)), ()
    return [], rows


def _path(name: Any) -> Path:
    text = os.fsdecode(name)
    prose = re.search(r"\s", text) and not Path(text).suffix[1:].isalnum()
    if not text or "\0" in text or (prose and not os.path.lexists(text)):
        raise DataError(f"there is no file {shown(text)}; give a path, or dicts such as {{'text': ...}}")
    return Path(text)
