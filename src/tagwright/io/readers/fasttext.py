"""fastText's format, a line for each post: `__label__bread __label__yeast why is my loaf flat`."""

import re
from typing import Any

from tagwright.io.readers.file import File
from tagwright.io.readers.source import BadRow, Records, shown

_PREFIX = "__label__"
START = rf"(?s).*[\r\n]{_PREFIX}"
"""The first lines may have no labels."""

_WORD = re.compile(r"[^ \t\r\n\v\f\0]+")


def claims(file: File) -> bool:
    line = file.first_line()
    return not line.startswith(("{", "[{", "<?xml")) and any(map(_is_label, _WORD.findall(line)))


def records(file: File) -> Records:
    return file.parse(file.filled_lines(), _record)


def _record(line: str) -> dict[str, Any]:
    words = _WORD.findall(line)
    tags = [word.removeprefix(_PREFIX) for word in words if _is_label(word)]
    if joined := [tag for tag in tags if _PREFIX in tag]:
        raise BadRow(f"the label {shown(joined[0])} runs into the next; put a plain space between them")
    return {"text": " ".join(word for word in words if not _is_label(word)), "tags": tags}


def _is_label(word: str) -> bool:
    return word.startswith(_PREFIX)
