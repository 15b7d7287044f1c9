"""Safe, streamed XML for the formats that are built on it.

Entities are never expanded or fetched, because a DOCTYPE that declares anything or names a file is refused.
This uses expat directly: lxml expands entities in attributes even when told not to, and defusedxml gives no
line numbers.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from tagwright.io.files import File
from tagwright.io.limits import MAX_DEPTH, MAX_RECORD_LENGTH, TOO_DEEP, TOO_LONG

_BLOCK_LENGTH = 1 << 20  # Expat reads an unfinished tag again with each block, so small ones are quadratic.
_DECLARATION = re.compile(r"\A(\s*+)<\?xml\s[^>]*+>")
# XML forbids these characters, but .NET writes them.
_CONTROL_CHARACTER = re.compile(r"&#x0{0,3}(?:[0-8BCEF]|1[\dA-F]);")
_CONVERT_RDF = "export it as Turtle or, if you trust the file, run: rdfpipe -i xml -o turtle FILE > tags.ttl"


class Element(NamedTuple):
    line: int
    name: str
    attributes: dict[str, str]


def read_elements(file: File) -> Iterator[Element]:
    """Yield the start tag of each element, in order."""
    return _parse(file, _read_blocks(file))


def read_checked_text(file: File) -> str:
    """Return the whole document, once it is known to be safe to give to another parser."""
    blocks = list(_read_blocks(file))
    for _ in _parse(file, blocks):
        pass
    return "".join(blocks)


def _read_blocks(file: File) -> Iterator[str]:
    blocks = (_CONTROL_CHARACTER.sub(" ", block) for block in file.blocks(_BLOCK_LENGTH))
    # The declaration goes, since its encoding is often wrong once a file has been saved again.
    yield _DECLARATION.sub(r"\1", next(blocks, ""))
    yield from blocks


def _parse(file: File, blocks: Iterable[str]) -> Iterator[Element]:
    parser = expat.ParserCreate()
    elements: list[Element] = []
    depth = unfinished_length = 0

    def check_doctype(name: str, system: str | None, public: str | None, has_declarations: bool) -> None:
        if system or has_declarations:
            remedy = _CONVERT_RDF if name.endswith("RDF") else "write them out, and remove the DOCTYPE"
            raise file.error(f"XML entities are never expanded; {remedy}", parser.CurrentLineNumber)

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_DEPTH:
            raise file.error(f"{TOO_DEEP}; close each element", parser.CurrentLineNumber)
        elements.append(Element(parser.CurrentLineNumber, name, attributes))

    def end_element(name: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartDoctypeDeclHandler = check_doctype
    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    try:
        for block in blocks:
            parser.Parse(block)
            unfinished_length = 0 if elements else unfinished_length + len(block)
            if unfinished_length > MAX_RECORD_LENGTH:
                raise file.error(f"the element {TOO_LONG}; shorten or remove it", parser.CurrentLineNumber)
            yield from elements
            elements.clear()
        parser.Parse("", True)
    except expat.ExpatError as error:
        remedy = "correct it or, if the file is cut short, copy it again"
        raise file.error(f"is not XML ({expat.ErrorString(error.code)}); {remedy}", error.lineno) from None
    yield from elements
