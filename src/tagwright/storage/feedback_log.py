"""The feedback log's file: its tables, and its migration from earlier formats."""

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
from tagwright.storage.log_reader import LogReader
from tagwright.storage.log_repair import copy_whole_rows, is_torn
from tagwright.storage.log_writer import LogWriter

logger = logging.getLogger(__name__)

LOG_VERSION = 2
SUFFIX = ".feedback"

_APPLICATION = int.from_bytes(b"tagw")
_FORMAT_1 = (
    f"PRAGMA application_id = {_APPLICATION}",
    "CREATE TABLE state (epoch INTEGER NOT NULL, stamp INTEGER NOT NULL)",
    "INSERT INTO state VALUES (random(), 0)",
    """CREATE TABLE feedback (
        number INTEGER PRIMARY KEY AUTOINCREMENT, stamp INTEGER NOT NULL, key TEXT NOT NULL UNIQUE,
        user TEXT NOT NULL, item TEXT NOT NULL, time REAL NOT NULL, posted TEXT NOT NULL)""",
    """CREATE TABLE uses (
        tag TEXT, number INTEGER, stamp INTEGER NOT NULL, PRIMARY KEY (tag, number)) WITHOUT ROWID""",
    """CREATE TABLE edits (
        stamp INTEGER, action TEXT, tag TEXT, target TEXT, PRIMARY KEY (stamp, action, tag, target))""",
)
_TABLES_OF_FORMAT_2 = (
    "posts (number INTEGER PRIMARY KEY, id INTEGER, content INTEGER)",
    "erasures (stamp INTEGER NOT NULL, user TEXT NOT NULL, tags TEXT NOT NULL, edits TEXT NOT NULL)",
    "model (file TEXT NOT NULL)",
    "model_tags (hash TEXT NOT NULL)",
)
_FORMAT_2 = (
    *(f"CREATE TABLE {table}" for table in _TABLES_OF_FORMAT_2),
    "CREATE INDEX posts_by_id ON posts (id)",
    "CREATE INDEX posts_by_content ON posts (content)",
    "CREATE INDEX feedback_by_stamp ON feedback (stamp)",
    "ALTER TABLE state ADD COLUMN rows INTEGER",
    "ALTER TABLE state ADD COLUMN last INTEGER",
    "UPDATE state SET epoch = random()",
    "PRAGMA user_version = 2",
)
_INDEXED_AT_MIGRATION = 10_000
"""Other writers wait for a migration, and only live corrections need the index, so old rows go without."""


class FeedbackLog:
    """One log, whichever model it belongs to. `ModelLog` ties it to a model."""

    def __init__(self, path: Path | None = None) -> None:
        """Without a path, the log is kept in memory."""
        self.path = path
        self._database = Database(path)
        self._checked: int | None = None
        """The inode of the file that was last found whole."""

    @classmethod
    def beside(cls, model: str | os.PathLike[str]) -> Self:
        """A link to a model is not followed, so that the log stays when the link is pointed elsewhere."""
        return cls(Path(os.fspath(model) + SUFFIX).absolute())

    def exists(self) -> bool:
        return self._database.exists()

    @contextmanager
    def reading(self) -> Iterator[LogReader | None]:
        """Yield a reader, or None while nothing has been written. It does not migrate the file."""
        if not self.exists():
            yield None
            return
        self._repair_if_torn()
        with self._database.reading() as connection:
            if (version := self._version(connection, "read")) == 1:
                for table in _TABLES_OF_FORMAT_2:  # They are empty, and go when the transaction ends.
                    connection.execute(f"CREATE TEMP TABLE {table}")
            yield LogReader(connection) if version else None

    @contextmanager
    def writing(self) -> Iterator[LogWriter]:
        """Yield a writer, all or none of whose writes are on disk when the block ends."""
        self._repair_if_torn()
        with self._database.writing() as connection:
            if (version := self._version(connection, "write")) < LOG_VERSION:
                self._migrate(connection, version)
            yield LogWriter(connection)

    def copy_in_memory(self) -> "FeedbackLog":
        """Return a copy, which can be read at leisure without holding up any writer."""
        copy = FeedbackLog()
        with self.reading() as reader:  # This also refuses a file that is not a log.
            is_empty = reader is None
        if not is_empty:
            copy._database = self._database.copy_in_memory()
        return copy

    def merge(self, other: "FeedbackLog") -> None:
        """Add the rows, edits and erasures of another log."""
        with other.copy_in_memory().reading() as reader:
            if reader:
                with self.writing() as writer:
                    writer.merge(reader)

    def make_private(self) -> None:
        """Close a log that everyone can read, as format 1 was made. One that a group shares stays so."""
        for ending in ("", "-wal", "-shm") if self.path else ():
            with suppress(OSError):  # Only its owner may change a file's permissions.
                if (file := Path(f"{self.path}{ending}")).stat().st_mode & stat.S_IROTH:
                    file.chmod(0o600)

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the file."""
        self._database.scrub()

    def _repair_if_torn(self) -> None:
        if self.path and self._database.inode() not in (None, self._checked):
            if self._is_torn():
                with lock_folder(self.path.parent):
                    if self._is_torn():  # Another process may have repaired it meanwhile.
                        self._repair(self.path)
            self._checked = self._database.inode()

    def _is_torn(self) -> bool:
        with self._database.reading() as connection:
            return self._version(connection, "read") == LOG_VERSION and is_torn(connection)

    def _repair(self, path: Path) -> None:
        with self._database.failing_to("read"), closing(sqlite3.connect(":memory:")) as whole:
            with whole:
                self._migrate(whole, 0)
                copy_whole_rows(path, whole)
                LogWriter(whole).index_rows()
            with atomic_write(path, private=True) as file:
                file.write(whole.serialize())
        logger.warning(f"{path} was copied in mid-write. It was repaired, with every row from before.")

    def _migrate(self, connection: sqlite3.Connection, version: int) -> None:
        for statement in _FORMAT_2 if version else _FORMAT_1 + _FORMAT_2:
            connection.execute(statement)
        LogWriter(connection).index_rows(_INDEXED_AT_MIGRATION)

    def _version(self, connection: sqlite3.Connection, verb: str) -> int:
        """Return the log's format, or 0 for an empty file."""
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        if application != _APPLICATION and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise self._database.failure(verb, "it is another program's database; move it away")
        if version > LOG_VERSION:
            problem = f"it has format {version}, and this tagwright reads up to {LOG_VERSION}"
            raise self._database.failure(verb, f"{problem}; upgrade tagwright")
        return int(version)
