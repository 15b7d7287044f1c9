"""Posts.xml of Stack Exchange's data dump."""

import re
from collections.abc import Iterator, Mapping
from html import escape

from tagwright.tools.audit.copies.original import Original, Splice
from tagwright.tools.audit.copies.tag_strings import TagStrings
from tagwright.tools.audit.corrections import Change

_ATTRIBUTE = re.compile(r"""\s++([^\s=<>/]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")
_MARKUP = re.compile(rf"(?s)<!--.*?-->|<!\[CDATA\[.*?]]>|<[^\s<>/!?]++((?:{_ATTRIBUTE.pattern})*+)")


def corrected(original: Original, changes: Mapping[int, Change], strings: TagStrings) -> bytes:
    text = original.text()

    def splice(row: int, attributes: dict[str, re.Match[str]]) -> Splice:
        tags, old = changes[row].made_to(original.posts.tag_lists()[row]), attributes.get("Tags")
        barred = old is not None and "|" in old[2]
        cell = "".join(f"{tag}|" if barred else f"<{tag}>" for tag in tags)
        value = escape("|" * (barred and bool(tags)) + cell)
        if old:
            return old.start(2) + 1, old.end(2) - 1, value
        end = attributes["PostTypeId"].end()
        return end, end, f' Tags="{value}"'

    questions = enumerate(_questions(text))
    return original.spliced(text, (splice(row, found) for row, found in questions if row in changes))


def _questions(text: str) -> Iterator[dict[str, re.Match[str]]]:
    for element in _MARKUP.finditer(text):
        if element[1]:
            attributes = {found[1]: found for found in _ATTRIBUTE.finditer(text, *element.span(1))}
            if (kind := attributes.get("PostTypeId")) and kind[2][1:-1].strip() == "1":
                yield attributes
