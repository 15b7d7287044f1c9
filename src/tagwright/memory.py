"""Spills data to temporary files when it would not fit in memory.

Training spills the texts of a large file, each post's shingles and terms between passes, the vectors of
media, the weights of a large tree, and any one array that needs too much of the free memory. The files go
under `TMPDIR` and have no name, so they vanish with the process. Spilling never changes a result.
"""

import ctypes
import math
import mmap
import os
import platform
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile, gettempdir
from typing import IO, Any

import numpy as np

from tagwright.errors import DataError

_CGROUP_LIMIT_FILE = Path("/sys/fs/cgroup/memory.max")
_MAX_SHARE_OF_FREE = 0.1
"""How much of the free memory one array may take. A matrix is two, and training holds several matrices."""
_SPILL_BUFFER_BYTES = 1 << 23
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MAX_KEPT_BYTES = 1 << 19


def free_memory() -> int:
    """Return the number of bytes that this process can still use, within a container's limit if any."""
    import psutil

    free = psutil.virtual_memory().available
    if _CGROUP_LIMIT_FILE.exists() and (limit := _CGROUP_LIMIT_FILE.read_text().strip()) != "max":
        return min(free, max(0, int(limit) - psutil.Process().memory_info().rss))
    return free


def map_if_too_large(n_bytes: int) -> mmap.mmap | None:
    """Return a mapped temporary file of this size, which the system can page out to, if memory is short."""
    return map_temporary_file(n_bytes) if n_bytes > _MAX_SHARE_OF_FREE * free_memory() else None


def map_temporary_file(n_bytes: int) -> mmap.mmap:
    with catch_temp_file_errors(), TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # A disk that filled up later would kill the process.
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        file.truncate(n_bytes)
        return _TemporaryMap(file.fileno(), n_bytes)


class _TemporaryMap(mmap.mmap):
    """A shared map of a temporary file. Unlike a private map, it loses nothing when its pages are dropped."""


def release_pages(*arrays: Any) -> None:
    """Hand back the memory of any arrays that are mapped from temporary files, until they are next read."""
    for owner in arrays:
        while (
            base := owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
        ) is not None:
            owner = base
        if isinstance(owner, _TemporaryMap) and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)


def stop_keeping_freed_arrays() -> None:
    """Have glibc hand back an array's memory once it is freed, for the rest of this process.

    It otherwise keeps arrays of up to 32 MB for reuse, which can make NumPy several times as fast. So this is
    for a command that mostly waits, and never for the library. With any other C library, it does nothing.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, _MAX_KEPT_BYTES)


class SpillFile:
    """An append-only temporary file that threads can share. It is read, not mapped, so it costs no memory."""

    def __init__(self) -> None:
        self.n_bytes = 0
        self._file = SpooledTemporaryFile(_SPILL_BUFFER_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, _close_quietly, self._file)

    def append(self, data: bytes | memoryview) -> int:
        """Write the bytes at the end, and return the offset at which they start."""
        with self._lock, catch_temp_file_errors():
            start = self._file.seek(self.n_bytes)
            self.n_bytes += self._file.write(data)
            self._file.flush()
        return start

    def read(self, start: int, n_bytes: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(n_bytes)

    def read_into(self, array: Any, start: int) -> None:
        with self._lock:
            self._file.seek(start)
            self._file.readinto(array.data)


class SpilledArray:
    """An array that has been copied to a `SpillFile`."""

    def __init__(self, array: Any, file: SpillFile) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self._file, self._start = file, file.append(array.ravel().data)

    def read(self) -> Any:
        return self.read_run(0, math.prod(self.shape)).reshape(self.shape)

    def read_run(self, start: int, stop: int) -> Any:
        """Return `array.ravel()[start:stop]`."""
        run = np.empty(stop - start, self.dtype)
        self._file.read_into(run, self._start + start * run.itemsize)
        return run


@contextmanager
def catch_temp_file_errors(*library_errors: type[Exception]) -> Iterator[None]:
    """Turn a failure to write a temporary file into a `DataError` that gives the remedy.

    Args:
        *library_errors: What a library raises for such a failure, if not `OSError`.
    """
    errors: tuple[type[Exception], ...] = (OSError, *library_errors)
    try:
        yield
    except errors as error:
        problem, remedy = getattr(error, "strerror", None) or error, "set TMPDIR to a folder with more room"
        raise DataError(f"cannot write to {gettempdir()}: {problem}; {remedy}") from None


def _close_quietly(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing tries once more to write what a full disk refused.
        file.close()
