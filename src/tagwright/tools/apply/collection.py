"""A place together with its journal: the posts as they are now, and whose each tag is."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tagwright.core.files import lock_folder
from tagwright.core.posts import Posts
from tagwright.core.runtime import Progress
from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.errors import DataError
from tagwright.io.places.base import Place
from tagwright.io.places.files import FilePlace
from tagwright.io.places.registry import open_files
from tagwright.io.places.site import SitePlace
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import parse_address
from tagwright.io.sites.registry import open_mirror
from tagwright.storage.fingerprints import get_id, make_fingerprint
from tagwright.storage.journal import (
    Decision,
    Event,
    PostRecord,
    Removal,
    append_events,
    find_journal,
    format_now,
    read_events,
)
from tagwright.storage.post_history import (
    PostHistory,
    find_histories,
    keep_peoples_tags,
    to_keys,
)
from tagwright.storage.site_history import SiteHistory, get_key


class Collection(ABC):
    """The posts of a place at one moment. After writing to it, `reopen` it.

    Attributes:
        path: The place, as the user gave it.
        place: The posts as they were read.
        posts: The same posts.
        tags: Each post's tags, whether people or tagwright have put them there.
        journal: The path of its journal.
        events: The journal's events.
        histories: What the journals say of each post that they know, by row.
        lost_tags: The tags that each post has been seen to lose, by row. A journal may not know of that.
    """

    tags: Sequence[Sequence[str]]
    histories: dict[int, PostHistory]
    lost_tags: dict[int, list[str]]

    def __init__(self, path: Path, place: Place) -> None:
        self.path, self.place, self.posts, self.journal = path, place, place.posts, find_journal(path)
        self._journal_size = self._measure_journal()
        self.events = read_events(self.journal)

    @abstractmethod
    def reopen(self, options: ReadOptions | None = None) -> "Collection":
        """Read the place and its journal again, by default with the same options, and log nothing."""

    @abstractmethod
    def _identify(self, row: int) -> dict[str, Any]:
        """Return the fields of a `PostRecord` by which the post is recognised."""

    @abstractmethod
    def _make_journal_folder(self) -> None: ...

    def get_name(self, row: int) -> str:
        """Return what messages call a post: its id, or else its position."""
        return get_id(self.posts, row) or f"post {row + 1}"

    def get_present(self, row: int) -> frozenset[str]:
        """Return the keys of all the tags that a post has."""
        return to_keys(self.tags[row])

    def get_refused(self, row: int) -> frozenset[str]:
        """Return the keys of the tags that a person has removed from a post, or rejected for it."""
        return self._get_recorded_refusals(row) | to_keys(self._list_unrecorded_removals(row))

    def record_removals(self) -> None:
        """Add the tags that people have removed to the journal, where it does not know of that."""
        removals = {row: tags for row in self.lost_tags if (tags := self._list_unrecorded_removals(row))}
        if not removals:
            return
        records = {
            row: self.make_record(row).model_copy(update={"removed": tags}) for row, tags in removals.items()
        }
        with self.lock():
            self.append([Removal(event="removal", time=format_now(), post=each) for each in records.values()])
        for row, record in records.items():
            self.histories[row] = self._get_history(row, record).after_removal(record)

    def with_peoples_tags(self) -> Posts:
        """Return the posts to learn from: with the tags that people gave or accepted, and no others."""
        return keep_peoples_tags(self.posts, self.histories)

    def decide(self, decisions: dict[int, tuple[Sequence[str], Sequence[str]]]) -> None:
        """Save all the accepted and all the rejected tags of each of some posts, in place of earlier ones."""
        events = {
            row: Decision(
                event="decision",
                time=format_now(),
                post=self.make_record(row),
                accepted=(*accepted,),
                rejected=(*rejected,),
            )
            for row, (accepted, rejected) in decisions.items()
        }
        with self.lock():
            if self._measure_journal() != self._journal_size:  # This would replace what it has decided.
                raise DataError(f"another program has written to {self.journal}; reload the page")
            self.append(list(events.values()))
        for row, event in events.items():
            self.histories[row] = self._get_history(row, event.post).after_decision(event)

    def list_unwritten_decisions(self) -> dict[int, TagChange]:
        """Return the changes that would make the posts agree with what has been decided."""
        changes = {}
        for row, history in sorted(self.histories.items()):
            present = self.get_present(row)
            added = [tag for tag in history.accepted if tag_key(tag) not in present]
            if (removed := to_keys(history.rejected) & present) or added:
                changes[row] = TagChange(set(removed), added)
        return changes

    def make_record(self, row: int, change: TagChange | None = None) -> PostRecord:
        """Describe a post for the journal, with the change that is about to be made to it."""
        tags, change = tuple(self.tags[row]), change or TagChange()
        return PostRecord(
            **self._identify(row),
            id=get_id(self.posts, row),
            tags=tags,
            added=tuple(change.added),
            removed=tuple(tag for tag in tags if not change.keeps(tag)),
        )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Make the journal's folder, and keep other processes from writing to the place meanwhile."""
        folder = self.journal.parent
        try:
            self._make_journal_folder()
        except OSError as error:
            raise DataError(
                f"cannot make {folder}: {error.strerror}; nothing is written without it"
            ) from None
        with lock_folder(folder):
            yield

    def append(self, events: Sequence[Event]) -> None:
        try:
            append_events(self.journal, events)
        except OSError as error:
            raise DataError(f"cannot write the journal {self.journal}: {error.strerror or error}") from None
        self.events += events
        self._journal_size = self._measure_journal()

    def is_outdated(self, new_posts: bool = False) -> bool:
        """Return whether another program has changed the journal or a post. See `Place.is_outdated`."""
        return self._measure_journal() != self._journal_size or self.place.is_outdated(new_posts)

    def _get_history(self, row: int, record: PostRecord) -> PostHistory:
        return self.histories.get(row) or PostHistory(record, to_keys(self.tags[row]))

    def _get_recorded_refusals(self, row: int) -> frozenset[str]:
        return self.histories[row].refused if row in self.histories else frozenset()

    def _list_unrecorded_removals(self, row: int) -> tuple[str, ...]:
        accepted = to_keys(self.histories[row].accepted if row in self.histories else ())
        known = self._get_recorded_refusals(row) | accepted
        return tuple(tag for tag in self.lost_tags.get(row, ()) if tag_key(tag) not in known)

    def _measure_journal(self) -> int:
        return self.journal.stat().st_size if self.journal.is_file() else 0


