"""What a model records about the posts and the feedback that it was trained on. It holds no text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Hashes, Ids, Mask, Offsets, Stored
from tagwright.core.posts import Posts
from tagwright.core.strings import hash_strings
from tagwright.core.vocabulary import Vocabulary

_MOST_USERS = 16
"""A tag that more users than this have used is nobody's own, even if all of them are erased."""


@dataclass(frozen=True, eq=False)
class RareTagUsers:
    """Who has used each of the tags that few users have: a (tag, user) pair in each place of two arrays."""

    tags: Annotated[Ids, Stored("tags")]
    users: Annotated[Hashes, Stored("users")]

    @classmethod
    def of(cls, uses: Iterable[tuple[str, Sequence[str]]], vocabulary: Vocabulary) -> Self:
        """Collect the pairs from each post's user and tags.

        A tag that is in a vocabulary file, or on a post with no user, is nobody's own.
        """
        by_spelling: dict[str, set[str]] = defaultdict(set)
        for user, tags in uses:
            for tag in tags:
                if len(users := by_spelling[tag]) <= _MOST_USERS:
                    users.add(user)
        by_tag: dict[int, set[str]] = defaultdict(set)
        for number, users in zip(
            vocabulary.index.find_all([*by_spelling]), by_spelling.values(), strict=True
        ):
            by_tag[number] |= users
        pairs = sorted(
            (number, user)
            for number, users in by_tag.items()
            if number >= vocabulary.n_listed and len(users) <= _MOST_USERS and "" not in users
            for user in users
        )
        return cls(
            np.array([number for number, _ in pairs], np.int32), hash_strings([user for _, user in pairs])
        )

    def without(self, users: Hashes) -> Self:
        kept = ~np.isin(self.users, users)
        return type(self)(self.tags[kept], self.users[kept])


class LearntRows(NamedTuple):
    """The rows of feedback that a model was trained on: a place in each array for each row."""

    stamps: Annotated[Offsets, Stored("stamps")]
    users: Annotated[Hashes, Stored("users")]
    data_agreed: Annotated[Mask, Stored("data_agreed")]
    """Whether the data had the row's post with just the tags that feedback gave it.

    From then on the data has the later word, so that a tag which is removed there stays removed.
    """
    still_votes: Annotated[Mask, Stored("still_votes")]
    """Whether the row rejects tags of a post that has no tag left, which training could not learn from."""

    def without(self, users: Hashes) -> "LearntRows":
        kept = ~np.isin(self.users, users)
        return LearntRows(self.stamps[kept], self.users[kept], self.data_agreed[kept], self.still_votes[kept])


@dataclass(frozen=True, eq=False)
class Provenance:
    """A model of format 1 has none of these, and one that learnt no feedback has no `learnt_rows`."""

    post_hashes: Annotated[Hashes | None, Stored("post_hashes")] = None
    """The content hash of each training post."""
    id_hashes: Annotated[Hashes | None, Stored("id_hashes")] = None
    """The hash of each one's id, rising, if the posts had ids."""
    rare_tag_users: Annotated[RareTagUsers | None, Stored("rare_tag_users")] = None
    learnt_rows: Annotated[LearntRows | None, Stored("learnt_rows")] = None

    @classmethod
    def of(cls, posts: Posts, vocabulary: Vocabulary) -> Self:
        """Record the training posts. Those without tags told the model none, and do not count."""
        from tagwright.core.duplicates import content_hashes  # Here, because a suggestion does not need it.

        tagged = np.fromiter(map(bool, posts.tag_lists()), np.bool_, len(posts))
        hashes, ids = content_hashes(posts), hash_strings(posts.strings("id"))
        rows = np.flatnonzero(tagged & (hashes != 0))
        rows = rows[ids[rows].argsort(kind="stable")]
        uses = zip(posts.strings("user"), posts.tag_lists(), strict=True) if posts.has("user") else ()
        return cls(hashes[rows], ids[rows] if posts.has("id") else None, RareTagUsers.of(uses, vocabulary))

    def content_of(self, ids: Sequence[str]) -> Hashes:
        """Return the content hash of the training post with each id, or 0 where there is none."""
        contents = np.zeros(len(ids), np.uint64)
        if self.id_hashes is not None and self.post_hashes is not None and len(self.id_hashes):
            wanted = hash_strings(ids)
            places = self.id_hashes.searchsorted(wanted).clip(max=len(self.id_hashes) - 1)
            found = (self.id_hashes[places] == wanted) & np.fromiter(map(bool, ids), np.bool_, len(ids))
            contents[found] = self.post_hashes[places[found]]
        return contents


class Learnt(NamedTuple):
    """How much a model took from a feedback log when it was trained."""

    watermark: int = 0
    """The log's latest stamp at that time. Stamps are microseconds since 1970, and rise within a log."""
    posts: int = 0
    """How many of the training posts came from feedback alone."""
