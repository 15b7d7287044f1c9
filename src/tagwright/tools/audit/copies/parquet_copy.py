"""Parquet. Every column keeps its type."""

import io
from collections.abc import Mapping
from typing import Any

from tagwright.io.readers.tag_cells import NAME_KEYS, tag_name
from tagwright.tools.audit.copies.original import Original
from tagwright.tools.audit.copies.tag_strings import TagStrings
from tagwright.tools.audit.corrections import Change


def corrected(original: Original, changes: Mapping[int, Change], strings: TagStrings) -> bytes:
    import polars as pl

    frame = pl.read_parquet(io.BytesIO(original.loaded.content))
    column = frame[original.tag_column]
    cells = column.to_list()
    items = {tag_name(item).strip(): item for cell in cells if isinstance(cell, list) for item in cell}
    for row, change in changes.items():
        at = original.places[row] - 1
        if column.dtype.is_nested():
            kept = [item for item in cells[at] or () if change.keeps(tag_name(item))]
            cells[at] = kept + [_item(tag, items) for tag in change.added]
        else:
            cells[at] = strings.corrected(row, change) or ("" if column.dtype == pl.String else None)
    try:
        frame = frame.with_columns(pl.Series(column.name, cells, column.dtype))
    except (pl.exceptions.PolarsError, TypeError, ValueError):
        raise original.file.error(
            f"the column {column.name}, of type {column.dtype}, cannot hold the corrected tags; "
            "make it a list of strings"
        ) from None
    # Others keep notes there, as pandas does of its index. Polars writes the Arrow schema itself.
    metadata = pl.read_parquet_metadata(io.BytesIO(original.loaded.content))
    metadata.pop("ARROW:schema", None)
    packed = io.BytesIO()
    frame.write_parquet(packed, metadata=metadata or None)
    return packed.getvalue()


def _item(tag: str, items: Mapping[str, Any]) -> Any:
    """The tag as a number or an object, if the column has it so. An object's other fields stay empty."""
    model = items.get(tag, next(iter(items.values()), None))
    if isinstance(model, dict):
        key = next((key for key in NAME_KEYS if model.get(key) is not None), NAME_KEYS[0])
        return dict.fromkeys(model) | {key: model[key] if tag in items else tag}
    return model if tag in items and not isinstance(model, str) else tag
