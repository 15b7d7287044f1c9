"""The journal of a place: what `apply` has written there, and what a person has decided in `review`.

It is a JSON Lines file, which is only ever added to. It lies under `.tagwright/` or, for a site, in the
user's state folder. The first line gives its version, and each other line is one `Event`. The line for a
change is on disk before the change is made.
"""

import json
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from tagwright.errors import DataError
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import parse_address

FOLDER_NAME = ".tagwright"

_HEADER = {"format": "tagwright journal", "version": 1}
_SUFFIX = "journal.jsonl"


class PostRecord(BaseModel, frozen=True):
    """A post as it was when something was done to it.

    Attributes:
        key: Its name in this journal, which stays when its id changes.
        id: Its id.
        row: Its position among the posts, which tells apart those that are alike and have no id.
        fingerprint: What it is recognised by under another id.
        tags: Its tags before.
        added: The tags that were written.
        removed: The tags that were taken off.
    """

    key: str
    id: str
    fingerprint: str
    row: int | None = None
    tags: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class RunStarted(BaseModel, frozen=True):
    """The start of a run, with the options that it read by. It may be one that `undoes` another."""

    event: Literal["run"]
    run: str
    time: str
    reading: ReadOptions = ReadOptions()
    undoes: str = ""


class FileWritten(BaseModel, frozen=True):
    """A file that a run is about to write.

    Attributes:
        file: Its path within the place.
        before: The hash of its old contents, or "" if there was no file.
        after: Likewise for the new ones.
        patch: The spans of the new contents that differ, each with its old bytes as Latin-1.
    """

    event: Literal["file"]
    run: str
    file: str
    before: str
    after: str
    patch: list[tuple[int, int, str]]
    posts: list[PostRecord]


class PostWritten(BaseModel, frozen=True):
    """A change that a run is about to send to a site. Each try has a line of its own.

    Attributes:
        time: When it is sent, in seconds since 1970 by the site's clock.
        tag_ids: The site's id for each tag of the record, by which it is known after being renamed.
        last_event: The id of the post's latest label event, after which come those of this change.
    """

    event: Literal["post"]
    run: str
    time: float
    post: PostRecord
    tag_ids: dict[str, int] = {}
    last_event: int = 0


class PostChecked(BaseModel, frozen=True):
    """How a post's latest `PostWritten` has turned out, with the tags whose change the site has not made."""

    event: Literal["checked"]
    run: str
    key: str
    unchanged: tuple[str, ...] = ()


class RunFinished(BaseModel, frozen=True):
    """The end of a run, with the files or a site's posts that it did not write after all."""

    event: Literal["done"]
    run: str
    skipped: tuple[str, ...] = ()


class Decision(BaseModel, frozen=True):
    """All that a person has said of a post's tags. It replaces any earlier decision on the post."""

    event: Literal["decision"]
    time: str = ""
    post: PostRecord
    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()


class Removal(BaseModel, frozen=True):
    """A post from which a person has `removed` tags that people gave it. Its record has those that remain."""

    event: Literal["removal"]
    time: str
    post: PostRecord


Event = RunStarted | FileWritten | PostWritten | PostChecked | RunFinished | Decision | Removal
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])


def format_now() -> str:
    """Return the time for an event, finely enough to put two journals' events in order."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def find_journal(place: Path) -> Path:
    """Return the path of a place's journal, which need not exist."""
    if address := parse_address(place):
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        return Path(state, "tagwright", "sites", address.slug, _SUFFIX)
    place = place.resolve()
    return (
        place / FOLDER_NAME / _SUFFIX
        if place.is_dir()
        else place.parent / FOLDER_NAME / f"{place.name}.{_SUFFIX}"
    )


def find_related_journals(place: Path) -> list[Path]:
    """Return the journals of the folders above a place, and of the places inside it.

    For a file they include those of files beside it that are gone, since it may be one of them, renamed.
    """
    place = place.resolve()
    journals = [folder / FOLDER_NAME / _SUFFIX for folder in place.parents]
    for path in sorted(place.parent.glob(f"{FOLDER_NAME}/*.{_SUFFIX}")) if place.is_file() else ():
        if not (place.parent / path.name.removesuffix(f".{_SUFFIX}")).exists():
            journals.append(path)
    for folder, subfolders, _ in os.walk(place):
        if FOLDER_NAME in subfolders:
            journals += sorted(Path(folder, FOLDER_NAME).glob(f"*{_SUFFIX}"))
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "node_modules"]
    return [path for path in journals if os.path.isfile(path) and path != find_journal(place)]  # noqa: PTH113


def read_events(path: Path) -> list[Event]:
    """Return a journal's events. There are none if it does not exist."""
    try:
        return list(_parse(path, path.read_bytes())) if path.exists() else []
    except OSError as error:
        raise DataError(f"cannot read the journal {path}: {error.strerror}; check its permissions") from None


def append_events(path: Path, events: Iterable[Event]) -> None:
    """Add events to a journal, and return once they are on disk. The caller holds the lock of its folder."""
    lines = [json.dumps(event.model_dump(exclude_defaults=True), ensure_ascii=False) for event in events]
    with path.open("a+b") as file:
        if size := file.tell():
            file.seek(size - 1)
        if size and file.read(1) != b"\n":
            file.seek(0)
            last = file.read().rpartition(b"\n")[2]
            if _is_whole(last):
                lines.insert(0, "")
            else:
                size = file.truncate(size - len(last))
        if not size:
            lines.insert(0, json.dumps(_HEADER))
        file.write("".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))
        file.flush()
        os.fsync(file.fileno())


def _parse(path: Path, content: bytes) -> Iterator[Event]:
    lines = content.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    if not _is_whole(lines[-1]):  # A crash cut it short, and so no file was written after it.
        lines.pop()
    for number, line in enumerate(lines, 1):
        try:
            if not line.strip():
                continue
            fields = json.loads(line)
            if not isinstance(fields, dict) or "format" not in fields:
                yield _EVENT.validate_python(fields)
            elif fields != _HEADER:
                raise DataError(f"{path} is not a journal of version {_HEADER['version']}; upgrade tagwright")
        except DataError:
            raise
        except (ValueError, RecursionError):
            remedy = "restore the file or, after a merge, keep both sides' lines and delete the markers"
            raise DataError(f"{path}, line {number}: is not a line of a journal; {remedy}") from None


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
