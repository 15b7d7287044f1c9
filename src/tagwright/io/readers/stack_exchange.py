"""Posts.xml of Stack Exchange's data dump."""

import re

from tagwright.io.readers.file import File
from tagwright.io.readers.source import Records, shown
from tagwright.io.readers.xml_elements import elements

START = r"<(\?xml|!DOCTYPE|!--|posts\b)"

_QUESTION = "1"
_TAG = re.compile(r"[^<>|]+")
"""Older dumps have `<a><b>`, and newer ones `|a|b|`."""


def records(file: File) -> Records:
    rows = elements(file)
    if (root := next(rows)).name != "posts":
        raise file.error(f"holds {shown(root.name)}, not posts; give Stack Exchange's Posts.xml", root.line)
    others = 0
    for line, _, row in rows:
        if "PostTypeId" not in row:
            file.reject("has no PostTypeId; give a question 1, and an answer 2", line, row.get("Id", ""))
        elif row.pop("PostTypeId").strip() == _QUESTION:
            yield line, {**row, "Tags": _TAG.findall(row.get("Tags", ""))}
        else:
            others += 1
    if others:
        file.note(f"rows that are not questions, and are left out: {others:,}")
