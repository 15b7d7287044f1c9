"""The queries of a feedback log: what can be read and written within one transaction.

The tables are:

    feedback            each row's number, stamp, idempotency key, user, item and time, and what was `posted`
    uses, posts         indexes of the rows by accepted tag, and by the hashes of the post's id and content
    edits               each edit's stamp, action, tag and target
    erasures            each erasure's stamp, and hashes of its user, their own tags and those tags' edits
    model, model_tags   the inode, time and size of the model's file, and hashes of its commonest tags
    state               the last stamp, the number of rows, the last row's number, and the epoch
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tagwright.core.strings import hash_strings
from tagwright.storage.feedback_rows import Edit, Erasure, Feedback, drop_erased_edits

_ROW = "posted, user, item, time"
_IS_PENDING = "(stamp > :watermark OR stamp IN (SELECT value FROM json_each(:missed_json)))"
_IS_VOTING = f"({_IS_PENDING} OR stamp IN (SELECT value FROM json_each(:voting_json)))"
# This hops from each tag to the next, where DISTINCT would read every use.
_ACCEPTED_TAGS = """
    WITH RECURSIVE hop (tag) AS (
        SELECT min(tag) FROM uses
        UNION ALL SELECT (SELECT min(tag) FROM uses WHERE tag > hop.tag) FROM hop WHERE tag IS NOT NULL)
    SELECT tag FROM hop WHERE tag IS NOT NULL
    ORDER BY (SELECT min(number) FROM uses WHERE tag = hop.tag), tag"""
_LATER_ROWS = """
    SELECT later.number FROM posts AS earlier JOIN posts AS later USING ({column})
    WHERE earlier.number = :number AND later.number BETWEEN :number + 1 AND :last
    ORDER BY later.number DESC LIMIT 16"""
_EARLIER_CONTENT = f"""
    SELECT {_ROW} FROM posts JOIN feedback USING (number)
    WHERE id = ? AND number < ? AND content IS NOT NULL ORDER BY number DESC LIMIT 4"""


class LogPosition(NamedTuple):
    """How far a log has got. While it stays the same, so does the log."""

    epoch: int = 0
    """A random number that changes with anything but a new row: an edit, an erasure, a merged log."""
    last_row: int = 0
    """The number of the newest row."""


class PendingFilter(NamedTuple):
    """Selects the rows that a model has not been trained on. The fields are parameters of the queries."""

    watermark: int = 0
    """Every row with a later stamp is pending."""
    missed_json: str = "[]"
    """So are the rows with these earlier stamps, which were not in the log that the model learnt from."""
    voting_json: str = "[]"
    """The rows with these stamps are not pending, but go on voting since training could not use them."""


class ReadTransaction:
    """Reads one consistent state of a log. Until `pending` is set, every row counts as pending."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self.pending = PendingFilter()

    def position(self) -> LogPosition:
        query = "SELECT epoch, coalesce((SELECT max(number) FROM feedback), 0) FROM state"
        return LogPosition(*self._execute(query).fetchone())

    def last_stamp(self) -> int:
        return int(self._execute("SELECT stamp FROM state").fetchone()[0])

    def row_stamps(self) -> set[int]:
        return {stamp for (stamp,) in self._execute("SELECT stamp FROM feedback")}

    def all_rows(self) -> Iterator[tuple[int, str, Feedback]]:
        """Yield each row's stamp, its idempotency key and the row itself, in the order of arrival."""
        for stamp, key, *row in self._execute(f"SELECT stamp, key, {_ROW} FROM feedback ORDER BY number"):
            yield stamp, key, _parse_row(*row)

    def voting_rows(self, after: int) -> dict[int, Feedback]:
        """Return the rows that vote and have a higher number than `after`, by number, oldest first."""
        query = f"SELECT number, {_ROW} FROM feedback WHERE number > :after AND {_IS_VOTING} ORDER BY number"
        found = self._execute(query, {"after": after, **self.pending._asdict()})
        return {number: self._inherit_content(number, _parse_row(*row)) for number, *row in found}

    def row(self, number: int) -> Feedback:
        found = self._execute(f"SELECT {_ROW} FROM feedback WHERE number = ?", (number,)).fetchone()
        return self._inherit_content(number, _parse_row(*found))

    def count_pending(self) -> int:
        query = f"SELECT count(*) FROM feedback WHERE {_IS_PENDING}"
        return int(self._execute(query, self.pending._asdict()).fetchone()[0])

    def count_pending_tags(self) -> dict[str, int]:
        """Count the pending rows that accept each spelling of a tag."""
        query = f"SELECT tag, count(*) FROM uses WHERE {_IS_PENDING} GROUP BY tag"
        return dict(self._execute(query, self.pending._asdict()))

    def accepted_tags(self) -> list[str]:
        """Return each spelling that was ever accepted, in the order of first use."""
        return [tag for (tag,) in self._execute(_ACCEPTED_TAGS)]

    def find_examples(self, tags: Iterable[str], last: int, n_per_tag: int) -> list[int]:
        """Return the sorted numbers of the latest rows up to row `last` that accept each of the tags."""
        query = "SELECT number FROM uses WHERE tag = ? AND number <= ? ORDER BY number DESC LIMIT ?"
        return sorted({number for tag in tags for (number,) in self._execute(query, (tag, last, n_per_tag))})

    def find_later_rows(self, numbers: Iterable[int], last: int) -> set[int]:
        """Return the numbers of the latest few rows up to row `last` that are about these rows' posts."""
        return {
            later
            for number in numbers
            for column in ("id", "content")
            for (later,) in self._execute(_LATER_ROWS.format(column=column), {"number": number, "last": last})
        }

    def has_deleted_rows(self) -> bool:
        query = "SELECT (SELECT seq FROM sqlite_sequence) > count(*) FROM feedback"
        return bool(self._execute(query).fetchone()[0])

    def edits(self) -> set[Edit]:
        return {Edit(*edit) for edit in self._execute("SELECT stamp, action, tag, target FROM edits")}

    def erasures(self) -> set[Erasure]:
        return {
            Erasure(stamp, int(user), tuple(json.loads(tags)), tuple(json.loads(edits)))
            for stamp, user, tags, edits in self._execute("SELECT stamp, user, tags, edits FROM erasures")
        }

    def model_file(self) -> str | None:
        """Return the identity of the model's file, if the log has recorded one."""
        return next((str(file) for (file,) in self._execute("SELECT file FROM model")), None)

    def model_tags(self) -> set[int]:
        """Return hashes of the commonest tags of the models that the log has belonged to."""
        return {int(tag) for (tag,) in self._execute("SELECT hash FROM model_tags")}

    def _inherit_content(self, number: int, row: Feedback) -> Feedback:
        """Give a row that has an id and no text the content of earlier rows with that id."""
        if row.posted.get("text") or row.keys.id is None:
            return row
        inherited: dict[str, Any] = {}
        for earlier in self._execute(_EARLIER_CONTENT, (row.keys.id, number)):
            inherited = _parse_row(*earlier).content | inherited
        return replace(row, inherited=inherited) if inherited else row


