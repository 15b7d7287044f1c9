"""Lines of a user, an item, a tag and perhaps a time, with no header."""

import re
from functools import partial

from tagwright.io.readers.delimited import cells_of
from tagwright.io.readers.fields import POSTS, VOCABULARY
from tagwright.io.readers.file import File
from tagwright.io.readers.source import BadRow, Records

_NAMES = ("user", "item", "tag", "time")
_OTHER_FORMATS = r"[{\[<%@]|[\d,\s]*+:[-+.\d]"
"""JSON, XML, ARFF, and the Extreme Classification repository's, whose header is three numbers."""
_DELIMITERS = ("\t", "::", ";", ",", "|", " ")
_SAMPLE = 50


def claims(file: File) -> bool:
    if file.options.columns or re.match(_OTHER_FORMATS, file.opening()) or not (sign := _delimiter(file)):
        return False
    lines = [line for line in re.split(r"[\r\n]+", file.opening()) if line.strip()][:_SAMPLE]
    sample = [_cells(line, sign) for line in lines]
    rows = [row for row in sample if len(row) == len(sample[0]) and any(row)]
    if 2 * len(rows) <= len(sample) or any(len(cell.split()) != 1 for row in rows for cell in row[:2]):
        return False
    users = [row[0] for row in rows]
    return len(set(users)) < len(users) and not _has_header(sample, users)


def _has_header(sample: list[list[str]], users: list[str]) -> bool:
    """One of unknown names shows by its first cell, since a user would recur or be numbered."""
    if any(POSTS.match(row[:2]) or VOCABULARY.match(row[:2]) for row in sample):
        return True
    return "tags" in POSTS.match(sample[0]) or (users[0] not in users[1:] and not re.search(r"\d", users[0]))


def records(file: File) -> Records:
    sign = file.account.delimiter = _delimiter(file)
    width = len(_cells(file.first_line(), sign))
    file.note(f"there is no header, so the columns are read as {', '.join(_NAMES[:width])}")
    rows = ((number, cells) for number, line in file.lines() if any(cells := _cells(line, sign)))
    return file.parse(rows, partial(_triple, width=width))


def _delimiter(file: File) -> str:
    return next((sign for sign in _DELIMITERS if len(_cells(file.first_line(), sign)) in (3, 4)), "")


def _cells(line: str, sign: str) -> list[str]:
    if sign == "::":  # MovieLens, which has no quoting.
        return [cell.strip() for cell in line.split(sign)]
    return line.split() if sign == " " else cells_of(line, sign)


def _triple(cells: list[str], width: int) -> dict[str, str]:
    if len(cells) != width:
        raise BadRow(f"does not have {width} cells; give it as many as the first line")
    return dict(zip(_NAMES, cells, strict=False))
