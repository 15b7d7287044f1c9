"""A file's or a pipe's bytes, unpacked if they are gzipped, whatever the name says."""

import gzip
import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

from tagwright.io.readers.limits import MAX_RATIO, too_packed

Stream = io.BufferedReader

_GZIP = b"\x1f\x8b"
_CHUNK = 1 << 16
_READ_AHEAD = 1 << 18
"""More than gzip takes before it needs to."""


class TooPacked(Exception):
    """A gzip file is past the limit."""


def unpacked(raw: BinaryIO) -> tuple[Stream, bool]:
    """A stream whose first `peek` is never short, though a pipe's may be, and whether it was gzipped."""
    first = raw.read(_CHUNK)
    chunks: Iterator[bytes] = chain([first], iter(partial(raw.read, _CHUNK), b""))
    gzipped = first.startswith(_GZIP)
    return Stream(_Chunks(_gunzipped(chunks) if gzipped else chunks), _CHUNK), gzipped


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")
        self.taken = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        self.taken += size
        return size


def _gunzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Chunks wait while the ratio is too high, so that no time goes on parsing what will be refused."""
    packed = _Chunks(chunks)
    waiting: list[bytes] = []
    with gzip.GzipFile(fileobj=Stream(packed)) as file:
        while chunk := file.read(_CHUNK):
            if too_packed(packed.taken, file.tell()):
                raise TooPacked
            waiting.append(chunk)
            if file.tell() <= MAX_RATIO * (packed.taken - _READ_AHEAD):
                yield from waiting
                waiting.clear()
    yield from waiting