class WriteTransaction(ReadTransaction):
    """Reads and changes a log. Either all of its changes reach the disk, or none."""

    def next_stamp(self) -> int:
        """Give out a stamp. It is the time, which orders rows across copies, unless the clock went back."""
        self._execute("UPDATE state SET stamp = max(stamp + 1, ?)", (time.time_ns() // 1000,))
        return self.last_stamp()

    def advance_to(self, stamp: int) -> None:
        """Make every new stamp later than this one."""
        self._execute("UPDATE state SET stamp = ? WHERE stamp < ?", (stamp, stamp))

    def append(self, row: Feedback, key: str | None = None) -> bool:
        """Add a row and return True, unless one with this idempotency key is there already."""
        if key is not None and self._has_key(key):
            return False
        self._insert(self.next_stamp(), key or os.urandom(16).hex(), row)
        return True

    def add_edits(self, edits: Iterable[Edit]) -> None:
        """Add the edits that the log has neither got nor erased."""
        for edit in drop_erased_edits(edits, self.erasures()) - self.edits():
            self._execute("INSERT INTO edits VALUES (?, ?, ?, ?)", edit)
            self.advance_to(edit.stamp)
            self._start_epoch()

    def erase(self, erasures: Iterable[Erasure]) -> int:
        """Record the erasures, delete the rows and edits that they cover, and count those rows."""
        if not (new := set(erasures) - self.erasures()):
            return 0
        for stamp, user_hash, tag_hashes, edit_digests in new:
            values = (stamp, str(user_hash), json.dumps(tag_hashes), json.dumps(edit_digests))
            self._execute("INSERT INTO erasures VALUES (?, ?, ?, ?)", values)
            self.advance_to(stamp)
        for edit in self.edits() - drop_erased_edits(self.edits(), new):
            self._execute("DELETE FROM edits WHERE (stamp, action, tag, target) = (?, ?, ?, ?)", edit)
        self._start_epoch()
        return self._delete(_find_erased(self._execute("SELECT stamp, user FROM feedback").fetchall(), new))

    def merge(self, other: ReadTransaction) -> None:
        """Add what another log has and this one lacks, but for erased rows. Keys and stamps are kept."""
        self.erase(other.erasures())
        self.add_edits(other.edits())
        rows = [(stamp, key, row) for stamp, key, row in other.all_rows() if not self._has_key(key)]
        erased = _find_erased([(stamp, row.user) for stamp, _, row in rows], self.erasures())
        for stamp, key, row in rows:
            if stamp not in erased:
                self._insert(stamp, key, row)
        if rows:
            self._start_epoch()
        self.advance_to(other.last_stamp())

    def set_model_file(self, identity: str) -> None:
        if identity != self.model_file():
            self._execute("DELETE FROM model")
            self._execute("INSERT INTO model VALUES (?)", (identity,))

    def add_model_tags(self, hashes: set[int]) -> None:
        for tag in hashes - self.model_tags():
            self._execute("INSERT INTO model_tags VALUES (?)", (str(tag),))
            self._start_epoch()

    def index_rows(self, n_latest: int = -1) -> None:
        """Add the latest rows, by default all, to the tables `posts` and `uses`, and count the rows."""
        query = f"SELECT number, stamp, {_ROW} FROM feedback ORDER BY number DESC LIMIT ?"
        for number, stamp, *row in self._execute(query, [n_latest]):
            self._index(number, stamp, _parse_row(*row))
        self._recount()

    def _has_key(self, key: str) -> bool:
        return bool(self._execute("SELECT 1 FROM feedback WHERE key = ?", (key,)).fetchone())

    def _insert(self, stamp: int, key: str, row: Feedback) -> None:
        # Half of a surrogate pair has no UTF-8, and is stored as the escape that JSON has for it.
        posted = json.dumps(row.posted, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
        values = (stamp, key, row.user, row.item, row.time, posted)
        number = self._execute("INSERT INTO feedback VALUES (NULL, ?, ?, ?, ?, ?, ?)", values).lastrowid
        self._index(number, stamp, row)
        self._execute("UPDATE state SET rows = rows + 1, last = ?", (number,))

    def _index(self, number: int | None, stamp: int, row: Feedback) -> None:
        self._execute("INSERT INTO posts VALUES (?, ?, ?)", (number, row.keys.id, row.keys.content))
        for tag in set(row.accepted):
            self._execute("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", (tag, number, stamp))

    def _delete(self, stamps: set[int]) -> int:
        chosen = "FROM feedback WHERE stamp IN (SELECT value FROM json_each(?))"
        values = [json.dumps([*stamps])]
        for table in ("uses", "posts"):
            self._execute(f"DELETE FROM {table} WHERE number IN (SELECT number {chosen})", values)
        if n_deleted := self._execute(f"DELETE {chosen}", values).rowcount:
            self._recount()
        return n_deleted

    def _recount(self) -> None:
        self._execute("UPDATE state SET (rows, last) = (SELECT count(*), max(number) FROM feedback)")

    def _start_epoch(self) -> None:
        self._execute("UPDATE state SET epoch = random()")


def _parse_row(posted: str, *others: Any) -> Feedback:
    return Feedback(json.loads(posted), *others)


def _find_erased(rows: list[tuple[int, str]], erasures: Iterable[Erasure]) -> set[int]:
    """Given rows as (stamp, user), return the stamps of those that an erasure covers."""
    until = {erasure.user_hash: erasure.stamp for erasure in sorted(erasures)}
    users = hash_strings([user for _, user in rows]).tolist()
    return {stamp for (stamp, _), user in zip(rows, users, strict=True) if stamp <= until.get(user, -1)}
