"""From any format's records to posts, or to a vocabulary's entries."""

from collections.abc import Callable, Container, Mapping
from functools import partial
from itertools import compress
from typing import Any

from tagwright.core.posts import MEDIA_FIELDS, TAG_FIELDS, Posts
from tagwright.core.vocabulary import TagEntry
from tagwright.io.readers import triples
from tagwright.io.readers.cells import (
    as_body,
    as_flag,
    as_identity,
    as_labels,
    as_medium,
    as_text,
    unbracketed,
)
from tagwright.io.readers.columns import Columns, gather
from tagwright.io.readers.fields import VOCABULARY, Schema
from tagwright.io.readers.languages import first_name, in_language, with_labels
from tagwright.io.readers.source import BadRow, Records, Source
from tagwright.io.readers.tag_cells import tag_reader
from tagwright.io.readers.times import time_reader

CellReader = Callable[[Any], Any]

_TOTALS = ("Total", "TOTAL", "Grand Total")
_CELL_READERS: Mapping[str, CellReader] = {
    "text": as_body,
    "user": as_identity,
    "item": as_identity,
    "labels": as_labels,
    "deprecated": as_flag,
}
COLUMN_READERS: Mapping[str, Callable[[Source, str, list[Any]], CellReader]] = {
    **dict.fromkeys((*TAG_FIELDS, "aliases", "parents"), tag_reader),
    "time": time_reader,
    **dict.fromkeys(MEDIA_FIELDS, lambda source, *_: partial(as_medium, folder=source.folder)),
}
"""For fields whose cells are read in a way that is decided from the whole column."""


def posts_from(source: Source, records: Records) -> Posts:
    lines, columns = _read(source, records, source.options.post_schema)
    return as_posts(source, lines, columns)


def as_posts(source: Source, lines: list[int], columns: Mapping[str, Any]) -> Posts:
    """From all the rows that were understood."""
    if triples.are_triples(source):
        lines, columns = triples.grouped(source, lines, dict(columns))
    source.finish(lines)
    if lines and _ends_with_totals(columns):
        source.note(f"{source.place(lines[-1])} is the table's total, so its count is not read as a tag")
        columns = {**columns, "tags": [*columns["tags"][:-1], ()]}
    return Posts(len(lines), columns)


def _ends_with_totals(columns: Mapping[str, Any]) -> bool:
    """Whether the last row holds only `Total` and numbers, in a table whose tags are not numbers."""
    cells = [columns[field][-1] for field in ("id", "title", "text") if field in columns]
    if "tags" not in columns or not any(cell in _TOTALS for cell in cells):
        return False
    *others, last = columns["tags"]
    return (
        all(cell in _TOTALS or not cell or cell.isdecimal() for cell in cells)
        and "".join(last).isdecimal()
        and 2 * sum("".join(tags).isdecimal() for tags in others) < sum(map(bool, others))
    )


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
    return understood(source, *next(gather(source, records, schema)), schema, {})


def understood(
    source: Source,
    lines: list[int],
    columns: Columns,
    schema: Schema,
    precedents: Columns,
    only: Container[str] | None = None,
) -> tuple[list[int], Columns]:
    """The places and the values of the rows whose cells can be read, in every column or `only` in some."""
    problems: dict[int, str] = {}
    for field, cells in columns.items():
        if only is not None and field not in only:
            continue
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
    if field in COLUMN_READERS:
        return COLUMN_READERS[field](source, field, cells)
    return _CELL_READERS.get(field, as_text)
