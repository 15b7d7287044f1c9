"""Cells that can be read one at a time. Files give text; dicts and frames give anything."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from numbers import Number
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np

from tagwright.core.media import MediaFile, resolve_media_path
from tagwright.io.markup import plain_text
from tagwright.io.readers.limits import MAX_RECORD, TOO_LONG
from tagwright.io.readers.source import BadRow, shown

_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float | np.floating) and bool(np.isnan(cell)))


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return str.__str__(cell)  # A plain string, even of an enumeration's member.
    if is_missing(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        # pandas turns a column of integers into floats as soon as one is missing.
        return str(int(cell)) if float(cell).is_integer() else str(cell)
    if isinstance(cell, Number | UUID | date):
        return str(cell)
    raise BadRow(f"{shown(cell)} is not text; give a string or a number")


def as_identity(cell: Any) -> str:
    """An API gives a user or an item as an object."""
    return as_text(cell.get("id", cell) if isinstance(cell, Mapping) else cell)


def as_body(cell: Any) -> str:
    text = as_text(cell)
    if len(text) > MAX_RECORD:
        raise BadRow(f"the cell {TOO_LONG}; shorten or remove it")
    return plain_text(text)


def as_medium(cell: Any, folder: Path) -> MediaFile:
    """Hugging Face's Parquet files hold an object with the bytes, or else the path."""
    if isinstance(cell, Mapping) and cell.keys() & {"bytes", "path"}:
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes | bytearray | memoryview):
        return bytes(cell) or ""
    if isinstance(cell, str | os.PathLike):
        return resolve_media_path(cell.strip() if isinstance(cell, str) else os.fsdecode(cell), folder)
    if is_missing(cell) or isinstance(cell, bool | np.bool_):  # An export may only say whether there is one.
        return ""
    raise BadRow(f"{shown(cell)} is not a file; give its path or its bytes")


def unbracketed(uri: str) -> str:
    uri = uri.strip()
    return uri[1:-1] if uri.startswith("<") and uri.endswith(">") else uri


def as_flag(cell: Any) -> bool:
    flag = _FLAGS.get(as_text(cell).strip().lower())
    if flag is None:
        raise BadRow(f"{shown(cell)} is neither true nor false; write one of those")
    return flag


def as_labels(cell: Any) -> dict[str, str]:
    """A tag's name in each language."""
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell or "{}")
    if is_missing(cell):
        return {}
    if not isinstance(cell, Mapping):
        raise BadRow(f'{shown(cell)} is not a name for each language; write {{"en": "bread", "de": "Brot"}}')
    return {as_text(language): label for language, name in cell.items() if (label := as_text(name))}
