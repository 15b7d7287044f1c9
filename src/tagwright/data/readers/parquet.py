"""Parquet. Only the columns that hold fields are unpacked."""

import io

from tagwright.data.readers.fields import Schema
from tagwright.data.readers.file import File
from tagwright.data.readers.limits import TOO_PACKED, too_packed
from tagwright.data.readers.memory import polars_rows
from tagwright.data.readers.source import Records

_CELL_BYTES = 16
"""What a cell takes in memory, however well it packs."""


def claims(file: File) -> bool:
    return file.head.startswith(b"PAR1")


def records(file: File, schema: Schema) -> Records:
    import polars as pl

    file.account.unit = "row"
    content = file.stream.read()
    try:
        table = pl.scan_parquet(io.BytesIO(content))
        names = table.collect_schema().names()
        wanted = list(schema.match(names).values()) or names
        least = table.select(pl.len()).collect().item() * len(wanted) * _CELL_BYTES
        if too_packed(len(content), least):
            raise file.error(TOO_PACKED)
        frame = table.select(pl.nth([names.index(name) for name in wanted])).collect()
        if too_packed(len(content), int(frame.estimated_size())):
            raise file.error(TOO_PACKED)
        unread = dict.fromkeys(names)
        yield from enumerate((unread | row for row in polars_rows(frame)), 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, OverflowError):
        raise file.error("the Parquet file is damaged or cut short; copy or write it again") from None
