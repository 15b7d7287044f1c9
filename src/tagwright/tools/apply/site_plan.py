"""From changes of tags to requests: show them, and send them so that nothing is lost or doubled.

Each post is fetched again just before its write, and before each retry, so a person's edit is kept and a
write whose reply was lost is not repeated. The journal gets a line before the write and another after it.
"""

import logging
import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.io.inputs import quote
from tagwright.io.sites.base import SiteTag
from tagwright.io.sites.client import SiteError, SiteUnavailable
from tagwright.storage.journal import (
    PostChecked,
    PostWritten,
    RunFinished,
    RunStarted,
    format_now,
    read_events,
)
from tagwright.storage.post_history import to_keys
from tagwright.storage.site_history import get_key, match_checks
from tagwright.tools.apply.collection import SiteCollection
from tagwright.tools.apply.plan import Plan

logger = logging.getLogger(__name__)

_MAX_FAILURES = 3
"""When this many posts fail in a row, the fault is not in the posts, and the run ends."""
_POSTS_PER_TAG_LISTING = 20
"""Where a write makes any label that it names, they are listed this often, in case one has been deleted."""


@dataclass
class _Tries:
    """What the tries at one post have done so far.

    Attributes:
        state: The post's state when its change was planned.
        unchecked: The latest write, while its outcome is not known.
        has_changed: Whether a write whose reply was lost has changed the post.
    """

    run: str
    row: int
    state: str
    unchecked: PostWritten | None = None
    has_changed: bool = False


@dataclass
class SitePlan(Plan):
    """What would be sent to a site. It may be a plan that `undoes` a run."""

    collection: SiteCollection
    undoes: str = ""

    def find_unfit_tags(self, row: int, change: TagChange) -> dict[str, str]:
        unfit, place = super().find_unfit_tags(row, change), self.collection.place
        refused, scopes = self.collection.get_refused(row), dict[str, str]()
        for name in change.added:
            tag = place.find_tag(name)
            if tag_key(name) in refused and not self.undoes:
                unfit[name] = "a person has removed it"
            elif name not in unfit and tag and tag.scope and scopes.setdefault(tag.scope, name) != name:
                unfit[name] = f"it would take {quote(scopes[tag.scope])} off"
        return unfit

    def format_diff(self) -> Iterator[str]:
        for row, change in self.changes.items():
            post = self.collection.place.entries[row].post
            yield f"@@ {post.id} @@ {post.title}"
            yield from (f"-{tag}" for tag in self._name_removed(change))
            yield from (f"+{tag}" for tag in change.added)

    def write(self) -> None:
        collection, run = self.collection, os.urandom(6).hex()
        collection.place.site.client.check_can_write()
        if not (self.changes or self.undoes or collection.journal.exists()):
            return
        with collection.lock():
            self._check_interrupted_writes()
            if not (self.changes or self.undoes):
                return
            reading = collection.place.options
            collection.append(
                [RunStarted(event="run", run=run, time=format_now(), reading=reading, undoes=self.undoes)]
            )
            try:
                failed = self._write_posts(run)
            except BaseException:
                self._report_interruption(run)
                raise
            collection.append([RunFinished(event="done", run=run, skipped=tuple(failed))])
        if self.changes and not collection.site_history.writes:
            logger.info(f"Keep the journal {collection.journal}: it records which tags were added.")
        with suppress(SiteError):  # So that the next run has nothing to fetch.
            collection.place.mirror.sync()

    def _write_posts(self, run: str) -> list[str]:
        """Write each post, and return the ids of those that failed."""
        collection, failed, n_in_a_row = self.collection, list[str](), 0
        for number, row in enumerate(self._iter_rows()):
            if collection.place.site.knows_tags_by_name and number % _POSTS_PER_TAG_LISTING == 0:
                collection.place.refresh_tags()
            tries = _Tries(run, row, collection.place.entries[row].post.state)
            try:
                collection.place.site.client.retry(partial(self._write_post, tries))
                n_in_a_row = 0
            except SiteError as error:
                if tries.unchecked and not isinstance(error, SiteUnavailable):
                    with suppress(SiteError):
                        collection.refresh(row)
                        self._check_write(tries.unchecked, row)
                n_in_a_row += 1
                is_about_post = error.status in (400, 403, 404, 409, 410, 422, 500) and not (
                    isinstance(error, SiteUnavailable) and error.wait
                )
                if not is_about_post or n_in_a_row >= min(_MAX_FAILURES, len(self.changes) + len(failed)):
                    raise
                self.refuse(row, str(error))
                failed.append(collection.get_name(row))
                self.n_failed += 1
        return failed

    def _report_interruption(self, run: str) -> None:
        checks = (event for event in self.collection.events if isinstance(event, PostChecked))
        if n_posts := len({check.key for check in checks if check.run == run and not check.unchanged}):
            logger.warning(
                f"Posts changed before the run was cut short: {n_posts:,}. Run it again to finish."
            )

    def _iter_rows(self) -> Iterator[int]:
        """Yield the row of each change. For one that is refused, another comes from past the limit."""
        rows, limit = deque(self.changes), len(self.changes)
        while rows:
            yield rows.popleft()
            while self.left and len(self.changes) < limit:
                self.add({(row := next(iter(self.left))): self.left.pop(row)})
                rows += [row] * (row in self.changes)

    def _write_post(self, tries: _Tries) -> None:
        """Make one try at a post, after finding out what the try before it has done."""
        collection, place, row = self.collection, self.collection.place, tries.row
        self._create_tags(self.changes[row])
        is_there = collection.refresh(row)
        if tries.unchecked:
            tries.has_changed |= self._check_write(tries.unchecked, row)
            tries.unchecked = None
        post, change = place.entries[row].post, self.changes[row]
        present = {tag_key(tag.name): tag for tag in place.list_tags(post)}
        added = [name for name in change.added if tag_key(name) not in present]
        unfit = self.find_unfit_tags(row, replace(change, added=added))
        added_tags = [tag for name in added if name not in unfit and (tag := place.find_tag(name))]
        removed_tags = [tag for key, tag in present.items() if key in change.removed]
        if not is_there:
            problem = "it has been deleted or moved"
        elif post.state != tries.state and not self.undoes:
            problem = f"it is {post.state} now"
        elif (added_tags or removed_tags) and (problem := place.site.check_write(post)):
            if self.undoes:  # As a skipped post, it lets another account take the run back.
                raise SiteError(problem, 403)
            self.n_failed += 1
        else:
            problem = "; ".join(f"{quote(tag)} is left out, since {why}" for tag, why in unfit.items())
        if not problem and (added_tags or removed_tags):
            problem = self._send(tries, added_tags, removed_tags)
        elif not (problem or tries.has_changed):
            problem = "someone else has just made the same change"
        if problem:
            self.refuse(row, problem)

    def _send(self, tries: _Tries, added: list[SiteTag], removed: list[SiteTag]) -> str:
        """Record a write, send it and record its outcome. Return the problem, if there is one."""
        collection, place, row = self.collection, self.collection.place, tries.row
        entry = place.entries[row]
        change = replace(self.changes[row], added=[tag.name for tag in added])
        tries.unchecked = write = PostWritten(
            event="post",
            run=tries.run,
            time=max(place.site.client.server_time, entry.post.updated),
            post=collection.make_record(row, change),
            tag_ids={tag.name: tag.id for tag in (*place.list_tags(entry.post), *added)},
            last_event=max((event.id for event in entry.events), default=0),
        )
        collection.append([write])
        try:
            ids = place.site.write_tags(entry.post, added, removed)
        except SiteError as error:
            if 400 <= error.status < 500 and not removed:  # It was one request, and that was refused.
                self._record_outcome(write, write.post.added)
                tries.unchecked = None
            raise
        unchanged = (
            *(tag for tag in write.post.added if write.tag_ids[tag] not in ids),
            *(tag for tag in write.post.removed if write.tag_ids[tag] in ids),
        )
        self._record_outcome(write, unchanged)
        return "the site has not kept the change; check that the account may edit tags" * bool(unchanged)

    def _create_tags(self, change: TagChange) -> None:
        place = self.collection.place
        if not place.creates_tags or all(map(place.find_tag, change.added)):
            return
        place.refresh_tags()  # An earlier try may have made them.
        for name in change.added:
            if not place.find_tag(name):
                place.site.create_tag(name)
        place.refresh_tags()

    def _check_interrupted_writes(self) -> None:
        """Find out how the writes of a killed run ended, while their posts still show it."""
        events = read_events(self.collection.journal)  # Another process may have added to it.
        rows = {get_key(entry): row for row, entry in enumerate(self.collection.place.entries)}
        for index, check in match_checks(events).items():
            if not check and isinstance(write := events[index], PostWritten) and write.post.key in rows:
                self.collection.refresh(row := rows[write.post.key])
                self._check_write(write, row)

    def _check_write(self, write: PostWritten, row: int) -> bool:
        """Record the outcome of a write that had no reply, and return whether it has changed the post."""
        unchanged = self.collection.site_history.find_unchanged(write, self.collection.place.entries[row])
        self._record_outcome(write, unchanged)
        return len(unchanged) < len(write.post.added) + len(write.post.removed)

    def _record_outcome(self, write: PostWritten, unchanged: tuple[str, ...]) -> None:
        check = PostChecked(event="checked", run=write.run, key=write.post.key, unchanged=unchanged)
        self.collection.append([check])

    def _name_removed(self, change: TagChange) -> list[str]:
        return [
            tag.name if (tag := self.collection.place.find_tag(key)) else key
            for key in sorted(change.removed)
        ]


