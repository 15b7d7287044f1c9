"""Whose each tag of a site's post is, by the journal and by the site's own label events."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tagwright.core.vocabulary import tag_key
from tagwright.io.places.site import SitePlace
from tagwright.io.sites.base import LabelEvent
from tagwright.io.sites.labels import is_by_bot
from tagwright.io.sites.mirror import Entry
from tagwright.storage.journal import Decision, Event, PostChecked, PostRecord, PostWritten, RunStarted
from tagwright.storage.post_history import PostHistory, Step, replay, to_keys


class Write(NamedTuple):
    """One change to one post, under its tags' present names. Until it `is_checked`, it may not be made."""

    run: str
    record: PostRecord
    last_event: int
    is_checked: bool


class SiteHistory:
    """A site's posts together with the events of its journal.

    Attributes:
        writes: The changes that were sent for each post, in order, by the post's key.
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

    def _list_steps(self, events: Sequence[Event]) -> Iterator[Step]:
        """Yield the steps in order, and collect the `writes`."""
        runs = {event.run: event for event in events if isinstance(event, RunStarted)}
        checks = {(event.run, event.key): event for event in events if isinstance(event, PostChecked)}
        for event in events:
            if isinstance(event, Decision):
                yield Step("", event.post, partial(PostHistory.after_decision, decision=event))
            elif isinstance(event, PostWritten):
                check = checks.get((event.run, event.post.key))
                record = self._update_record(event, check.unchanged if check else ())
                if record.added or record.removed:
                    self.writes[record.key].append(Write(event.run, record, event.last_event, bool(check)))
                    run = runs.get(event.run)
                    advance = partial(
                        PostHistory.after_write, record=record, run=run, is_finished=bool(check)
                    )
                    yield Step("", record, advance)

    def _update_record(self, event: PostWritten, unchanged: Sequence[str]) -> PostRecord:
        """Return a record with its tags' present names, and with only the changes that were made."""
        listed, post = self._place.mirror.tags, event.post
        names = {name: listed[id].name for name, id in event.tag_ids.items() if id in listed}
        fields = {
            "tags": post.tags,
            "added": [tag for tag in post.added if tag not in unchanged],
            "removed": [tag for tag in post.removed if tag not in unchanged],
        }
        return post.model_copy(
            update={field: tuple(names.get(tag, tag) for tag in tags) for field, tags in fields.items()}
        )


def get_key(entry: Entry) -> str:
    """Return a post's name in the journal."""
    return str(entry.post.key)
