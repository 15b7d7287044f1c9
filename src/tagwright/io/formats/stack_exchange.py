"""Posts.xml of Stack Exchange's data dump. Each question is a post, whose columns are its attributes."""

import re

from tagwright.io.files import File
from tagwright.io.formats.xml import read_elements
from tagwright.io.inputs import Records, quote
from tagwright.io.reader import Reader

QUESTION_TYPE = "1"

_TAG = re.compile(r"[^<>|]+")  # Older dumps have `<a><b>`, and newer ones `|a|b|`.


class StackExchangeReader(Reader):
    name = "Stack Exchange XML"
    suffixes = (".xml",)
    start_pattern = r"<(\?xml|!DOCTYPE|!--|posts\b)"

    def read_posts(self, file: File) -> Records:
        elements = read_elements(file)
        if (root := next(elements)).name != "posts":
            raise file.error(
                f"holds {quote(root.name)}, not posts; give Stack Exchange's Posts.xml", root.line
            )
        n_others = 0
        for line, _, row in elements:
            if "PostTypeId" not in row:
                file.reject("has no PostTypeId; give a question 1, and an answer 2", line, row.get("Id", ""))
            elif row.pop("PostTypeId").strip() == QUESTION_TYPE:
                yield line, {**row, "Tags": _TAG.findall(row.get("Tags", ""))}
            else:
                n_others += 1
        if n_others:
            file.note(f"rows that are not questions, and are left out: {n_others:,}")
