"""Finds tags by the start of any word in their names."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from unicodedata import normalize

import numpy as np

_ACCENT = re.compile("[\u0300-\u036f]")
_GAP = re.compile(r"(?:[^\S\n]|[_\-\0])+")
_START = "\0"
# Within a word too where the script has no spaces: Thai, kana and Han.
_WORD = re.compile(r"\b(?=\w)|^|(?=[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])", re.MULTILINE)


class NameSearch:
    """All the names in one string of bytes, a line each, which is searched from the top."""

    def __init__(self, names: Iterable[tuple[int, str]]) -> None:
        """From tags, each with one of its names."""
        tags, lines = [], []
        for tag, name in names:
            tags.append(tag)
            lines.append(name.replace("\n", " "))
        self._tags = np.array(tags, np.int32)
        self._text = _marked("\n".join(lines)) if lines else b""
        self._ends = np.flatnonzero(np.frombuffer(self._text + b"\n", np.uint8) == ord("\n"))

    def matches(self, prefix: str) -> Iterator[int]:
        """In the order in which the tags were given."""
        return (tag for tag, _ in groupby(self._owners(_marked(prefix.lstrip().replace("\n", " ")))))

    def _owners(self, wanted: bytes) -> Iterator[int]:
        at = 0
        while (at := self._text.find(wanted, at)) >= 0:
            line = self._ends.searchsorted(at)
            yield self._tags.item(line)
            at = self._ends.item(line)


def _marked(text: str) -> bytes:
    """Without case and accents, with one kind of gap between words, and a mark where each starts."""
    plain = _GAP.sub(" ", _ACCENT.sub("", normalize("NFKD", text.casefold())))
    return _WORD.sub(_START, plain).encode("utf-8", "surrogatepass")
