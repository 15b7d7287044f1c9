"""Lines of a user, an item, a tag and perhaps a time, with no header."""

import csv
import re
from functools import partial

from tagwright.data.readers.file import File
from tagwright.data.readers.source import BadRow, Records

_NAMES = ("user", "item", "tag", "time")
_OTHER_FORMATS = r"[{\[<%@]|[\d,\s]*+:[-+.\d]"
"""JSON, XML, ARFF, and the Extreme Classification repository's, whose header is three numbers."""
_SAMPLE = 50


def claims(file: File) -> bool:
    """The first line must not be a header, so its user has to recur or be numbered, as most users are."""
    if file.options.columns or re.match(_OTHER_FORMATS, file.opening()) or not (sign := _delimiter(file)):
        return False
    lines = [line for line in re.split(r"[\r\n]+", file.opening()) if line.strip()][:_SAMPLE]
    rows = [row for row in (_cells(line, sign) for line in lines) if len(row) in (3, 4)]
    if 2 * len(rows) <= len(lines) or file.options.post_schema.match(rows[0][:2]):
        return False
    if any(len(cell.split()) != 1 for row in rows for cell in row[:2]):
        return False
    users = [row[0] for row in rows]
    is_header = "tags" in file.options.post_schema.match(rows[0]) or (
        users[0] not in users[1:] and not re.search(r"\d", users[0])
    )
    return len(set(users)) < len(users) and not is_header


def records(file: File) -> Records:
    sign = file.account.delimiter = _delimiter(file)
    width = len(_cells(file.first_line(), sign))
    file.note(f"there is no header, so the columns are read as {', '.join(_NAMES[:width])}")
    rows = ((number, cells) for number, line in file.lines() if any(cells := _cells(line, sign)))
    return file.parse(rows, partial(_triple, width=width))


def _delimiter(file: File) -> str:
    return next((sign for sign in "\t;,| " if len(_cells(file.first_line(), sign)) in (3, 4)), "")


def _cells(line: str, sign: str) -> list[str]:
    if sign == " ":
        return line.split()
    try:
        cells = next(csv.reader([line], delimiter=sign, skipinitialspace=True, strict=True), [])
    except csv.Error:  # Many programs write no quoting at all.
        cells = line.split(sign)
    return [cell.strip() for cell in cells]


def _triple(cells: list[str], width: int) -> dict[str, str]:
    if len(cells) != width:
        raise BadRow(f"has {len(cells)} cells, but the first line has {width}; give each line as many")
    return dict(zip(_NAMES, cells, strict=False))
