"""fastText's format, with a line for each post: `__label__bread __label__yeast why is my loaf flat`.

A label may stand anywhere on the line, and ends at ASCII white space.
"""

import re

from tagwright.io.files import File
from tagwright.io.inputs import BadRow, Record, Records, quote
from tagwright.io.reader import Reader

_PREFIX = "__label__"
_WORD = re.compile(r"[^ \t\r\n\v\f\0]+")


class FastTextReader(Reader):
    name = "fastText"
    start_pattern = rf"(?s).*[\r\n]{_PREFIX}"  # The first lines may have no labels.
    has_post_per_line = True

    def recognises(self, file: File) -> bool:
        has_label = any(word.startswith(_PREFIX) for word in _WORD.findall(file.first_line))
        return has_label and not file.first_line.startswith(("{", "[{", "<?xml"))

    def read_posts(self, file: File) -> Records:
        return file.parse(file.nonblank_lines(), _parse_line)


def _parse_line(line: str) -> Record:
    words = _WORD.findall(line)
    tags = [word.removeprefix(_PREFIX) for word in words if word.startswith(_PREFIX)]
    if joined := [tag for tag in tags if _PREFIX in tag]:
        raise BadRow(f"the label {quote(joined[0])} runs into the next; put a plain space between them")
    return {"text": " ".join(word for word in words if not word.startswith(_PREFIX)), "tags": tags}
