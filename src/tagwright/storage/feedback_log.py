"""The file of a feedback log: opening it, checking its format, and repairing a torn copy.

A log is one SQLite file, created by the first write and shared by any number of processes on one machine.

`cp` reads a file from start to end, so a copy made during writes is torn: it has old pages and then newer
ones, and its B-trees do not fit together. But rows are only appended, so every row from before the copying
is still in its page, and the log can be rebuilt from the pages.
"""

import logging
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from tagwright.core.files import atomic_write, lock_folder
from tagwright.storage.database import Database
from tagwright.storage.feedback_rows import Feedback
from tagwright.storage.migrations import LOG_APPLICATION_ID, LOG_VERSION, emulate_current_log, migrate_log
from tagwright.storage.transactions import ReadTransaction, WriteTransaction

logger = logging.getLogger(__name__)

LOG_SUFFIX = ".feedback"

_LAST_ROW_IS_AS_RECORDED = """
    SELECT last IS (SELECT max(number) FROM feedback) AND last >= coalesce((SELECT max(number) FROM posts), 0)
        OR rows = 0 AND NOT EXISTS (SELECT 1 FROM feedback)
    FROM state"""
_SMALL_TABLES = ("state", "edits", "erasures", "model", "model_tags")
# From SQLite's file format: two fields of the header, and the first byte of a page that holds a table's rows.
_PAGE_SIZE, _PAGE_COUNT = slice(16, 18), slice(28, 32)
_TABLE_LEAF = 0x0D


class FeedbackLog:
    """One log, whichever model it belongs to. Without a path, it is kept in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._database = Database(path)
        self._checked_inode: int | None = None

    @classmethod
    def beside(cls, model_path: str | os.PathLike[str]) -> Self:
        """Return a model's log. A link is not followed, so the log stays if the link is pointed elsewhere."""
        return cls(Path(os.fspath(model_path) + LOG_SUFFIX).absolute())

    def exists(self) -> bool:
        return self._database.exists()

    @contextmanager
    def begin_read(self) -> Iterator[ReadTransaction | None]:
        """Open a transaction for reading, or yield None while nothing has been written."""
        if not self.exists():
            yield None
            return
        self._repair_if_torn()
        with self._database.begin_read() as connection:
            version = self._read_version(connection, "read")
            emulate_current_log(connection, version)
            yield ReadTransaction(connection) if version else None

    @contextmanager
    def begin_write(self) -> Iterator[WriteTransaction]:
        """Open a transaction for writing, after creating or migrating the file if need be."""
        self._repair_if_torn()
        with self._database.begin_write() as connection:
            migrate_log(connection, self._read_version(connection, "write"))
            yield WriteTransaction(connection)

    def copy_in_memory(self) -> "FeedbackLog":
        """Return a copy, which can be read slowly without holding up any writer."""
        copy = FeedbackLog()
        with self.begin_read() as reader:  # This also refuses a file that is not a log.
            is_empty = reader is None
        if not is_empty:
            copy._database = self._database.copy_in_memory()
        return copy

    def read_rows(self) -> list[tuple[int, Feedback]]:
        """Return every row with its stamp, in the order of arrival. No writer waits while they are parsed."""
        with (self.copy_in_memory() if self.path else self).begin_read() as reader:
            return [(stamp, row) for stamp, _, row in reader.all_rows()] if reader else []

    def merge(self, other: "FeedbackLog") -> None:
        """Add the rows, edits and erasures of another log."""
        with other.copy_in_memory().begin_read() as reader:
            if reader:
                with self.begin_write() as writer:
                    writer.merge(reader)

    def make_private(self) -> None:
        """Restrict a log that everyone can read to its owner. One that a group shares is left so."""
        for ending in ("", "-wal", "-shm") if self.path else ():
            with suppress(OSError):  # Only its owner may change a file's permissions.
                if (file := Path(f"{self.path}{ending}")).stat().st_mode & stat.S_IROTH:
                    file.chmod(0o600)

    def vacuum(self) -> None:
        """Leave no trace of deleted rows in the file."""
        self._database.vacuum()

    def _read_version(self, connection: sqlite3.Connection, verb: str) -> int:
        """Return the log's format, or 0 for an empty file. Refuse a file that this release cannot use."""
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        if application != LOG_APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise self._database.make_error(verb, "it is another program's database; move it away")
        if version > LOG_VERSION:
            problem = f"it has format {version}, and this tagwright reads up to {LOG_VERSION}"
            raise self._database.make_error(verb, f"{problem}; upgrade tagwright")
        return int(version)

    def _repair_if_torn(self) -> None:
        if self.path and self._database.inode() not in (None, self._checked_inode):
            if self._is_torn():
                with lock_folder(self.path.parent):
                    if self._is_torn():  # Another process may have repaired it meanwhile.
                        self._repair(self.path)
            self._checked_inode = self._database.inode()

    def _is_torn(self) -> bool:
        with self._database.begin_read() as connection:
            if self._read_version(connection, "read") != LOG_VERSION:
                return False
            try:
                # The last row is near the file's end, and the record of its number near the start.
                # So the slow check is needed only where those two disagree.
                if connection.execute(_LAST_ROW_IS_AS_RECORDED).fetchone()[0]:
                    return False
                return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",))
            except sqlite3.DatabaseError as error:
                return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT

    def _repair(self, path: Path) -> None:
        with self._database.translate_errors("read"), closing(sqlite3.connect(":memory:")) as repaired:
            with repaired:
                migrate_log(repaired, 0)
                _salvage_rows(path, repaired)
                WriteTransaction(repaired).index_rows()
            with atomic_write(path, private=True) as file:
                file.write(repaired.serialize())
        logger.warning(f"{path} was copied in mid-write. It was repaired, with every row from before.")


