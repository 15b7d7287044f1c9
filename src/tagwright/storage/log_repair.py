"""Recovering a log that was copied while rows were being added to it.

`cp` reads a file from its start to its end, so such a copy has old pages and then newer ones, and its trees
no longer fit together. But rows are only appended, so each row from before the copying is still in its page.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_LAST_ROW_IS_AS_RECORDED = """
    SELECT last IS (SELECT max(number) FROM feedback) AND last >= coalesce((SELECT max(number) FROM posts), 0)
        OR rows = 0 AND NOT EXISTS (SELECT 1 FROM feedback)
    FROM state"""
_SMALL_TABLES = ("state", "edits", "erasures", "model", "model_tags")

# From SQLite's file format: two fields of the header, and the first byte of a page that holds a table's rows.
_PAGE_SIZE, _PAGE_COUNT = slice(16, 18), slice(28, 32)
_TABLE_LEAF = 0x0D


def is_torn(connection: sqlite3.Connection) -> bool:
    """Whether a log's pages are from different moments.

    The last row is near the file's end and the record of its number near the start, so the slow check is
    needed only where those disagree.
    """
    try:
        if connection.execute(_LAST_ROW_IS_AS_RECORDED).fetchone()[0]:
            return False
        return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",))
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT


def copy_whole_rows(path: Path, empty: sqlite3.Connection) -> None:
    """Copy all but the indexes of a torn log into an empty one.

    Raises:
        sqlite3.DatabaseError: If the log is damaged in some other way, such as by being cut short.
    """
    content = bytearray(path.read_bytes())
    page_size = int.from_bytes(content[_PAGE_SIZE])
    content[_PAGE_COUNT] = (len(content) // page_size).to_bytes(4)  # It may have grown during the copying.
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as torn:
        torn.deserialize(content)
        for table in _SMALL_TABLES:
            empty.execute(f"DELETE FROM {table}")
            _copy(torn, empty, table)
        rows, last = torn.execute("SELECT rows, coalesce(last, 0) FROM state").fetchone()
        torn.execute("PRAGMA writable_schema = ON")
        torn.execute(
            "DELETE FROM sqlite_master WHERE name != 'feedback' AND name NOT LIKE 'sqlite_auto%feedback%'"
        )
        for page in (page for page, kind in enumerate(content[::page_size], 1) if kind == _TABLE_LEAF):
            # SQLite reads the page as if it were the whole table. Other tables' rows have no `posted`.
            torn.execute("PRAGMA writable_schema = ON")
            torn.execute("UPDATE sqlite_master SET rootpage = ? WHERE name = 'feedback'", (page,))
            torn.execute("PRAGMA writable_schema = RESET")
            _copy(torn, empty, "feedback", f"number < {last} AND typeof(posted) = 'text'")
            with suppress(sqlite3.DatabaseError):  # If it was half written, it had not been acknowledged.
                _copy(torn, empty, "feedback", f"number = {last} AND typeof(posted) = 'text'")
    if empty.execute("SELECT count(*) FROM feedback WHERE number < ?", (last,)).fetchone()[0] < rows - 1:
        error = sqlite3.DatabaseError("some of its rows are missing")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def _copy(
    source: sqlite3.Connection, target: sqlite3.Connection, table: str, condition: str = "true"
) -> None:
    for row in source.execute(f"SELECT * FROM {table} WHERE {condition}").fetchall():
        target.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
