"""RDF, read by rdflib from text that has been checked first, so that it fetches and expands nothing."""

import json
import logging
import re
import warnings
from collections import deque
from pathlib import PurePath
from textwrap import shorten
from typing import Any

from tagwright.core.extras import install_hint
from tagwright.errors import DataError
from tagwright.io.readers.file import File
from tagwright.io.readers.json_values import too_deep
from tagwright.io.readers.xml_elements import elements_in, xml_text

_SILENCE = logging.NullHandler()
_BY_SUFFIX = {
    **dict.fromkeys((".rdf", ".owl"), "xml"),
    **dict.fromkeys((".ttl", ".nt"), "turtle"),
    **dict.fromkeys((".nq", ".nquads"), "nquads"),
    **dict.fromkeys((".jsonld", ".json-ld"), "json-ld"),
    ".n3": "n3",
    ".trig": "trig",
    ".trix": "trix",
}
_WITH_NAMED_GRAPHS = ("nquads", "json-ld", "trig", "trix")
_BY_START = {
    r"(?s)(?:<[?!].*?)?<rdf:RDF\s": "xml",
    r"(?:#[^\r\n]*+\s++)*+(?:@(?:prefix|base)\s|(?i:prefix)\s++\S*:\s*<)": "turtle",
    r'(?s)(?=[\[{])(?=.*?"@(?:context|id)").*?skos/core#': "json-ld",
}


def claims(file: File) -> bool:
    return not file.path.is_dir() and _syntax(file) is not None


def _syntax(file: File) -> str | None:
    by_start = (syntax for start, syntax in _BY_START.items() if re.match(start, file.opening()))
    return _BY_SUFFIX.get(PurePath(file.plain_name).suffix) or next(by_start, None)


def graph_of(file: File) -> Any:
    try:
        import rdflib
    except ImportError:
        raise file.error(f"reading SKOS needs rdflib; {install_hint('skos')}") from None
    syntax = _syntax(file)
    text = _xml(file) if syntax in ("xml", "trix") else _with_plain_endings(file)
    graph = rdflib.Graph()
    # Without a handler, each odd date in a thesaurus would print a traceback.
    logging.getLogger("rdflib").addHandler(_SILENCE)
    try:
        if syntax == "json-ld":
            _check_json(file, text)
        with warnings.catch_warnings(action="ignore"):
            target = rdflib.Dataset() if syntax in _WITH_NAMED_GRAPHS else graph
            target.parse(data=text, format=syntax, publicID=file.path.absolute().as_uri())
            if isinstance(target, rdflib.Dataset):
                graph += (quad[:3] for quad in target.quads())
    except DataError:
        raise
    except RecursionError:
        raise file.error("is nested too deeply; flatten it") from None
    except Exception as error:  # Its parsers raise errors of many kinds.
        reason = shorten(str(error)[:1000].replace(" of <>", ""), 160, placeholder=" ...")
        raise file.error(
            f"is not RDF in {syntax} syntax ({reason}); correct it, or export it again"
        ) from None
    return graph


def _with_plain_endings(file: File) -> str:
    return "\n".join(line.rstrip("\r\n") for _, line in file.lines()) + "\n"


def _xml(file: File) -> str:
    blocks: list[str] = []

    def kept(block: str) -> str:
        blocks.append(block)
        return block

    deque(elements_in(file, map(kept, xml_text(file))), maxlen=0)
    return "".join(blocks)


def _check_json(file: File, text: str) -> None:
    def local(node: dict[str, Any]) -> dict[str, Any]:
        if "@import" in node or _is_address(node.get("@context")):
            raise file.error("a JSON-LD context is never fetched; put it in the file, or export Turtle")
        return node

    if too_deep(json.loads(text, object_hook=local)):
        raise RecursionError


def _is_address(context: Any) -> bool:
    return any(map(_is_address, context)) if isinstance(context, list) else isinstance(context, str)
