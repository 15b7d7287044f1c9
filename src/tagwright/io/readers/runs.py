"""Reading more records than memory holds: a run of rows at a time."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from tagwright.core.posts import TAG_FIELDS, TEXT_FIELDS, Posts
from tagwright.core.strings import SpilledTexts
from tagwright.io.readers import triples
from tagwright.io.readers.account import Account
from tagwright.io.readers.columns import Columns, gather
from tagwright.io.readers.records import COLUMN_READERS, as_posts, understood
from tagwright.io.readers.source import Records, Source
from tagwright.memory import SpillFile

_Run = tuple[list[int], Columns]
_RECURRING_FIELDS = (*TAG_FIELDS, "user", "item", "lang", "category")
_ROW = "row"


def runs_from(source: Source, records: Records, size: int) -> Iterator[tuple[Posts, Account]]:
    """The posts, `size` rows at a time, each run with an account of its own rows.

    How a column is read is decided from its cells in the first run and in the present one.
    """
    schema, account = source.options.post_schema, source.account
    runs, at_once = _gathered(source, records, size)
    if at_once:
        yield _at_once(source, list(runs)), account
        return
    placed = 0
    for number, run in enumerate(runs):
        if not number:
            precedents = {field: list(cells) for field, cells in run[1].items() if field in COLUMN_READERS}
        lines, columns = understood(source, *run, schema, precedents)
        own = Account(account.name, rows=len(lines), skipped=account.skipped[placed:])
        own.place_skipped(lines)
        account.rows, placed = account.rows + len(lines), len(account.skipped)
        yield Posts(len(lines), columns), own
    account.skipped.sort(key=lambda row: row.line)
    source.warn_of_skipped()


def shelved_from(source: Source, records: Records, size: int, shelf: SpillFile) -> Posts:
    """Exactly the posts of `posts_from`. From `size` rows on, their titles and texts go on the shelf."""
    schema = source.options.post_schema
    runs, at_once = _gathered(source, records, size)
    if at_once:
        return _at_once(source, list(runs))
    prose: dict[str, list[Sequence[str]]] = {field: [] for field in TEXT_FIELDS}
    rest = []
    for run in runs:
        lines, columns = understood(source, *run, schema, {}, TEXT_FIELDS)
        for field, parts in prose.items():
            parts.append(
                SpilledTexts.build(columns.pop(field), shelf) if field in columns else [""] * len(lines)
            )
        for field in columns.keys() & _RECURRING_FIELDS:
            columns[field] = list(map(_shared, columns[field]))
        rest.append((lines, columns))
    # The other columns wait for their last cell, since all of them decide how each is read.
    lines, columns = _joined(rest)
    rest.clear()
    lines, columns = understood(source, lines, columns | {_ROW: list(range(len(lines)))}, schema, {}, columns)
    kept, found = columns.pop(_ROW), source.account.columns
    texts = {
        field: SpilledTexts.concatenate(prose[field], shelf).take(kept) for field in prose if field in found
    }
    return as_posts(source, lines, columns | texts)


def _gathered(source: Source, records: Records, size: int) -> tuple[Iterator[_Run], bool]:
    """The runs, and whether they are to be read as one: there is only one, or a post's rows lie apart."""
    runs = gather(source, iter(records), source.options.post_schema, size)
    first = next(runs)
    # Given the list itself, the chain would hold the first run to the end.
    return chain(iter([first]), runs), len(first[0]) < size or triples.are_triples(source)


def _at_once(source: Source, runs: list[_Run]) -> Posts:
    return as_posts(source, *understood(source, *_joined(runs), source.options.post_schema, {}))


def _joined(runs: list[_Run]) -> _Run:
    columns = {
        field: [cell for lines, own in runs for cell in own.get(field) or [None] * len(lines)]
        for field in runs[-1][1]
    }
    return [line for lines, _ in runs for line in lines], columns


def _shared(cell: Any) -> Any:
    """With one copy of each string, however many rows have it."""
    if type(cell) is list:
        with suppress(TypeError):  # Not every item is a string.
            return list(map(sys.intern, cell))
    return sys.intern(cell) if type(cell) is str else cell