def plan_undo(collection: SiteCollection) -> SitePlan | None:
    """Return the plan that takes back the latest run that no undo has taken back in full, if there is one."""
    history, events = collection.site_history, collection.events
    whole = {event.run for event in events if isinstance(event, RunFinished) and not event.skipped}
    runs = [event for event in events if isinstance(event, RunStarted)]
    undone = {run.undoes for run in runs if run.run in whole}
    written = {write.run for writes in history.writes.values() for write in writes}
    candidates = [run.run for run in runs if not run.undoes and run.run in written - undone]
    if not candidates:
        return None
    plan, changes = SitePlan(collection, undoes=candidates[-1]), defaultdict[int, TagChange](TagChange)
    for row, entry in enumerate(collection.place.entries):
        for write in (each for each in history.writes.get(get_key(entry), ()) if each.run == plan.undoes):
            # A label that a person has touched since is theirs.
            last_events, present = history.find_last_events(entry), to_keys(collection.tags[row])
            touched = {key for key, event in last_events.items() if event.id > write.last_event}
            added = [tag for tag in write.record.removed if tag_key(tag) not in present | touched]
            if (removed := (to_keys(write.record.added) & present) - touched) or added:
                changes[row].removed |= removed
                changes[row].added += added
    plan.add(changes)
    keys = set(map(get_key, collection.place.entries))
    sent = (event.post for event in events if isinstance(event, PostWritten) and event.run == plan.undoes)
    if gone := dict.fromkeys(post.id for post in sent if post.key not in keys):
        logger.warning(f"These posts are deleted or no longer public, and keep their tags: {', '.join(gone)}")
    return plan
