"""Transactions on the SQLite file of a feedback log, which threads and processes share."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tagwright.errors import FeedbackError

PATIENCE = 5.0
"""How many seconds a writer waits for its turn."""

_RESTORE = "restore it from a backup, or move it away"
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "another program holds it; try again",
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
}


class Database:
    """A file that the first write creates or, without a path, a database in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._writer = _Line(path)
        # A connection of its own, so that a suggestion never waits for a write to reach the disk.
        self._reader = _Line(path) if path else self._writer

    def exists(self) -> bool:
        return os.access(self.path, os.F_OK) if self.path else self._writer.is_open()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Every query in the block sees the same state."""
        with self._failing_to("read"), self._reader.lock, self._readable() as connection, connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends."""
        with self._turn() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def scrub(self) -> None:
        """Leave no trace of deleted rows, neither in the file's free space nor in its write-ahead log."""
        with self._turn() as connection:
            connection.execute("VACUUM")
            blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if blocked:
            raise self.failure("wipe", "another program is reading it; try again")

    def failure(self, verb: str, problem: str) -> FeedbackError:
        return FeedbackError(f"cannot {verb} the feedback log {self.path or 'in memory'}: {problem}")

    @contextmanager
    def _turn(self) -> Iterator[sqlite3.Connection]:
        # Counted from now, or else threads that queue behind a held file would add up their waits.
        deadline = time.monotonic() + PATIENCE
        with self._failing_to("write"), self._writer.lock:
            connection = self._writer.connection(create=True)
            _use_wal(connection, deadline)
            connection.execute(f"PRAGMA busy_timeout = {max(deadline - time.monotonic(), 0.1) * 1000:.0f}")
            yield connection

    @contextmanager
    def _readable(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._reader.connection(create=False)
        except sqlite3.OperationalError:
            # In a read-only folder or on a full disk, SQLite cannot make the files that go beside the log.
            # If no write waits in one of them, the log is whole without them.
            ahead = _status(Path(f"{self.path}-wal"))
            if not self.path or (ahead and ahead.st_size):
                raise
            with closing(_connect(self.path, "immutable=1")) as connection:
                yield connection
        else:
            yield connection

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except json.JSONDecodeError:  # SQLite keeps no checksums, so this is how damage to a row shows.
            raise self.failure(verb, f"a row is damaged; {_RESTORE}") from None
        except sqlite3.DatabaseError as error:
            remedy = _REMEDIES.get(_code(error), "check its permissions, its folder's, and the disk's room")
            raise self.failure(verb, f"{error}; {remedy}") from None


class _Line:
    """A connection, which is made again after a fork, or when another file has taken the path."""

    def __init__(self, path: Path | None) -> None:
        self.lock = threading.RLock()
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._made_for: tuple[int, int] | None = None

    def __del__(self) -> None:
        self._close()

    def is_open(self) -> bool:
        return self._connection is not None

    def connection(self, create: bool) -> sqlite3.Connection:
        if self._connection is None or self._made_for != self._identity():
            self._close()
            self._connection = _connect(self._path, "mode=rwc" if create else "mode=rw")
            self._made_for = self._identity()
        return self._connection

    def _identity(self) -> tuple[int, int] | None:
        status = _status(self._path) if self._path else None
        return (os.getpid(), status.st_ino) if status else None

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


def _connect(path: Path | None, mode: str) -> sqlite3.Connection:
    name = f"{path.as_uri()}?{mode}" if path else ":memory:"
    connection = sqlite3.connect(name, PATIENCE, isolation_level=None, check_same_thread=False, uri=True)
    try:
        connection.execute("PRAGMA user_version")  # Nothing is read, and so nothing fails, before this.
        for setting in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _use_wal(connection: sqlite3.Connection, deadline: float) -> None:
    """SQLite itself does not wait here, when several processes create a log at once."""
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _code(error: Exception) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
