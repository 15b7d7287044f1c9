"""Vectors on disk, by a hash of the tokens that they were made from. No text is kept."""

import logging
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np

from tagwright.arrays import Array
from tagwright.core.cache import cache_folder

_warn_once = cache(logging.getLogger(__name__).warning)


class VectorCache:
    """Of one encoder, for any number of threads and processes. If it fails, the work goes on without it."""

    def __init__(self, encoder: str, wanted: bool) -> None:
        self._path = cache_folder("vectors", create=wanted) / f"{encoder}.sqlite"
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        if wanted:
            with self._forgiving():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
                self._database.execute("PRAGMA journal_mode = WAL")
                self._database.execute("PRAGMA synchronous = NORMAL")
                self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")

    def find(self, key: bytes) -> Array | None:
        with self._forgiving():
            query = "SELECT vector FROM vectors WHERE key = ?"
            if self._database and (row := self._database.execute(query, (key,)).fetchone()):
                return np.frombuffer(row[0], np.float16)
        return None

    def keep(self, keys: Sequence[bytes], vectors: Array) -> None:
        with self._forgiving():
            if self._database:
                with self._database:
                    rows = zip(keys, (vector.tobytes() for vector in vectors), strict=True)
                    self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def works(self) -> bool:
        return self._database is not None

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (OSError, sqlite3.Error) as error:
                self.close()
                _warn_once(
                    f"Vectors are not cached, since {self._path} cannot be used ({error}); "
                    "delete it, or set XDG_CACHE_HOME to a writable folder."
                )
