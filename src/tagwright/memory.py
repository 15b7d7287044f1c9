"""How much memory is free, and the temporary files that stand in for it."""

import math
import mmap
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile, gettempdir
from typing import IO, Any

import numpy as np

from tagwright.errors import DataError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 1 << 26
_SHARE_OF_FREE = 0.2
"""The most that one array takes. Training holds several of the size of its features."""
_SHELVED_IN_MEMORY = 1 << 23


def free_memory() -> int:
    """In bytes. psutil sees the whole machine, of which a container may have only a part."""
    import psutil

    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()) != "max":
        return min(free, max(0, int(limit) - psutil.Process().memory_info().rss))
    return free


def allocate(shape: tuple[int, ...], dtype: Any) -> Any:
    """As `np.empty`. What would crowd the memory is mapped from a file, which the system can page out to."""
    size = int(math.prod(shape)) * np.dtype(dtype).itemsize
    if size <= _ALWAYS_FITS or size <= _SHARE_OF_FREE * free_memory():
        return np.empty(shape, dtype)
    with using_temporary_files(), TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # A disk that filled up later would kill the process.
            os.posix_fallocate(file.fileno(), 0, size)
        file.truncate(size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)


class Shelf:
    """Bytes in a temporary file, for any thread. It is read and not mapped, so it costs no memory."""

    def __init__(self) -> None:
        self._file, self._lock = SpooledTemporaryFile(_SHELVED_IN_MEMORY), threading.Lock()  # noqa: SIM115
        self.size = 0
        weakref.finalize(self, _discard, self._file)

    def put(self, data: bytes | memoryview) -> int:
        """Returns where they start."""
        with self._lock, using_temporary_files():
            start = self._file.seek(self.size)
            self.size += self._file.write(data)
            self._file.flush()
        return start

    def get(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def fill(self, array: Any, start: int) -> None:
        with self._lock:
            self._file.seek(start)
            self._file.readinto(array.data)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing tries once more to write what a full disk refused.
        file.close()


@contextmanager
def using_temporary_files(*faults: type[Exception]) -> Iterator[None]:
    """Words a failure to write them. `faults` are a library's own errors for that."""
    failures: tuple[type[Exception], ...] = (OSError, *faults)
    try:
        yield
    except failures as error:
        problem, remedy = getattr(error, "strerror", None) or error, "set TMPDIR to a folder with more room"
        raise DataError(f"cannot write to {gettempdir()}: {problem}; {remedy}") from None
