"""The feedback log: rows of feedback and tag edits, in an SQLite file beside the model."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from tagwright.storage.database import Database
from tagwright.storage.feedback_rows import Action, Edit, Feedback
from tagwright.storage.log_reader import LogReader

LOG_VERSION = 1
SUFFIX = ".feedback"

_APPLICATION = int.from_bytes(b"tagw")
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {LOG_VERSION}",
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


class FeedbackLog:
    def __init__(self, path: Path | None = None, watermark: int = 0) -> None:
        """Without a path it is kept in memory. What it writes comes after the model's `watermark`."""
        self.path = path
        self._database = Database(path)
        self._watermark = watermark

    @classmethod
    def beside(cls, model: str | os.PathLike[str], watermark: int = 0) -> Self:
        """A link to a model is not followed, so that the log stays when the link is pointed elsewhere."""
        return cls(Path(os.fspath(model) + SUFFIX).absolute(), watermark)

    def exists(self) -> bool:
        return self._database.exists()

    @contextmanager
    def reading(self) -> Iterator[LogReader | None]:
        """None while nothing has been written."""
        if not self.exists():
            yield None
            return
        with self._database.reading() as connection:
            yield LogReader(connection) if self._is_set_up(connection, "read") else None

    def append(self, row: Feedback, key: str | None = None) -> bool:
        """False if a row with this idempotency key is there already."""
        with self._writing() as connection:
            return _insert(
                connection, self._stamp(connection), os.urandom(16).hex() if key is None else key, row
            )

    def edit(self, action: Action, tags: list[str], target: str = "") -> None:
        self.edit_all(action, [(tag, target) for tag in tags])

    def edit_all(self, action: Action, tags_and_targets: list[tuple[str, str]]) -> None:
        """All or none."""
        with self._writing() as connection:
            edits = [Edit(self._stamp(connection), action, *each) for each in tags_and_targets]
            _insert_edits(connection, edits)
            _new_epoch(connection)

    def erase(self, user: str) -> int:
        """Delete a user's rows, and every trace of them in the log's files. Returns how many there were."""
        if not self.exists():
            return 0
        with self._writing() as connection:
            theirs = "FROM feedback WHERE user = ?"
            connection.execute(f"DELETE FROM uses WHERE number IN (SELECT number {theirs})", (user,))
            count = connection.execute(f"DELETE {theirs}", (user,)).rowcount
            _new_epoch(connection)
        self._database.scrub()
        return count

    def copy_to(self, other: "FeedbackLog") -> None:
        """Add to the other log the rows and edits that it lacks. They keep their keys and stamps."""
        if self.path and other.path and os.path.realpath(self.path) == os.path.realpath(other.path):
            return
        with self.reading() as reader:
            if reader is None:
                return
            with other._writing() as connection:
                for stamp, key, row in reader.everything():
                    _insert(connection, stamp, key, row)
                _insert_edits(connection, reader.edits())
                connection.execute("UPDATE state SET stamp = max(stamp, ?)", (reader.stamp(),))
                _new_epoch(connection)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._database.writing() as connection:
            if not self._is_set_up(connection, "write"):
                for statement in _SCHEMA:
                    connection.execute(statement)
            yield connection

    def _is_set_up(self, connection: sqlite3.Connection, verb: str) -> bool:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        if application != _APPLICATION and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise self._database.failure(verb, "it is another program's database; move it away")
        if version > LOG_VERSION:
            problem = f"it has format {version}, and this tagwright reads up to {LOG_VERSION}"
            raise self._database.failure(verb, f"{problem}; upgrade tagwright")
        return bool(version)

    def _stamp(self, connection: sqlite3.Connection) -> int:
        """The time, which orders rows across a log's copies and backups; later, if the clock went back."""
        earliest = max(time.time_ns() // 1000, self._watermark + 1)
        connection.execute("UPDATE state SET stamp = max(stamp + 1, ?)", (earliest,))
        return LogReader(connection).stamp()


def _insert(connection: sqlite3.Connection, stamp: int, key: str, row: Feedback) -> bool:
    if connection.execute("SELECT 1 FROM feedback WHERE key = ?", (key,)).fetchone():
        return False
    # Half of a surrogate pair has no UTF-8, and is stored as the escape that JSON has for it.
    posted = json.dumps(row.posted, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
    number = connection.execute(
        "INSERT INTO feedback VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (stamp, key, row.user, row.item, row.time, posted),
    ).lastrowid
    connection.executemany(
        "INSERT INTO uses VALUES (?, ?, ?)", [(tag, number, stamp) for tag in set(row.accepted)]
    )
    return True


def _insert_edits(connection: sqlite3.Connection, edits: list[Edit]) -> None:
    connection.executemany("INSERT OR IGNORE INTO edits VALUES (?, ?, ?, ?)", edits)


def _new_epoch(connection: sqlite3.Connection) -> None:
    connection.execute("UPDATE state SET epoch = random()")