def _salvage_rows(path: Path, target: sqlite3.Connection) -> None:
    """Copy all but the indexes of a torn log into an empty one.

    Raises:
        sqlite3.DatabaseError: If the log is damaged in some other way, such as by being cut short.
    """
    content = bytearray(path.read_bytes())
    page_size = int.from_bytes(content[_PAGE_SIZE])
    content[_PAGE_COUNT] = (len(content) // page_size).to_bytes(4)  # It may have grown during the copying.
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as torn:

        def copy_rows(table: str, condition: str = "true") -> None:
            for row in torn.execute(f"SELECT * FROM {table} WHERE {condition}").fetchall():
                target.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

        torn.deserialize(content)
        for table in _SMALL_TABLES:
            target.execute(f"DELETE FROM {table}")
            copy_rows(table)
        n_rows, last = torn.execute("SELECT rows, coalesce(last, 0) FROM state").fetchone()
        torn.execute("PRAGMA writable_schema = ON")
        torn.execute(
            "DELETE FROM sqlite_master WHERE name != 'feedback' AND name NOT LIKE 'sqlite_auto%feedback%'"
        )
        for page in (page for page, kind in enumerate(content[::page_size], 1) if kind == _TABLE_LEAF):
            # SQLite reads the page as if it were the whole table. Other tables' rows have no `posted`.
            torn.execute("PRAGMA writable_schema = ON")
            torn.execute("UPDATE sqlite_master SET rootpage = ? WHERE name = 'feedback'", (page,))
            torn.execute("PRAGMA writable_schema = RESET")
            copy_rows("feedback", f"number < {last} AND typeof(posted) = 'text'")
            with suppress(sqlite3.DatabaseError):  # If it was half written, it had not been acknowledged.
                copy_rows("feedback", f"number = {last} AND typeof(posted) = 'text'")
    if target.execute("SELECT count(*) FROM feedback WHERE number < ?", (last,)).fetchone()[0] < n_rows - 1:
        error = sqlite3.DatabaseError("some of its rows are missing")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error
