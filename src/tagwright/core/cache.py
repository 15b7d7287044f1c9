"""The disk cache, for slow results: vectors, transcripts, checkpoints and the runs of `compare`.

It lives in `tagwright` under `$XDG_CACHE_HOME` or `~/.cache`. Only its owner can open it, because vectors and
checkpoints reveal much about the posts behind them. It holds up to `$TAGWRIGHT_CACHE_GB` gigabytes, and
evicts the oldest entries to make room. Values are bytes with a checksum, and are never unpickled.

No fault of the cache stops the work. A damaged entry is a miss, a damaged index is deleted, and a folder that
cannot be written gets one warning.
"""

import io
import logging
import math
import os
import shutil
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_digest, xxh3_128, xxh3_128_digest

from tagwright.arrays import Array, Arrays
from tagwright.core.files import atomic_write
from tagwright.errors import SettingsError

DEFAULT_CACHE_GB = 10

_STORE_NAME = "tagwright.cache"
_MIN_FILE_BYTES = 1 << 20
"""A value this large gets a file of its own. Smaller ones are kept in the SQLite index."""
_OBSOLETE_FOLDERS = ("vectors", "checkpoints", "compare")
"""The caches of version 0.1.0, which nothing else would ever prune."""

_warn_once = cache(logging.getLogger(__name__).warning)


