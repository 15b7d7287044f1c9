"""What can be asked of a feedback log, within one transaction."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tagwright.storage.feedback_rows import Edit, Erasure, Feedback, Position, PostKeys

_ROW = "posted, user, item, time"
_PENDING = "(stamp > :watermark OR stamp IN (SELECT value FROM json_each(:stamps_as_json)))"
# Hops from each tag to the next, where DISTINCT would read every use.
_TAGS = """
    WITH RECURSIVE hop (tag) AS (
        SELECT min(tag) FROM uses
        UNION ALL SELECT (SELECT min(tag) FROM uses WHERE tag > hop.tag) FROM hop WHERE tag IS NOT NULL)
    SELECT tag FROM hop WHERE tag IS NOT NULL
    ORDER BY (SELECT min(number) FROM uses WHERE tag = hop.tag), tag"""
_LATER_ROWS = """
    SELECT later.number FROM posts AS own JOIN posts AS later USING ({key})
    WHERE own.number = :number AND later.number BETWEEN :number + 1 AND :last
    ORDER BY later.number DESC LIMIT 16"""
_EARLIER_CONTENT = """
    SELECT posted, user, item, time FROM posts JOIN feedback USING (number)
    WHERE id = ? AND number < ? AND content IS NOT NULL ORDER BY number DESC LIMIT 4"""


class Pending(NamedTuple):
    """Which rows a model has not been trained on."""

    watermark: int = 0
    """Every row with a later stamp."""
    stamps_as_json: str = "[]"
    """And the rows with these earlier stamps, which were not in the log that the model learnt from."""
    voting_as_json: str = "[]"
    """The stamps of learnt rows that `rows` gives too, since they go on voting."""


class LogReader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._ask = connection.execute
        self.pending = Pending()
        """`rows`, `count` and `uses` see only these rows. By default that is all of them."""

    def position(self) -> Position:
        query = "SELECT epoch, coalesce((SELECT max(number) FROM feedback), 0) FROM state"
        return Position(*self._ask(query).fetchone())

    def stamp(self) -> int:
        """Return the latest stamp that was given out."""
        return int(self._ask("SELECT stamp FROM state").fetchone()[0])

    def stamps(self) -> set[int]:
        """Return the stamps of all the rows."""
        return {stamp for (stamp,) in self._ask("SELECT stamp FROM feedback")}

    def rows(self, after: int) -> dict[int, Feedback]:
        """Return the pending rows with a higher number than `after`, by number, oldest first."""
        votes = f"({_PENDING} OR stamp IN (SELECT value FROM json_each(:voting_as_json)))"
        query = f"SELECT number, {_ROW} FROM feedback WHERE number > :after AND {votes} ORDER BY number"
        found = self._ask(query, {"after": after, **self.pending._asdict()})
        return {number: self._with_content(number, _feedback(*row)) for number, *row in found}

    def row(self, number: int) -> Feedback:
        found = self._ask(f"SELECT {_ROW} FROM feedback WHERE number = ?", (number,)).fetchone()
        return self._with_content(number, _feedback(*found))

    def count(self) -> int:
        """Count the pending rows."""
        query = f"SELECT count(*) FROM feedback WHERE {_PENDING}"
        return int(self._ask(query, self.pending._asdict()).fetchone()[0])

    def uses(self) -> dict[str, int]:
        """Count the pending rows that accept each spelling of a tag."""
        query = f"SELECT tag, count(*) FROM uses WHERE {_PENDING} GROUP BY tag"
        return dict(self._ask(query, self.pending._asdict()))

    def everything(self) -> Iterator[tuple[int, str, Feedback]]:
        """Yield each row's stamp, its key and itself, oldest first."""
        for stamp, key, *row in self._ask(f"SELECT stamp, key, {_ROW} FROM feedback ORDER BY number"):
            yield stamp, key, _feedback(*row)

    def has_lost_rows(self) -> bool:
        """Whether any row was ever deleted."""
        query = "SELECT (SELECT seq FROM sqlite_sequence) > count(*) FROM feedback"
        return bool(self._ask(query).fetchone()[0])

    def edits(self) -> set[Edit]:
        return {Edit(*edit) for edit in self._ask("SELECT * FROM edits")}

    def erasures(self) -> set[Erasure]:
        return {
            Erasure(stamp, int(user), tuple(json.loads(tags)), tuple(json.loads(edits)))
            for stamp, user, tags, edits in self._ask("SELECT * FROM erasures")
        }

    def model_file(self) -> str | None:
        """Return what identifies the file of the log's model, if the log knows it."""
        return next((str(file) for (file,) in self._ask("SELECT file FROM model")), None)

    def model_tags(self) -> set[int]:
        """Return hashes of the commonest tags of the models that the log has belonged to."""
        return {int(tag) for (tag,) in self._ask("SELECT hash FROM model_tags")}

    def tags(self) -> list[str]:
        """Return each spelling that was ever accepted, in the order of first use."""
        return [tag for (tag,) in self._ask(_TAGS)]

    def examples(self, tags: Iterable[str], last: int, each: int, most: int) -> list[int]:
        """Return the numbers, rising, of the latest rows up to `last` that accept each of the tags."""
        query = "SELECT number FROM uses WHERE tag = ? AND number <= ? ORDER BY number DESC LIMIT ?"
        return sorted({number for tag in tags for (number,) in self._ask(query, (tag, last, each))})[-most:]

    def later_rows(self, numbers: Iterable[int], last: int) -> set[int]:
        """Return the numbers of the last few rows up to `last` that are about these rows' posts."""
        return {
            later
            for number in numbers
            for key in PostKeys._fields
            for (later,) in self._ask(_LATER_ROWS.format(key=key), {"number": number, "last": last})
        }

    def _with_content(self, number: int, row: Feedback) -> Feedback:
        if row.posted.get("text") or row.keys.id is None:
            return row
        inherited: dict[str, Any] = {}
        for earlier in self._ask(_EARLIER_CONTENT, (row.keys.id, number)):
            inherited = _feedback(*earlier).content | inherited
        return replace(row, inherited=inherited) if inherited else row


def _feedback(posted: str, *others: Any) -> Feedback:
    return Feedback(json.loads(posted), *others)