class FileCollection(Collection):
    """A file or a folder."""

    place: FilePlace

    def __init__(self, path: Path, options: ReadOptions, quiet: bool = False) -> None:
        super().__init__(path, open_files(path, options, quiet))
        self.tags, self.histories = self.posts.tag_lists(), find_histories([path], self.posts, self.events)
        self.lost_tags = {}

    def reopen(self, options: ReadOptions | None = None) -> "FileCollection":
        new = FileCollection(self.path, options or self.place.options, quiet=True)
        old_rows = {id: row for row in range(len(self.posts)) if (id := get_id(self.posts, row))}
        for row in range(len(new.posts)):
            if (old := old_rows.get(get_id(new.posts, row))) is not None:
                undone = new.histories[row].record.removed if row in new.histories else ()
                kept = to_keys((*new.tags[row], *undone))
                earlier = (*self.tags[old], *self.lost_tags.get(old, ()))
                if lost := [tag for tag in earlier if tag_key(tag) not in kept]:
                    new.lost_tags[row] = lost
        return new

    def _identify(self, row: int) -> dict[str, Any]:
        key = self.histories[row].record.key if row in self.histories else os.urandom(6).hex()
        return {"key": key, "fingerprint": make_fingerprint(self.posts, row), "row": row}

    def _make_journal_folder(self) -> None:
        folder = self.journal.parent
        if folder.is_symlink() or self.journal.is_symlink():
            raise DataError(f"{self.journal} is behind a link, which is never followed; remove the link")
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            (folder / ".gitattributes").write_text("*.jsonl merge=union\n")  # Git keeps both sides' lines.


class SiteCollection(Collection):
    """A live site, whose own record of labels counts beside the journal."""

    place: SitePlace

    def __init__(self, path: Path, place: SitePlace) -> None:
        super().__init__(path, place)
        self.site_history = SiteHistory(place, self.events)
        self.tags, self.histories = self.site_history.tags, self.site_history.histories
        self.lost_tags = {
            row: self.site_history.list_lost_tags(entry)
            for row, entry in enumerate(place.entries)
            if entry.lost_tags
        }

    def reopen(self, options: ReadOptions | None = None) -> "SiteCollection":
        place = SitePlace(self.place.mirror, options or self.place.options, quiet=True)
        place.creates_tags = self.place.creates_tags
        return SiteCollection(self.path, place)

    def get_present(self, row: int) -> frozenset[str]:
        return to_keys(tag.name for tag in self.place.list_tags(self.place.entries[row].post))

    def get_refused(self, row: int) -> frozenset[str]:
        accepted = to_keys(self.histories[row].accepted if row in self.histories else ())
        return super().get_refused(row) | (self.site_history.find_removed(self.place.entries[row]) - accepted)

    def _identify(self, row: int) -> dict[str, Any]:
        return {"key": get_key(self.place.entries[row]), "fingerprint": ""}

    def refresh(self, row: int) -> bool:
        """Fetch one post's tags and history again, and return whether the post is still there."""
        if entry := self.place.mirror.refresh(self.place.entries[row].post):
            self.place.entries[row] = entry
            self.site_history.tags[row] = self.site_history.list_tags(entry)
            self.lost_tags[row] = self.site_history.list_lost_tags(entry)
        return entry is not None

    def _make_journal_folder(self) -> None:
        self.journal.parent.mkdir(0o700, parents=True, exist_ok=True)


def open_collection(
    path: Path,
    options: ReadOptions,
    *,
    quiet: bool = False,
    write: bool = False,
    new_tags: bool = False,
    progress: Progress | None = None,
) -> Collection:
    """Read a file, a folder or a site. With `write`, a site that has no credentials is refused first."""
    if (address := parse_address(path)) is None:
        return FileCollection(path, options, quiet)
    mirror = open_mirror(address)
    if write:
        mirror.site.client.check_can_write()
    place = SitePlace(mirror, options, quiet, progress)
    place.creates_tags = new_tags
    return SiteCollection(path, place)
