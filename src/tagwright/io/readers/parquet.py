"""Parquet. Only the columns that hold fields are unpacked, a run of rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tagwright.core.files import temporary_folder
from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.limits import TOO_PACKED, too_packed
from tagwright.io.readers.memory import polars_rows
from tagwright.io.readers.source import Records
from tagwright.memory import catch_temp_file_errors

_BYTES_AT_ONCE, _ROWS_AT_ONCE = 1 << 24, 50_000
_CELL_BYTES = 16
"""What a cell takes in memory, however well it packs."""


def claims(file: File) -> bool:
    return file.head.startswith(b"PAR1")


def records(file: File, schema: Schema) -> Records:
    file.account.unit = "row"
    # Its index is at its end, and the file may be a pipe.
    with temporary_folder() as folder:
        path, size = folder / "copy.parquet", 0
        while piece := file.stream.read(_BYTES_AT_ONCE):
            with catch_temp_file_errors(), path.open("ab") as copy:
                size += copy.write(piece)
        yield from enumerate(_rows(file, schema, path, size), 1)


def _rows(file: File, schema: Schema, path: Path, size: int) -> Iterator[dict[str, Any]]:
    import polars as pl

    try:
        table = pl.scan_parquet(path, glob=False)
        names, height = table.collect_schema().names(), table.select(pl.len()).collect().item()
        wanted = list(schema.match(names).values()) or names
        if too_packed(size, height * len(wanted) * _CELL_BYTES):
            raise file.error(TOO_PACKED)
        table, unread, unpacked = (
            table.select(pl.nth(list(map(names.index, wanted)))),
            dict.fromkeys(names),
            0,
        )
        for start in range(0, height, _ROWS_AT_ONCE):
            frame = table.slice(start, _ROWS_AT_ONCE).collect()
            if too_packed(size, unpacked := unpacked + int(frame.estimated_size())):
                raise file.error(TOO_PACKED)
            yield from (unread | row for row in polars_rows(frame))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, OverflowError):
        raise file.error("the Parquet file is damaged or cut short; copy or write it again") from None
