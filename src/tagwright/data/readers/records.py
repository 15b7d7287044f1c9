"""From any format's records to posts, or to a vocabulary's entries."""

from collections.abc import Callable, Mapping
from typing import Any

from tagwright.data.posts import TAG_FIELDS, Posts
from tagwright.data.readers.cells import as_flag, as_labels, as_text
from tagwright.data.readers.fields import VOCABULARY, Schema, plain
from tagwright.data.readers.source import BadRow, Records, Source, shown
from tagwright.data.readers.tag_cells import tag_reader
from tagwright.data.readers.times import time_reader
from tagwright.data.vocabulary import TagEntry

CellReader = Callable[[Any], Any]
Rows = list[tuple[int, dict[str, Any]]]
"""Numbered rows, each with its cells by field."""

_CELL_READERS: Mapping[str, CellReader] = {"labels": as_labels, "deprecated": as_flag}
_COLUMN_READERS: Mapping[str, Callable[[Source, str, list[Any]], CellReader]] = {
    **dict.fromkeys((*TAG_FIELDS, "aliases", "parents"), tag_reader),
    "time": time_reader,
}
"""For fields whose cells are read in a way that is decided from the whole column."""


def posts_from(source: Source, records: Records, schema: Schema) -> Posts:
    rows, fields = _gather(source, records, schema)
    readers = _readers(source, rows, fields)
    values = [row for _, row in source.parse(rows, lambda cells: _read_row(cells, readers))]
    return Posts(len(values), dict(zip(readers, map(list, zip(*values, strict=True)), strict=False)))


def entries_from(source: Source, records: Records) -> list[TagEntry]:
    rows, fields = _gather(source, records, VOCABULARY)
    readers = _readers(source, rows, fields)

    def entry(cells: dict[str, Any]) -> TagEntry:
        values = dict(zip(readers, _read_row(cells, readers), strict=True))
        tag = values.pop("tag", "").strip()
        if not tag:
            raise BadRow("has no tag; give each row of a vocabulary its name under 'tag'")
        return TagEntry(tag, id=values.pop("id", "").strip(), **values)

    return [entry for _, entry in source.parse(rows, entry)]


def _gather(source: Source, records: Records, schema: Schema) -> tuple[Rows, list[str]]:
    """The cells that hold fields, and the fields that any row has. Rows may differ in their keys."""
    layouts: dict[tuple[Any, ...], dict[str, Any]] = {}
    rows = []
    for line, record in records:
        keys = tuple(record)
        if (layout := layouts.get(keys)) is None:
            layout = layouts[keys] = schema.match(keys)
        rows.append((line, {field: record[key] for field, key in layout.items()}))
    found = {field: key for layout in layouts.values() for field, key in layout.items()}
    used = {key for layout in layouts.values() for key in layout.values()}
    ignored = list({key: None for keys in layouts for key in keys if key not in used and key != ""})
    _check_columns(source, schema, found, ignored)
    _note_columns(source, schema, found, ignored)
    return rows, list(found)


def _check_columns(source: Source, schema: Schema, found: Mapping[str, Any], ignored: list[Any]) -> None:
    columns = [*ignored, *found.values()]
    for field, name in schema.chosen.items():
        if name and columns and field not in found:
            raise source.error(
                f"no column is named {shown(name)}; give --column {field}= one of {_listed(columns)}"
            )
    if ignored and not found:
        raise source.error(f"none of the columns {_listed(ignored)} is known; {schema.remedy}")


def _note_columns(source: Source, schema: Schema, found: Mapping[str, Any], ignored: list[Any]) -> None:
    for field, column in found.items():
        if plain(column) != field and field not in schema.chosen:
            source.note(f"the column {shown(column)} is read as {field}")
    if ignored:
        source.note(f"columns not read: {_listed(ignored)}")


def _listed(columns: list[Any]) -> str:
    return ", ".join(map(shown, columns[:12])) + ", ..." * (len(columns) > 12)


def _readers(source: Source, rows: Rows, fields: list[str]) -> dict[str, CellReader]:
    return {
        field: _COLUMN_READERS[field](source, field, [cells.get(field) for _, cells in rows])
        if field in _COLUMN_READERS
        else _CELL_READERS.get(field, as_text)
        for field in fields
    }


def _read_row(cells: dict[str, Any], readers: Mapping[str, CellReader]) -> list[Any]:
    values = []
    for field, read in readers.items():
        try:
            values.append(read(cells.get(field)))
        except BadRow as problem:
            raise BadRow(f"in {field}, {problem}") from None
    return values
