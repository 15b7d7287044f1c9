"""One post from a call's arguments, as the readers would have made it from a row."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tagwright.core.posts import Posts
from tagwright.engine.options import as_tags
from tagwright.errors import DataError
from tagwright.io.markup import strip_html

File = str | os.PathLike[str] | bytes


def one_post(
    text: str | None, title: str | None, known: Iterable[str] | None, time: Any, **names: Any
) -> Posts:
    """`names` are the fields that say who and what, such as `user`. They may be numbers."""
    for field, value in (("text", text), ("title", title)):
        if not isinstance(value, str | None):
            raise DataError(f"{field} must be a string, not {type(value).__name__}; suggest_many takes posts")
    cells = {"text": text and strip_html(text), "title": title, "known": as_tags(known)}
    columns: dict[str, Any] = {field: [cell] for field, cell in cells.items() if cell}
    columns |= {field: [_as_name(name)] for field, name in names.items() if name is not None}
    if time is not None:
        columns["time"] = _as_times(time)
    return Posts(1, columns)


def with_media(post: Posts, **files: File | None) -> Posts:
    from tagwright.io.cells import parse_medium
    from tagwright.io.inputs import BadRow

    columns = dict(post.columns)
    for field, file in files.items():
        try:
            columns[field] = [parse_medium(file, Path.cwd())]
        except BadRow as problem:
            raise DataError(f"in {field}, {problem}") from None
    return Posts(1, columns)


def _as_name(name: Any) -> str:
    return name if type(name) is str else _read("user", name).strings("user")[0]


def _as_times(time: Any) -> list[float]:
    try:
        return list(_read("time", time).times())
    except DataError:
        raise DataError(f"cannot read the time {time!r}; write 2024-01-31 or 2024-01-31T09:30:00") from None


def _read(field: str, cell: Any) -> Posts:
    # Imported here, because most single suggestions need no reader.
    from tagwright.io.read import read_posts
    from tagwright.io.schema import ReadOptions

    return read_posts([{field: cell}], ReadOptions())
