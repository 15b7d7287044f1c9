"""The feedback log's file: its tables, and its migration from earlier formats."""

import logging
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from tagwright.data.atomic import replacing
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
    "erasures (stamp INTEGER NOT NULL, user TEXT NOT NULL, tags TEXT NOT NULL)",
    "model (file TEXT NOT NULL)",
    "model_tags (hash TEXT NOT NULL)",
)
_FORMAT_2 = (
    *(f"CREATE TABLE {table}" for table in _TABLES_OF_FORMAT_2),
    "CREATE INDEX posts_by_id ON posts (id)",
    "CREATE INDEX posts_by_content ON posts (content)",
    "CREATE INDEX feedback_by_stamp ON feedback (stamp)",
    "UPDATE state SET epoch = random()",
    "PRAGMA user_version = 2",
)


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

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the file."""
        self._database.scrub()

    def _repair_if_torn(self) -> None:
        if not self.path or (inode := self._database.inode()) in (None, self._checked):
            return
        with self._database.reading() as connection:
            torn = is_torn(connection) and self._version(connection, "read") == LOG_VERSION
        if torn:
            with self._database.failing_to("read"), closing(sqlite3.connect(":memory:")) as whole:
                with whole:
                    self._migrate(whole, 0)
                    copy_whole_rows(self.path, whole)
                    LogWriter(whole).index_rows()
                if self._database.inode() == inode:  # Or else another process has repaired it meanwhile.
                    with replacing(self.path, private=True) as file:
                        file.write(whole.serialize())
            logger.warning(
                f"{self.path} was copied in mid-write. It was repaired, with every row from before."
            )
        self._checked = inode

    def _migrate(self, connection: sqlite3.Connection, version: int) -> None:
        for statement in _FORMAT_2 if version else _FORMAT_1 + _FORMAT_2:
            connection.execute(statement)
        LogWriter(connection).index_rows()
        with suppress(OSError):  # Only its owner may change the file's permissions.
            if self.path and self.path.stat().st_mode & stat.S_IROTH:
                self.path.chmod(0o600)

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
