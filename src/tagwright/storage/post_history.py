"""What a journal says of each post now: which tags are tagwright's own, and which a person has refused."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tagwright.core.posts import KEYWORD_PATHS, Posts
from tagwright.core.vocabulary import tag_key
from tagwright.errors import DataError
from tagwright.storage.fingerprints import KnownPost, match_posts
from tagwright.storage.journal import (
    Decision,
    Event,
    FileWritten,
    PostRecord,
    Removal,
    RunFinished,
    RunStarted,
    find_journal,
    find_related_journals,
    read_events,
)

logger = logging.getLogger(__name__)


@dataclass
class PostHistory:
    """One post's state. Its sets hold tag keys.

    Attributes:
        record: The latest record of it.
        tags: Its tags as they were last seen or left.
        written: The tags that tagwright wrote, if no person has edited the post's tags since.
        removed: The tags that a person has taken off it.
        accepted: The tags that a person has accepted in a review, as they are spelt.
        rejected: Those that they have rejected there.
        added: The spelling and the time of each tag that `apply` has added, unless it was undone.
        if_unwritten: Its state before a run that never finished, and may not have reached it.
    """

    record: PostRecord
    tags: frozenset[str]
    written: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    added: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    if_unwritten: "PostHistory | None" = field(default=None, repr=False)

    @property
    def unconfirmed(self) -> frozenset[str]:
        return self.written - to_keys(self.accepted)

    @property
    def refused(self) -> frozenset[str]:
        """The tags that must never be added to it."""
        return self.removed | to_keys(self.rejected)

    def observe(self, tags: Iterable[str]) -> "PostHistory":
        """Return the state once the post is seen with these tags. Any difference is a person's edit."""
        now = to_keys(tags)
        if self.if_unwritten and now == self.if_unwritten.tags:
            return self.if_unwritten
        if now == self.tags:
            return self
        return PostHistory(
            self.record,
            now,
            removed=(self.removed | self.tags) - now,
            accepted=tuple(tag for tag in self.accepted if tag_key(tag) not in self.tags - now),
            rejected=tuple(tag for tag in self.rejected if tag_key(tag) not in now - self.tags),
            added=self.added,
        )

    def after_decision(self, decision: Decision) -> "PostHistory":
        removed = self.removed - to_keys(decision.accepted)
        return replace(
            self,
            record=decision.post,
            removed=removed,
            accepted=decision.accepted,
            rejected=decision.rejected,
        )

    def after_removal(self, record: PostRecord) -> "PostHistory":
        return replace(self, record=record, removed=self.removed | to_keys(record.removed))

    def after_write(self, record: PostRecord, run: RunStarted | None, is_finished: bool) -> "PostHistory":
        added, removed = to_keys(record.added), to_keys(record.removed)
        if run and run.undoes:
            written = self.written - removed
            own = {key: each for key, each in self.added.items() if key not in removed}
        else:
            written, accepted = (self.written - removed) | added, to_keys(self.accepted)
            new = {tag_key(tag): (tag, run.time if run else "") for tag in record.added}
            own = {**self.added, **{key: each for key, each in new.items() if key not in accepted}}
        return replace(
            self,
            record=record,
            tags=(self.tags - removed) | added,
            written=written,
            added=own,
            if_unwritten=None if is_finished else self,
        )


def to_keys(tags: Iterable[str]) -> frozenset[str]:
    return frozenset(map(tag_key, tags))


class Step(NamedTuple):
    """One thing that a journal says was done to a post."""

    time: str
    record: PostRecord
    advance: Callable[[PostHistory], PostHistory]


def find_histories(
    places: Sequence[Path], posts: Posts, events: Sequence[Event] | None = None
) -> dict[int, PostHistory]:
    """Return the state of each post that a journal knows, by its row.

    The journals above and inside the places count too. All are replayed together, so that one's run is not
    taken for a person's edit by another.

    Args:
        places: The files and folders that the posts were read from.
        posts: The posts.
        events: Those of a single place's own journal, if they have been read already.
    """
    own = list(map(find_journal, places))
    related = (path for place in places for path in find_related_journals(place) if path not in own)
    steps: dict[int, list[Step]] = defaultdict(list)
    records: dict[int, PostRecord] = {}
    for path in dict.fromkeys([*related, *own]):
        try:
            read = events if events is not None and path in own else read_events(path)
        except DataError as error:
            if path in own:
                raise
            logger.warning(f"Going on without a journal: {error}")  # It may well be about other posts.
            continue
        by_post = _list_steps(read)
        known = [
            KnownPost(each.record.id, each.record.fingerprint, each.tags, each.record.row)
            for each in map(replay, by_post)
        ]
        # The ids in another place's journal start from another folder.
        for row, index in match_posts(known, posts, own == [path]).items() if known else ():
            steps[row] += by_post[index]
            records[row] = by_post[index][-1].record
    tags = posts.tag_lists()
    return {
        row: replace(replay(steps[row]).observe(tags[row]), record=record) for row, record in records.items()
    }


def _list_steps(events: Sequence[Event]) -> list[list[Step]]:
    """Return each post's steps in order, starting with the post that was touched last."""
    skipped = {event.run: set(event.skipped) for event in events if isinstance(event, RunFinished)}
    runs = {event.run: event for event in events if isinstance(event, RunStarted)}
    by_key: dict[str, list[Step]] = {}

    def add(time: str, record: PostRecord, advance: Callable[[PostHistory], PostHistory]) -> None:
        steps = by_key[record.key] = by_key.pop(record.key, [])
        # The order of a journal's lines holds, whatever the clocks said.
        steps.append(Step(max(time, steps[-1].time) if steps else time, record, advance))

    for event in events:
        if isinstance(event, Decision):
            add(event.time, event.post, partial(PostHistory.after_decision, decision=event))
        elif isinstance(event, Removal):
            add(event.time, event.post, partial(PostHistory.after_removal, record=event.post))
        elif isinstance(event, FileWritten) and event.file not in skipped.get(event.run, ()):
            run = runs.get(event.run)
            for record in event.posts:
                advance = partial(
                    PostHistory.after_write, record=record, run=run, is_finished=event.run in skipped
                )
                add(run.time if run else "", record, advance)
    return list(by_key.values())[::-1]


def replay(steps: list[Step]) -> PostHistory:
    """Return a post's state after its steps."""
    steps = sorted(steps, key=lambda step: step.time)
    history = PostHistory(steps[0].record, to_keys(steps[0].record.tags))
    for step in steps:
        history = step.advance(history.observe(step.record.tags))
    return history


def keep_peoples_tags(posts: Posts, histories: dict[int, PostHistory]) -> Posts:
    """Give each post the tags that a person has put there or accepted, and none of tagwright's own."""
    if not histories:
        return posts
    tags, paths = list(posts.tag_lists()), list(posts.tag_lists(KEYWORD_PATHS))
    for row, history in histories.items():
        dropped = history.unconfirmed | history.refused
        new = [tag for tag in history.accepted if tag_key(tag) not in to_keys(tags[row])]
        tags[row] = (*(tag for tag in tags[row] if tag_key(tag) not in dropped), *new)
        paths[row] = tuple(path for path in paths[row] if tag_key(path.rpartition("|")[2]) not in dropped)
    posts = posts.with_column("tags", tags)
    return posts.with_column(KEYWORD_PATHS, paths) if posts.has(KEYWORD_PATHS) else posts
