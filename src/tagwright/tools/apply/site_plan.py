"""From changes of tags to requests: show them, and send them so that nothing is lost or doubled.

Each post is fetched again just before its write, and before each retry, so a person's edit is kept and a
write whose reply was lost is not repeated. The journal gets a line before the write and another after it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.io.inputs import quote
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
from tagwright.storage.site_history import get_key
from tagwright.tools.apply.collection import SiteCollection
from tagwright.tools.apply.plan import Plan

_MAX_FAILURES = 3
"""When this many posts fail in a row, the fault is not in the posts, and the run ends."""
_POSTS_PER_TAG_LISTING = 20
"""Where a write makes any label that it names, they are listed this often, in case one has been deleted."""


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
            failed = self._write_posts(run)
            collection.append([RunFinished(event="done", run=run, skipped=tuple(failed))])
        with suppress(SiteError):  # So that the next run has nothing to fetch.
            collection.place.mirror.sync()

    def _write_posts(self, run: str) -> list[str]:
        """Write each post, and return the ids of those that failed."""
        collection, failed, n_in_a_row = self.collection, list[str](), 0
        for number, row in enumerate(list(self.changes)):
            if collection.place.site.knows_tags_by_name and number % _POSTS_PER_TAG_LISTING == 0:
                collection.place.refresh_tags()
            sent: list[PostWritten] = []
            state = collection.place.entries[row].post.state
            try:
                collection.place.site.client.retry(partial(self._write_post, run, row, state, sent))
                n_in_a_row = 0
            except SiteError as error:
                if sent and not isinstance(error, SiteUnavailable):
                    with suppress(SiteError):
                        self._check_write(sent[0], row)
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

    def _write_post(self, run: str, row: int, state: str, sent: list[PostWritten]) -> None:
        """Make one try at a post. `sent` gets the journal's line for it, and keeps that for later tries."""
        collection, place = self.collection, self.collection.place
        self._create_tags(self.changes[row])
        is_there = collection.refresh(row)
        post, change = place.entries[row].post, self.changes[row]
        present = {tag_key(tag.name): tag for tag in place.list_tags(post)}
        added = [name for name in change.added if tag_key(name) not in present]
        unfit = self.find_unfit_tags(row, replace(change, added=added))
        added_tags = [tag for name in added if name not in unfit and (tag := place.find_tag(name))]
        removed_tags = [tag for key, tag in present.items() if key in change.removed]
        if not is_there:
            problem = "it has been deleted or moved"
        elif post.state != state and not self.undoes:
            problem = f"it is {post.state} now"
        elif (added_tags or removed_tags) and (problem := place.site.check_write(post)):
            if self.undoes:  # As a failure, it lets another account take the run back.
                raise SiteError(problem, 403)
        else:
            problem = "; ".join(f"{quote(tag)} is left out, since {why}" for tag, why in unfit.items())
        ids = {tag.id for tag in post.tags}
        if not problem and (added_tags or removed_tags):
            if not sent:
                record = collection.make_record(row, replace(change, added=[tag.name for tag in added_tags]))
                tags = [*present.values(), *added_tags]
                last_event = max((event.id for event in place.entries[row].events), default=0)
                sent.append(
                    PostWritten(
                        event="post",
                        run=run,
                        post=record,
                        tag_ids={tag.name: tag.id for tag in tags},
                        last_event=last_event,
                    )
                )
                collection.append(sent)
            ids = place.site.write_tags(post, added_tags, removed_tags)
        if sent and self._record_outcome(sent[0], ids) and not problem:
            problem = "the site has not kept the change; check that the account may edit tags"
        if problem or not sent:
            self.refuse(row, problem or "someone else has just made the same change")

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
        checked = {(event.run, event.key) for event in events if isinstance(event, PostChecked)}
        rows = {get_key(entry): row for row, entry in enumerate(self.collection.place.entries)}
        for event in events:
            if (
                isinstance(event, PostWritten)
                and (event.run, key := event.post.key) not in checked
                and key in rows
            ):
                self._check_write(event, rows[key])

    def _check_write(self, sent: PostWritten, row: int) -> None:
        self.collection.refresh(row)
        self._record_outcome(sent, {tag.id for tag in self.collection.place.entries[row].post.tags})

    def _record_outcome(self, sent: PostWritten, tag_ids: set[int]) -> tuple[str, ...]:
        """Record and return the tags whose change has not been made, given those that the post has now."""
        unchanged = (
            *(tag for tag in sent.post.added if sent.tag_ids[tag] not in tag_ids),
            *(tag for tag in sent.post.removed if sent.tag_ids[tag] in tag_ids),
        )
        self.collection.append(
            [PostChecked(event="checked", run=sent.run, key=sent.post.key, unchanged=unchanged)]
        )
        return unchanged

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
    plan, changes = SitePlan(collection, undoes=candidates[-1]), {}
    for row, entry in enumerate(collection.place.entries):
        for write in (each for each in history.writes.get(get_key(entry), ()) if each.run == plan.undoes):
            # A label that a person has touched since is theirs.
            last_events, present = history.find_last_events(entry), to_keys(collection.tags[row])
            touched = {key for key, event in last_events.items() if event.id > write.last_event}
            added = [tag for tag in write.record.removed if tag_key(tag) not in present | touched]
            if (removed := (to_keys(write.record.added) & present) - touched) or added:
                changes[row] = TagChange(set(removed), added)
    plan.add(changes)
    return plan
