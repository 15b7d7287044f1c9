"""Parquet. Only the columns that hold fields are unpacked, a batch of rows at a time."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tagwright.core.files import temporary_folder
from tagwright.io.files import File
from tagwright.io.inputs import Record, Records
from tagwright.io.layout import Layout
from tagwright.io.limits import TOO_COMPRESSED, is_too_compressed
from tagwright.io.reader import TableReader
from tagwright.io.schema import Schema
from tagwright.memory import catch_temp_file_errors

_COPY_BLOCK_BYTES = 1 << 24
_BATCH_ROWS = 50_000
_MIN_CELL_BYTES = 16  # What a cell takes in memory, however well it packs.
_STDERR = 2
_stderr_lock = threading.Lock()


class ParquetReader(TableReader):
    name = "Parquet"
    suffixes = (".parquet", ".pq")

    def recognises(self, file: File) -> bool:
        return file.head.startswith(b"PAR1")

    def read_table(self, file: File, schema: Schema) -> Records:
        file.report.unit = "row"
        # Parquet's index is at its end, and the file may be a pipe, so it is read from a copy.
        with temporary_folder() as folder:
            path = folder / "copy.parquet"
            while block := file.stream.read(_COPY_BLOCK_BYTES):
                with catch_temp_file_errors(), path.open("ab") as copy:
                    copy.write(block)
            yield from enumerate(_iter_rows(file, schema, path), 1)

    def count_rows(self, file: File) -> int:
        """Return the number of rows in a plain file."""
        with _catch_damage(file):
            return _scan(file.path)[2]

    def read_rows(self, file: File, rows: range) -> Records:
        """Return some posts of a plain file, numbered from 1. Only their row groups are unpacked."""
        file.report.unit = "row"
        return enumerate(_iter_rows(file, file.options.post_schema, file.path, rows), 1)


def iter_polars_rows(frame: Any) -> Iterator[dict[str, Any]]:
    """Yield the rows of a Polars frame as dicts."""
    import polars as pl

    # Widening through text keeps the 32-bit 1.1 from becoming 1.100000023841858.
    yield from frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64)).iter_rows(named=True)


def _scan(path: Path) -> tuple[Any, list[str], int]:
    """Return the unread table, the names of its columns and the number of its rows."""
    import polars as pl

    with _hide_panics():
        table = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        return table, table.collect_schema().names(), table.select(pl.len()).collect().item()


def _iter_rows(file: File, schema: Schema, path: Path, rows: range | None = None) -> Iterator[Record]:
    import polars as pl

    with _catch_damage(file):
        table, names, n_rows = _scan(path)
        rows = rows or range(n_rows)
        packed_bytes, unpacked_bytes = path.stat().st_size * len(rows) // max(n_rows, 1), 0
        others = set() if file.keeps_other_columns else set(Layout(names, schema).ignored)
        wanted = [name for name in names if name not in others] or names
        if is_too_compressed(packed_bytes, len(rows) * len(wanted) * _MIN_CELL_BYTES):
            raise file.error(TOO_COMPRESSED)
        table = table.select(pl.nth(list(map(names.index, wanted))))
        empty_row = dict.fromkeys(names)  # So that the report can list the columns that are not read.
        for start in rows[::_BATCH_ROWS]:
            with _hide_panics():
                frame = table.slice(start, min(_BATCH_ROWS, rows.stop - start)).collect()
            unpacked_bytes += int(frame.estimated_size())
            if is_too_compressed(packed_bytes, unpacked_bytes):
                raise file.error(TOO_COMPRESSED)
            yield from (empty_row | row for row in iter_polars_rows(frame))


@contextmanager
def _catch_damage(file: File) -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, OverflowError):
        raise file.error("the Parquet file is damaged or cut short; copy or write it again") from None


@contextmanager
def _hide_panics() -> Iterator[None]:
    """Keep Rust from printing the panic that a damaged file can cause, which Polars also raises."""
    with _stderr_lock, Path(os.devnull).open("wb") as null:
        saved = os.dup(_STDERR)
        try:
            os.dup2(null.fileno(), _STDERR)
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
