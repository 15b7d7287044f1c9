"""From changes of tags to changed files: plan them, show them, and write them safely."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tagwright.core.files import atomic_write
from tagwright.io.places.base import Changes
from tagwright.io.places.files import FileChange
from tagwright.io.places.patches import format_diff, make_patch
from tagwright.storage.journal import Event, FileWritten, RunFinished, RunStarted, format_now
from tagwright.tools.apply.collection import FileCollection
from tagwright.tools.apply.plan import Plan


@dataclass
class FilePlan(Plan):
    """What would be written to a file or a folder, with the new contents of its `files`."""

    collection: FileCollection
    files: list[FileChange] = field(default_factory=list)

    def add(self, changes: Changes, limit: int | None = None) -> None:
        super().add(changes, limit)
        place = self.collection.place
        for file in place.plan(dict(self.changes), self.refuse):
            if file.path.resolve().is_relative_to(place.root):
                self.files.append(file)
            else:
                for row in file.rows:
                    self.refuse(row, f"{file.path.name} is a link that leads out of the folder")

    def get_name(self, file: FileChange) -> str:
        return file.path.relative_to(self.collection.place.root).as_posix()

    def hash(self) -> str:
        return hash_content(repr([(file.path, hash_content(file.new)) for file in self.files]).encode())

    def format_diff(self) -> Iterator[str]:
        for file in self.files:
            yield from format_diff(self.get_name(file), file.old, file.new)

    def write(self, undoes: str = "", unreached: Sequence[str] = ()) -> None:
        """Record the run in the journal, and then replace each file in one step.

        A file that has changed since it was read is skipped, and its posts move to `problems`. An undo names
        the run that it `undoes`, and that run's files which are `unreached` for now.
        """
        collection, run = self.collection, os.urandom(6).hex()
        if not self.files and not undoes:
            return
        events: list[Event] = [
            RunStarted(
                event="run", run=run, time=format_now(), reading=collection.place.options, undoes=undoes
            )
        ]
        unrecorded = dict(self.changes)
        for file in self.files:
            patch = make_patch(file.old or b"", file.new or b"")
            events.append(
                FileWritten(
                    event="file",
                    run=run,
                    file=self.get_name(file),
                    before=hash_content(file.old),
                    after=hash_content(file.new),
                    patch=[(start, length, old.decode("latin-1")) for start, length, old in patch],
                    posts=[
                        collection.make_record(row, unrecorded.pop(row))
                        for row in file.rows
                        if row in unrecorded
                    ],
                )
            )
        with collection.lock():
            collection.append([*_finish_interrupted_runs(collection), *events])
            skipped: dict[FileChange, str] = {}
            n_tried = 0
            try:
                for file in self.files:
                    if problem := _write_file(collection, file):
                        skipped[file] = problem
                    n_tried += 1
            finally:  # After Ctrl-C, the journal still says which files were reached.
                unwritten = [
                    *skipped,
                    *(file for file in self.files[n_tried:] if read_content(file.path) != file.new),
                ]
                names = (*map(self.get_name, unwritten), *unreached)
                collection.append([RunFinished(event="done", run=run, skipped=names)])
        self.files = [file for file in self.files if file not in skipped]
        for file, problem in skipped.items():
            for row in file.rows:
                self.refuse(row, f"{file.path.name} {problem}")


def hash_content(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()[:16]


def read_content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _write_file(collection: FileCollection, file: FileChange) -> str | None:
    """Write one file, or return why not."""
    try:
        if file.old is not None and not (file.path.stat().st_mode & 0o222 and os.access(file.path, os.W_OK)):
            return "is read-only"
        if file.new is None:
            _check_unchanged(collection, file)
            file.path.unlink()
        else:
            with atomic_write(file.path) as draft:
                draft.write(file.new)
                draft.flush()
                _copy_attributes(file.path, draft.fileno())
                os.fsync(draft.fileno())  # The slow step goes first, so that little time follows the check.
                _check_unchanged(collection, file)
    except (_Changed, FileNotFoundError):
        return "has changed since it was read; run the command again"
    except OSError as error:
        return f"cannot be written: {error.strerror or error}"
    return None


def _copy_attributes(path: Path, descriptor: int) -> None:
    """Copy a file's extended attributes, which hold its access list and the desktop's own tags."""
    with suppress(OSError):
        for name in os.listxattr(path) if hasattr(os, "listxattr") else ():
            with suppress(OSError):
                os.setxattr(descriptor, name, os.getxattr(path, name))


class _Changed(Exception):
    pass


def _check_unchanged(collection: FileCollection, file: FileChange) -> None:
    if collection.place.has_changed(file.path) or read_content(file.path) != file.old:
        raise _Changed


def _finish_interrupted_runs(collection: FileCollection) -> list[RunFinished]:
    """Say which files a killed run never reached, while they still show it."""
    finished = {event.run for event in collection.events if isinstance(event, RunFinished)}
    unreached: dict[str, list[str]] = {}
    for event in collection.events:
        if isinstance(event, FileWritten) and event.run not in finished:
            path = collection.place.root / event.file
            content = read_content(path) if collection.place.has_file(path) else None
            files = unreached.setdefault(event.run, [])
            if hash_content(content) == event.before:
                files.append(event.file)
    return [RunFinished(event="done", run=run, skipped=tuple(files)) for run, files in unreached.items()]
