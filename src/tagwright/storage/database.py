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

TIMEOUT_SECONDS = 5.0
"""How long to wait for a file that another connection has locked."""

_RESTORE = "restore it from a backup, or move it away"
_CHECK_DISK = "check its permissions, its folder's, and the disk's room"
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "another program holds it; try again",
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
}


class Database:
    """An SQLite file that the first write creates or, without a path, a database in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._name = os.fspath(path or "")  # Every suggestion asks whether it exists, and a `Path` is slower.
        self._writer = _ReopeningConnection(path)
        # A connection of its own, so that a suggestion does not queue behind the writers.
        self._reader = _ReopeningConnection(path) if path else self._writer

    def exists(self) -> bool:
        return os.access(self._name, os.F_OK) if self._name else self._writer.is_open()

    def inode(self) -> int | None:
        return status.st_ino if self.path and (status := _stat(self.path)) else None

    @contextmanager
    def begin_read(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction in which every query sees one state. Writers wait for it, so keep it short."""
        with self.translate_errors("read"), self._reader.lock, self._connect_for_reading() as connection:
            connection.execute("BEGIN")
            try:
                _execute_when_free(connection, "PRAGMA schema_version", time.monotonic() + TIMEOUT_SECONDS)
                yield connection
            finally:
                connection.rollback()

    @contextmanager
    def begin_write(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction that is on disk when the block ends, or is rolled back if the block fails."""
        with self._connect_for_writing() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def copy_in_memory(self) -> "Database":
        copy = Database(None)
        with self.begin_read() as connection:
            connection.backup(copy._writer.get())
        return copy

    def vacuum(self) -> None:
        """Rebuild the file, so that its free space keeps no trace of deleted rows."""
        with self._connect_for_writing() as connection:
            connection.execute("VACUUM")

    def make_error(self, verb: str, problem: str) -> FeedbackError:
        return FeedbackError(f"cannot {verb} the feedback log {self.path or 'in memory'}: {problem}")

    @contextmanager
    def _connect_for_writing(self) -> Iterator[sqlite3.Connection]:
        # Counted from now, or else threads that queue behind a held file would add up their waits.
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with self.translate_errors("write"), self._writer.lock:
            if self.path and not self.exists():
                _create_private(self.path)
            connection = self._writer.get()
            # A log of format 1 is in write-ahead mode, which this ends.
            _execute_when_free(connection, "PRAGMA journal_mode = DELETE", deadline)
            connection.execute(f"PRAGMA busy_timeout = {max(deadline - time.monotonic(), 0.1) * 1000:.0f}")
            yield connection

    @contextmanager
    def _connect_for_reading(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._reader.get()
        except sqlite3.OperationalError:
            # A log of format 1 has a write-ahead log, whose files SQLite cannot make in a read-only folder.
            # If no write waits in them, the log is whole without them.
            wal = _stat(Path(f"{self.path}-wal"))
            if not self.path or (wal and wal.st_size):
                raise
            with closing(_connect(self.path, "immutable=1")) as connection:
                yield connection
        else:
            try:
                yield connection
            finally:
                # No writer can leave write-ahead mode while another connection is open.
                if self._reader.has_wal:
                    self._reader.close()

    @contextmanager
    def translate_errors(self, verb: str) -> Iterator[None]:
        """Turn SQLite's errors into a `FeedbackError` with a remedy. `verb` is "read" or "write"."""
        try:
            yield
        except json.JSONDecodeError:  # SQLite keeps no checksums, so this is how damage to a row shows.
            raise self.make_error(verb, f"a row is damaged; {_RESTORE}") from None
        except (sqlite3.DatabaseError, OSError) as error:
            remedy = _REMEDIES.get(_error_code(error), _CHECK_DISK)
            raise self.make_error(verb, f"{error}; {remedy}") from None


class _ReopeningConnection:
    """A connection that is opened again after a fork, or when another file has taken the path."""

    def __init__(self, path: Path | None) -> None:
        self.lock = threading.RLock()
        self.has_wal = False
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._opened_for: tuple[int, int] | None = None

    def __del__(self) -> None:
        self.close()

    def is_open(self) -> bool:
        return self._connection is not None

    def get(self) -> sqlite3.Connection:
        if self._connection is None or self._opened_for != self._pid_and_inode():
            self.close()
            self._connection = _connect(self._path, "mode=rw")
            self._opened_for = self._pid_and_inode()
            self.has_wal = self._connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        return self._connection

    def _pid_and_inode(self) -> tuple[int, int] | None:
        status = _stat(self._path) if self._path else None
        return (os.getpid(), status.st_ino) if status else None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


def _create_private(path: Path) -> None:
    """Create an empty file that only its owner can read, since it will hold users' text."""
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
        # Otherwise a command that is run as root would lock the service's own user out.
        if hasattr(os, "chown") and (model := _stat(path.with_suffix(""))) and os.geteuid() == 0:
            os.chown(path, model.st_uid, model.st_gid)


def _connect(path: Path | None, mode: str) -> sqlite3.Connection:
    name = f"{path.as_uri()}?{mode}" if path else ":memory:"
    connection = sqlite3.connect(
        name, TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        connection.execute("PRAGMA user_version")  # Nothing is read, and so nothing fails, before this.
        for setting in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON", "cache_spill = OFF"):
            connection.execute(f"PRAGMA {setting}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _execute_when_free(connection: sqlite3.Connection, statement: str, deadline: float) -> None:
    """Retry a statement often. SQLite's own pauses grow longer, and miss the gaps in a stream of writes."""
    connection.execute("PRAGMA busy_timeout = 0")
    while True:
        try:
            connection.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            if _error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.0002)


def _error_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for another kind of error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
