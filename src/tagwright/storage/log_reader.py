"""What can be asked of a feedback log, within one transaction."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from tagwright.storage.feedback_rows import Edit, Feedback, Position

_ROW = "posted, user, item, time"
# Hops from each tag to the next, where DISTINCT would read every use.
_TAGS = """
    WITH RECURSIVE hop (tag) AS (
        SELECT min(tag) FROM uses
        UNION ALL SELECT (SELECT min(tag) FROM uses WHERE tag > hop.tag) FROM hop WHERE tag IS NOT NULL)
    SELECT tag FROM hop WHERE tag IS NOT NULL
    ORDER BY (SELECT min(number) FROM uses WHERE tag = hop.tag), tag"""


class LogReader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._ask = connection.execute

    def position(self) -> Position:
        query = "SELECT epoch, coalesce((SELECT max(number) FROM feedback), 0) FROM state"
        return Position(*self._ask(query).fetchone())

    def stamp(self) -> int:
        """The latest that was given out."""
        return int(self._ask("SELECT stamp FROM state").fetchone()[0])

    def rows(self, number: int, watermark: int) -> dict[int, Feedback]:
        """Those after both, by number, oldest first."""
        query = f"SELECT number, {_ROW} FROM feedback WHERE number > ? AND stamp > ? ORDER BY number"
        return {own: _feedback(*row) for own, *row in self._ask(query, (number, watermark))}

    def row(self, number: int) -> Feedback:
        return _feedback(*self._ask(f"SELECT {_ROW} FROM feedback WHERE number = ?", (number,)).fetchone())

    def count(self, watermark: int) -> int:
        return int(self._ask("SELECT count(*) FROM feedback WHERE stamp > ?", (watermark,)).fetchone()[0])

    def everything(self) -> Iterator[tuple[int, str, Feedback]]:
        """Each row's stamp, its key and itself, oldest first."""
        for stamp, key, *row in self._ask(f"SELECT stamp, key, {_ROW} FROM feedback ORDER BY number"):
            yield stamp, key, _feedback(*row)

    def edits(self) -> list[Edit]:
        return [Edit(*edit) for edit in self._ask("SELECT * FROM edits")]

    def tags(self) -> list[str]:
        """Each spelling that was ever accepted, in the order of first use."""
        return [tag for (tag,) in self._ask(_TAGS)]

    def uses(self, watermark: int) -> dict[str, int]:
        """How many rows after the watermark accept each spelling."""
        return dict(self._ask("SELECT tag, count(*) FROM uses WHERE stamp > ? GROUP BY tag", (watermark,)))

    def examples(self, tags: Iterable[str], last: int, each: int, most: int) -> list[int]:
        """Up to `last`, the numbers of the latest rows that accept each of the tags, oldest first."""
        query = "SELECT number FROM uses WHERE tag = ? AND number <= ? ORDER BY number DESC LIMIT ?"
        numbers = sorted({number for tag in tags for (number,) in self._ask(query, (tag, last, each))})
        return numbers[-most:]


def _feedback(posted: str, *others: Any) -> Feedback:
    return Feedback(json.loads(posted), *others)
