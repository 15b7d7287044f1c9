"""XML as a stream of start tags. Entities are never expanded or fetched, since declaring one is refused."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from tagwright.io.readers.file import File
from tagwright.io.readers.limits import MAX_DEPTH, MAX_RECORD, TOO_LONG

_BLOCK = 1 << 20
"""Expat reads an unfinished tag again with every block, so small ones would take quadratic time."""
_DECLARATION = re.compile(r"\A(\s*+)<\?xml\s[^>]*+>")
_CONTROL = re.compile(r"&#x0{0,3}(?:[0-8BCEF]|1[\dA-F]);")
"""XML forbids these characters, but .NET writes them."""
_FOR_XML = "write them out, and remove the DOCTYPE"
_FOR_RDF = "export it as Turtle or, if you trust the file, run: rdfpipe -i xml -o turtle FILE > tags.ttl"


class Element(NamedTuple):
    line: int
    name: str
    attributes: dict[str, str]


def elements(file: File) -> Iterator[Element]:
    return elements_in(file, xml_text(file))


def xml_text(file: File) -> Iterator[str]:
    """In blocks, without the declaration, whose encoding is often wrong once a file has been saved again."""
    blocks = (_CONTROL.sub(" ", block) for block in _blocks(file))
    yield _DECLARATION.sub(r"\1", next(blocks))
    yield from blocks


def elements_in(file: File, blocks: Iterable[str]) -> Iterator[Element]:
    parser = _Parser(file)
    for block in blocks:
        yield from parser.feed(block)
    yield from parser.feed("", last=True)


def _blocks(file: File) -> Iterator[str]:
    pieces, size = [], 0
    for _, piece in file.pieces(_BLOCK):
        pieces.append(piece)
        if (size := size + len(piece)) >= _BLOCK:
            yield "".join(pieces)
            pieces, size = [], 0
    yield "".join(pieces)


class _Parser:
    def __init__(self, file: File) -> None:
        self._file = file
        self._found: list[Element] = []
        self._depth = self._unfinished = 0
        self._expat = expat.ParserCreate()
        self._expat.StartDoctypeDeclHandler = self._doctype
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end

    def feed(self, block: str, last: bool = False) -> list[Element]:
        self._found = []
        try:
            self._expat.Parse(block, last)
        except expat.ExpatError as error:
            remedy = "correct it or, if the file is cut short, copy it again"
            problem = f"is not XML ({expat.ErrorString(error.code)}); {remedy}"
            raise self._file.error(problem, error.lineno) from None
        self._unfinished = 0 if self._found else self._unfinished + len(block)
        if self._unfinished > MAX_RECORD:
            raise self._error(f"the element {TOO_LONG}; shorten or remove it")
        return self._found

    def _doctype(self, name: str, system: str | None, public: str | None, has_declarations: bool) -> None:
        if system or has_declarations:
            raise self._error(
                f"XML entities are never expanded; {_FOR_RDF if name.endswith('RDF') else _FOR_XML}"
            )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._error(f"is nested too deeply, past {MAX_DEPTH} levels; close each element")
        self._found.append(Element(self._expat.CurrentLineNumber, name, attributes))

    def _end(self, name: str) -> None:
        self._depth -= 1

    def _error(self, problem: str) -> Exception:
        return self._file.error(problem, self._expat.CurrentLineNumber)