class DiskCache:
    """One namespace of the cache, which any number of threads and processes can share.

    Nothing is created on disk before the first write.

    Args:
        namespace: Keeps these keys apart from those of the cache's other users.
        folder: Where to keep the entries, if the user has chosen a place. It has a size limit of its own.
        enabled: If false, every key is a miss and nothing is written.

    Attributes:
        is_writable: False if the cache is turned off, or once it has failed.

    Raises:
        SettingsError: If `$TAGWRIGHT_CACHE_GB` is not a number of 0 or more.
    """

    def __init__(self, namespace: str, folder: Path | None = None, enabled: bool = True) -> None:
        self._namespace = namespace
        self._is_default_folder = folder is None
        # diskcache expands the path that it is given, and must end up in the folder that is made for it.
        self._path = Path(os.path.expandvars(os.path.expanduser(folder or get_cache_folder())), _STORE_NAME)  # noqa: PTH111
        self._max_bytes = _read_size_limit() if enabled else 0
        self._store: Any = None
        self._fault = ""
        self._lock = threading.Lock()
        self.is_writable = self._max_bytes > 0

    def get(self, key: str) -> bytes | None:
        """Return the value of a key, or None if it is missing or damaged."""
        with self._guard():
            if self._open(create=False):
                value, checksum = self._store.get(self._hash(key), tag=True)
                if isinstance(value, bytes) and xxh3_64_digest(value) == checksum:
                    return value
        return None

    def set(self, key: str, value: bytes) -> None:
        self.set_many({key: value})

    def set_many(self, values: Mapping[str, bytes]) -> None:
        """Store several values in one transaction, unless they would fill more than half of the cache."""
        if self.is_writable:
            self._write(values)
        if self._fault:  # Only now, since a run that stores nothing loses nothing by it.
            _warn_once(self._fault)

    def delete(self, *keys: str) -> None:
        with self._guard():
            if self._open(create=False):
                for key in keys:
                    self._store.delete(self._hash(key))

    def get_arrays(self, key: str) -> dict[str, Array] | None:
        """Return the named arrays that `set_arrays` stored, or None."""
        if (value := self.get(key)) is None:
            return None
        with np.load(io.BytesIO(value), allow_pickle=False) as archive:
            return dict(archive)

    def set_arrays(self, key: str, arrays: Arrays) -> None:
        np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
        self.set(key, archive.getvalue())

    def _write(self, values: Mapping[str, bytes]) -> None:
        if (n_bytes := sum(map(len, values.values()))) > self._max_bytes / 2:
            _warn_once("A result is too large to cache; raise TAGWRIGHT_CACHE_GB to keep it.")
            return
        entries = [(self._hash(key), value, xxh3_64_digest(value)) for key, value in values.items()]
        with self._guard():
            if self._open(create=True):
                # Evict first. diskcache evicts ten entries at a time, which could include the new ones.
                self._store.size_limit = self._max_bytes - n_bytes
                self._store.cull()
                with self._store.transact():
                    for key, value, checksum in entries:
                        self._store.set(key, value, tag=checksum)

    def _hash(self, key: str) -> bytes:
        return xxh3_128_digest(f"{self._namespace}\0{key}".encode())

    def _open(self, create: bool) -> bool:
        """Open the store if it exists or is to be created, and return whether it is open."""
        if self._store is None and self.is_writable and (create or os.path.isdir(self._path)):  # noqa: PTH112
            if self._is_default_folder:
                _make_private_folder(self._path.parent)
                for name in () if self._path.exists() else _OBSOLETE_FOLDERS:
                    shutil.rmtree(self._path.with_name(name), ignore_errors=True)
            _make_private_folder(self._path)
            self._store = _open_store(self._path)
            weakref.finalize(self, self._store.close)
        return self._store is not None

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Hold the lock, and swallow any fault of the store."""
        with self._lock:
            try:
                yield
            except Exception as error:  # A damaged index makes diskcache raise errors of many kinds.
                if _is_damage(error):
                    self._store = None
                    shutil.rmtree(self._path, ignore_errors=True)
                    if not os.path.lexists(self._path):
                        return
                self.is_writable = False
                option = "set XDG_CACHE_HOME to" if self._is_default_folder else "give --cache"
                self._fault = (
                    f"Cannot write to the cache in {self._path.parent} "
                    f"({getattr(error, 'strerror', None) or error}), so no work is kept for resuming; "
                    f"{option} a writable folder."
                )


def make_key(*parts: Any) -> str:
    """Hash everything that decides a result into a key: arrays and bytes by content, the rest by `repr`."""
    digest = xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            data = part if isinstance(part, bytes) else ascii(part).encode()
            digest.update(len(data).to_bytes(8))
            digest.update(data)
    return digest.hexdigest()


def get_cache_folder() -> Path:
    # Unlike pathlib's, this expansion copes with a user who has no home.
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tagwright")  # noqa: PTH111


def _read_size_limit() -> int:
    given = os.environ.get("TAGWRIGHT_CACHE_GB") or DEFAULT_CACHE_GB
    try:
        if 0 <= (n_bytes := float(given) * 1e9) < math.inf:
            return int(n_bytes)
    except ValueError:
        pass
    raise SettingsError(f"TAGWRIGHT_CACHE_GB must be a number of gigabytes, or 0 for no cache, not {given!r}")


def _make_private_folder(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if (mode := folder.stat().st_mode) & 0o077:
        folder.chmod(mode & 0o700)


def _is_damage(error: Exception) -> bool:
    """Tell a damaged index from a full disk, a lock or a lack of permission, which deleting cannot cure."""
    from diskcache import Timeout

    if isinstance(error, sqlite3.OperationalError):
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
    return not isinstance(error, OSError | Timeout | MemoryError)


def _open_store(path: Path) -> Any:
    import diskcache  # Not at the top, because a single suggestion never needs it.
    from diskcache.core import MODE_BINARY, MODE_RAW

    class BytesDisk(diskcache.Disk):  # type: ignore[misc]
        def store(self, value: bytes, read: bool, key: Any = None) -> Any:
            """Write a large value so that an interruption leaves no file, which eviction would not find."""
            if len(value) < _MIN_FILE_BYTES:
                return 0, MODE_RAW, None, value
            with atomic_write(path / (name := f"{os.urandom(16).hex()}.val")) as file:
                file.write(value)
            return len(value), MODE_BINARY, name, None

        def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
            """Never unpickle, whatever the index says."""
            return (path / filename).read_bytes() if mode == MODE_BINARY else value

    # A mapped index that is cut short would kill the process with SIGBUS.
    return diskcache.Cache(path, disk=BytesDisk, cull_limit=0, sqlite_mmap_size=0)
