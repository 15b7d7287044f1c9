"""Posts and vocabularies from whatever a user gives: paths, dicts or a frame."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count, starmap
from pathlib import Path
from typing import Any

from tagwright.core.posts import SKIPPED, Posts
from tagwright.core.vocabulary import TagEntry
from tagwright.errors import DataError
from tagwright.io.merged_vocabularies import merged
from tagwright.io.readers import memory
from tagwright.io.readers.account import Account, with_skipped
from tagwright.io.readers.fields import VOCABULARY
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.formats import Format, format_of
from tagwright.io.readers.options import ReadOptions
from tagwright.io.readers.records import entries_from, posts_from
from tagwright.io.readers.runs import runs_from, shelved_from
from tagwright.io.readers.source import Records, Source, shown
from tagwright.io.readers.xc_layouts import without_second_matrices
from tagwright.kernels.sparse import Csr
from tagwright.memory import SpillFile

RUN_ROWS = 50_000
_PATH = (str, os.PathLike)
_DEFAULTS = ReadOptions()


def read_posts(source: Any, options: ReadOptions = _DEFAULTS) -> Posts:
    """The posts of a path, several paths, dicts, or a pandas or Polars frame, in order."""
    return read_posts_with_accounts(source, options)[0]


def read_posts_with_accounts(source: Any, options: ReadOptions = _DEFAULTS) -> tuple[Posts, list[Account]]:
    """The same posts, and what was understood of each file."""
    paths, rows = _paths_or_rows(source)
    if not paths:
        given = Source(Account("the posts", "row"), options)
        parts = [(posts_from(given, memory.records(given, rows)), given.account)]
    else:
        parts = [_posts_of(path, options) for path in without_second_matrices(paths)]
    return Posts.concatenate([posts for posts, _ in parts]), [account for _, account in parts]


def read_shelved(source: Any, options: ReadOptions = _DEFAULTS, size: int = RUN_ROWS) -> Posts:
    """The same posts. The titles and texts of several files, or of `size` rows or more, wait on disk."""
    paths, rows = _paths_or_rows(source)
    if not paths:
        return read_posts(rows, options)
    shelf = SpillFile()
    read = partial(shelved_from, size=size, shelf=shelf)
    return Posts.concatenate(
        [_posts_of(path, options, read)[0] for path in without_second_matrices(paths)], shelf
    )


def read_in_runs(source: Any, options: ReadOptions = _DEFAULTS, size: int = RUN_ROWS) -> Iterator[Posts]:
    """The same posts, of which few are in memory at once. A skipped row has a blank one, marked `SKIPPED`."""
    paths, rows = _paths_or_rows(source)
    if not paths:
        given = Source(Account("the posts", "row"), options)
        runs = runs_from(given, memory.records(given, rows), size)
    else:
        runs = (run for path in without_second_matrices(paths) for run in _runs_of(path, options, size))
    return starmap(_with_stand_ins, runs)


def read_vocabulary(source: Any, options: ReadOptions = _DEFAULTS) -> list[TagEntry]:
    """The rows of a vocabulary, from the same kinds of source. `options.columns` is for posts only."""
    paths, rows = _paths_or_rows(source)
    if not paths:
        given = Source(Account("the vocabulary", "row"), options)
        return entries_from(given, memory.records(given, rows))
    return merged(_entries_of(path, options) for path in paths)


def _posts_of(
    path: Path, options: ReadOptions, read: Callable[[Source, Records], Posts] = posts_from
) -> tuple[Posts, Account]:
    with open_file(path, options) as file:
        kind = format_of(file)
        return kind.posts(file) if kind.posts else read(file, _records(file, kind)), file.account


def _runs_of(path: Path, options: ReadOptions, size: int) -> Iterator[tuple[Posts, Account]]:
    with open_file(path, options) as file:
        kind = format_of(file)
        if kind.posts:
            yield kind.posts(file), file.account
        else:
            yield from runs_from(file, _records(file, kind), size)


def _records(file: File, kind: Format) -> Records:
    if kind.post_records:
        return kind.post_records(file)
    if not kind.records:
        raise file.error("holds a vocabulary, not posts; give it as --vocabulary")
    return kind.records(file, file.options.post_schema)


def _with_stand_ins(posts: Posts, account: Account) -> Posts:
    if not account.skipped:
        return posts
    ids, features = [row.id for row in account.skipped], posts.features
    blanks = Posts(len(ids), {"id": ids}, features and Csr.empty(len(ids), features.width))
    spare = count(len(posts))
    order = list(with_skipped(range(len(posts)), [account], lambda _: next(spare)))
    both = Posts.concatenate([posts, blanks]).take(order)
    return replace(both, columns={**both.columns, SKIPPED: [row >= len(posts) for row in order]})


def _entries_of(path: Path, options: ReadOptions) -> list[TagEntry]:
    with open_file(path, options) as file:
        kind = format_of(file)
        if kind.vocabulary:
            return entries_from(file, kind.vocabulary(file))
        if not kind.records:
            raise file.error(f"holds posts, not a vocabulary; {VOCABULARY.remedy}")
        return entries_from(file, kind.records(file, VOCABULARY))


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
