"""What every format shares: one way to open a file, to report a bad row, and to say what was chosen."""

import codecs
import gzip
import io
import json
import logging
import reprlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from tagwright.data.readers.account import Account
from tagwright.data.readers.options import ReadOptions
from tagwright.errors import DataError

MAX_RECORD = 20_000_000
"""Characters in a line or a row."""

Row = TypeVar("Row")
Parsed = TypeVar("Parsed")
Records = Iterator[tuple[int, Mapping[Any, Any]]]
"""Each record's cells by the file's own column names, with the line on which it starts."""

_GZIP = b"\x1f\x8b"
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HEAD = 4096

logger = logging.getLogger(__name__)


class BadRow(Exception):
    """What is wrong with a row, and the remedy. `Source.parse` adds the place."""


def shown(value: Any) -> str:
    """A user's value, short and on one line, for a message."""
    return repr(value[:60] + "..." * (len(value) > 60)) if isinstance(value, str) else reprlib.repr(value)


@dataclass(frozen=True)
class Source:
    """Where records come from."""

    account: Account
    options: ReadOptions

    @property
    def name(self) -> str:
        return self.account.name

    def error(self, problem: str, line: int | None = None) -> DataError:
        """For a fault after which nothing more can be read."""
        place = self.name if line is None else f"{self.name}, {self.account.unit} {line}"
        return DataError(f"{place}: {problem}")

    def parse(
        self, rows: Iterable[tuple[int, Row]], parse: Callable[[Row], Parsed]
    ) -> Iterator[tuple[int, Parsed]]:
        """Apply `parse` to each numbered row. Every `BadRow` ends up here."""
        for line, row in rows:
            try:
                parsed = parse(row)
            except BadRow as problem:
                raise self.error(str(problem), line) from None
            yield line, parsed

    def note(self, choice: str) -> None:
        """Say how something was understood that could have been understood otherwise."""
        self.account.notes.append(choice)
        logger.info("%s: %s", self.name, choice)


@dataclass(frozen=True)
class File(Source):
    """A file that is read once, from start to end, so it may be a pipe."""

    stream: "io.BufferedReader[Any]"
    """Its bytes, decompressed."""

    @cached_property
    def head(self) -> bytes:
        """The first bytes, which stay in the stream."""
        return self.stream.peek(_HEAD)[:_HEAD]

    @property
    def encoding(self) -> str:
        # One option serves all of a run's files, so a file that states its own encoding is believed.
        given = None if self.head.startswith(_MARKS) else self.options.encoding
        return given or json.detect_encoding(self.head)

    def first_line(self) -> str:
        """The start of the first line that is not blank, to tell the format by."""
        return self.head.decode(self.encoding, "ignore").lstrip("\ufeff \t\r\n").partition("\n")[0]

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines, each with its ending. A byte-order mark goes, even where files have been joined."""
        text = io.TextIOWrapper(self.stream, self.encoding, newline="")
        number = 1
        try:
            while line := text.readline(MAX_RECORD + 1):
                if len(line) > MAX_RECORD:
                    raise self.error(
                        f"is longer than {MAX_RECORD:,} characters; shorten or remove it", number
                    )
                yield number, line.removeprefix("\ufeff")
                number += 1
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # Text is decoded some lines ahead.
                number += error.object.count(b"\n", 0, error.start)
            remedy = "give the file's --encoding (older Windows programs use cp1252), or save it as UTF-8"
            raise self.error(f"is not {self.encoding} text; {remedy}", number) from None
        finally:
            if not text.closed:
                text.detach()  # The stream is for `open_file` to close.


@contextmanager
def open_file(path: Path, options: ReadOptions) -> Iterator[File]:
    """Open a file, gzipped or not whatever its name. A failure to read it, now or later, is a `DataError`."""
    try:
        with path.open("rb") as raw:
            gzipped = raw.peek(len(_GZIP)).startswith(_GZIP)
            with io.BufferedReader(gzip.GzipFile(fileobj=raw), 1 << 16) if gzipped else raw as stream:
                yield File(Account(str(path), gzipped=gzipped), options, stream)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path}: the gzip file is damaged or cut short; copy or download it again") from None
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}; check the path") from None
