"""Whose each tag of a site's post is, by the journal and by the site's own label events."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tagwright.core.vocabulary import tag_key
from tagwright.io.places.site import SitePlace
from tagwright.io.sites.base import LabelEvent, SiteTag
from tagwright.io.sites.labels import is_by_bot
from tagwright.io.sites.mirror import Entry
from tagwright.storage.journal import (
    Decision,
    Event,
    PostChecked,
    PostRecord,
    PostWritten,
    Removal,
    RunStarted,
)
from tagwright.storage.post_history import PostHistory, Step, replay, to_keys

_MAX_WRITE_SECONDS = 60
"""A label event that comes later than this after a write was sent is someone else's."""


class Write(NamedTuple):
    """One change that was made to one post, under its tags' present names."""

    run: str
    record: PostRecord
    last_event: int


class SiteHistory:
    """A site's posts together with the events of its journal.

    Attributes:
        writes: The changes that were made to each post, in order, by the post's key.
        tags: Each post's tags, without workflow labels and other bots' labels.
        histories: The state of each post that the journal knows, by its row.
    """

    def __init__(self, place: SitePlace, events: Sequence[Event]) -> None:
        self._place = place
        self.writes: dict[str, list[Write]] = defaultdict(list)
        steps: dict[str, list[Step]] = defaultdict(list)
        for step in self._list_steps(events):
            steps[step.record.key].append(step)
        self.tags = list(map(self.list_tags, place.entries))
        self.histories = {
            row: replay(steps[get_key(entry)]).observe(self.tags[row])
            for row, entry in enumerate(place.entries)
            if get_key(entry) in steps
        }

    def list_tags(self, entry: Entry) -> tuple[str, ...]:
        """Return a post's tags from people and from tagwright, even where that has a bot's account."""
        own = (tag for write in self.writes.get(get_key(entry), ()) for tag in write.record.added)
        keys = to_keys((*self._place.list_peoples_tags(entry), *own))
        return tuple(tag.name for tag in self._place.list_tags(entry.post) if tag_key(tag.name) in keys)

    def find_last_events(self, entry: Entry) -> dict[str, LabelEvent]:
        """Return the last thing that a person has done with each label of a post, by the label's key."""
        events = sorted((event for event in entry.events if not is_by_bot(event)), key=lambda each: each.id)
        # Under a person's account, only the journal tells tagwright's own events from theirs.
        for write in self.writes.get(get_key(entry), ()):
            for is_added, tags in ((True, write.record.added), (False, write.record.removed)):
                for key in to_keys(tags):
                    later = (
                        each
                        for each in entry.events
                        if each.id > write.last_event and tag_key(each.tag) == key
                    )
                    first = min(later, key=lambda each: each.id, default=None)
                    if first in events and first.is_added == is_added:
                        events.remove(first)
        return {tag_key(event.tag): event for event in events}

    def find_removed(self, entry: Entry) -> frozenset[str]:
        """Return the keys of the labels that a person has taken off a post, and has not put back."""
        removals = (event for event in self.find_last_events(entry).values() if not event.is_added)
        return frozenset(key for event in removals for key in self._place.find_present_keys(event))

    def list_lost_tags(self, entry: Entry) -> list[str]:
        """Return the tags that the mirror has seen a post lose, without those that tagwright has written."""
        records = [write.record for write in self.writes.get(get_key(entry), ())]
        own = to_keys(tag for record in records for tag in (*record.added, *record.removed))
        names = (tag.name for id in entry.lost_tags if (tag := self._place.mirror.tags.get(id)))
        return [name for name in names if tag_key(name) not in own]

    def find_unchanged(self, write: PostWritten, entry: Entry) -> tuple[str, ...]:
        """Return the tags whose change a write has not made, where no reply says so."""
        present = {tag.id: tag for tag in self._place.list_tags(entry.post)}
        later = sorted(
            (each for each in entry.events if each.id > write.last_event), key=lambda each: each.id
        )

        def is_made(tag: str) -> bool:
            id, is_added = write.tag_ids[tag], tag in write.post.added
            keys = to_keys([tag, self._place.mirror.tags.get(id, SiteTag(id=id)).name])
            if first := next((each for each in later if tag_key(each.tag) in keys), None):
                return first.is_added == is_added and first.time <= write.time + _MAX_WRITE_SECONDS
            # With no history, a later edit may have been a person's taking the change back.
            is_edited = not self._place.site.has_history and entry.post.updated > write.time
            return (id in present) == is_added or is_edited

        return tuple(tag for tag in (*write.post.added, *write.post.removed) if not is_made(tag))

    def _list_steps(self, events: Sequence[Event]) -> Iterator[Step]:
        """Yield the steps in order, and collect the `writes`."""
        runs = {event.run: event for event in events if isinstance(event, RunStarted)}
        entries, checks = {get_key(entry): entry for entry in self._place.entries}, match_checks(events)
        for index, event in enumerate(events):
            if isinstance(event, Decision):
                yield Step("", event.post, partial(PostHistory.after_decision, decision=event))
            elif isinstance(event, Removal):
                yield Step("", event.post, partial(PostHistory.after_removal, record=event.post))
            elif isinstance(event, PostWritten) and (entry := entries.get(event.post.key)):
                check = checks[index]
                record = self._update_record(
                    event, check.unchanged if check else self.find_unchanged(event, entry)
                )
                deleted = to_keys(
                    tag for tag, id in event.tag_ids.items() if id not in self._place.mirror.tags
                )
                if record.added or record.removed:
                    self.writes[record.key].append(Write(event.run, record, event.last_event))
                    yield Step("", record, partial(_after_write, record, runs.get(event.run), deleted))

    def _update_record(self, event: PostWritten, unchanged: Sequence[str]) -> PostRecord:
        """Return a record with its tags' present names, and with only the changes that were made."""
        listed, post = self._place.mirror.tags, event.post
        names = {name: listed[id].name for name, id in event.tag_ids.items() if id in listed}
        fields = {
            "tags": [tag for tag in post.tags if tag in names or tag not in event.tag_ids],
            "added": [tag for tag in post.added if tag not in unchanged],
            "removed": [tag for tag in post.removed if tag not in unchanged],
        }
        return post.model_copy(
            update={field: tuple(names.get(tag, tag) for tag in tags) for field, tags in fields.items()}
        )


def _after_write(
    record: PostRecord, run: RunStarted | None, deleted: frozenset[str], history: PostHistory
) -> PostHistory:
    """A tag that the site has `deleted` counts as removed, but not as an edit that confirms the others."""
    history = history.after_write(record, run, is_finished=True)
    return replace(history, tags=history.tags - deleted, removed=history.removed | (history.tags & deleted))


def match_checks(events: Sequence[Event]) -> dict[int, PostChecked | None]:
    """Return the check of each write, by the write's index among the events."""
    checks: dict[int, PostChecked | None] = {}
    latest = {}
    for index, event in enumerate(events):
        if isinstance(event, PostWritten):
            checks[index], latest[event.run, event.post.key] = None, index
        elif isinstance(event, PostChecked) and (event.run, event.key) in latest:
            checks[latest[event.run, event.key]] = event
    return checks


def get_key(entry: Entry) -> str:
    """Return a post's name in the journal."""
    return str(entry.post.key)
