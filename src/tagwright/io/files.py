"""Opening a file, a pipe or a folder, and turning its bytes into numbered lines.

Any file may be gzipped, whatever its name. UTF-8, UTF-16 and UTF-32 need no option, and lines may end in any
way.
"""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from tagwright.errors import DataError
from tagwright.io import limits
from tagwright.io.inputs import Input, ReadReport, Record, Records, SkippedRow, quote
from tagwright.io.schema import ColumnPath, ReadOptions

_STANDARD_INPUT = Path("-")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_BLOCK_BYTES = 1 << 16
_GZIP_READ_AHEAD = 1 << 18  # More than the gzip module reads before it needs to.
_IGNORED_NAMES = {
    *("_site", "node_modules", "__MACOSX"),  # Generated.
    *("@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found"),  # A disk's own.
}


class File(Input):
    """An open file or folder. It is read once, from start to end, so it may be a pipe.

    Attributes:
        path: The path as the user gave it.
        stream: The bytes, decompressed. A folder has none.
        record_lines: The line on which each record starts, if the report's unit is "item".
        record_files: The name and the place of each record's file, if this is a folder.
        record_paths: The path of each of those files.
        encoding_errors: What to do with bytes that are not text, as in `bytes.decode`.
        list_path: The path to the list of posts, if they are inside a JSON object.
    """

    def __init__(self, name: str, path: Path, raw: BinaryIO, options: ReadOptions) -> None:
        self.path = path
        self.stream, gzipped = _decompress(raw, name)
        self.record_lines: list[int] = []
        self.record_files: list[str] = []
        self.record_paths: list[Path] = []
        self.encoding_errors = "strict"
        self.list_path: ColumnPath = ()
        super().__init__(ReadReport(name, gzipped=gzipped), options)

    @property
    def base_name(self) -> str:
        """The file's name in lower case, without its folder or `.gz`."""
        return self.path.name.lower().removesuffix(".gz")

    @cached_property
    def head(self) -> bytes:
        """The first 64 KB, which stay in the stream."""
        return self.stream.peek(_BLOCK_BYTES)[:_BLOCK_BYTES]

    @cached_property
    def preview(self) -> str:
        """The head as text, from the first character that is not blank."""
        return self.head.decode(self.encoding, "ignore").lstrip("\ufeff \t\r\n")

    @cached_property
    def first_line(self) -> str:
        """The preview's first line, without its ending."""
        return re.split(r"[\r\n]", self.preview, maxsplit=1)[0]

    @cached_property
    def encoding(self) -> str:
        """The text's encoding. `--encoding` serves all of a command's files, but not those in Unicode."""
        given = self.options.encoding
        if given and not self.head.startswith(_BYTE_ORDER_MARKS) and not self._is_utf8():
            return given
        return json.detect_encoding(self.head)

    def text(self) -> str:
        """Read the whole of a file that is one record."""
        lines, length = [], 0
        for _, line in self.lines():
            lines.append(line)
            if (length := length + len(line)) > limits.MAX_RECORD_LENGTH:
                raise self.error(f"{limits.TOO_LONG}; shorten or remove it")
        return "".join(lines)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line, with its number from 1 and with its ending."""
        for number, line in self._decode(limits.MAX_RECORD_LENGTH + 1):
            if len(line) > limits.MAX_RECORD_LENGTH:
                raise self.error(f"{limits.TOO_LONG}; shorten or remove it", number)
            yield number, line

    def nonblank_lines(self) -> Iterator[tuple[int, str]]:
        return (numbered for numbered in self.lines() if numbered[1] and not numbered[1].isspace())

    def blocks(self, size: int) -> Iterator[str]:
        """Yield the text in blocks of `size` characters or more, for a format whose lines may be endless."""
        pieces, length = [], 0
        for _, piece in self._decode(size):
            pieces.append(piece)
            if (length := length + len(piece)) >= size:
                yield "".join(pieces)
                pieces, length = [], 0
        if length:
            yield "".join(pieces)

    def find_sibling(self, name: str) -> Path | None:
        """Return the file of that name in the same folder, gzipped or not. A pipe has none."""
        paths = (self.path.parent / name, self.path.parent / f"{name}.gz")
        return next(filter(Path.is_file, paths), None) if self.path.is_file() else None

    def note_unread(self, paths: Iterable[Path], read: Iterable[Path]) -> None:
        """Say which of a folder's files are not among those that are read."""
        if others := sorted(set(paths) - set(read)):
            example = quote(others[0].relative_to(self.path).as_posix())
            self.note(f"files of other kinds, which are not read: {len(others):,}, such as {example}")

    def with_content(self, content: bytes, options: ReadOptions | None = None) -> "File":
        """Return an unread file of the same name over bytes in memory, so that a pipe can be read again."""
        return File(self.name, self.path, io.BytesIO(content), options or self.options)

    @property
    def media_folder(self) -> Path:
        if self.path.is_dir():
            return self.path.resolve()
        return self.path.parent.resolve() if self.path.is_file() else Path.cwd()

    def locate(self, line: int) -> str:
        if self.record_files:
            return self.record_files[line - 1]
        place = super().locate(line)
        return f"line {self.record_lines[line - 1]}, {place}" if self.record_lines else place

    def reject(self, problem: str, line: int, post_id: str = "") -> None:
        if self.can_skip and not self.options.skip_bad_rows:
            problem += " (--skip-bad-rows goes on without it)"
        super().reject(problem, line, post_id)

    def _decode(self, max_length: int) -> Iterator[tuple[int, str]]:
        """Yield numbered lines, cutting longer ones into pieces of `max_length`."""
        self.report.encoding = self.encoding
        text = io.TextIOWrapper(self.stream, self.encoding, self.encoding_errors, newline="")
        number, at_line_start = 1, True
        try:
            while piece := text.readline(max_length):
                # Where files have been joined, any line may start with a byte-order mark.
                yield number, piece.removeprefix("\ufeff") if at_line_start else piece
                at_line_start = piece[-1] in "\r\n"
                number += at_line_start
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # Text is decoded some lines ahead.
                number += error.object.count(b"\n", 0, error.start)
            remedy = "give the file's --encoding (older Windows programs use cp1252), or save it as UTF-8"
            raise DataError(f"{self.name}, line {number}: is not {self.encoding} text; {remedy}") from None

    def _is_utf8(self) -> bool:
        """Return whether the whole file is valid UTF-8 and not just ASCII. A pipe cannot be checked."""
        if self.path == _STANDARD_INPUT or not self.path.is_file() or b"\0" in self.head:
            return False
        with self.path.open("rb") as raw:
            text = io.TextIOWrapper(_decompress(raw, self.name)[0], "utf-8")
            try:
                return sum(not part.isascii() for part in iter(partial(text.read, _BLOCK_BYTES), "")) > 0
            except UnicodeDecodeError:
                return False


