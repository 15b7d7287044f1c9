"""Parsers for cells that can be read one at a time.

Files give strings, but dicts and frames may give anything. Each parser raises `BadRow` for a cell that it
cannot read. Only an empty string, None and NaN are missing: `null` and `NA` are text like any other.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from numbers import Number
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np

from tagwright.core.media import MediaFile, resolve_media_path
from tagwright.io.inputs import BadRow, quote
from tagwright.io.limits import MAX_RECORD_LENGTH, TOO_LONG
from tagwright.io.markup import PlainText, strip_html

_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0", ""), False
)


class Cells(list[Any]):
    """One row's cells from several columns, whose `names` are given unless they all have the same one."""

    def __init__(self, cells: Iterable[Any], names: Sequence[str] = ()) -> None:
        super().__init__(cells)
        self.names = names


def parse_string(cell: Any) -> str:
    """Return any single value as a string, which is empty if the value is missing."""
    if isinstance(cell, str):
        return str.__str__(cell)  # This gives a plain string even for an enumeration's member.
    if is_missing(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        # pandas turns a column of integers into floats as soon as one is missing.
        return str(int(cell)) if float(cell).is_integer() else str(cell)
    if isinstance(cell, Number | UUID | date):
        return str(cell)
    raise BadRow(f"{quote(cell)} is not text; give a string or a number")


def parse_body(cell: Any, strip: Callable[[str], str] = strip_html) -> str:
    """Return a post's text, without any HTML."""
    text = parse_string(cell)
    if len(text) > MAX_RECORD_LENGTH:
        raise BadRow(f"the cell {TOO_LONG}; shorten or remove it")
    return text if isinstance(cell, PlainText) else strip(text)


def parse_identity(cell: Any) -> str:
    """Return a user's or an item's id. An API may give an object with an id or a name in its place."""
    if isinstance(cell, Mapping):
        cell = next((cell[key] for key in ("id", "login", "username", "name") if key in cell), cell)
    return parse_string(cell)


def parse_media(cell: Any, folder: Path) -> MediaFile:
    """Return a media file's bytes or its full path. A relative path starts at `folder`."""
    if isinstance(cell, Mapping) and cell.keys() & {"bytes", "path"}:  # As in Hugging Face's Parquet files.
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes | bytearray | memoryview):
        return bytes(cell) or ""
    if isinstance(cell, str | os.PathLike):
        return resolve_media_path(cell.strip() if isinstance(cell, str) else os.fsdecode(cell), folder)
    if is_missing(cell) or isinstance(cell, bool | np.bool_):  # An export may only say whether there is one.
        return ""
    raise BadRow(f"{quote(cell)} is not a file; give its path or its bytes")


def parse_flag(cell: Any) -> bool:
    flag = _FLAGS.get(parse_string(cell).strip().lower())
    if flag is None:
        raise BadRow(f"{quote(cell)} is neither true nor false; write one of those")
    return flag


def parse_labels(cell: Any) -> dict[str, str]:
    """Return a tag's name in each language, from a mapping or from its JSON."""
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell or "{}")
    if is_missing(cell):
        return {}
    if not isinstance(cell, Mapping):
        raise BadRow(f'{quote(cell)} is not a name for each language; write {{"en": "bread", "de": "Brot"}}')
    return {parse_string(language): label for language, name in cell.items() if (label := parse_string(name))}


def parse_uri(cell: Any) -> str:
    """Return a URI or a code, without the angle brackets that Annif writes round it."""
    uri = parse_string(cell).strip()
    return uri[1:-1] if uri.startswith("<") and uri.endswith(">") else uri


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float | np.floating) and bool(np.isnan(cell)))
