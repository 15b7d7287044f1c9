"""A file or a folder as a place. It only works out the files' new bytes, and `tools/apply` writes them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tagwright.core.posts import Posts
from tagwright.io.columns import parse_posts
from tagwright.io.files import File, walk_files
from tagwright.io.places.base import Changes, Place, Refuse
from tagwright.io.reader import Reader


class FileChange(NamedTuple):
    """One file's contents before and after, where None stands for no file, and the rows that it changes."""

    path: Path
    old: bytes | None
    new: bytes | None
    rows: tuple[int, ...]


class FilePlace(Place):
    """Posts that have been read from a file or a folder. This base class cannot change them.

    Attributes:
        path: The file or folder, as the user gave it.
        root: The folder, or the one that holds the file, with its links resolved.
        reader: The reader of its format.
        posts: Its posts, without those whose files are links that lead out of the folder.
        files: The file of each post.
    """

    def __init__(self, file: File, reader: Reader) -> None:
        self.path, self.reader, self.options, self.report = file.path, reader, file.options, file.report
        is_folder = file.path.is_dir()
        self.root = (file.path if is_folder else file.path.resolve().parent).resolve()
        # A single file's sidecar lies beside it.
        paths = walk_files(self.root) if is_folder else self.root.glob("*")
        self._versions = {path: _read_version(path) for path in paths}
        records = reader.read_posts(file)
        if isinstance(records, Posts):
            raise file.error("holds ready features, and no text to tag; use `tagwright suggest --input`")
        [(posts, _)] = parse_posts(file, records)
        files = [file.record_paths[line - 1] if is_folder else file.path for line in file.post_lines]
        resolved = {path: path.resolve() for path in files}
        rows = [row for row, path in enumerate(files) if resolved[path].is_relative_to(self.root)]
        if len(rows) < len(files):
            file.note(
                f"posts behind links that lead out of the folder are left out: {len(files) - len(rows):,}"
            )
        self.posts, self.files = posts.take(rows), [resolved[files[row]] for row in rows]

    @classmethod
    def accepts(cls, file: File, reader: Reader) -> bool:
        """Return whether this kind of place can change the file or folder that `reader` reads."""
        return False

    @property
    def is_writable(self) -> bool:
        return type(self) is not FilePlace

    def plan(self, changes: Changes, refuse: Refuse) -> Iterator[FileChange]:
        """Yield the new contents of each file that the changes reach. Nothing is written.

        Only the tags may change: every other byte stays. Each added tag has passed `check_tag`, and must read
        back as the same text. Removing the tags that were added should give the earlier bytes again, so a
        key or a file that is left with no purpose goes too. Any other post goes to `refuse`.
        """
        for row in changes:
            refuse(row, f"{self.report.format} cannot be edited in place")
        return iter(())

    def is_outdated(self, new_posts: bool = False) -> bool:
        if new_posts and self.path.is_dir():
            return self._versions != {path: _read_version(path) for path in walk_files(self.root)}
        return any(map(self.has_changed, {*self.files} if self.path.is_dir() else [self.path.resolve()]))

    def has_changed(self, path: Path) -> bool:
        """Return whether a file under `root` has been changed, made or removed since the posts were read."""
        return _read_version(path) != self._versions.get(path)

    def has_file(self, path: Path) -> bool:
        """Return whether a file is one of the place's own, and neither hidden nor outside."""
        return path in self._versions and path.resolve().is_relative_to(self.root)


def _read_version(path: Path) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
