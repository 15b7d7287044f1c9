"""One way to open a file and to turn its bytes into text."""

import codecs
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from tagwright.errors import DataError
from tagwright.io.readers.account import Account
from tagwright.io.readers.limits import MAX_RECORD, TOO_LONG, TOO_PACKED
from tagwright.io.readers.options import ReadOptions
from tagwright.io.readers.source import Source
from tagwright.io.readers.streams import Stream, TooPacked, unpacked

_STANDARD_INPUT = Path("-")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_HEAD = 1 << 16


@dataclass(frozen=True)
class File(Source):
    """A file that is read once, from start to end, so it may be a pipe."""

    path: Path
    stream: Stream
    """Its bytes, decompressed. A folder has none."""
    starts: list[int] = field(default_factory=list)
    """For a text format whose unit is not the line: the line on which each record starts."""
    members: list[str] = field(default_factory=list)
    """For a folder: the file that holds each record."""

    @property
    def plain_name(self) -> str:
        """In lower case, without its folder or `.gz`."""
        return self.path.name.lower().removesuffix(".gz")

    @property
    def folder(self) -> Path:
        if self.path.is_dir():
            return self.path.resolve()
        return self.path.parent.resolve() if self.path.is_file() else Path.cwd()

    def beside(self, name: str) -> Path | None:
        """The file of that name in the same folder, gzipped or not. A pipe has none."""
        paths = (self.path.parent / name, self.path.parent / f"{name}.gz")
        return next(filter(Path.is_file, paths), None) if self.path.is_file() else None

    def place(self, line: int) -> str:
        if self.members:
            return self.members[line - 1]
        place = super().place(line)
        return f"line {self.starts[line - 1]}, {place}" if self.starts else place

    def reject(self, problem: str, line: int, post_id: str = "") -> None:
        hint = "" if self.options.skip_bad_rows else " (--skip-bad-rows goes on without it)"
        super().reject(problem + hint, line, post_id)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, which stay in the stream."""
        return self.stream.peek(_HEAD)[:_HEAD]

    @property
    def encoding(self) -> str:
        # One option serves all of a run's files, so a file that states its own encoding is believed.
        given = None if self.head.startswith(_MARKS) else self.options.encoding
        return given if given and not self._is_utf8 else json.detect_encoding(self.head)

    @cached_property
    def _is_utf8(self) -> bool:
        """Whether the whole file is valid UTF-8 and not just ASCII, which other text hardly ever is.

        A pipe cannot be read twice, so it is taken to be in the encoding that was given.
        """
        if self.path == _STANDARD_INPUT or not self.path.is_file() or b"\0" in self.head:
            return False
        with self.path.open("rb") as raw:
            text = io.TextIOWrapper(unpacked(raw)[0], "utf-8")
            try:
                return sum(not part.isascii() for part in iter(lambda: text.read(_HEAD), "")) > 0
            except UnicodeDecodeError:
                return False

    def opening(self) -> str:
        """The text's start, from the first character that is not blank, to tell the format by."""
        return self.head.decode(self.encoding, "ignore").lstrip("\ufeff \t\r\n")

    def first_line(self) -> str:
        return re.split(r"[\r\n]", self.opening(), maxsplit=1)[0]

    def text(self) -> str:
        """All of a file that is one record."""
        lines, size = [], 0
        for _, line in self.lines():
            lines.append(line)
            if (size := size + len(line)) > MAX_RECORD:
                raise self.error(f"{TOO_LONG}; shorten or remove it")
        return "".join(lines)

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        return (numbered for numbered in self.lines() if numbered[1].strip())

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines, each with its ending."""
        for number, line in self.pieces(MAX_RECORD + 1):
            if len(line) > MAX_RECORD:
                raise self.error(f"{TOO_LONG}; shorten or remove it", number)
            yield number, line

    def pieces(self, size: int) -> Iterator[tuple[int, str]]:
        """Lines, cut where longer than `size`. A byte-order mark goes, even where files have been joined."""
        self.account.encoding = self.encoding
        text = io.TextIOWrapper(self.stream, self.encoding, newline="")
        number, whole = 1, True
        try:
            while piece := text.readline(size):
                yield number, piece.removeprefix("\ufeff") if whole else piece
                whole = piece[-1] in "\r\n"
                number += whole
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # Text is decoded some lines ahead.
                number += error.object.count(b"\n", 0, error.start)
            remedy = "give the file's --encoding (older Windows programs use cp1252), or save it as UTF-8"
            raise DataError(f"{self.name}, line {number}: is not {self.encoding} text; {remedy}") from None


@contextmanager
def open_file(path: Path, options: ReadOptions) -> Iterator[File]:
    """Open a file, a folder or `-`. A failure to read it, now or later, is a `DataError`."""
    name = "standard input" if path == _STANDARD_INPUT else str(path)
    try:
        with _opened(path) as raw:
            stream, gzipped = unpacked(raw)
            yield File(Account(name, gzipped=gzipped), options, path, stream)
    except TooPacked:
        raise DataError(f"{name}: {TOO_PACKED}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{name}: the gzip file is damaged or cut short; copy or download it again") from None
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror or error}; check the path") from None


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    if path == _STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    return io.BytesIO() if path.is_dir() else path.open("rb")
