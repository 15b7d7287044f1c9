"""Any format's records, gathered into a column of cells for each field."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from tagwright.io.readers.fields import Schema, plain
from tagwright.io.readers.source import Records, Source, shown

Columns = dict[str, list[Any]]


def gather(
    source: Source, records: Records, schema: Schema, size: int | None = None
) -> Iterator[tuple[list[int], Columns]]:
    """Runs of `size` rows, and a shorter last one: their places, and the fields that any row so far has.

    Rows may differ in their keys.
    """
    layouts: dict[tuple[Any, ...], dict[str, Any]] = {}
    columns: Columns = {}
    while True:
        lines: list[int] = []
        columns = {field: [] for field in columns}
        for line, record in islice(records, size):
            keys = tuple(record)
            if (layout := layouts.get(keys)) is None:
                layout = layouts[keys] = schema.match(keys)
                columns |= {field: [None] * len(lines) for field in layout if field not in columns}
            for field, cells in columns.items():
                cells.append(record[layout[field]] if field in layout else None)
            lines.append(line)
        found = {field: key for layout in layouts.values() for field, key in layout.items()}
        used = {key for layout in layouts.values() for key in layout.values()}
        ignored = list({key: None for keys in layouts for key in keys if key not in used and key != ""})
        _check_columns(source, schema, found, ignored)
        _note_columns(source, schema, found, ignored)
        yield lines, dict(columns)
        if len(lines) != size:
            return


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
    source.account.columns = {field: str(column) for field, column in found.items()}
    source.account.ignored_columns = list(map(str, ignored))
    for field, column in found.items():
        if plain(column) != field and field not in schema.chosen:
            source.log(f"the column {shown(column)} is read as {field}")
    if ignored:
        source.note(f"columns not read: {_listed(ignored)}")


def _listed(columns: list[Any]) -> str:
    return ", ".join(map(shown, columns[:12])) + ", ..." * (len(columns) > 12)
