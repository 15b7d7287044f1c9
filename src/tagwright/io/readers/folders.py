"""What the formats with a file for each post share."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tagwright.errors import DataError
from tagwright.io.readers.account import Skipped
from tagwright.io.readers.file import File
from tagwright.io.readers.source import Records

_GENERATED = ("_site", "node_modules", "__MACOSX")
_OF_THE_DISK = ("@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found")
"""A Synology's thumbnails, deleted files, and what may not be read."""


def files_in(folder: Path) -> list[Path]:
    """Those that are not hidden, by name."""
    return sorted(path for path in folder.iterdir() if _is_visible(path.name) and path.is_file())


def files_under(folder: Path) -> Iterator[Path]:
    """At any depth, without following links to folders."""
    for parent, folders, _ in os.walk(folder, onerror=_fail):
        folders[:] = sorted(filter(_is_visible, folders))
        yield from files_in(Path(parent))


def each_file(folder: File, paths: Sequence[Path], read: Callable[[Path], dict[str, Any]]) -> Records:
    """A file that cannot be read is a bad row. A post with no id has its path in the folder."""
    folder.account.unit = "file"
    folder.members.extend(path.relative_to(folder.path).as_posix() for path in paths)
    for number, (path, name) in enumerate(zip(paths, folder.members, strict=True), 1):
        try:
            yield number, {"id": name} | read(path)
        except DataError as error:
            if not folder.options.skip_bad_rows:
                raise
            folder.account.skipped.append(Skipped(number, str(error).removeprefix(f"{path}: "), id=name))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _GENERATED + _OF_THE_DISK


def _fail(error: OSError) -> None:
    raise error
