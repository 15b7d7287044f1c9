"""A JSON array of objects, or indented objects one after another, read an object at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tagwright.errors import DataError
from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.json_values import DECODER, TOO_DEEP, as_record, fault_of, unwrapped
from tagwright.io.readers.limits import MAX_RECORD, TOO_LONG
from tagwright.io.readers.source import Records

START = r"\["

_SURE_START = re.compile(r'\[\s*\{\s*"|\[\s*\]\s*\Z|\{[ \t]*[\r\n]+\s*"')
_NOT_BLANK = re.compile(r"[^ \t\r\n]")
_PIECE = 1 << 16


def claims(file: File) -> bool:
    return bool(_SURE_START.match(file.opening()))


def records(file: File, schema: Schema) -> Records:
    file.account.unit = "item"
    items = enumerate(_items(_Text(file)), 1)
    return unwrapped(file, file.parse(items, lambda item: as_record(*item)), schema)


def _items(text: "_Text") -> Iterator[tuple[Any, str]]:
    while text.next_sign():
        if not text.take("["):
            yield text.value()
            continue
        while not text.take("]"):
            yield text.value()
            if not text.take(",") and text.next_sign() != "]":
                raise text.error("expecting ',' or ']'")


class _Text:
    """A window on the file's text, which grows until it holds the next value."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._pieces = file.pieces(_PIECE)
        self._window = ""
        self._at = 0
        self._line = 1

    def next_sign(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while not (found := _NOT_BLANK.search(self._window, self._at)):
            self._move_to(len(self._window))
            if not self._grow():
                return ""
        self._move_to(found.start())
        return found[0]

    def take(self, sign: str) -> bool:
        found = self.next_sign() == sign
        self._at += found
        return found

    def value(self) -> tuple[Any, str]:
        """The next value, and its text."""
        self._file.starts.append(self._line)
        value, end = self._decode()
        text = self._window[self._at : end]
        self._check_length(len(text))
        self._move_to(end)
        return value, text

    def error(self, fault: str) -> DataError:
        return DataError(
            f"{self._file.name}, line {self._line}: is not JSON ({fault}); "
            "correct it or, if the file is cut short, copy it again"
        )

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return DECODER.raw_decode(self._window, self._at)
            except RecursionError:
                raise self._file.error(TOO_DEEP, len(self._file.starts)) from None
            except json.JSONDecodeError as error:
                # Only a fault at the window's end, or an open string, may be cured by more text.
                cut = len(self._window) - error.pos < len("-Infinity") or "Unterminated" in error.msg
                if cut:
                    self._check_length(len(self._window) - self._at)
                if not (cut and self._grow()):
                    self._move_to(error.pos)
                    raise self.error(fault_of(error)) from None

    def _check_length(self, length: int) -> None:
        if length > MAX_RECORD:
            raise self._file.error(f"{TOO_LONG}; shorten or remove it", len(self._file.starts))

    def _move_to(self, at: int) -> None:
        self._line += self._window.count("\n", self._at, at)
        self._at = at

    def _grow(self) -> bool:
        """At least double what is left, so that decoding a value again and again stays linear."""
        parts = [self._window[self._at :]]
        wanted = max(_PIECE, len(parts[0]))
        while wanted > 0 and (piece := next(self._pieces, None)):
            parts.append(piece[1])
            wanted -= len(piece[1])
        if len(parts) > 1:
            self._window, self._at = "".join(parts), 0
        return len(parts) > 1
