"""What can be written to a feedback log, within one transaction."""

import json
import os
import time
from collections.abc import Iterable
from dataclasses import replace

from tagwright.core.strings import hash_strings
from tagwright.storage.feedback_rows import Edit, Erasure, Feedback, unerased
from tagwright.storage.log_reader import LogReader


class LogWriter(LogReader):
    def next_stamp(self) -> int:
        """Return the time, which orders rows across a log's copies; or later, if the clock went back."""
        self._ask("UPDATE state SET stamp = max(stamp + 1, ?)", (time.time_ns() // 1000,))
        return self.stamp()

    def advance_to(self, stamp: int) -> None:
        """Make every new stamp later than this one."""
        self._ask("UPDATE state SET stamp = ? WHERE stamp < ?", (stamp, stamp))

    def append(self, row: Feedback, key: str | None = None) -> bool:
        """Add a row, and return True, unless one with this idempotency key is there already."""
        if key is not None and self._has(key):
            return False
        self._insert(self.next_stamp(), key or os.urandom(16).hex(), row)
        return True

    def add_edits(self, edits: Iterable[Edit]) -> None:
        for edit in unerased(edits, self.erasures()) - self.edits():
            self._ask("INSERT INTO edits VALUES (?, ?, ?, ?)", edit)
            self.advance_to(edit.stamp)
            self._new_epoch()

    def erase(self, erasures: Iterable[Erasure]) -> int:
        """Record the erasures, delete the rows that they cover, and return how many rows those were."""
        if not (new := set(erasures) - self.erasures()):
            return 0
        for erasure in new:
            self._ask(
                "INSERT INTO erasures VALUES (?, ?, ?, ?)",
                (erasure.stamp, str(erasure.user), json.dumps(erasure.tags), json.dumps(erasure.edits)),
            )
            self.advance_to(erasure.stamp)
        for edit in self.edits() - unerased(self.edits(), new):
            self._ask("DELETE FROM edits WHERE (stamp, action, tag, target) = (?, ?, ?, ?)", edit)
        self._new_epoch()
        return self.delete(_erased(self._ask("SELECT stamp, user FROM feedback").fetchall(), new))

    def delete(self, stamps: set[int]) -> int:
        """Delete the rows with these stamps, and return how many there were."""
        chosen, values = (
            "FROM feedback WHERE stamp IN (SELECT value FROM json_each(?))",
            [json.dumps([*stamps])],
        )
        for table in ("uses", "posts"):
            self._ask(f"DELETE FROM {table} WHERE number IN (SELECT number {chosen})", values)
        if count := self._ask(f"DELETE {chosen}", values).rowcount:
            self._recount()
            self._new_epoch()
        return count

    def merge(self, other: LogReader) -> None:
        """Add what another log has and this one lacks, but for erased rows. Keys and stamps are kept."""
        self.erase(other.erasures())
        self.add_edits(other.edits())
        rows = [(stamp, key, row) for stamp, key, row in other.everything() if not self._has(key)]
        erased = _erased([(stamp, row.user) for stamp, _, row in rows], self.erasures())
        for stamp, key, row in rows:
            if stamp not in erased:
                self._insert(stamp, key, row)
        if rows:
            self._new_epoch()
        self.advance_to(other.stamp())

    def set_model_file(self, file: str) -> None:
        if file != self.model_file():
            self._ask("DELETE FROM model")
            self._ask("INSERT INTO model VALUES (?)", (file,))

    def add_model_tags(self, hashes: set[int]) -> None:
        for tag in hashes - self.model_tags():
            self._ask("INSERT INTO model_tags VALUES (?)", (str(tag),))
            self._new_epoch()

    def index_rows(self, latest: int = -1) -> None:
        """Add the `latest` rows, by default all, to the tables `posts` and `uses`, and count the rows."""
        for number, stamp in self._ask(
            "SELECT number, stamp FROM feedback ORDER BY number DESC LIMIT ?", [latest]
        ):
            self._index(number, stamp, replace(self.row(number), inherited={}))
        self._recount()

    def _recount(self) -> None:
        self._ask("UPDATE state SET (rows, last) = (SELECT count(*), max(number) FROM feedback)")

    def _has(self, key: str) -> bool:
        return bool(self._ask("SELECT 1 FROM feedback WHERE key = ?", (key,)).fetchone())

    def _insert(self, stamp: int, key: str, row: Feedback) -> None:
        # Half of a surrogate pair has no UTF-8, and is stored as the escape that JSON has for it.
        posted = json.dumps(row.posted, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
        values = (stamp, key, row.user, row.item, row.time, posted)
        number = self._ask("INSERT INTO feedback VALUES (NULL, ?, ?, ?, ?, ?, ?)", values).lastrowid
        self._index(number, stamp, row)
        self._ask("UPDATE state SET rows = rows + 1, last = ?", (number,))

    def _index(self, number: int | None, stamp: int, row: Feedback) -> None:
        self._ask("INSERT INTO posts VALUES (?, ?, ?)", (number, *row.keys))
        for tag in set(row.accepted):
            self._ask("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", (tag, number, stamp))

    def _new_epoch(self) -> None:
        self._ask("UPDATE state SET epoch = random()")


def _erased(rows: list[tuple[int, str]], erasures: Iterable[Erasure]) -> set[int]:
    """Of rows given as (stamp, user), return the stamps of those that an erasure covers."""
    until = {erasure.user: erasure.stamp for erasure in sorted(erasures)}
    users = hash_strings([user for _, user in rows]).tolist()
    return {stamp for (stamp, _), user in zip(rows, users, strict=True) if stamp <= until.get(user, -1)}
