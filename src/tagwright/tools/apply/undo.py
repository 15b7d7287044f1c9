"""Taking back the last run that wrote to a place."""

import logging
from dataclasses import replace
from pathlib import Path

from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.errors import DataError
from tagwright.io.places.files import FileChange
from tagwright.io.places.patches import revert
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import name_place, parse_address
from tagwright.storage.fingerprints import make_fingerprint
from tagwright.storage.journal import (
    Event,
    FileWritten,
    RunFinished,
    RunStarted,
    find_journal,
    find_related_journals,
    read_events,
)
from tagwright.storage.post_history import to_keys
from tagwright.tools.apply.collection import FileCollection, SiteCollection, open_collection
from tagwright.tools.apply.file_plan import FilePlan, hash_content, read_content
from tagwright.tools.apply.plan import Plan
from tagwright.tools.apply.site_plan import plan_undo

logger = logging.getLogger(__name__)


def undo(place: Path) -> Plan:
    """Take back the latest run that has not been taken back, and return what was written for that.

    A file that is as the run left it gets its old bytes again, even under a new name. From any other, only
    the run's tags are removed, and likewise from a site's posts. If some cannot be, the next undo tries the
    same run again.
    """
    return _undo_on_site(place) if parse_address(place) else _undo_in_files(place)


def _undo_on_site(place: Path) -> Plan:
    if (journal := find_journal(place)).exists():
        collection = open_collection(place, ReadOptions(skip_bad_rows=True), quiet=True, write=True)
        if isinstance(collection, SiteCollection) and (plan := plan_undo(collection)):
            plan.write()
            return plan
    raise DataError(f"there is no run to undo in {name_place(place)}, by the journal {journal}")


def _undo_in_files(place: Path) -> Plan:
    if not (last := _find_last_run(read_events(find_journal(place)))):
        others = [path.parent.parent for path in find_related_journals(place)]
        hint = f"; a journal is in {others[0]}, so name the place that was written to" if others else ""
        raise DataError(f"there is no run to undo in {place}{hint}")
    started, written = last
    collection = FileCollection(place, replace(started.reading, skip_bad_rows=True), quiet=True)
    rows = {history.record.key: row for row, history in collection.histories.items()}
    tags = collection.posts.tag_lists()
    restored: list[FileChange] = []
    exact: dict[int, TagChange] = {}
    by_tags: dict[int, TagChange] = {}
    for event in written:
        changes = {}
        for post in (post for post in event.posts if post.key in rows):
            present = to_keys(tags[rows[post.key]])
            added = [tag for tag in post.removed if tag_key(tag) not in present]
            if (removed := to_keys(post.added) & present) or added:
                changes[rows[post.key]] = TagChange(set(removed), added)
        paths = [
            collection.place.root / event.file,
            *(collection.place.files[row] for row in list(changes)[:1]),
        ]
        if file := next(
            filter(None, (_restore(collection, path, event, tuple(changes)) for path in paths)), None
        ):
            restored.append(file)
        (exact if file else by_tags).update(changes)
    rewritten = {row for row in by_tags if _has_new_content(collection, row)}
    plan = FilePlan(collection)
    plan.add({row: change for row, change in by_tags.items() if row not in rewritten})
    plan.files += restored
    plan.changes |= exact
    # A post that is missing may only be unreadable for now.
    has_bad_rows = bool(collection.place.report.skipped) and not started.reading.skip_bad_rows
    restored_paths = {file.path for file in restored}
    unreached = [
        event.file
        for event in written
        if any(rows[post.key] in plan.problems if post.key in rows else has_bad_rows for post in event.posts)
        and collection.place.root / event.file not in restored_paths
    ]
    plan.problems |= dict.fromkeys(
        rewritten, "it is a different post now, so its tags may be yours, and stay"
    )
    plan.write(started.run, unreached)
    if unreached:
        logger.warning(f"Not all was taken back from {unreached[0]}; correct it, and undo again.")
    return plan


def _has_new_content(collection: FileCollection, row: int) -> bool:
    """Return whether a post shares nothing but its id with the one that the journal knows."""
    old, new = collection.histories[row].record.fingerprint, make_fingerprint(collection.posts, row)
    return old != new and set(old.split()).isdisjoint(new.split())


def _find_last_run(events: list[Event]) -> tuple[RunStarted, list[FileWritten]] | None:
    """Return the latest run that wrote files and that no undo has taken back in full, with those files."""
    skipped = {event.run: event.skipped for event in events if isinstance(event, RunFinished)}
    started = [event for event in events if isinstance(event, RunStarted)]
    undone = {event.undoes for event in started if skipped.get(event.run) == ()}
    for run in (event for event in reversed(started) if not event.undoes and event.run not in undone):
        files = (event for event in events if isinstance(event, FileWritten) and event.run == run.run)
        unwritten = set(skipped.get(run.run, ()))
        if written := [event for event in files if event.file not in unwritten]:
            return run, written
    return None


def _restore(
    collection: FileCollection, path: Path, event: FileWritten, rows: tuple[int, ...]
) -> FileChange | None:
    """Return the change back to a file's old bytes, if it still has those that the run wrote."""
    # A journal may come from someone else, so it reaches only the place's own files.
    if not collection.place.has_file(path) or hash_content(content := read_content(path)) != event.after:
        return None
    patch = [(start, length, old.encode("latin-1", "replace")) for start, length, old in event.patch]
    old = revert(content or b"", patch) if event.before else None
    return FileChange(path, content, old, rows) if hash_content(old) == event.before else None
