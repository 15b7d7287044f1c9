"""Rows of a user, an item and one tag, which make a post for each user and item."""

import math
from typing import Any

from tagwright.io.readers.account import Account
from tagwright.io.readers.columns import Columns
from tagwright.io.readers.fields import plain
from tagwright.io.readers.source import Source

_ONE_TAG = ("tag", "tagid")


def are_triples(source: Source) -> bool:
    """Only the column's name tells: `tag`, where a table of posts has `tags`."""
    found = source.account.columns
    return {"user", "item"} <= found.keys() and "text" not in found and has_one_tag_a_row(source.account)


def has_one_tag_a_row(account: Account) -> bool:
    """Return whether the column of tags has a singular name, such as `tag`."""
    return plain(account.columns.get("tags")) in _ONE_TAG


def grouped(source: Source, lines: list[int], columns: Columns) -> tuple[list[int], Columns]:
    """A post stands where its first row does. A row with no user or no item is a post of its own."""
    groups: dict[Any, list[int]] = {}
    for row, pair in enumerate(zip(columns["user"], columns["item"], strict=True)):
        groups.setdefault(pair if all(pair) else row, []).append(row)
    source.note(f"{len(lines):,} rows of a user, an item and a tag make {len(groups):,} posts")
    posts = {
        field: [_merged(field, [cells[row] for row in rows]) for rows in groups.values()]
        for field, cells in columns.items()
    }
    return [lines[rows[0]] for rows in groups.values()], posts


def _merged(field: str, cells: list[Any]) -> Any:
    if field == "time":
        return min((time for time in cells if not math.isnan(time)), default=math.nan)
    if field == "tags":
        return tuple({tag: None for tags in cells for tag in tags})
    return next(filter(None, cells), cells[0])
