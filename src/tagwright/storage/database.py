"""Transactions on the SQLite file of a feedback log, which threads and processes share.

The file has a rollback journal, not a write-ahead log. So a finished write is in the file itself, and the
file can be copied, moved or restored like any other.
"""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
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
        # A connection of its own, so that a suggestion does not queue behind the writers.
        self._reader = _Line(path) if path else self._writer

    def exists(self) -> bool:
        return os.access(self.path, os.F_OK) if self.path else self._writer.is_open()

    def inode(self) -> int | None:
        return status.st_ino if self.path and (status := _status(self.path)) else None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Every query in the block sees the same state. Writers wait for it, so keep it short."""
        with self.failing_to("read"), self._reader.lock, self._readable() as connection:
            connection.execute("BEGIN")
            try:
                _execute_when_free(connection, "PRAGMA schema_version", time.monotonic() + PATIENCE)
                yield connection
            finally:
                connection.rollback()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends."""
        with self._turn() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def copy_in_memory(self) -> "Database":
        copy = Database(None)
        with self.reading() as connection:
            connection.backup(copy._writer.connection())
        return copy

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the file's free space."""
        with self._turn() as connection:
            connection.execute("VACUUM")

    def failure(self, verb: str, problem: str) -> FeedbackError:
        return FeedbackError(f"cannot {verb} the feedback log {self.path or 'in memory'}: {problem}")

    @contextmanager
    def _turn(self) -> Iterator[sqlite3.Connection]:
        # Counted from now, or else threads that queue behind a held file would add up their waits.
        deadline = time.monotonic() + PATIENCE
        with self.failing_to("write"), self._writer.lock:
            if self.path and not self.exists():
                _create_private(self.path)
            connection = self._writer.connection()
            # This leaves the write-ahead mode of format 1.
            _execute_when_free(connection, "PRAGMA journal_mode = DELETE", deadline)
            connection.execute(f"PRAGMA busy_timeout = {max(deadline - time.monotonic(), 0.1) * 1000:.0f}")
            yield connection

    @contextmanager
    def _readable(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._reader.connection()
        except sqlite3.OperationalError:
            # A log of format 1 has a write-ahead log, whose files SQLite cannot make in a read-only folder.
            # If no write waits in them, the log is whole without them.
            ahead = _status(Path(f"{self.path}-wal"))
            if not self.path or (ahead and ahead.st_size):
                raise
            with closing(_connect(self.path, "immutable=1")) as connection:
                yield connection
        else:
            try:
                yield connection
            finally:
                if (
                    self._reader.has_wal
                ):  # No writer can change the journal's kind while such a connection is open.
                    self._reader.close()

    @contextmanager
    def failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except json.JSONDecodeError:  # SQLite keeps no checksums, so this is how damage to a row shows.
            raise self.failure(verb, f"a row is damaged; {_RESTORE}") from None
        except (sqlite3.DatabaseError, OSError) as error:
            remedy = _REMEDIES.get(_code(error), "check its permissions, its folder's, and the disk's room")
            raise self.failure(verb, f"{error}; {remedy}") from None


class _Line:
    """A connection, which is made again after a fork, or when another file has taken the path."""

    def __init__(self, path: Path | None) -> None:
        self.lock = threading.RLock()
        self.has_wal = False
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._made_for: tuple[int, int] | None = None

    def __del__(self) -> None:
        self.close()

    def is_open(self) -> bool:
        return self._connection is not None

    def connection(self) -> sqlite3.Connection:
        if self._connection is None or self._made_for != self._identity():
            self.close()
            self._connection = _connect(self._path, "mode=rw")
            self._made_for = self._identity()
            self.has_wal = self._connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        return self._connection

    def _identity(self) -> tuple[int, int] | None:
        status = _status(self._path) if self._path else None
        return (os.getpid(), status.st_ino) if status else None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


def _create_private(path: Path) -> None:
    """Create an empty file that only its owner can read, since it will hold users' text."""
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
        # Otherwise a command that is run as root would lock the service's own user out.
        if hasattr(os, "chown") and (model := _status(path.with_suffix(""))) and os.geteuid() == 0:
            os.chown(path, model.st_uid, model.st_gid)


def _connect(path: Path | None, mode: str) -> sqlite3.Connection:
    name = f"{path.as_uri()}?{mode}" if path else ":memory:"
    connection = sqlite3.connect(name, PATIENCE, isolation_level=None, check_same_thread=False, uri=True)
    try:
        connection.execute("PRAGMA user_version")  # Nothing is read, and so nothing fails, before this.
        for setting in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON", "cache_spill = OFF"):
            connection.execute(f"PRAGMA {setting}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _execute_when_free(connection: sqlite3.Connection, statement: str, deadline: float) -> None:
    """Try often. SQLite's own pauses grow ever longer, and would miss the gaps in a stream of writes."""
    connection.execute("PRAGMA busy_timeout = 0")
    while True:
        try:
            connection.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.0002)


def _code(error: Exception) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