@contextmanager
def open_file(path: Path, options: ReadOptions) -> Iterator[File]:
    """Open a file, a folder or `-`. Any failure to read it within the block becomes a `DataError`."""
    name = "standard input" if path == _STANDARD_INPUT else str(path)
    try:
        with _open_bytes(path) as raw:
            yield File(name, path, raw, options)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{name}: the gzip file is damaged or cut short; copy or download it again") from None
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror or error}; check the path") from None


def get_suffix(path: Path) -> str:
    """Return a file's suffix in lower case, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def list_files(folder: Path) -> list[Path]:
    """Return the files directly in a folder, sorted, without the hidden ones."""
    return sorted(path for path in folder.iterdir() if _is_visible(path.name) and path.is_file())


def walk_files(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth, leaving out hidden and generated folders and links to folders."""

    def fail(error: OSError) -> None:
        raise error

    for parent, subfolders, _ in os.walk(folder, onerror=fail):
        subfolders[:] = sorted(filter(_is_visible, subfolders))
        yield from list_files(Path(parent))


def read_each_file(folder: File, paths: Sequence[Path], read_one: Callable[[Path], Record]) -> Records:
    """Yield a record for each file of a folder.

    A post's default id is its path within the folder. A file for which `read_one` raises `DataError` is a
    bad row.
    """
    folder.report.unit, folder.record_paths = "file", list(paths)
    folder.record_files = [path.relative_to(folder.path).as_posix() for path in paths]
    for number, (path, name) in enumerate(zip(paths, folder.record_files, strict=True), 1):
        try:
            yield number, {"id": name, **read_one(path)}
        except DataError as error:
            if not folder.options.skip_bad_rows:
                raise
            folder.report.skipped.append(SkippedRow(number, str(error).removeprefix(f"{path}: "), id=name))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _IGNORED_NAMES


def _open_bytes(path: Path) -> AbstractContextManager[BinaryIO]:
    if path == _STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    return io.BytesIO() if path.is_dir() else path.open("rb")


def _decompress(raw: BinaryIO, name: str) -> tuple[io.BufferedReader, bool]:
    """Return a stream whose first `peek` is never short, though a pipe's may be, and if it was gzipped."""
    first = raw.read(_BLOCK_BYTES)
    blocks = chain([first], iter(partial(raw.read, _BLOCK_BYTES), b""))
    gzipped = first.startswith(b"\x1f\x8b")
    return io.BufferedReader(
        _BlockStream(_gunzip(blocks, name) if gzipped else blocks), _BLOCK_BYTES
    ), gzipped


def _gunzip(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    packed = _BlockStream(blocks)
    held: list[bytes] = []
    with gzip.GzipFile(fileobj=io.BufferedReader(packed)) as file:
        while block := file.read(_BLOCK_BYTES):
            if limits.is_too_compressed(packed.n_bytes_read, file.tell()):
                raise DataError(f"{name}: {limits.TOO_COMPRESSED}")
            # Blocks are held back while the ratio is too high, so no time goes on parsing a gzip bomb.
            held.append(block)
            if file.tell() <= limits.MAX_COMPRESSION_RATIO * (packed.n_bytes_read - _GZIP_READ_AHEAD):
                yield from held
                held.clear()
    yield from held


class _BlockStream(io.RawIOBase):
    """A readable stream over an iterator of byte strings."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.n_bytes_read = 0
        self._blocks = iter(blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        self.n_bytes_read += size
        return size
