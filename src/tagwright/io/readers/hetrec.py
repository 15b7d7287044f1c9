"""HetRec 2011's tag assignments, with the names in the files beside them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tagwright.io.readers import delimited
from tagwright.io.readers.fields import Schema, plain
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.header import HEADER_WITHIN
from tagwright.io.readers.source import Records

_HEADER = re.compile(r"(?=.*userid)(?=.*tagid)(?!.*tag(?!id)).*?(artist|bookmark|movie)id")
"""A table that has the tags' names too is read as any other."""
_NAMES = Schema(
    {"id": ("tagid", "id"), "name": ("tagvalue", "value", "name", "title")},
    "name the first two columns id and name",
)
_LONGEST_HEADER = 200
_CLOCK = ("hour", "minute", "second")


def claims(file: File) -> bool:
    return bool(_kind_of_item(file))


def _kind_of_item(file: File) -> str:
    top = (
        file.opening().splitlines()[:HEADER_WITHIN] if not file.opening().startswith(("{", "[", "<")) else []
    )
    headers = (_HEADER.match(plain(line)) for line in top if len(line) < _LONGEST_HEADER)
    return next((header[1] for header in headers if header), "")


def records(file: File) -> Records:
    kind = _kind_of_item(file)
    tags, titles = _names(file, "tags.dat"), _names(file, f"{kind}s.dat")
    taken, unnamed = set(tags.values()), set()
    for line, row in delimited.records(file, file.options.post_schema):
        # Every cell is a whole number, which a spreadsheet or a frame may have saved as 12.0.
        cells = {plain(column).removeprefix("date"): cell.removesuffix(".0") for column, cell in row.items()}
        item, tag = cells.get(f"{kind}id", ""), cells.get("tagid", "")
        if tag not in tags:
            unnamed.add(tag)
        # Tag number 2008 is not the tag that is named "2008".
        name = tags.get(tag) or (f"#{tag}" if tag in taken else tag)
        post = {"user": cells.get("userid"), "item": item, "tag": name, "time": _time(cells)}
        yield line, post | {"title": titles.get(item)} if titles else post
    if unnamed:
        file.note(f"tags that keep their number, having no name in a tags.dat beside it: {len(unnamed):,}")


def _names(file: File, name: str) -> dict[str, str]:
    if not (path := file.beside(name)):
        return {}
    # Last.fm's artists are published in UTF-8, though its tags need --encoding.
    options = replace(file.options, encoding=None) if name == "artists.dat" else file.options
    names: dict[str, str] = {}
    with open_file(path, replace(options, skip_bad_rows=False)) as table:
        for line, row in delimited.records(table, _NAMES):
            if len(columns := _NAMES.match(row)) < len(_NAMES.names):
                raise table.error(f"has no id or no name; {_NAMES.remedy}", line)
            names[row[columns["id"]]] = row[columns["name"]]
    file.note(f"names are read from {path.name}")
    return names


def _time(cells: Mapping[str, Any]) -> str:
    if not cells.get("year"):
        return str(cells.get("timestamp", ""))
    date = "-".join(cells.get(part, "1").zfill(2) for part in ("year", "month", "day"))
    return f"{date}T{':'.join(cells.get(part, '').zfill(2) for part in _CLOCK)}"
