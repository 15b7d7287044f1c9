"""Dicts, and pandas and Polars frames. Only someone who has a frame pays for importing its library."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tagwright.errors import DataError
from tagwright.io.readers.source import BadRow, Records, Source, shown


def rows_of(source: Any) -> list[Any]:
    if hasattr(source, "collect_schema"):  # Polars, lazy or not.
        return list(polars_rows(source.lazy().collect()))
    if hasattr(source, "itertuples"):
        return _pandas_rows(source)
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise DataError(f"cannot read {shown(source)}; give a path, a list of dicts, or a frame")
    return list(source)


def polars_rows(frame: Any) -> Iterator[dict[str, Any]]:
    import polars as pl

    # Widened as it is, the 32-bit 1.1 would be 1.100000023841858.
    exact = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    yield from exact.iter_rows(named=True)


def records(source: Source, rows: Iterable[Any]) -> Records:
    return source.parse(enumerate(rows, 1), _record)


def _record(row: Any) -> Mapping[Any, Any]:
    if not isinstance(row, Mapping):
        raise BadRow(f"{shown(row)} is not a dict; give dicts such as {{'text': ..., 'tags': [...]}}")
    return row


def _pandas_rows(frame: Any) -> list[Any]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # As after read_csv(index_col="id").
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f"the frame has two columns named {shown(repeated)}; rename or drop one")
    narrow = frame.select_dtypes("float32").columns
    frame = frame.astype(dict.fromkeys(narrow, str)).astype(dict.fromkeys(narrow, float))
    # This leaves None in place of each of pandas' missing values: NaN, NA and NaT.
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
