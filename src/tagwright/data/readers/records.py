"""From any format's records to posts, or to a vocabulary's entries."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, compress
from typing import Any

from tagwright.data.posts import MEDIA_FIELDS, TAG_FIELDS, Posts
from tagwright.data.readers import triples
from tagwright.data.readers.account import Account
from tagwright.data.readers.cells import (
    as_body,
    as_flag,
    as_identity,
    as_labels,
    as_medium,
    as_text,
    unbracketed,
)
from tagwright.data.readers.columns import Columns, gather
from tagwright.data.readers.fields import VOCABULARY, Schema
from tagwright.data.readers.languages import first_name, in_language, with_labels
from tagwright.data.readers.source import BadRow, Records, Source
from tagwright.data.readers.tag_cells import tag_reader
from tagwright.data.readers.times import time_reader
from tagwright.data.vocabulary import TagEntry

CellReader = Callable[[Any], Any]

_TOTALS = ("Total", "TOTAL", "Grand Total")
_CELL_READERS: Mapping[str, CellReader] = {
    "text": as_body,
    "user": as_identity,
    "item": as_identity,
    "labels": as_labels,
    "deprecated": as_flag,
}
_COLUMN_READERS: Mapping[str, Callable[[Source, str, list[Any]], CellReader]] = {
    **dict.fromkeys((*TAG_FIELDS, "aliases", "parents"), tag_reader),
    "time": time_reader,
    **dict.fromkeys(MEDIA_FIELDS, lambda source, *_: partial(as_medium, folder=source.folder)),
}
"""For fields whose cells are read in a way that is decided from the whole column."""


def posts_from(source: Source, records: Records) -> Posts:
    lines, columns = _read(source, records, source.options.post_schema)
    return _whole(source, lines, columns)


def runs_from(source: Source, records: Records, size: int) -> Iterator[tuple[Posts, Account]]:
    """The same posts, `size` rows at a time, each run with an account of its own rows.

    How a column is read is decided from its cells in the first run and in the present one.
    """
    schema, account = source.options.post_schema, source.account
    runs = gather(source, iter(records), schema, size)
    first = next(runs)
    if len(first[0]) < size or triples.are_triples(source):
        yield _whole(source, *_understood(source, *_joined([first, *runs]), schema, {})), account
        return
    precedents = {field: list(cells) for field, cells in first[1].items() if field in _COLUMN_READERS}
    runs, placed = chain([first], runs), 0
    for run in runs:
        lines, columns = _understood(source, *run, schema, precedents)
        own = Account(account.name, rows=len(lines), skipped=account.skipped[placed:])
        own.place_skipped(lines)
        account.rows, placed = account.rows + len(lines), len(account.skipped)
        yield Posts(len(lines), columns), own
    account.skipped.sort(key=lambda row: row.line)
    source.warn_of_skipped()


def _joined(runs: list[tuple[list[int], Columns]]) -> tuple[list[int], Columns]:
    columns = {
        field: [cell for lines, own in runs for cell in own.get(field, [None] * len(lines))]
        for field in runs[-1][1]
    }
    return [line for lines, _ in runs for line in lines], columns


def _whole(source: Source, lines: list[int], columns: Columns) -> Posts:
    if triples.are_triples(source):
        lines, columns = triples.grouped(source, lines, columns)
    source.finish(lines)
    if lines and any(columns[field][-1] in _TOTALS for field in ("id", "title", "text") if field in columns):
        source.note(f"{source.place(lines[-1])} is read as a post; if it is the table's total, delete it")
    return Posts(len(lines), columns)


def entries_from(source: Source, records: Records) -> list[TagEntry]:
    lines, columns = _read(source, source.parse(records, with_labels), VOCABULARY)
    rows = ((line, {field: cells[row] for field, cells in columns.items()}) for row, line in enumerate(lines))
    entries = dict(source.parse(rows, lambda values: _entry(values, source.options.language)))
    source.finish(list(entries))
    return in_language(source, list(entries.values()))


def _entry(values: dict[str, Any], language: str | None) -> TagEntry:
    tag = values.pop("tag", "").strip() or first_name(values.get("labels", {}), language)
    if not tag:
        raise BadRow("has no tag; give each row of a vocabulary its name under 'tag'")
    return TagEntry(tag, id=unbracketed(values.pop("id", "")), **values)


def _read(source: Source, records: Records, schema: Schema) -> tuple[list[int], Columns]:
    return _understood(source, *next(gather(source, records, schema)), schema, {})


def _understood(
    source: Source, lines: list[int], columns: Columns, schema: Schema, precedents: Columns
) -> tuple[list[int], Columns]:
    """The places and the values of the rows whose every cell can be read."""
    problems: dict[int, str] = {}
    for field, cells in columns.items():
        read = _reader(source, field, precedents[field] + cells if field in precedents else cells)
        for row, cell in enumerate(cells):
            try:
                cells[row] = read(cell)
            except BadRow as problem:
                cells[row] = ""
                problems.setdefault(row, f"in {field}, {problem}{_way_round(field, schema)}")
                if not source.options.skip_bad_rows:
                    break
    if not problems:
        return lines, columns
    for row in sorted(problems):
        source.reject(problems[row], lines[row], columns["id"][row] if "id" in columns else "")
    kept = [row not in problems for row in range(len(lines))]
    return list(compress(lines, kept)), {
        field: list(compress(cells, kept)) for field, cells in columns.items()
    }


def _way_round(field: str, schema: Schema) -> str:
    """An export often has a list or an object in a column that its user does not need."""
    spare = schema is not VOCABULARY and field in ("id", "item", "user", "lang", "category", *MEDIA_FIELDS)
    return f", or leave it out with --column {field}=" if spare else ""


def _reader(source: Source, field: str, cells: list[Any]) -> CellReader:
    if field in _COLUMN_READERS:
        return _COLUMN_READERS[field](source, field, cells)
    return _CELL_READERS.get(field, as_text)
